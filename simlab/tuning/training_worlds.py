"""Endless training episodes in a batch, for a network to learn from."""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Bools, Floats, Ints, Singles
from simlab.envs.batch import RUNNING, SUCCESS, TIMEOUT
from simlab.envs.parts import Learning, part
from simlab.envs.seeds import EpisodeKey
from simlab.errors import BadInput
from simlab.tuning.control import ControlProblem
from simlab.tuning.ppo_settings import PpoSettings

EPISODES_OF_A_WORLD = 2**40


class StepResult(NamedTuple):
    rewards: Floats
    ended: Bools
    cut_off: Ints
    """The worlds whose episodes ended only for lack of time."""
    last_inputs: Floats
    """Where those had come to."""


class TrainingWorlds:
    """A world begins its next episode as soon as one ends. Every episode follows from one of the training seeds.

    Each world's first episode is cut short, so that the worlds are spread over all phases of an episode.
    """

    def __init__(self, problem: ControlProblem, settings: PpoSettings, seed: int) -> None:
        problem, size = problem.in_training, settings.worlds
        self.batch, self._features = problem.batches.new(size, settings.steps), part(Learning, problem.task).features
        seeds = problem.spec.training_seeds
        self._first_keys = [
            EpisodeKey(seeds[world % len(seeds)], (seed * size + world + 1) * EPISODES_OF_A_WORLD)
            for world in range(size)
        ]
        self._first_lengths = np.linspace(problem.frames, 0, size, endpoint=False)
        self._episodes, self._ages = np.zeros((2, size), np.int64)
        self._returns = np.zeros(size)
        self._actions: deque[Singles] = deque()
        """Back to the start of the oldest running episode."""
        self.totals = np.zeros(3)
        """Of the episodes that have run to their end: how many, their returns, and their successes."""
        self._begin(np.arange(size))

    def inputs(self, rows: Ints | slice = slice(None)) -> Floats:
        """What the network sees of some worlds: their observations, then the task's features."""
        self.batch.check_observations()
        seen = self.batch.observation[rows]
        if not self._features:
            return seen
        if not np.isfinite(features := self._features(seen)).all():
            raise BadInput(f"the features of {self.batch.name} hold NaN or infinity; mend them")
        return np.hstack([seen, features])

    def step(self, actions: Singles) -> StepResult:
        batch = self.batch
        terms = batch.step(actions.astype(float))
        rewards = sum(terms.values(), np.zeros(batch.size))
        self._returns += rewards
        self._ages += 1
        self._actions.append(actions)
        rewards = batch.learning_reward(rewards, terms)

        finished, in_first = batch.reason != RUNNING, self._episodes == 0
        ended = finished | (in_first & (self._ages >= self._first_lengths))
        cut_off = np.flatnonzero(ended & (~finished | (batch.reason == TIMEOUT)))
        transition = StepResult(rewards, ended, cut_off, self.inputs(cut_off) if len(cut_off) else np.zeros((0, 0)))
        if len(rows := np.flatnonzero(ended)):
            self.totals += finished.sum(), self._returns[finished].sum(), np.sum(batch.reason == SUCCESS)
            self._episodes[rows] += 1
            self._begin(rows)
            for _ in range(len(self._actions) - self._ages.max()):
                self._actions.popleft()
        return transition

    def save(self) -> dict[str, NDArray[Any]]:
        counts = {"episodes": self._episodes, "ages": self._ages, "returns": self._returns, "tally": self.totals}
        return counts | {"actions": np.array(self._actions)}

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        """Play the running episodes again from their starts, which works for any environment that repeats itself."""
        self._episodes[:], self._actions, ages = saved["episodes"], deque(saved["actions"]), saved["ages"]
        for left, actions in zip(range(len(self._actions), 0, -1), self._actions, strict=True):
            self._begin(np.flatnonzero(ages == left))
            self.batch.step(actions.astype(float))
        self._begin(np.flatnonzero(ages == 0))
        self._ages[:], self._returns[:], self.totals[:] = ages, saved["returns"], saved["tally"]

    def _begin(self, rows: Ints) -> None:
        if len(rows):
            numbers = zip(rows.tolist(), self._episodes[rows].tolist(), strict=True)
            self.batch.reset(rows, [self._first_keys[world].later(number) for world, number in numbers])
            self._ages[rows] = self._returns[rows] = 0
