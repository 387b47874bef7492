"""What a model's actuators mean for its joints, which must outlast them."""

from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Floats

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
            if gear * share:
                torques[joint] += np.sort(gear * share * _force_range(model, index))
    torques[~torques.any(axis=1)] = UNLIMITED
    own = np.where(model.jnt_actfrclimited[:, None], model.jnt_actfrcrange, UNLIMITED)
    return Actuation(np.clip(torques, own[:, :1], own[:, 1:]), armature, damping)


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
