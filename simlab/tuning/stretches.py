"""Chaotic episodes, kept so that any CPU can check them a stretch at a time.

A twin, nudged after each action by a little more than rounding, shows whether an episode is chaotic. Such an episode
keeps its actions, and its state wherever a twin under those actions has drifted away. A verifier plays the actions,
holds the controller to them, and goes on from each stored state once it has come close to it by itself.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.envs.batch import RUNNING
from simlab.envs.task_batch import TaskBatch
from simlab.errors import BadPack
from simlab.tuning.rollout import Episodes

NUDGE, DRIFT = 1e-14, 1e-9
"""An episode is chaotic if nudges of the first size grow to the second."""
TWINS_AT_ONCE = 32


class Stretches(NamedTuple):
    """Each row begins with its episode's number: its place among the cases, and among them again for a second gain."""

    actions: Floats = np.zeros((0, 1))
    """Then an action. Each episode's are in order."""
    states: Floats = np.zeros((0, 2))
    """Then how many actions have been taken, and the positions and velocities."""


Play: TypeAlias = Callable[..., Episodes]
"""Runs the episodes in some rows of an evaluation. Its keywords are those of `roll_out`."""


class StretchRecorder:
    """Runs one candidate's episodes, and keeps the stretches of the chaotic ones."""

    def __init__(self, cases: Sequence[int], has_room: Callable[[int], bool]) -> None:
        """`has_room` is asked for the bytes of each group of episodes. Once it refuses, no more are kept."""
        self.cases, self._has_room, self._seen = cases, has_room, set[int]()
        self._kept: list[Stretches] = []

    def run(self, play: Play, numbers: Ints, traced: bool) -> Episodes:
        """Chaos needs time, so twins follow the longest episodes first, until a whole group of them is calm."""
        fresh = [row for row, number in enumerate(numbers.tolist()) if number not in self._seen]
        self._seen.update(numbers.tolist())
        alongside = (
            _Twins(play, np.array(fresh), traced=traced) if len(fresh) == len(numbers) <= TWINS_AT_ONCE else None
        )
        episodes = alongside.episodes if alongside else play(slice(None), traced=traced)
        waiting = np.array(
            fresh if alongside else sorted(fresh, key=lambda row: (-episodes.time[row], -episodes.cost[row]))
        )
        for first in range(0, len(waiting), TWINS_AT_ONCE):
            rows = waiting[first : first + TWINS_AT_ONCE]
            if not len(rows := rows[(alongside or _Twins(play, rows)).drift > DRIFT]):
                break
            tables = _Twins(play, rows, numbers[rows]).tables
            found = Stretches(*(np.concatenate(table) for table in tables))
            if not self._has_room(found.actions.nbytes + found.states.nbytes):
                break
            self._kept.append(found)
        return episodes

    def stretches(self) -> Stretches | None:
        return Stretches(*map(np.concatenate, zip(*self._kept, strict=True))) if self._kept else None


