"""Which of a robot's joints are driven. This is the one place that decides it."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Bools, Floats
from simlab.errors import BadInput, unknown
from simlab.physics.robots.annotations import listed
from simlab.physics.robots.loading import load_annotations, load_whole
from simlab.physics.robots.loops import RANK_TOLERANCE, Loops

NUDGE = 0.02
"""rad, or a tenth as many m: how far from the file's pose loops are examined, since that may be a dead centre."""


class Roles(NamedTuple):
    """Joints by name, in the model's order. Any that is in none of the three is to be locked."""

    driven: list[str]
    followers: dict[str, list[str]]
    """Those that equalities tie to driven joints, with the ones that each moves with."""
    passive: list[str]
    """Those that swing freely, in whole or in part."""

    @property
    def moving(self) -> list[str]:
        return [*self.driven, *self.followers, *self.passive]


def joint_roles(xml: bytes, chosen: Sequence[str] | None = None) -> Roles:
    """The driven joints are the chosen ones, or else those with actuators, or else all; but never one that the others
    already move through an equality. A choice locks every joint that no equality links to a chosen one.
    """
    model = load_whole(xml).compile()
    names = [model.joint(index).name for index in range(model.njnt)]
    for name in chosen or ():
        if name not in names:
            raise unknown("joint", name, names)
    powered = np.isin(names, load_annotations(xml).actuated or names)
    wanted = powered if chosen is None else np.isin(names, chosen)
    motions, linked = _couplings(model)
    moving = linked[wanted].any(axis=0) | (chosen is None)

    is_follower = np.isin(range(model.njnt), model.eq_obj1id[_joint_equalities(model)])
    order = np.lexsort((is_follower, ~powered, ~wanted))
    independent = _independent(motions, [joint for joint in order if (wanted | powered & moving)[joint]])
    if forgotten := [names[joint] for joint in independent if not wanted[joint]]:
        raise BadInput(f"a linkage ties the chosen joints to {listed(forgotten)}; add those to `joints`")
    if not (driven := sorted(independent)):
        raise BadInput("the model's equalities hold every joint that could be driven; remove them, or set `joints`")

    ratios = motions @ np.linalg.pinv(motions[driven])
    follows = np.linalg.norm(motions - ratios @ motions[driven], axis=1) < 10 * RANK_TOLERANCE
    others = [joint for joint in np.flatnonzero(moving) if joint not in driven]
    leaders = [[names[driven[column]] for column in np.flatnonzero(np.abs(row) > RANK_TOLERANCE)] for row in ratios]
    return Roles(
        [names[joint] for joint in driven],
        {names[joint]: leaders[joint] for joint in others if follows[joint]},
        [names[joint] for joint in others if not follows[joint]],
    )


def _joint_equalities(model: mujoco.MjModel) -> Bools:
    return (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0.astype(bool)


def _couplings(model: mujoco.MjModel) -> tuple[Floats, Bools]:
    """How each joint takes part in the motions that equalities allow (joints, freedoms), and which joints a chain of
    equalities links (joints, joints).
    """
    linked = np.eye(model.njnt, dtype=bool)
    if not model.neq:
        return np.eye(model.njnt), linked
    loops, pose = Loops(model), model.qpos0.copy()
    is_slide = model.jnt_type[model.dof_jntid] == mujoco.mjtJoint.mjJNT_SLIDE
    mujoco.mj_integratePos(model, pose, np.where(is_slide, 0.1, 1) * (2 + np.sin(np.arange(model.nv))) / 2, NUDGE)
    pose = loops.closed(pose, np.arange(model.nv))
    for row in np.abs(loops.constraints(pose)[1]) > RANK_TOLERANCE:
        group = linked[model.dof_jntid[row]].any(axis=0)
        linked[np.ix_(group, group)] = True
    return loops.motions(pose)[model.jnt_dofadr], linked


def _independent(motions: Floats, candidates: list[int]) -> list[int]:
    """Those that can still move when all that come before them are held."""
    found, left = [], motions.copy()
    for joint in candidates:
        if (freedom := np.linalg.norm(left[joint])) > 10 * RANK_TOLERANCE:
            found.append(joint)
            left -= np.outer(left @ left[joint], left[joint]) / freedom**2
    return found
