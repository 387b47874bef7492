"""Episodes of a Gymnasium environment, as a batch that can be evaluated and learned from like a task's."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Bools, Floats, Ints, Rows
from simlab.envs.batch import REASONS, RUNNING, TIMEOUT, Batch, all_cores
from simlab.envs.env_groups import make_groups, result_of
from simlab.envs.gym_task import GymTask
from simlab.envs.seeds import EpisodeKey

TERMINATED = len(REASONS)
LATER_SEEDS = 2**30, 2**31
"""Where the seeds of a world's later episodes are drawn from: far from those that people type, and within 32 bits."""


class GymBatch(Batch):
    """It has those members of a `TaskBatch` that evaluation and learning use."""

    reasons = np.array([*REASONS, "terminated"], dtype=object)
    engine_name: str | None = None

    def __init__(self, task: GymTask, size: int) -> None:
        super().__init__(task.name, task.config, size, task.observation, task.action_size)
        self.task, self.control_period, self.max_actions = task, task.control_period, task.max_actions
        self._taken, self._rewards, self._returns = np.zeros((3, size))
        self._actions = np.zeros((size, task.action_size))

    @property
    def time(self) -> Floats:
        return (self._taken * self.control_period).round(9)

    def metrics(self, rows: Rows) -> dict[str, Floats]:
        return {}

    def plotted(self, rows: Ints) -> dict[str, Floats]:
        return {"return": self._returns[rows, None], "reward": self._rewards[rows, None], "action": self._actions[rows]}

    def dwell_shares(self, rows: Ints) -> Floats | None:
        return None

    def learning_reward(self, rewards: Floats, terms: dict[str, Floats]) -> Floats:
        return rewards

    def get_motion(self, rows: Ints) -> Floats:
        """A Gymnasium environment shows no state, so it must repeat itself from its actions."""
        return np.zeros((len(rows), 0))

    def set_motion(self, rows: Ints, motion: Floats) -> None:
        pass

    def dump(self) -> Floats:
        """The observations are all that is known of the worlds."""
        return self.observation.copy()

    def _begin(self, rows: Ints, keys: Sequence[EpisodeKey], options: Any) -> None:
        self._taken[rows] = self._rewards[rows] = self._returns[rows] = self._actions[rows] = 0
        self._reset_worlds(rows, keys)
        self.check_observations()

    def _step(self, rows: Rows, actions: Floats) -> dict[str, Floats]:
        taken = self.task.for_env(actions)
        rewards, terminated, truncated = self._step_worlds(rows, taken)
        self._taken[rows] += 1
        self.check_observations()
        self.check_rewards(rewards)
        self._actions[rows], self._rewards[rows] = taken.reshape(actions.shape), rewards
        self._returns[rows] += rewards
        self.reason[rows] = np.where(terminated, TERMINATED, np.where(truncated, TIMEOUT, RUNNING))
        return {"reward": rewards}

    def _observe(self, rows: Rows) -> None:
        """The worlds write their observations as they reset and step."""

    @abstractmethod
    def _reset_worlds(self, rows: Ints, keys: Sequence[EpisodeKey]) -> None: ...

    @abstractmethod
    def _step_worlds(self, rows: Rows, actions: NDArray[Any]) -> tuple[Floats, Bools, Bools]:
        """The rewards, and which worlds are terminated and truncated."""


class SeparateEnvs(GymBatch):
    """Each world is an environment of its own, from `gymnasium.make`. They are dealt out evenly among `processes`."""

    def __init__(self, task: GymTask, size: int, processes: int = 1) -> None:
        super().__init__(task, size)
        self._groups = make_groups(task.make_env, np.bincount(np.arange(size) % processes).tolist())

    def _reset_worlds(self, rows: Ints, keys: Sequence[EpisodeKey]) -> None:
        seeds = [key.rng().integers(*LATER_SEEDS) if key.number else key.seed for key in keys]
        self._call("reset", rows, np.array(seeds, object))

    def _step_worlds(self, rows: Rows, actions: NDArray[Any]) -> tuple[Floats, Bools, Bools]:
        rewards, terminated, truncated = self._call("step", np.arange(self.size)[rows], actions)
        return rewards, terminated > 0, truncated > 0

    def _call(self, method: str, rows: Ints, arguments: NDArray[Any]) -> Floats:
        """Writes the observations, and returns what else a step gives: (3, worlds)."""
        places, numbers = np.divmod(rows, len(self._groups))
        shares = [(group, own) for number, group in enumerate(self._groups) if (own := numbers == number).any()]
        for group, own in shares:
            group.send(method, places[own], arguments[own])
        results = np.zeros((3, len(rows)))
        for group, own in shares:
            self.observation[rows[own]], *others = result_of(group)
            results[: len(others), own] = np.reshape(others, (len(others), own.sum()))
        return results


class NativeRunners(GymBatch):
    """One of simlab's four benchmarks, with all worlds on one engine."""

    engine_name = "warp"

    def __init__(self, task: GymTask, size: int, threads: int | None) -> None:
        from simlab.envs.runner_envs import RunnerBatch  # which loads the engine

        super().__init__(task, size)
        rules = {name: value for name, value in task.keywords.items() if name not in ("width", "height")}
        self._runners = RunnerBatch(str(task.runner), size, threads or all_cores(), rules)
        self.scene, self.figure = self._runners.scene, self._runners.figure
        self.observation, self.ranges = self._runners.observation, self._runners.ranges

    def learning_reward(self, rewards: Floats, terms: dict[str, Floats]) -> Floats:
        return self._runners.rules.learning_reward(rewards, self.observation)

    def _reset_worlds(self, rows: Ints, keys: Sequence[EpisodeKey]) -> None:
        self._runners.reset(rows, [key.rng() for key in keys])

    def _step_worlds(self, rows: Rows, actions: NDArray[Any]) -> tuple[Floats, Bools, Bools]:
        rewards, ended, _ = self._runners.step(actions, rows)
        return rewards, ended, np.zeros_like(ended)
