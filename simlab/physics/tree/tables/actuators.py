"""The actuators and their controls."""

import mujoco
import numpy as np

from simlab.arrays import Ints
from simlab.physics.mujoco_enums import is_enabled
from simlab.physics.tree.kernel import model as kinds
from simlab.physics.tree.tables.links import Forest
from simlab.physics.tree.tables.mounts import Mounts
from simlab.physics.tree.tables.packing import Columns, Tables
from simlab.physics.tree.world_models import Fields

Transmission, SITE = mujoco.mjtTrn, mujoco.mjtObj.mjOBJ_SITE


def actuator_tables(forest: Forest, mounts: Mounts) -> Tables:
    m = forest.model
    rows = [_attachment(forest, mounts, a) for a in range(m.nactuator)]
    kind, link, site, reference = np.array(rows, np.int64).reshape(-1, 4).T
    damps = forest.models.may_be_nonzero("actuator_biasprm")[:, 2] & (m.opt.integrator == kinds.IMPLICIT_FAST)
    return {
        "controls": _controls(m),
        "actuators": {
            "kind": kind,
            "link": link,
            "control": m.actuator_ctrladr,
            "controls": m.actuator_ctrlnum,
            "site": site,
            "reference": reference,
        },
        "dampers": np.flatnonzero(damps & (kind >= kinds.ON_JOINT) & (link > 0)),
        "actuator_parameters": lambda f: _parameters(m, kind, f),
    }


def _attachment(forest: Forest, mounts: Mounts, a: int) -> tuple[int, int, int, int]:
    """An actuator's kind, link, site and reference."""
    m = forest.model
    transmission, (target, reference) = m.actuator_trntype[a], m.actuator_trnid[a]
    if transmission == Transmission.mjTRN_SITE:
        kind, axes = (kinds.ON_SITE, target) if reference < 0 else (kinds.ON_SITE_IN_REFERENCE, reference)
        return kind, mounts.link(SITE, target), mounts.number(SITE, target), mounts.number(SITE, axes)
    if transmission == Transmission.mjTRN_SO3:
        kind = kinds.ON_ORIENTATION
    elif m.jnt_type[target] in (kinds.HINGE, kinds.SLIDE):
        kind = kinds.ON_AXIS
    else:
        kind = kinds.ON_JOINT if transmission == Transmission.mjTRN_JOINT else kinds.ON_JOINT_IN_PARENT
    return kind, forest.joint_link[target], -1, -1


def _controls(m: mujoco.MjModel) -> Columns:
    limited = m.actuator_ctrllimited & is_enabled(m, "clampctrl")
    low, high = np.where(limited[:, None], m.actuator_ctrlrange, [-np.inf, np.inf]).T
    actuator = np.repeat(np.arange(m.nactuator), m.actuator_ctrlnum)
    samples, interpolated = m.actuator_history[actuator].T
    return {
        "low": low,
        "high": high,
        "delay": m.actuator_delay[actuator] * (samples > 0),
        "history": m.actuator_historyadr[actuator],
        "samples": samples,
        "interpolated": interpolated,
    }


def _parameters(m: mujoco.MjModel, kind: Ints, f: Fields) -> Columns:
    gain = f.actuator_gainprm[..., 0]
    bias = f.actuator_biasprm[..., :3] * (m.actuator_biastype != mujoco.mjtBias.mjBIAS_NONE.value)[:, None]
    bounds = np.where(m.actuator_forcelimited[:, None], f.actuator_forcerange, [-np.inf, np.inf])

    # MuJoCo's gear has its linear part first, except that a ball joint's has only an angular part.
    on_joint = np.isin(kind, [kinds.ON_JOINT, kinds.ON_JOINT_IN_PARENT])
    on_ball = on_joint & np.isin(m.actuator_trnid[:, 0], np.flatnonzero(m.jnt_type == kinds.BALL))
    gear = f.actuator_gear[:, m.actuator_outadr]
    angular, linear = np.where(on_ball[:, None], gear[..., :3], gear[..., 3:]), gear[..., :3] * ~on_ball[:, None]
    wraps = (gain == -bias[..., 1]) & (m.actuator_biastype == mujoco.mjtBias.mjBIAS_AFFINE.value)
    wraps = wraps & (on_ball | (kind == kinds.ON_SITE_IN_REFERENCE) & ~linear.any(axis=-1))
    return {
        "gain": gain,
        "bias": bias,
        "least": bounds[..., 0],
        "most": bounds[..., 1],
        "gear": np.concatenate([angular, linear], axis=-1),
        "period": wraps * (2 * np.pi * np.sqrt((angular * angular).sum(axis=-1))),
    }
