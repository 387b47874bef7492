"""A MuJoCo robot as a Newton model: its bodies, joints and joint equalities, with no shapes.

Body i of MuJoCo's model is link i - 1, and joints keep their order. Newton measures each joint from its `qpos0`.
"""

from typing import Any

import mujoco
import newton
import numpy as np
import warp as wp
from newton.solvers import SolverMuJoCo

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.physics.mujoco_enums import is_enabled
from simlab.physics.rotations import to_matrix

HINGE, SLIDE = mujoco.mjtJoint.mjJNT_HINGE, mujoco.mjtJoint.mjJNT_SLIDE
PHYSICS_FLAGS = ("constraint", "equality", "frictionloss", "limit", "spring", "damper", "gravity", "actuation")
RAW_SOLREF = 1
"""The value of `mujoco:solreflimit_mode` with which Newton hands a limit's softness to MuJoCo as it is."""


def newton_model(robot: mujoco.MjSpec, worlds: int = 1) -> newton.Model:
    """Copies of a fixed-base robot, on the CPU. Each joint has a position drive with no stiffness or damping yet."""
    source = robot.copy().compile()
    _refuse_unsupported(source)
    one, many = (newton.ModelBuilder(gravity=wp.vec3(source.opt.gravity)) for _ in range(2))
    for builder in (one, many):
        SolverMuJoCo.register_custom_attributes(builder)
    for body in range(1, source.nbody):
        _add_body(one, source, body)
    for root in np.unique(source.body_rootid[1:]):
        one.add_articulation(np.flatnonzero(source.body_rootid[1:] == root).tolist())
    for equality in range(source.neq):
        _add_equality(one, source, equality)
    many.replicate(one, worlds)
    return many.finalize("cpu", skip_validation_inertia=True)  # MuJoCo has checked them; Newton would raise small ones


def _refuse_unsupported(source: mujoco.MjModel) -> None:
    lower, upper = source.jnt_actfrcrange.T
    faults = {
        "a joint that is neither a hinge nor a slide": (source.joint, ~np.isin(source.jnt_type, [HINGE, SLIDE])),
        "a torque limit that differs by direction": (source.joint, source.jnt_actfrclimited & (lower != -upper)),
        "a nonlinear spring": (source.joint, source.jnt_stiffnesspoly.any(axis=1)),
        "a nonlinear damper": (source.joint, source.dof_dampingpoly.any(axis=1)[source.jnt_dofadr]),
        "a body with several joints": (source.body, source.body_jntnum > 1),
        "an equality that is not between joints": (source.equality, source.eq_type != mujoco.mjtEq.mjEQ_JOINT),
        "a tendon": (source.tendon, np.ones(source.ntendon)),
    }
    for fault, (element, found) in faults.items():
        for index in np.flatnonzero(found):
            raise _refusal(f"{fault} ({element(index).name or index!s:.80})")
    if source.opt.density or source.opt.viscosity:
        raise _refusal("a medium's density or viscosity")
    for flag in PHYSICS_FLAGS:
        if not is_enabled(source, flag):
            raise _refusal(f"a model that disables the flag {flag}")


def _refusal(fault: str) -> BadInput:
    return BadInput(f'the newton engine cannot simulate {fault}; use engine="mujoco"')


def _add_body(builder: newton.ModelBuilder, source: mujoco.MjModel, body: int) -> None:
    """Add a link, and the joint that holds it. Both get the same index."""
    axes = to_matrix(source.body_iquat[body])
    link = builder.add_link(
        label=source.body(body).name or None,
        mass=source.body_mass[body],
        com=wp.vec3(source.body_ipos[body]),
        inertia=wp.mat33(axes * source.body_inertia[body] @ axes.T),
        custom_attributes={"mujoco:gravcomp": source.body_gravcomp[body]},
    )
    parent, joint = int(source.body_parentid[body]) - 1, source.body_jntadr[body]
    pose = _transform(source.body_pos[body], source.body_quat[body])
    if joint < 0:
        builder.add_joint_fixed(parent, link, parent_xform=pose)
        return
    anchor = wp.transform(wp.vec3(source.jnt_pos[joint]), wp.quat_identity())
    add = builder.add_joint_revolute if source.jnt_type[joint] == HINGE else builder.add_joint_prismatic
    add(parent, link, parent_xform=pose * anchor, child_xform=anchor, **_joint_properties(source, joint))


def _joint_properties(source: mujoco.MjModel, joint: int) -> dict[str, Any]:
    zero, unlimited = source.qpos0[joint], newton.MAXVAL
    lower, upper = source.jnt_range[joint] - zero if source.jnt_limited[joint] else (-unlimited, unlimited)
    return {
        "label": source.joint(joint).name or None,
        "axis": wp.vec3(source.jnt_axis[joint]),
        "limit_lower": lower,
        "limit_upper": upper,
        "effort_limit": source.jnt_actfrcrange[joint, 1] if source.jnt_actfrclimited[joint] else unlimited,
        "armature": source.dof_armature[joint],
        "damping": source.dof_damping[joint],
        "friction": source.dof_frictionloss[joint],
        "stiffness": source.jnt_stiffness[joint],
        "rest_q": source.qpos_spring[joint] - zero,
        "actuator_mode": newton.JointTargetMode.POSITION,
        "target_ke": 0.0,
        "target_kd": 0.0,
        "custom_attributes": {
            "mujoco:solreflimit_mode": RAW_SOLREF,
            "mujoco:solreflimit": [source.jnt_solref[joint].tolist()],
            "mujoco:solimplimit": [source.jnt_solimp[joint].tolist()],
            "mujoco:limit_margin": source.jnt_margin[joint],
            "mujoco:solreffriction": [source.dof_solref[joint].tolist()],
            "mujoco:solimpfriction": [source.dof_solimp[joint].tolist()],
            "mujoco:jnt_actgravcomp": bool(source.jnt_actgravcomp[joint]),
        },
    }


def _add_equality(builder: newton.ModelBuilder, source: mujoco.MjModel, equality: int) -> None:
    first, second = (
        int(source.jnt_bodyid[joint]) - 1 if joint >= 0 else -1
        for joint in (source.eq_obj1id[equality], source.eq_obj2id[equality])
    )
    columns = builder.get_custom_attributes_by_frequency(["mujoco:equality_constraint"])
    row = dict.fromkeys(column.key for column in columns) | {
        "mujoco:equality_constraint_type": int(SolverMuJoCo.EqType.JOINT),
        "mujoco:equality_constraint_objtype": int(mujoco.mjtObj.mjOBJ_JOINT),
        "mujoco:equality_constraint_joint1": first,
        "mujoco:equality_constraint_joint2": second,
        "mujoco:equality_constraint_polycoef": source.eq_data[equality, :5].tolist(),
        "mujoco:equality_constraint_enabled": bool(source.eq_active0[equality]),
        "mujoco:equality_constraint_world": builder.current_world,
        "mujoco:eq_solref": source.eq_solref[equality].tolist(),
        "mujoco:eq_solimp": source.eq_solimp[equality].tolist(),
    }
    builder.add_custom_values(**row)


def _transform(position: Floats, quaternion: Floats) -> wp.transform:
    """MuJoCo writes a quaternion's w first, and Warp last."""
    return wp.transform(wp.vec3(position), wp.quat(np.roll(quaternion, -1)))
