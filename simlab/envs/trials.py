"""Any problem as an environment, in which a step tries one candidate."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from simlab.arrays import Floats, Ints, Rows
from simlab.envs.assets import Assets
from simlab.envs.batch import RUNNING, SUCCESS, TIMEOUT, RestorableBatch, Saved, require
from simlab.envs.config import ProblemConfig, with_engine
from simlab.envs.layout import Layout
from simlab.envs.seeds import EpisodeKey
from simlab.errors import unknown
from simlab.registry import TASKS

if TYPE_CHECKING:
    from simlab.tuning.problem import Problem

EXACT_IN_A_FLOAT = 2**53
PROBLEMS_KEPT = 256


class TrialBatch(RestorableBatch):
    """An episode's seed is the problem's training seed, and an action maps linearly onto the parameters' bounds.

    The observation holds the last candidate's metrics, each at its worst over the training cases, and the budget
    left. The reward is the gain on the best cost, which begins as that of the start parameters. An episode succeeds
    at the first candidate that passes, and `time` counts tries.
    """

    def __init__(self, name: str, config: ProblemConfig, assets: Assets, size: int) -> None:
        @lru_cache(PROBLEMS_KEPT)
        def problem_of(seed: float) -> "Problem[Any]":
            return TASKS[name].with_seeds(name, config, assets, [max(int(seed), 0)], [], threads=1)

        self._assets, self._problem_of, self._budget = assets, problem_of, config.budget
        self._parameters, self._metrics = problem_of(0).parameters, problem_of(0).metric_names()
        observation = Layout(**dict.fromkeys([*self._metrics, "budget_left"], ()))
        super().__init__(name, config, size, observation, self._parameters.layout.size)
        numbers = dict.fromkeys(("steps", "dwell", "stop", "seed", "best_cost", "gain", "passed"), ())
        self.row_layout = Layout(**numbers, metrics=len(self._metrics), state=())
        self._rows = np.zeros((self.size, self.row_layout.size))
        self._worlds = self.row_layout.split(self._rows)

    def stored_config(self) -> dict[str, Any]:
        return with_engine(self.config.plain(), self._problem_of(0).engine)

    def __reduce__(self) -> tuple[Any, ...]:
        return TrialBatch, (self.name, self.config, self._assets, self.size), self.__getstate__()

    @property
    def time(self) -> Floats:
        return self._worlds["steps"].copy()

    def metrics(self, rows: Rows) -> dict[str, Floats]:
        last = dict(zip(self._metrics, self._worlds["metrics"][rows].T, strict=True))
        return last | {"best_cost": self._worlds["best_cost"][rows]}

    def load_checked(self, saved: Saved) -> None:
        self.load(saved)
        worlds = self._worlds
        require((worlds["state"] == worlds["steps"]) & (worlds["steps"] <= self._budget), "the clock is wrong")
        require(worlds["dwell"] <= worlds["steps"], "the dwell is longer than the episode")
        require(worlds["dwell"] == worlds["passed"], "the dwell disagrees with the state")
        require(worlds["stop"] == 0, "the stop flag disagrees with the state")
        require(self.reason == self._limited(self._judge(slice(None))), "the end flags disagree with the state")

    def _begin(self, rows: Ints, keys: Sequence[EpisodeKey], options: Any) -> None:
        for name in options or ():
            raise unknown("reset option", name, [])
        seeds = [
            int(key.rng().integers(EXACT_IN_A_FLOAT)) if key.number or key.seed >= EXACT_IN_A_FLOAT else key.seed
            for key in keys
        ]
        start = self._parameters.start[None]
        costs = {seed: self._problem_of(seed).evaluate_training(start).cost.mean() for seed in set(seeds)}
        self._rows[rows] = 0
        self._worlds["seed"][rows], self._worlds["best_cost"][rows] = seeds, [costs[seed] for seed in seeds]

    def _step(self, rows: Rows, actions: Floats) -> dict[str, Floats]:
        worlds, low, high = self._worlds, self._parameters.low, self._parameters.high
        candidates = np.clip(low + (np.clip(actions, -1, 1) + 1) / 2 * (high - low), low, high)
        pairs = zip(worlds["seed"][rows].tolist(), candidates, strict=True)
        tries = [self._problem_of(seed).evaluate_training(candidate[None]) for seed, candidate in pairs]
        metrics = np.array([[one.metrics[name].max() for name in self._metrics] for one in tries])
        worlds["metrics"][rows] = np.where(np.isfinite(metrics), metrics, worlds["metrics"][rows])  # NaN if invalid
        worlds["passed"][rows] = worlds["dwell"][rows] = [one.success.all() for one in tries]
        worlds["gain"][rows] = gain = np.maximum(worlds["best_cost"][rows] - [one.cost.mean() for one in tries], 0)
        worlds["best_cost"][rows] -= gain
        worlds["steps"][rows] = worlds["state"][rows] = worlds["steps"][rows] + 1
        self.reason[rows] = self._judge(rows)
        self._observe(rows)
        return {"gain": gain, "end": np.zeros(len(gain))}

    def _judge(self, rows: Rows) -> Ints:
        ends = self._worlds["passed"][rows] > 0, self._worlds["steps"][rows] >= self._budget
        return np.select(ends, [SUCCESS, TIMEOUT], RUNNING)

    def _observe(self, rows: Rows) -> None:
        left = self._budget - self._worlds["steps"][rows]
        self.observation[rows] = np.column_stack([self._worlds["metrics"][rows], left])

    def dump(self) -> Floats:
        return self._rows.copy()

    def _load(self, rows: Floats) -> None:
        self._rows[:] = rows
