"""A robot with position drives on its joints, as an `Engine`.

Controls are the drives' targets. The signals are `position` and `velocity`, with a column for every joint.
"""

import math
from collections.abc import Mapping

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import ArrayLike

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.physics.choice import make_engine
from simlab.physics.engine import Engine
from simlab.physics.mujoco_engine import MujocoModel, Signal
from simlab.physics.robots.robot import PAYLOAD


def make_driven_robot(
    engine: str,
    robot: mujoco.MjSpec,
    timestep: float,
    parameters: Mapping[str, ArrayLike],
    size: int,
    threads: int,
    driven: Ints | None = None,
    delays: Mapping[str, float] = {},
) -> Engine:
    """`engine` is "newton", or one that `make_engine` takes. `driven` are the joints that have drives, if not all.
    `delays` are how late their targets take effect, s, by joint.
    `parameters` are those that each world has its own of, with their first values:

    kp, kd      (drives,) the drives' stiffness and damping; always given
    damping     (joints,) the joints' own damping
    friction    (joints,) the joints' dry friction
    payload     ()        see PAYLOAD
    """
    if engine == "newton":
        if delays:
            raise BadInput("the newton engine cannot delay a calibrated servo's commands; use warp or mujoco")
        from simlab.physics.robots.newton_engine import NewtonRobot

        return NewtonRobot(robot, timestep, parameters, size, driven)
    signals = {"position": Signal("qpos"), "velocity": Signal("qvel")}
    model = with_drives(robot, timestep, driven, delays).compile()
    return make_engine(MujocoModel(model, signals, parameters, _apply), size, engine, threads)


def with_drives(
    robot: mujoco.MjSpec, timestep: float, driven: Ints | None = None, delays: Mapping[str, float] = {}
) -> mujoco.MjSpec:
    """A copy with a drive of unit stiffness on each driven joint, limited to the joint's torque."""
    spec, model = robot.copy(), robot.copy().compile()
    spec.option.timestep, spec.option.integrator = timestep, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    for index in range(model.njnt) if driven is None else driven:
        joint = spec.joint(model.joint(index).name)
        drive = spec.add_actuator(name=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint.name)
        drive.set_to_position(kp=1)
        delay_commands(drive, delays.get(joint.name, 0), timestep)
        if model.jnt_actfrclimited[index]:
            # The integrator knows that a drive at its own limit does not damp; it overlooks a limit on the joint.
            drive.forcelimited, drive.forcerange = True, model.jnt_actfrcrange[index]
            joint.actfrclimited = False
    return spec


def delay_commands(actuator: mujoco.MjsActuator, delay: float, timestep: float) -> None:
    """MuJoCo delays by one step or more, so a shorter delay is rounded."""
    actuator.delay = max(delay, timestep) if delay >= timestep / 2 else 0
    actuator.nsample, actuator.interp = (math.ceil(delay / timestep) + 1, 1) if actuator.delay else (0, 0)


def steady_history(model: mujoco.MjModel, targets: Floats) -> Floats:
    """The delays' part of a state in which each drive has long had this target."""
    data = mujoco.MjData(model)
    for drive in np.flatnonzero(samples := model.actuator_history[:, 0]):
        mujoco.mj_initCtrlHistory(model, data, drive, None, np.full(samples[drive], targets[drive]))
    return data.history.copy()


def _apply(batch: Batch, ids: Ints, parameters: dict[str, Floats]) -> None:
    batch.expand("actuator_gainprm")[ids, :, 0] = parameters["kp"]
    batch.expand("actuator_biasprm")[ids, :, 1:3] = -np.stack([parameters["kp"], parameters["kd"]], axis=-1)
    for name, field in {"damping": "dof_damping", "friction": "dof_frictionloss"}.items():
        if name in parameters:
            batch.expand(field)[ids] = parameters[name]
    if PAYLOAD in parameters:
        body = batch.model.body(PAYLOAD)
        batch.expand("body_mass")[ids, body.id] = parameters[PAYLOAD]
        batch.expand("body_inertia")[ids, body.id] = np.outer(parameters[PAYLOAD], body.inertia / body.mass)
        batch.set_const(ids)
