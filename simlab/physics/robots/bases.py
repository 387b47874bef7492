"""Tells a scene's robot from its loose objects, and finds the joints on which the robot floats."""

from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Bools, Ints

Joint = mujoco.mjtJoint


class Unfixed(NamedTuple):
    loose: list[int]
    """The root body of each loose object."""
    floating: list[int]
    """The joints of floating bases."""


def find_unfixed(model: mujoco.MjModel, actuated: Bools) -> Unfixed:
    """`actuated` is (joints,). A part that floats, and that an equality ties to the robot, is neither."""
    roots, free = model.body_rootid[model.jnt_bodyid], model.jnt_type == Joint.mjJNT_FREE
    actuated = actuated & ~free
    robots = set(roots[actuated if actuated.any() else ~free])
    ties = _ties(model)
    unfixed = Unfixed([], [])
    for root in np.unique(roots):
        if any(root in tie and robots & (tie - {root}) for tie in ties):
            continue
        own = roots == root
        if (own & free).any() and root not in robots:
            unfixed.loose.append(root)
        elif (own & free).any():
            unfixed.floating.extend(np.flatnonzero(own & free))
        elif root in robots and actuated.any():
            unfixed.floating.extend(_planar_base(model, np.flatnonzero(own), actuated))
    return unfixed


def _planar_base(model: mujoco.MjModel, joints: Ints, actuated: Bools) -> Ints:
    """A hopper floats on passive slides and hinges, which carry all else. One endless slide alone is a rail."""
    children = np.bincount(model.dof_parentid + 1, minlength=model.nv + 1)[1:]
    dofs = model.jnt_dofadr[joints]
    after_fork = np.r_[False, children[dofs[:-1]] > 1]
    base = joints[: np.argmax(actuated[joints] | after_fork)]
    slides = (model.jnt_type[base] == Joint.mjJNT_SLIDE) & ~model.jnt_limited[base].astype(bool)
    return base if np.count_nonzero(slides) > 1 else base[:0]


def _ties(model: mujoco.MjModel) -> list[set[int]]:
    """The root bodies at the ends of each active connect and weld."""
    ties = []
    for index in np.flatnonzero(model.eq_active0):
        if model.eq_type[index] in (mujoco.mjtEq.mjEQ_CONNECT.value, mujoco.mjtEq.mjEQ_WELD.value):
            ends = [model.eq_obj1id[index], model.eq_obj2id[index]]
            bodies = model.site_bodyid[ends] if model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE else ends
            ties.append(set(model.body_rootid[bodies]))
    return ties
