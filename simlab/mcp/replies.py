"""What the tuning tools answer: short, and with nothing that the seal hides."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from simlab.arrays import Floats
from simlab.registry import TASKS
from simlab.workflows.brief import NUMBERS_SHOWN, short, short_within

if TYPE_CHECKING:
    from simlab.tuning.evidence import Episode
    from simlab.tuning.problem import Problem
    from simlab.workflows.sealed.ledger import Tried
    from simlab.workflows.sealed.run import SealedRun

FAILURES_SHOWN = 10


class Candidate(BaseModel):
    candidate: int
    cost: float | None = Field(None, description="The mean over the training cases")
    failures: int | None = Field(None, description="Training cases that it fails")
    metrics: dict[str, float | None] = Field(description="Each at its worst over the cases")
    margins: dict[str, float | None] | None = Field(None, description="Each gate's limit less its metric")
    parameters: dict[str, Any] | None = None
    sketch: list[float] | None = None


class Progress(BaseModel):
    run: str
    budget_left: int | None = None
    best: Candidate | None = None
    results: list[Candidate] | None = None
    costs: list[float | None] | None = Field(None, description="Of every candidate, if `results` has only the best")
    tried: int | None = None
    state: str | None = None
    moment: dict[str, Any] | None = Field(None, description="What the picture shows, and each plot's value then")
    sweep: list[dict[str, Any]] | None = Field(None, description="Each point, with a count for each reason to fail")
    path: str | None = None
    resource: str | None = None


class Started(BaseModel):
    run: str
    budget_left: int
    sealed: bool
    not_sealed_because: str | None = None
    controller: str | None = None
    parameters: dict[str, Any]
    gates: dict[str, float] = Field(description="The most that each metric may be, in the worst case")
    success: str
    cases: dict[str, int]
    baseline: str
    data: str


class Submitted(BaseModel):
    passed: bool
    summary: dict[str, Any]
    metrics: dict[str, float | None] = Field(description="Each at its worst over the held-out cases")
    margins: dict[str, float | None]
    failed: dict[str, list[int]] = Field(description="The first seeds that failed, by reason")
    parameters: dict[str, Any] | None = Field(None, description="If they are few; else see policy.json")
    labels: list[str]
    files: list[str] = Field(description="All that are in the pack's folder")
    pack: str
    replay: str
    resource: str


def progress(run: "SealedRun", **more: Any) -> Progress:
    best = run.ledger.best(run.name)
    shown = candidate(run, best, with_parameters=True) if best else None
    return Progress(run=run.name, budget_left=run.left, best=shown, **more)


def candidate(
    run: "SealedRun", tried: "Tried", with_parameters: bool = False, sketch: Floats | None = None
) -> Candidate:
    space, values = run.problem.parameters, None
    if with_parameters and len(tried.parameters) <= NUMBERS_SHOWN:
        values = space.values(short_within(tried.parameters, space.low, space.high, digits=6))
    return Candidate(
        candidate=tried.number,
        cost=short(tried.cost),
        failures=tried.failures,
        metrics={name: short(value) for name, value in tried.metrics.items()},
        margins=margins(run, tried.metrics) or None,
        parameters=values,
        sketch=None if sketch is None else short(sketch.tolist()),
    )


def terms(problem: "Problem[Any]") -> dict[str, Any]:
    """What a run is judged by, in words."""
    labels, config = list(problem.labels), problem.config
    if problem.judged_by == "return":
        success = "A higher mean return than random actions. The cost is the negative of the return"
    else:
        task, failing = getattr(problem, "task", None), problem.allowed_failures
        success = (
            f"{TASKS.summary(task.name)} That must hold for {config.dwell:g} s, within {config.horizon:g} s. "
            if task
            else ""
        )
        success += f"Every case must meet the gates, and {f'all but {failing:.0%} must' if failing else 'must'} succeed"
    made_up = "Synthetic: simulated episodes" if hasattr(problem, "task") and not problem.assets else "From your files"
    return {
        "success": success,
        "cases": {
            "training": len(problem.spec.training_seeds),
            "held_out": len(problem.cases(problem.spec.held_out_seeds)),
        },
        "baseline": problem.wording().baseline,
        "data": ". ".join(label.rstrip(".") for label in labels) or made_up,
    }


def brief_summary(summary: Mapping[str, Any]) -> dict[str, Any]:
    names = ("successes", "mean_time") if summary["successes"] is not None else ("mean_return",)
    return {name: short(summary[name], 4) for name in ("episodes", *names)}


def failed_seeds(episodes: Sequence["Episode"]) -> dict[str, list[int]]:
    seeds: dict[str, list[int]] = {}
    for episode in [one for one in episodes if one.success is False][:FAILURES_SHOWN]:
        seeds.setdefault(episode.reason, []).append(episode.seed)
    return seeds


def margins(run: "SealedRun", metrics: dict[str, float | None]) -> dict[str, float | None]:
    worst = {gate: metrics.get(gate.metric) for gate in run.problem.gates}
    return {gate.metric: None if value is None else short(gate.limit - value, 3) for gate, value in worst.items()}


def sketches(residuals: Floats, size: int) -> Floats:
    """The same few random signed sums of each candidate's residuals. Least squares on these is nearly least squares
    on them all, and their norm is nearly the residuals' RMS.
    """
    rng, count = np.random.default_rng(0), residuals.shape[1]
    signs, buckets = rng.choice([-1, 1], count), rng.integers(size, size=count)
    return np.array([np.bincount(buckets, np.nan_to_num(row) * signs, size) for row in residuals]) / np.sqrt(count)
