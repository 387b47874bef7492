"""Chaotic episodes, kept so that any CPU can check them a stretch at a time.

Such an episode keeps its actions, and its state at the end of each stretch. A verifier plays the actions, holds the
controller to them, and goes on from each stored state once it has come close to it by itself.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.envs.batch import RUNNING
from simlab.errors import BadPack
from simlab.tuning.rollout import ControlBatch, Episodes
from simlab.tuning.twins import CHAOTIC_DRIFT, STRETCH_DRIFT, Play, Stretches, cut_into_stretches, gap, run_with_twins

CUT_AT_ONCE, SAMPLE = 256, 32
STEP_SHARE = 0.1
"""Of the tolerance: how far one action or one state may be from the stored one."""


class StretchRecorder:
    """Runs one candidate's episodes, and keeps the stretches of the chaotic ones."""

    keeps_all = False
    """For a controller in single precision, which another CPU may round far more than a twin is nudged."""

    def __init__(self, cases: Sequence[int], has_room: Callable[[int], bool], sampled: bool = False) -> None:
        """`has_room` is asked for the bytes of each group of episodes; once it refuses, no more are kept.

        If they are `sampled`, all episodes count as calm when the longest few are.
        """
        self.cases, self._has_room, self._sampled, self._seen = cases, has_room, sampled, set[int]()
        self._kept: list[Stretches] = []

    def run(self, play: Play, numbers: Ints, traced: bool) -> Episodes:
        episodes = None
        if not self._seen.issuperset(numbers.tolist()):
            self._seen.update(numbers.tolist())
            episodes, chaotic = self._probe(play, len(numbers), traced)
            for first in range(0, len(chaotic), CUT_AT_ONCE):
                rows = chaotic[first : first + CUT_AT_ONCE]
                found = cut_into_stretches(play, rows, numbers[rows])[0]
                if not self._has_room(found.actions.nbytes + found.states.nbytes):
                    break
                self._kept.append(found)
        if stretches := self.stretches():  # a controller may round otherwise in a batch of another size
            return StretchChecker(self.cases, stretches, np.inf).run(play, numbers, traced, drawn=True)
        return episodes or play(slice(None), traced=traced)

    def stretches(self) -> Stretches | None:
        return Stretches(*map(np.concatenate, zip(*self._kept, strict=True))) if self._kept else None

    def _probe(self, play: Play, count: int, traced: bool) -> tuple[Episodes | None, Ints]:
        if self.keeps_all:
            return None, np.arange(count)
        if self._sampled:
            episodes = play(slice(None), traced=traced)
            if run_with_twins(play, np.lexsort((-episodes.cost, -episodes.time))[:SAMPLE])[1].max() <= CHAOTIC_DRIFT:
                return episodes, np.arange(0)
        episodes, drift = run_with_twins(play, np.arange(count), traced)
        return episodes, np.flatnonzero(drift > CHAOTIC_DRIFT)


class StretchChecker:
    """Runs one candidate's episodes along their stored stretches, and notes each one that strays from them."""

    def __init__(
        self, cases: Sequence[int], stored: Stretches, tolerance: float, count: Callable[[float], None] = lambda _: None
    ) -> None:
        """`count` hears of every simulated second."""
        self.cases, self._tolerance, self._count = cases, tolerance, count
        self._actions = stored.actions[np.argsort(stored.actions[:, 0], kind="stable")]
        self._states = stored.states[np.argsort(stored.states[:, 1], kind="stable")]
        self._runs: list[tuple[Play, Ints]] = []
        self.guided = {self._case(number) for table in stored for number in np.unique(table[:, 0])}
        self.faults: dict[int, str] = {}
        """The first of each case."""

    def run(self, play: Play, numbers: Ints, traced: bool, drawn: bool = False) -> Episodes:
        self._runs.append((play, numbers))
        first, stop = (np.searchsorted(self._actions[:, 0], numbers, side) for side in ("left", "right"))
        taken, most, left = 0, STEP_SHARE * self._tolerance, np.full(len(numbers), self._tolerance)

        def step(batch: ControlBatch, actions: Floats) -> dict[str, Floats]:
            nonlocal taken
            running = batch.reason == RUNNING
            if len(rows := np.flatnonzero(running & (first + taken < stop))):
                stored = self._actions[first[rows] + taken, 1:]
                self._note(numbers[rows[_gap(actions[rows], stored) > most]], f"action {taken + 1}")
                actions[rows] = stored
            rewards, taken = batch.step(actions), taken + 1
            self._count(np.count_nonzero(running) * batch.control_period)
            if len(due := self._states[slice(*np.searchsorted(self._states[:, 1], [taken, taken + 1]))]):
                _, rows, which = np.intersect1d(np.where(running, numbers, -1), due[:, 0], return_indices=True)
                jumps = _gap(batch.get_motion(rows), due[which, 2:])
                left[rows] += STRETCH_DRIFT - jumps  # so that they cannot add up
                self._note(numbers[rows[(jumps > most) | (left[rows] < 0)]], f"the state after action {taken}")
                batch.set_motion(rows, due[which, 2:])
            return rewards

        return play(slice(None), step=step, traced=traced, drawn=drawn)

    def drift(self, cases: Collection[int]) -> dict[int, float]:
        """For cases that have been run, how far rounding can move what their stretches do not hold in place."""
        found = dict.fromkeys(cases, 0.0)
        for play, numbers in self._runs:
            own = [self._case(number) for number in numbers]
            for guided in (False, True):
                if len(rows := np.flatnonzero([case in found and (case in self.guided) == guided for case in own])):
                    drifts = (cut_into_stretches(play, rows, rows) if guided else run_with_twins(play, rows))[1]
                    for row, drift in zip(rows, drifts, strict=True):
                        found[own[row]] = max(found[own[row]], drift)
        return found

    def _case(self, number: float) -> int:
        return self.cases[int(number) % len(self.cases)]

    def _note(self, numbers: Ints, what: str) -> None:
        for number in numbers:
            self.faults.setdefault(self._case(number), f"{what} does not follow from what came before")


def _gap(found: Floats, stored: Floats) -> Floats:
    if found.shape != stored.shape:
        raise BadPack(f"its stretches have rows of {stored.shape[1]} numbers, where {found.shape[1]} belong")
    return gap(found, stored)
