"""What a model's actuators mean for its joints, which must outlast them."""

from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Bools, Floats
from simlab.physics.robots.annotations import Servo

UNLIMITED = np.array([-np.inf, np.inf])


class Actuation(NamedTuple):
    limits: Floats
    """(joints, 2): the least and the most torque, in N·m or N; infinite where there is no limit."""
    armature: Floats
    """(joints + tendons,): what the actuators add."""
    damping: Floats
    """(joints + tendons, terms): what the actuators add, as a polynomial."""


def actuation(model: mujoco.MjModel) -> Actuation:
    torques, rows = np.zeros((model.njnt, 2)), model.njnt + model.ntendon
    armature, damping = np.zeros(rows), np.zeros((rows, 1 + model.actuator_dampingpoly.shape[1]))
    enabled = _enabled(model)
    for index, (kind, (target, _)) in enumerate(zip(model.actuator_trntype, model.actuator_trnid, strict=True)):
        if kind in (mujoco.mjtTrn.mjTRN_JOINT.value, mujoco.mjtTrn.mjTRN_JOINTINPARENT.value):
            row, shares = target, [(target, 1.0)]
        elif kind == mujoco.mjtTrn.mjTRN_TENDON.value:
            terms = model.tendon_adr[target] + np.arange(model.tendon_num[target])
            terms = terms[model.wrap_type[terms] == mujoco.mjtWrap.mjWRAP_JOINT.value]
            row, shares = model.njnt + target, list(zip(model.wrap_objid[terms], model.wrap_prm[terms], strict=True))
        else:
            continue
        gear = model.actuator_gear[model.actuator_outadr[index], 0]
        armature[row] += gear**2 * model.actuator_armature[index]
        damping[row] += gear**2 * np.r_[model.actuator_damping[index], model.actuator_dampingpoly[index]]
        for joint, share in shares:
            if gear * share and enabled[index]:
                torques[joint] += np.sort(gear * share * _within_tendon_limit(model, index))
    torques[~torques.any(axis=1)] = UNLIMITED
    own = np.where(model.jnt_actfrclimited[:, None], model.jnt_actfrcrange, UNLIMITED)
    return Actuation(np.clip(torques, own[:, :1], own[:, 1:]), armature, damping)


def actuated_joints(model: mujoco.MjModel) -> Bools:
    """(joints,): whether an actuator that is switched on acts on each, through any transmission."""
    return _reach(model)[_enabled(model)].sum(axis=0) > 0


def actuators_of(model: mujoco.MjModel, joints: list[int]) -> list[int]:
    """Those that act on any of these joints."""
    return np.flatnonzero(_reach(model)[:, joints].any(axis=1)).tolist()


def _reach(model: mujoco.MjModel) -> Bools:
    """(actuators, joints): whether each acts on each."""
    data, actuated = mujoco.MjData(model), np.zeros((model.nactuator, model.njnt), bool)
    for nudge in (0.0, 0.1):  # a cable's or a crank's lever may vanish in one pose
        mujoco.mj_integratePos(model, data.qpos, np.ones(model.nv), nudge)
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_transmission):
            stage(model, data)
        for index in range(model.nactuator):
            for row in model.actuator_outadr[index] + np.arange(model.actuator_outnum[index]):
                entries = data.moment_rowadr[row] + np.arange(data.moment_rownnz[row])
                entries = entries[np.abs(data.actuator_moment[entries]) > 1e-12]
                actuated[index, model.dof_jntid[data.moment_colind[entries]]] = True
    return actuated


def position_servos(model: mujoco.MjModel) -> dict[int, Servo]:
    """By the number of the joint that each drives."""
    servos = {}
    for index in np.flatnonzero(_enabled(model) & (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value)):
        (constant, spring, damper), gear = (
            model.actuator_biasprm[index, :3],
            model.actuator_gear[model.actuator_outadr[index], 0],
        )
        if model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE.value and spring < 0 and gear:
            servo = Servo(
                -spring * gear**2, max(-damper * gear**2, 0), -constant / (spring * gear), model.actuator_delay[index]
            )
            servos[int(model.actuator_trnid[index, 0])] = servo
    return servos


def _enabled(model: mujoco.MjModel) -> Bools:
    return ~np.isin(model.actuator_group, [group for group in range(31) if model.opt.disableactuator >> group & 1])


def _within_tendon_limit(model: mujoco.MjModel, index: int) -> Floats:
    """An actuator's range of force. Those on one tendon share its limit, in proportion to their own."""
    own, tendon = _force_range(model, index), model.actuator_trnid[index, 0]
    on_tendon = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON) & (model.actuator_trnid[:, 0] == tendon)
    if not on_tendon[index] or not model.tendon_actfrclimited[tendon]:
        return own
    ranges = np.array([_force_range(model, int(other)) for other in np.flatnonzero(on_tendon & _enabled(model))])
    limit = model.tendon_actfrcrange[tendon]
    own, total = own.clip(*limit), ranges.clip(*limit).sum(axis=0)
    return own * np.divide(total.clip(*limit), total, out=np.ones(2), where=total != 0)


def _force_range(model: mujoco.MjModel, index: int) -> Floats:
    """A plain motor is limited by the range of its control, too."""
    control, forces = model.actuator_ctrladr[index], UNLIMITED
    is_motor = (
        model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_FIXED.value
        and model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE.value
        and model.actuator_dyntype[index] == mujoco.mjtDyn.mjDYN_NONE.value
    )
    if is_motor and model.actuator_ctrllimited[control]:
        forces = np.sort(model.actuator_gainprm[index, 0] * model.actuator_ctrlrange[control])
    return np.clip(forces, *model.actuator_forcerange[index]) if model.actuator_forcelimited[index] else forces
