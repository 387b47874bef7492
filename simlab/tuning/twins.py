"""Twins show what rounding does to an episode. Each runs beside its own, and is nudged after every action."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.envs.batch import RUNNING
from simlab.tuning.rollout import ControlBatch, Episodes

NUDGE = 1e-14
"""Some tens of times a number's rounding."""
CHAOTIC_DRIFT = 1e-9
STRETCH_DRIFT = 1e-10
CUTTING_TWINS = 3
"""One may by chance drift far less than rounding does, and a pack has thousands of stretches."""

Play: TypeAlias = Callable[..., Episodes]
"""Runs the episodes in some rows of an evaluation. Its keywords are those of `roll_out`."""


class Stretches(NamedTuple):
    """Each row begins with its episode's number: its place among the cases, and among them again for a second gain."""

    actions: Floats = np.zeros((0, 1))
    """Then an action. Each episode's are in order."""
    states: Floats = np.zeros((0, 2))
    """Then how many actions have been taken, and the positions and velocities."""


def run_with_twins(play: Play, rows: Ints, traced: bool = False) -> tuple[Episodes, Floats]:
    """The episodes, and how far each one's twin drifted from it under a controller of its own."""
    count, drift, rng = len(rows), np.zeros(len(rows)), np.random.default_rng(0)

    def step(batch: ControlBatch, actions: Floats) -> dict[str, Floats]:
        rewards = batch.step(actions)
        running = np.flatnonzero(batch.reason[:count] == RUNNING)
        own, twin = batch.get_motion(running), batch.get_motion(running + count)
        np.maximum(drift, gap(batch.observation[:count], batch.observation[count:]), out=drift)
        drift[running] = np.maximum(drift[running], gap(own, twin))
        batch.set_motion(running + count, _nudged(twin, rng))
        return rewards

    return play(np.tile(rows, 2), step=step, traced=traced, twins=count), drift


def cut_into_stretches(play: Play, rows: Ints, numbers: Ints) -> tuple[Stretches, Floats]:
    """Several twins take each episode's actions. Where one has drifted, a stretch ends, and all are put back.

    Also gives how far their controllers came to disagree, which is far only if a controller's memory is chaotic.
    """
    count, disagreement, rng = len(rows), np.zeros(len(rows)), np.random.default_rng(0)
    firsts = count * np.arange(1, 1 + CUTTING_TWINS)
    taken: list[Floats] = []
    states: list[Floats] = []

    def step(batch: ControlBatch, actions: Floats) -> dict[str, Floats]:
        acting, each = batch.reason[:count] == RUNNING, actions.reshape(-1, count, actions.shape[1])
        differing = gap(each[0], each[1:]).max(axis=0) * acting
        np.maximum(disagreement, differing, out=disagreement)
        taken.append(np.column_stack([numbers, each[0]])[acting])
        rewards = batch.step(np.tile(each[0], (len(each), 1)))
        running = np.flatnonzero(batch.reason[:count] == RUNNING)
        own, twins = batch.get_motion(running), [batch.get_motion(running + first) for first in firsts]
        ends = np.maximum(gap(own, np.array(twins)).max(axis=0), differing[running]) > STRETCH_DRIFT
        states.append(np.column_stack([numbers[running], np.full(len(running), len(taken)), own])[ends])
        for first, twin in zip(firsts, twins, strict=True):
            batch.set_motion(running + first, _nudged(np.where(ends[:, None], own, twin), rng))
        return rewards

    play(np.tile(rows, 1 + CUTTING_TWINS), step=step, twins=CUTTING_TWINS * count)
    return Stretches(np.concatenate(taken), np.concatenate(states)), disagreement


def gap(one: Floats, other: Floats) -> Floats:
    """The largest difference in each row: as it is, or as a share of a number above 1. NaN is far from everything."""
    gaps = (np.abs(one - other) / np.maximum(np.abs(one), 1)).max(axis=-1, initial=0)
    return np.where(np.isnan(gaps), 1.0, gaps)


def _nudged(motion: Floats, rng: np.random.Generator) -> Floats:
    """All rows alike, so that episodes which are the same are cut alike."""
    return motion + NUDGE * np.maximum(np.abs(motion), 1) * rng.uniform(-1, 1, motion.shape[1])
