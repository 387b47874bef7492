"""Any problem as a task, and so as a Gymnasium environment, in which a step tries one candidate."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

import numpy as np
from pydantic import Field

from simlab.arrays import Bools, Floats
from simlab.envs.assets import Assets
from simlab.envs.config import Config, TaskConfig
from simlab.envs.layout import Layout
from simlab.envs.parameters import Parameters
from simlab.envs.task import Score, Start, Task
from simlab.envs.worlds import Worlds
from simlab.physics.clock import Clock
from simlab.physics.engine import Engine
from simlab.tuning.problem import Problem, ProblemSpec

NO_CONTROLLER = "none"
EXACT_IN_A_FLOAT = 2**53
PROBLEMS_KEPT = 256


class TrialsConfig(Config):
    budget: int = Field(12, ge=1, le=1_000_000, description="How many candidates may be tried")


TrialsConfigT = TypeVar("TrialsConfigT", bound=TrialsConfig)


class Trials(Task[TrialsConfigT]):
    """Subclass this to register a problem that is not a controller's. An episode's seed is its training seed.

    The action maps linearly onto the parameters' bounds. The observation holds the last candidate's metrics, each at
    its worst over the training cases, and the budget left. The reward is the gain on the best cost, which begins as
    that of the start parameters. An episode succeeds at the first candidate that passes, and `time` counts tries.
    """

    baseline = NO_CONTROLLER
    training_seeds = 1
    held_out_seeds = 1
    signals = ()
    metric_names: ClassVar[Sequence[str]]

    def __init__(self, name: str, config: TrialsConfigT, assets: Assets, parameters: Parameters) -> None:
        super().__init__(name, config, assets)
        self.parameters, self.budget, self.action_size = parameters, config.budget, parameters.layout.size
        self.observation = Layout(**dict.fromkeys([*self.metric_names, "budget_left"], ()))
        self.memory = Layout(seed=(), best_cost=(), gain=(), passed=(), metrics=len(self.metric_names))

    @abstractmethod
    def make_problem(self, spec: ProblemSpec, threads: int | None) -> Problem: ...

    def clock_config(self) -> TaskConfig:
        tries = {"timestep": 1.0, "control_period": 1.0, "horizon": float(self.config.budget), "dwell": 0.0}
        return TaskConfig().model_copy(update={**tries, "success_reward": 0.0, "failure_penalty": 0.0})

    def make_engine(self, size: int, threads: int) -> Engine:
        return Clock(size, timestep=1.0)

    def begin(self, worlds: Worlds, start: Start) -> None:
        own = [key.seed if not key.number and key.seed < EXACT_IN_A_FLOAT else None for key in start.keys]
        worlds["seed"] = [
            int(rng.integers(EXACT_IN_A_FLOAT)) if seed is None else seed
            for seed, rng in zip(own, start.rngs, strict=True)
        ]
        worlds["best_cost"] = [
            _problem(self, seed).evaluate_training(self.parameters.start[None]).cost.mean() for seed in worlds["seed"]
        ]

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        low, high = self.parameters.low, self.parameters.high
        candidates = np.clip(low + (np.clip(actions, -1, 1) + 1) / 2 * (high - low), low, high)
        tries = [
            _problem(self, seed).evaluate_training(one[None])
            for seed, one in zip(worlds["seed"], candidates, strict=True)
        ]
        metrics = np.array([[one.metrics[name].max() for name in self.metric_names] for one in tries])
        worlds["metrics"] = np.where(np.isfinite(metrics), metrics, worlds["metrics"])  # an invalid candidate has none
        worlds["passed"] = [one.success.all() for one in tries]
        worlds["gain"] = np.maximum(worlds["best_cost"] - [one.cost.mean() for one in tries], 0)
        worlds["best_cost"] -= worlds["gain"]
        return np.zeros((len(worlds), 1, 0))

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        passed: Bools = worlds["passed"][:, None] > 0
        return Score({"gain": worlds["gain"].copy()}, passed)

    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        return worlds["metrics"], float(self.budget) - worlds["steps"][:, None]

    def metrics(self, worlds: Worlds) -> dict[str, Floats]:
        return {**dict(zip(self.metric_names, worlds["metrics"].T, strict=True)), "best_cost": worlds["best_cost"]}


class TriedProblem(Problem):
    """A problem whose environment is `Trials`."""

    def __init__(self, spec: ProblemSpec, task: Trials[Any]) -> None:
        super().__init__(spec, task, task.parameters)

    def make_controller(self, candidates: Floats) -> Callable[[Floats], Floats]:
        low, high = self.parameters.low, self.parameters.high
        return lambda _observations: 2 * (candidates - low) / np.where(high > low, high - low, 1) - 1


@lru_cache(PROBLEMS_KEPT)
def _problem(task: Trials[Any], seed: float) -> Problem:
    seeds = {"training_seeds": [max(int(seed), 0)], "held_out_seeds": []}
    spec = ProblemSpec(task=task.name, config=task.config.plain(), controller=task.baseline, **seeds)
    return task.make_problem(spec, threads=1)
