"""The pairs of geoms that may touch, and their contact parameters, by MuJoCo's rules."""

from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Floats, Ints
from simlab.physics.mujoco_enums import is_enabled
from simlab.physics.tree.limits import MAX_PAIRS


class Pairs(NamedTuple):
    geoms: Ints
    """(pairs, 2), the simpler shape first."""
    rough: Ints
    """(pairs, 2): the geoms whose larger friction counts, or -1 for a pair that the model lists."""
    friction: Floats
    """(pairs, 5): that of a listed pair."""
    condim: Ints
    solref: Floats
    solimp: Floats
    margin: Floats
    gap: Floats


def find_pairs(m: mujoco.MjModel) -> Pairs:
    """It stops soon after `MAX_PAIRS`."""
    listed = np.column_stack([m.pair_geom1, m.pair_geom2])
    own = (m.pair_friction, m.pair_dim, m.pair_solref, m.pair_solimp, m.pair_margin, m.pair_gap)
    parts = zip(_mixed(m, _unlisted(m, listed)), (listed, np.full_like(listed, -1), *own), strict=True)
    count = None if is_enabled(m, "constraint", "contact") else 0
    pairs = Pairs._make(np.concatenate(part)[:count] for part in parts)
    kinds = m.geom_type[pairs.geoms]
    return pairs._replace(geoms=np.where(kinds[:, :1] > kinds[:, 1:], pairs.geoms[:, ::-1], pairs.geoms))


def _unlisted(m: mujoco.MjModel, listed: Ints) -> Ints:
    body = m.geom_bodyid.astype(np.int64)
    weld, moves = m.body_weldid[body], m.body_treeid[body] >= 0
    carrier = m.body_weldid[m.body_parentid[weld]]
    found, count = [np.zeros((0, 2), np.int64)], 0
    for g in np.flatnonzero(moves & ((m.geom_contype | m.geom_conaffinity) != 0)):
        allowed = (m.geom_contype[g] & m.geom_conaffinity | m.geom_conaffinity[g] & m.geom_contype) != 0
        allowed &= (weld != weld[g]) & (~moves | (np.arange(m.ngeom) < g))
        if is_enabled(m, "filterparent"):
            allowed &= (weld == 0) | (weld != carrier[g]) & (carrier != weld[g])
        allowed &= ~np.isin((np.minimum(body, body[g]) << 16) + np.maximum(body, body[g]), m.exclude_signature)
        allowed[listed[:, ::-1][listed == g]] = False
        others = np.flatnonzero(allowed)
        found.append(np.column_stack([np.minimum(others, g), np.maximum(others, g)]))
        if (count := count + len(others)) > MAX_PAIRS:
            break
    return np.concatenate(found)


def _mixed(m: mujoco.MjModel, geoms: Ints) -> Pairs:
    priority = m.geom_priority[geoms]
    ruling = np.where(priority < priority[:, ::-1], geoms[:, ::-1], geoms)
    solref = m.geom_solref[ruling]
    return Pairs(
        geoms=geoms,
        rough=ruling,
        friction=np.zeros((len(geoms), 5)),
        condim=m.geom_condim[ruling].max(axis=1),
        solref=np.where((solref[..., :1] > 0).all(axis=1), solref.mean(axis=1), solref.min(axis=1)),
        solimp=m.geom_solimp[ruling].mean(axis=1),
        margin=m.geom_margin[geoms].sum(axis=1),
        gap=m.geom_gap[geoms].sum(axis=1),
    )
