"""Limits, dry friction and contact."""

import mujoco
import numpy as np

from simlab.arrays import Bools, Floats, Ints
from simlab.physics.mujoco_enums import is_enabled
from simlab.physics.poses import Poses, axes_of
from simlab.physics.simd.algebra import TINY
from simlab.physics.tree.kernel.model import BALL, SPHERE
from simlab.physics.tree.pairs import Pairs
from simlab.physics.tree.tables.links import Forest
from simlab.physics.tree.tables.packing import Columns, Tables
from simlab.physics.tree.world_models import Fields


def constraint_tables(forest: Forest, pairs: Pairs) -> Tables:
    return _limits(forest) | _dry_friction(forest) | _contact(forest, pairs)


def softness_of(m: mujoco.MjModel, solref: Floats, solimp: Floats) -> Columns:
    first, last, midpoint = np.clip(solimp[:, [0, 1, 3]], mujoco.mjMINIMP, mujoco.mjMAXIMP).T
    width, power = solimp[:, 2], np.clip(solimp[:, 4], 1, 16).astype(np.int64)
    time, ratio = solref.T
    if is_enabled(m, "refsafe"):
        time = np.maximum(time, 2 * m.opt.timestep)
    period, direct = last * time * ratio, solref <= 0

    def per_power(x: Floats) -> Floats:
        """x^(1 - power). NumPy's own power differs between processors."""
        return 1 / np.where(np.arange(1, 16)[:, None] < power, x, 1).prod(axis=0)

    return {
        "stiffness": np.where(direct[:, 0], -solref[:, 0] / (last * last), 1 / np.maximum(period * period, TINY)),
        "damping": np.where(direct[:, 1], -solref[:, 1] / last, 2 / np.maximum(last * time, TINY)),
        "first": np.where(width <= TINY, (first + last) / 2, first),
        "last": np.where(width <= TINY, (first + last) / 2, last),
        "per_width": 1 / np.maximum(width, TINY),
        "midpoint": midpoint,
        "power": power,
        "below": per_power(midpoint),
        "above": per_power(1 - midpoint),
    }


def enabled(m: mujoco.MjModel, present: Bools, flag: str) -> Ints:
    return np.flatnonzero(present & is_enabled(m, "constraint", flag))


def _limits(forest: Forest) -> Tables:
    m = forest.model
    joints = enabled(m, m.jnt_limited, "limit")

    def parameters(f: Fields) -> Columns:
        ranges = f.jnt_range[:, joints]
        return {"low": ranges[..., 0], "high": np.where(m.jnt_type[joints] == BALL, ranges.max(-1), ranges[..., 1])}

    softness = softness_of(m, m.jnt_solref[joints], m.jnt_solimp[joints])
    return {
        "limits": {"link": forest.joint_link[joints], "margin": m.jnt_margin[joints], "softness": softness},
        "limit_parameters": parameters,
    }


def _dry_friction(forest: Forest) -> Tables:
    m = forest.model
    dofs = enabled(m, forest.models.may_be_nonzero("dof_frictionloss"), "frictionloss")
    return {"frictions": {"dof": dofs, "softness": softness_of(m, m.dof_solref[dofs], m.dof_solimp[dofs])}}


def _contact(forest: Forest, pairs: Pairs) -> Tables:
    m, geoms = forest.model, np.unique(pairs.geoms)
    bodies = m.geom_bodyid[geoms]
    first, second = np.searchsorted(geoms, pairs.geoms).T
    reaches = m.geom_rbound[geoms[forest.body_link[bodies] > 0]]

    def parameters(f: Fields) -> Columns:
        poses = forest.bodies(f, bodies).then(Poses(f.geom_pos, f.geom_quat).of(geoms))
        return {
            "origin": poses.origin,
            "axes": axes_of(poses.turn),
            "size": f.geom_size[:, geoms] * np.where(m.geom_type[geoms, None] == SPHERE, [1, 0, 0], 1),
            "reach": f.geom_rbound[:, geoms],
            "friction": f.geom_friction[:, geoms],
            "mobility": f.body_invweight0[:, bodies, 0],
        }

    return {
        "impedance_ratio": max(m.opt.impratio, TINY),
        "slack": float(np.median(reaches)) / 2 if len(reaches) else 0.0,
        "geoms": {"kind": m.geom_type[geoms], "link": forest.body_link[bodies]},
        "geom_parameters": parameters,
        "pairs": {"first": first, "second": second, "margin": pairs.margin},
        "surfaces": {
            "condim": pairs.condim,
            "rough": np.where(pairs.rough < 0, -1, np.searchsorted(geoms, pairs.rough)),
            "friction": pairs.friction,
            "softness": softness_of(m, pairs.solref, pairs.solimp),
        },
    }
