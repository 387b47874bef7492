"""What every tracking task shares: it runs for a fixed time, and is then judged by its gates."""

from abc import abstractmethod
from typing import ClassVar, Literal, TypeVar

import numpy as np
from pydantic import Field

from simlab.arrays import Bools, Floats
from simlab.envs.config import Defaults, TaskConfig
from simlab.envs.task import Task
from simlab.envs.worlds import Worlds

VELOCITY_WEIGHT = 0.1
"""s: what an error in velocity counts for beside one in position, and a drive's damping beside its stiffness."""
MISS_COST = 100.0
"""More than any softness can save."""


class TrackingConfig(TaskConfig):
    defaults: ClassVar[Defaults] = {"success_reward": 0.0, "failure_penalty": 0.0}

    objective: Literal["softest", "accurate"] = Field("softest", description="What training looks for")
    spare: float = Field(0.2, ge=0, lt=1, description="The share of each gate that the softest drives leave unused")


TrackingConfigT = TypeVar("TrackingConfigT", bound=TrackingConfig)


class Tracking(Task[TrackingConfigT]):
    """Success needs every gate, and the success condition for the last `dwell` seconds. `metrics` has each gate's."""

    failures = ("missed",)

    @abstractmethod
    def stiffness(self, worlds: Worlds) -> Floats:
        """The logarithm of how stiff each world's drives are, which "softest" minimises."""

    @abstractmethod
    def inaccuracy(self, metrics: dict[str, Floats]) -> Floats:
        """What "accurate" minimises."""

    def gate_shares(self, metrics: dict[str, Floats]) -> list[Floats]:
        """How much of each limit the episodes use."""
        return [metrics[gate.metric] / gate.limit for gate in self.gates]

    def ends(self, worlds: Worlds) -> dict[str, Bools]:
        over = worlds["steps"] >= self.clock.horizon_steps
        if not np.count_nonzero(over):
            return {}
        success = over & (worlds["dwell"] >= self.clock.dwell_steps)
        success[over] &= np.max(self.gate_shares(self.metrics(worlds.only(over))), axis=0) <= 1
        return {"success": success, "missed": over}

    def cost(self, worlds: Worlds, success: Bools) -> Floats:
        """Stiffer drives always track better, so "softest" asks only that the gates hold with some to spare."""
        metrics = self.metrics(worlds)
        if self.config.objective == "accurate":
            cost = self.inaccuracy(metrics)
        else:
            excess = np.max(self.gate_shares(metrics), axis=0) / (1 - self.config.spare)
            cost = np.where(excess <= 1, self.stiffness(worlds), MISS_COST * (1 + np.log(np.maximum(excess, 1))))
        return np.where(np.isfinite(cost), cost, 10 * MISS_COST)