class StretchChecker:
    """Runs one candidate's episodes along their stored stretches, and notes each one that strays from them."""

    def __init__(
        self, cases: Sequence[int], stored: Stretches, tolerance: float, count: Callable[[float], None]
    ) -> None:
        """`count` hears of every simulated second."""
        self.cases, self._tolerance, self._count = cases, tolerance, count
        self._actions, self._states = (
            table[np.argsort(table[:, key], kind="stable")] for key, table in enumerate(stored)
        )
        self._runs: list[tuple[Play, Ints]] = []
        self.faults: dict[int, str] = {}
        self.guided = {cases[number % len(cases)] for number in np.unique(stored.actions[:, 0]).astype(int)}

    def run(self, play: Play, numbers: Ints, traced: bool) -> Episodes:
        self._runs.append((play, numbers))
        first, stop = (np.searchsorted(self._actions[:, 0], numbers, side) for side in ("left", "right"))
        taken, allowance = 0, np.full(len(numbers), self._tolerance)

        def step(batch: TaskBatch, actions: Floats) -> dict[str, Floats]:
            nonlocal taken
            running = batch.reason == RUNNING
            if len(rows := np.flatnonzero(running & (first + taken < stop))):
                stored = self._actions[first[rows] + taken, 1:]
                self._note(numbers[rows[gap(actions[rows], stored) > self._tolerance]], f"action {taken + 1}")
                actions[rows] = stored
            rewards, taken = batch.step(actions), taken + 1
            self._count(np.count_nonzero(running) * batch.control_period)
            if len(due := self._states[slice(*np.searchsorted(self._states[:, 1], [taken, taken + 1]))]):
                _, rows, which = np.intersect1d(np.where(running, numbers, -1), due[:, 0], return_indices=True)
                allowance[rows] += DRIFT - gap(_motion(batch, rows), due[which, 2:])  # so that jumps cannot add up
                self._note(numbers[rows[allowance[rows] < 0]], f"the state after action {taken}")
                _set_motion(batch, rows, due[which, 2:])
            return rewards

        return play(slice(None), step=step, traced=traced, drawn=False)

    def drift(self, cases: Sequence[int]) -> dict[int, float]:
        """How far rounding can move the episodes of these cases, which have been run."""
        found = dict.fromkeys(cases, 0.0)
        for play, numbers in self._runs:
            own = [self.cases[number % len(self.cases)] for number in numbers]
            if len(rows := np.flatnonzero([case in found for case in own])):
                for row, drift in zip(rows, _Twins(play, rows).drift, strict=True):
                    found[own[row]] = max(found[own[row]], drift)
        return found

    def _note(self, numbers: Ints, what: str) -> None:
        for number in numbers:
            self.faults.setdefault(
                self.cases[number % len(self.cases)], f"{what} does not follow from what came before"
            )


class _Twins:
    """Runs episodes beside nudged twins. Given the episodes' numbers, twins copy their actions and `tables` fill."""

    def __init__(self, play: Play, rows: Ints, numbers: Ints | None = None, traced: bool = False) -> None:
        self._numbers, self._rng, self._taken = numbers, np.random.default_rng(0), 0
        self.drift = np.zeros(len(rows))
        self.tables: tuple[list[Floats], list[Floats]] = [], []
        self.episodes = play(np.tile(rows, 2), step=self._step, traced=traced, twins=len(rows))

    def _step(self, batch: TaskBatch, actions: Floats) -> dict[str, Floats]:
        count, numbers = len(self.drift), self._numbers
        if numbers is not None:
            actions[count:] = actions[:count]
            self.tables[0].append(np.column_stack([numbers, actions[:count]])[batch.reason[:count] == RUNNING])
        rewards, self._taken = batch.step(actions), self._taken + 1
        self.drift = np.maximum(self.drift, gap(batch.observation[:count], batch.observation[count:]))
        rows = np.flatnonzero(batch.reason[:count] == RUNNING)
        own, twin = _motion(batch, rows), _motion(batch, rows + count)
        apart = gap(own, twin)
        self.drift[rows] = np.maximum(self.drift[rows], apart)
        if numbers is not None:
            self.tables[1].append(np.column_stack([numbers[rows], np.full(len(rows), self._taken), own])[apart > DRIFT])
            twin[apart > DRIFT] = own[apart > DRIFT]
        _set_motion(
            batch, rows + count, twin + NUDGE * np.maximum(np.abs(twin), 1) * self._rng.uniform(-1, 1, twin.shape[1])
        )
        return rewards


def gap(found: Floats, stored: Floats) -> Floats:
    """The largest difference in each row: as it is, or as a share of a number above 1. NaN is far from everything."""
    if found.shape != stored.shape:
        raise BadPack(f"its stretches have rows of {stored.shape[1]} numbers, where {found.shape[1]} belong")
    gaps = (np.abs(found - stored) / np.maximum(np.abs(found), 1)).max(axis=1, initial=0)
    return np.where(np.isnan(gaps), np.inf, gaps)


def _motion(batch: TaskBatch, rows: Ints) -> Floats:
    return batch.store.engine.get_state(rows)[:, _columns(batch)]


def _set_motion(batch: TaskBatch, rows: Ints, motion: Floats) -> None:
    state = batch.store.engine.get_state(rows)
    state[:, _columns(batch)] = motion
    batch.store.engine.set_state(rows, state)


def _columns(batch: TaskBatch) -> slice:
    return getattr(batch.store.engine, "motion_columns", slice(1, None))
