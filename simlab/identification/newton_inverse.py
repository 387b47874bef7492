"""Rigid-body torques from Newton's inverse dynamics, which works in single precision."""

from collections.abc import Sequence

import mujoco
import newton
import numpy as np
import warp as wp

from simlab.arrays import Floats
from simlab.identification.dynamics import TENSOR, Dynamics, gravity_of, link_bodies
from simlab.physics.robots.newton_model import newton_model
from simlab.physics.rotations import to_quaternion
from simlab.physics.warp_runtime import loading_kernels

MAX_WORLDS = 512
"""Samples at a time. More would take longer to build than they save."""
BASE_LINK = np.array([1, 0, 0, 0, 1, 1, 1, 0, 0, 0])
NUDGE = 0.25
"""Any one coefficient of the base link can grow by this, and leave a link that could exist."""


def link_columns(robot: mujoco.MjSpec, q: Floats, v: Floats, a: Floats) -> Floats:
    """(samples, joints, 10 for each link). Torque is linear in these, so a column is what a nudge to one adds."""
    links = len(link_bodies(robot.copy().compile()))
    nudged = np.tile(BASE_LINK, links) + NUDGE * np.eye(1 + 10 * links, 10 * links, k=-1)
    torques = rigid_body_torques(robot, [Dynamics.from_linear(row, links) for row in nudged], q, v, a)
    return np.moveaxis(torques[1:] - torques[0], 0, 2) / NUDGE


def rigid_body_torques(robot: mujoco.MjSpec, variants: Sequence[Dynamics], q: Floats, v: Floats, a: Floats) -> Floats:
    """(variants, samples, joints), from states of (samples, joints). With gravity, and no force of a joint's own."""
    source, (samples, joints) = robot.copy().compile(), q.shape
    links = link_bodies(source)
    carriers = source.body_jntadr[links] + source.body_jntnum[links] - 1
    batches = -(-samples // MAX_WORLDS)
    worlds = -(-samples // batches)
    torques = np.empty((len(variants), samples, joints))

    with loading_kernels("Newton's inverse dynamics (up to a minute)"), wp.ScopedDevice("cpu"):
        model = newton_model(_skeleton(source), worlds)
        state, width = model.state(), model.max_dofs_per_articulation
        acceleration, torque, coriolis, gravity = (wp.zeros(worlds * joints) for _ in range(4))
        inertia = wp.zeros((model.articulation_count, width, width))
        terms = {"mass_matrix": inertia, "coriolis_force": coriolis, "gravity_force": gravity}
        masses, centres, tensors = (_by_world(x, worlds) for x in (model.body_mass, model.body_com, model.body_inertia))
        masses[:] = tensors[:] = 0

        for start in np.linspace(0, samples - worlds, batches).round().astype(int):
            rows = slice(start, start + worlds)
            _by_world(state.joint_q, worlds)[:] = q[rows] - source.qpos0
            _by_world(state.joint_qd, worlds)[:] = v[rows]
            _by_world(acceleration, worlds)[:] = a[rows]
            newton.eval_fk(model, state.joint_q, state.joint_qd, state)
            for index, variant in enumerate(variants):
                masses[:, carriers], centres[:, carriers] = variant.mass, variant.com
                tensors[:, carriers] = variant.inertia[:, TENSOR]
                newton.eval_inverse_dynamics_passive(model, state, **terms)
                newton.eval_inverse_dynamics_force(model, state, joint_qdd=acceleration, joint_f=torque, **terms)
                torques[index, rows] = _by_world(torque, worlds)
    return torques


def _by_world(array: wp.array, worlds: int) -> Floats:
    """A view that may be written to."""
    values = array.numpy()
    return values.reshape(worlds, -1, *values.shape[1:])


def _skeleton(source: mujoco.MjModel) -> mujoco.MjSpec:
    """The kinematics alone, with one body for each joint. Each has the axes of the body that held that joint."""
    data, skeleton = mujoco.MjData(source), mujoco.MjSpec()
    mujoco.mj_kinematics(source, data)
    skeleton.option.gravity = gravity_of(source)
    bodies = {-1: skeleton.worldbody}
    for joint, (body, before) in enumerate(zip(source.jnt_bodyid, source.dof_parentid, strict=True)):
        parent = source.jnt_bodyid[before] if before >= 0 else 0
        to_parent = data.xmat[parent].reshape(3, 3).T
        quaternion = to_quaternion(to_parent @ data.xmat[body].reshape(3, 3))
        pose = {"pos": to_parent @ (data.xpos[body] - data.xpos[parent]), "quat": quaternion}
        bodies[joint] = bodies[before].add_body(
            **pose, explicitinertial=True, mass=1, ipos=[0, 0, 0], inertia=[1, 1, 1]
        )
        kind = mujoco.mjtJoint(source.jnt_type[joint])
        bodies[joint].add_joint(type=kind, pos=source.jnt_pos[joint], axis=source.jnt_axis[joint])
    return skeleton
