"""How each candidate did on each case."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Bools, Floats
from simlab.envs.parts import JudgedBy
from simlab.envs.task import Gate
from simlab.tuning.evidence import Episode, PairedDifference, Summary, Verdict
from simlab.tuning.intervals import mean_interval, paired_share_interval, share_interval
from simlab.tuning.traces import Trace

WORST_COST = 1e12
"""Stands in for a cost that is not finite."""


@dataclass(frozen=True)
class Evaluation:
    """How candidates did on some `cases`. Every array is (candidates, cases).

    A search minimises `cost`. `success`, `reason` and `time` say whether each episode succeeded, why it ended, and
    when, in s. `returns` are the sums of the rewards.
    """

    cases: Sequence[int]
    cost: Floats
    success: Bools
    reason: NDArray[Any]
    time: Floats
    metrics: dict[str, Floats]
    """NaN where undefined."""
    traces: Sequence[Trace] = ()
    """On request, one for each case of each candidate in turn."""
    residuals: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """(candidates, count), where the cost is their size: what a least-squares optimiser needs."""
    same_as: Mapping[int, int] = field(default_factory=dict)
    """For each case that only repeats an earlier one, that one."""
    returns: Floats | None = None
    judged_by: JudgedBy = "success"
    """Where that is the return, the cost is its negative, and `success` says only that the simulation held up."""

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "cost", np.nan_to_num(self.cost, nan=WORST_COST, posinf=WORST_COST, neginf=-WORST_COST)
        )

    @classmethod
    def judged(
        cls,
        gates: Sequence[Gate],
        cases: Sequence[int],
        cost: Floats,
        metrics: dict[str, Floats],
        time: float = 0.0,
        failure: tuple[str, float] = ("numerical", WORST_COST),
        **more: Any,
    ) -> Self:
        """A case succeeds if it meets every gate. One with no finite cost gets the `failure`'s reason and cost."""
        failed = ~np.isfinite(cost)
        success = np.all([~failed, *(metrics[gate.metric] <= gate.limit for gate in gates)], axis=0)
        reason = np.select([failed, success], [failure[0], "success"], "missed").astype(object)
        cost, times = np.where(failed, failure[1], cost), np.full(cost.shape, time, float)
        return cls(cases, cost, success, reason, times, metrics, **more)

    def episodes(self, candidate: int = 0) -> list[Episode]:
        return [
            Episode(
                seed=seed,
                success=bool(self.success[candidate, case]) if self.judged_by == "success" else None,
                reason=self.reason[candidate, case],
                time=self.time[candidate, case],
                same_as=self.same_as.get(seed),
                metrics={name: defined(values[candidate, case]) for name, values in self.metrics.items()},
                **{"return": None if self.returns is None else defined(self.returns[candidate, case])},
            )
            for case, seed in enumerate(self.cases)
        ]

    @property
    def counted(self) -> Bools:
        """(cases,): those that repeat no other."""
        return np.array([case not in self.same_as for case in self.cases])

    def summary(self, candidate: int = 0) -> Summary:
        rows = candidate, self.counted
        success, time, cost = self.success[rows], self.time[rows], self.cost[rows]
        figures: dict[str, Any] = {"successes": None}
        if self.judged_by == "success":
            figures = {"successes": (won := int(success.sum())), "success_interval": share_interval(won, len(success))}
        if self.returns is not None:
            returns = self.returns[rows]
            figures |= {"mean_return": returns.mean(), "return_interval": mean_interval(returns)}
        times: dict[str, Any] = {"mean_time": round(time.mean(), 12), "time_interval": mean_interval(time)}
        return Summary(episodes=len(success), mean_cost=cost.mean(), **times, **figures)

    def against(self, baseline: "Evaluation") -> PairedDifference:
        """Each has one candidate, on the same cases."""
        gained = (self.success[0].astype(float) - baseline.success[0])[self.counted]
        wins, losses = int(np.sum(gained > 0)), int(np.sum(gained < 0))
        figures: dict[str, Any] = {
            "only_result_succeeds": wins,
            "only_rival_succeeds": losses,
            "success_difference": gained.mean(),
            "success_interval": paired_share_interval(wins, losses, len(gained)),
        }
        if self.judged_by == "return":
            figures = dict.fromkeys(figures)
        if self.returns is not None and baseline.returns is not None:
            earned = _difference(self.returns[0], baseline.returns[0])[self.counted]
            figures |= {"return_difference": earned.mean(), "return_interval": mean_interval(earned)}
        dearer = _difference(self.cost[0], baseline.cost[0])[self.counted]
        return PairedDifference(cost_difference=dearer.mean(), cost_interval=mean_interval(dearer), **figures)

    def verdicts(self, gates: Sequence[Gate], allowed_failures: float = 0, candidate: int = 0) -> list[Verdict]:
        """All but a share of the cases must succeed, and every case must meet every gate."""
        allowed = int(allowed_failures * np.count_nonzero(self.counted) + 1e-9)
        failures = verdict(Gate("failures", allowed), np.count_nonzero(~self.success[candidate] & self.counted))
        own = [verdict(gate, self.metrics[gate.metric][candidate].max()) for gate in gates]
        return own if self.judged_by == "return" and not failures.value else [failures, *own]


def _difference(one: Floats, other: Floats) -> Floats:
    """Zero where the two differ only by rounding."""
    return np.where(np.isclose(one, other, rtol=1e-13, atol=0), 0.0, one - other)


def join(parts: Sequence[Evaluation], axis: int) -> Evaluation:
    """The evaluation that was cut into these parts: between candidates (axis 0), or between one candidate's cases."""
    tables: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts], axis)
        for name in ("cost", "success", "reason", "time", "residuals", "returns")
        if getattr(parts[0], name) is not None
    }
    return Evaluation(
        [case for part in parts for case in part.cases] if axis else parts[0].cases,
        metrics={name: np.concatenate([part.metrics[name] for part in parts], axis) for name in parts[0].metrics},
        traces=[trace for part in parts for trace in part.traces],
        judged_by=parts[0].judged_by,
        **tables,
    )


def verdict(gate: Gate, value: SupportsFloat) -> Verdict:
    return Verdict(**gate._asdict(), value=defined(float(value)), passed=float(value) <= gate.limit)


def lower_bound_verdict(metric: str, limit: float, value: float) -> Verdict:
    return Verdict(metric=metric, unit="", limit=limit, value=defined(value), passed=value >= limit, at_least=True)


def defined(value: float) -> float | None:
    """As JSON can hold it."""
    return float(value) if math.isfinite(value) else None
