"""Twins show what rounding does to an episode. Each runs beside its own, and is nudged after every action."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.envs.batch import RUNNING
from simlab.envs.task_batch import TaskBatch
from simlab.tuning.rollout import Episodes

NUDGE = 1e-14
"""Some tens of times a number's rounding."""
CHAOTIC_DRIFT = 1e-9
STRETCH_DRIFT = 1e-10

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

    def step(batch: TaskBatch, actions: Floats) -> dict[str, Floats]:
        rewards = batch.step(actions)
        running, own, twin = _pairs(batch)
        np.maximum(drift, gap(batch.observation[:count], batch.observation[count:]), out=drift)
        drift[running] = np.maximum(drift[running], gap(own, twin))
        set_motion(batch, running + count, _nudged(twin, rng))
        return rewards

    return play(np.tile(rows, 2), step=step, traced=traced, twins=count), drift


def cut_into_stretches(play: Play, rows: Ints, numbers: Ints) -> tuple[Stretches, Floats]:
    """Each twin takes its episode's actions. Where it has drifted, a stretch ends, and it is put back.

    Also gives how far each twin's controller came to disagree, which is far only if its own memory is chaotic.
    """
    count, dissent, rng = len(rows), np.zeros(len(rows)), np.random.default_rng(0)
    taken: list[Floats] = []
    states: list[Floats] = []

    def step(batch: TaskBatch, actions: Floats) -> dict[str, Floats]:
        acting = batch.reason[:count] == RUNNING
        differing = gap(actions[:count], actions[count:]) * acting
        np.maximum(dissent, differing, out=dissent)
        actions[count:] = actions[:count]
        taken.append(np.column_stack([numbers, actions[:count]])[acting])
        rewards = batch.step(actions)
        running, own, twin = _pairs(batch)
        ends = np.maximum(gap(own, twin), differing[running]) > STRETCH_DRIFT
        states.append(np.column_stack([numbers[running], np.full(len(running), len(taken)), own])[ends])
        set_motion(batch, running + count, _nudged(np.where(ends[:, None], own, twin), rng))
        return rewards

    play(np.tile(rows, 2), step=step, twins=count)
    return Stretches(np.concatenate(taken), np.concatenate(states)), dissent


def gap(one: Floats, other: Floats) -> Floats:
    """The largest difference in each row: as it is, or as a share of a number above 1. NaN is far from everything."""
    gaps = (np.abs(one - other) / np.maximum(np.abs(one), 1)).max(axis=1, initial=0)
    return np.where(np.isnan(gaps), 1.0, gaps)


def get_motion(batch: TaskBatch, rows: Ints) -> Floats:
    return batch.store.engine.get_state(rows)[:, _columns(batch)]


def set_motion(batch: TaskBatch, rows: Ints, motion: Floats) -> None:
    state = batch.store.engine.get_state(rows)
    state[:, _columns(batch)] = motion
    batch.store.engine.set_state(rows, state)


def _columns(batch: TaskBatch) -> slice:
    return getattr(batch.store.engine, "motion_columns", slice(1, None))


def _pairs(batch: TaskBatch) -> tuple[Ints, Floats, Floats]:
    """The episodes that go on, with their motion and their twins'."""
    running = np.flatnonzero(batch.reason[: batch.size // 2] == RUNNING)
    return running, get_motion(batch, running), get_motion(batch, running + batch.size // 2)


def _nudged(motion: Floats, rng: np.random.Generator) -> Floats:
    """All rows alike, so that episodes which are the same are cut alike."""
    return motion + NUDGE * np.maximum(np.abs(motion), 1) * rng.uniform(-1, 1, motion.shape[1])
