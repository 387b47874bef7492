"""The goal observation of Gymnasium-Robotics, for hindsight experience replay."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike

from simlab.arrays import Bools, Floats
from simlab.envs.adapter import UNBOUNDED
from simlab.envs.single import TaskEnv
from simlab.errors import BadInput


class GoalObservation(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Observes a cable task's `env` as `observation`, `achieved_goal` and `desired_goal`, with a sparse reward.

    The task must have `achieved_goal(worlds)` and `goal_met(achieved, desired)`. As in Gymnasium-Robotics, the reward
    is 0 where the goal is met and -1 elsewhere. An episode still ends as the task says.
    """

    def __init__(self, env: gymnasium.Env[Floats, ArrayLike]) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        if not (isinstance(env.unwrapped, TaskEnv) and hasattr(getattr(env.unwrapped, "task", None), "goal_met")):
            raise BadInput("GoalObservation wraps one environment of a task with a goal, such as CableWhip-v0")
        task: Any = env.unwrapped.task
        self._task = task
        goal = task.goal.size
        self._observed = task.observation.size - goal
        sizes = {"observation": self._observed, "achieved_goal": goal, "desired_goal": goal}
        boxes = {name: Box(-UNBOUNDED, UNBOUNDED, (size,), np.float64) for name, size in sizes.items()}
        self.observation_space = Dict(dict(boxes))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Floats], dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._with_goals(observation), info

    def step(self, action: ArrayLike) -> tuple[dict[str, Floats], float, bool, bool, dict[str, Any]]:
        flat, _, terminated, truncated, info = self.env.step(action)
        seen = self._with_goals(flat)
        reward = float(self.compute_reward(seen["achieved_goal"], seen["desired_goal"], info))
        return seen, reward, terminated, truncated, info | {"reward_terms": {"goal": reward}}

    def compute_reward(self, achieved_goal: ArrayLike, desired_goal: ArrayLike, info: object) -> Floats:
        """For one pair of goals, or a batch of them."""
        met: Bools = self._task.goal_met(np.asarray(achieved_goal, float), np.asarray(desired_goal, float))
        return np.where(met, 0.0, -1.0)

    def _with_goals(self, flat: Floats) -> dict[str, Floats]:
        batch: Any = self.env.unwrapped.batch  # type: ignore[attr-defined]
        achieved = np.nan_to_num(self._task.achieved_goal(batch.worlds)[0])  # a world that has failed has no points
        return {
            "observation": flat[: self._observed],
            "achieved_goal": achieved,
            "desired_goal": flat[self._observed :],
        }
