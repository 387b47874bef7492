"""What every tracking task shares: it runs for a fixed time, and is then judged by its gates."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import Field

from simlab.arrays import Bools, Floats
from simlab.envs.config import Defaults, Revision, TaskConfig
from simlab.envs.task import Gate, Task
from simlab.envs.worlds import Worlds
from simlab.physics.robots.sampled_loop import Damping, SampledLoop

VELOCITY_WEIGHT = 0.1
"""s: what an error in velocity counts for beside one in position, and a drive's damping beside its stiffness."""
MISS_COST = 100.0
"""More than any softness can save."""
DAMPING_GATES = Gate("overshoot", 0.17), Gate("doubled_radius", 1.000001)
"""The promise is an overshoot under 20%; the rest is room for what a linear model lacks. A passive joint that drifts
freely has a radius of 1."""
RADIUS_WEIGHT = 20.0
"""What a radius above 1 counts for beside the logarithm of too much overshoot."""
OF_THE_LINKS = "body_", "dof_", "jnt_"
"""The model's fields that change how drives ring."""
REMEMBERED_LOOPS = 256


class TrackingConfig(TaskConfig):
    defaults: ClassVar[Defaults] = {"success_reward": 0.0, "failure_penalty": 0.0}

    objective: Literal["softest", "accurate"] = Field("softest", description="What training looks for")
    spare: float = Field(0.2, ge=0, lt=1, description="The share of each gate that the softest drives leave unused")
    well_damped: bool = Field(False, description="Whether drives that ring in the loop below fail; training sets it")
    loop_rate: float = Field(1000.0, ge=10, le=1e5, description="How often the real controller runs, Hz")
    loop_delay: int = Field(1, ge=0, le=10, description="How many samples late its torques come")
    revision: Revision = Field(2, le=2)

    @classmethod
    def check(cls, values: Any, what: str) -> Self:
        """Revision 1 lets drives ring."""
        config = super().check(values, what)
        return config.model_copy(update={"well_damped": False}) if config.revision == 1 else config


TrackingConfigT = TypeVar("TrackingConfigT", bound=TrackingConfig)


class Tracking(Task[TrackingConfigT]):
    """Success needs every gate, and the success condition for the last `dwell` seconds. `metrics` has each gate's."""

    failures = ("missed", "ringing")
    judged_by, tuning_config = "success", {"well_damped": True}
    tracking_gates: tuple[Gate, ...]

    def set_gates(self, *tracking: Gate) -> None:
        self.tracking_gates, self.gates = tracking, tracking + DAMPING_GATES * self.config.well_damped

    @abstractmethod
    def make_loop(self, fields: Mapping[str, Floats]) -> SampledLoop:
        """The drives in the real controller that the config describes, with these fields of the model changed."""

    @cached_property
    def loop(self) -> SampledLoop:
        return self.make_loop({})

    def loops(self, worlds: Worlds) -> Iterator[SampledLoop]:
        """One for each world, of its own model."""
        drawn = {name: values for name, values in worlds.get_model().items() if name.startswith(OF_THE_LINKS)}
        for world in range(len(worlds)):
            fields = {name: values[world] for name, values in drawn.items()}
            if (key := b"".join(values.tobytes() for values in fields.values())) not in self._loops:
                if len(self._loops) >= REMEMBERED_LOOPS:
                    self._loops.clear()
                self._loops[key] = self.make_loop(fields) if fields else self.loop
            yield self._loops[key]

    @cached_property
    def _loops(self) -> dict[bytes, SampledLoop]:
        return {}

    @abstractmethod
    def loop_gains(self, worlds: Worlds) -> tuple[Floats, Floats]:
        """kp and kd for each of the loop's drives: (worlds, drives)."""

    @abstractmethod
    def tracking_metrics(self, worlds: Worlds) -> dict[str, Floats]: ...

    @abstractmethod
    def stiffness(self, worlds: Worlds) -> Floats:
        """The logarithm of how stiff each world's drives are, which "softest" minimises."""

    @abstractmethod
    def inaccuracy(self, metrics: dict[str, Floats]) -> Floats:
        """What "accurate" minimises."""

    def gate_shares(self, metrics: dict[str, Floats]) -> list[Floats]:
        """How much of each limit the episodes use."""
        return [metrics[gate.metric] / gate.limit for gate in self.tracking_gates]

    def metrics(self, worlds: Worlds) -> dict[str, Floats]:
        metrics = self.tracking_metrics(worlds)
        if self.config.well_damped:
            dampings = map(SampledLoop.damping, self.loops(worlds), *self.loop_gains(worlds))
            found = np.reshape(list(dampings), (-1, len(Damping._fields)))
            metrics |= dict(zip(Damping._fields, found.T, strict=True))
        return metrics

    def ends(self, worlds: Worlds) -> dict[str, Bools]:
        over = worlds["steps"] >= self.horizon_steps
        if not np.count_nonzero(over):
            return {}
        metrics, tracked = self.metrics(worlds.only(over)), over & (worlds["dwell"] >= self.dwell_steps)
        tracked[over] &= np.max(self.gate_shares(metrics), axis=0) <= 1
        success = tracked.copy()
        success[over] &= _ringing(metrics) == 0
        return {"success": success, "ringing": tracked, "missed": over}

    def cost(self, worlds: Worlds, success: Bools) -> Floats:
        """Stiffer drives always track better, so "softest" asks only that the gates hold with some to spare.

        Drives that ring cost more than any others, however well they track.
        """
        metrics = self.metrics(worlds)
        if self.config.objective == "accurate":
            cost = self.inaccuracy(metrics)
        else:
            excess = np.max(self.gate_shares(metrics), axis=0) / (1 - self.config.spare)
            cost = np.where(excess <= 1, self.stiffness(worlds), MISS_COST * (1 + np.log(np.maximum(excess, 1))))
        cost, ringing = np.where(np.isfinite(cost), cost, 10 * MISS_COST), _ringing(metrics)
        return np.where(ringing > 0, MISS_COST * (10 + ringing), cost)

    def explain(self, metrics: dict[str, Floats]) -> list[str]:
        if not self.config.well_damped:
            return []
        loop = f"a loop with loop_rate {self.config.loop_rate:g} Hz and loop_delay {self.config.loop_delay}"
        remedy = "a faster loop, wider bounds, gains for each joint, or a larger budget"
        if np.any(_ringing(metrics)):
            return [f"These gains ring in {loop}. If training chose them, it found none that do not: try {remedy}"]
        return [
            f"These gains are well damped in {loop}, but miss the gates. If training chose them, it found no "
            f"well-damped gains that pass: try looser gates, a gentler motion, {remedy}"
        ]

    def limits(self, config: dict[str, Any]) -> dict[str, Any]:
        of_loop = () if self.config.well_damped else ("loop_rate", "loop_delay")
        return {name: config[name] for name in config if name not in ("objective", "spare", "well_damped", *of_loop)}


def _ringing(metrics: dict[str, Floats]) -> Floats:
    """How far the drives are from being well damped: zero if they are, or need not be."""
    overshoot, radius = (np.maximum(metrics.get(gate.metric, 0) / gate.limit, 1) for gate in DAMPING_GATES)
    return np.log(overshoot) + RADIUS_WEIGHT * np.log(radius)
