"""What the tuning tools answer: short, and with nothing that the seal hides."""

from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from simlab.arrays import Floats
from simlab.workflows.brief import NUMBERS_SHOWN, short, short_within

if TYPE_CHECKING:
    from simlab.workflows.sealed.ledger import Tried
    from simlab.workflows.sealed.run import SealedRun


class Candidate(BaseModel):
    candidate: int
    cost: float | None = None
    failures: int | None = Field(None, description="Training cases that it fails")
    metrics: dict[str, float | None] = Field(description="Each at its worst over the cases")
    margins: dict[str, float | None] | None = Field(None, description="Each gate's limit less its metric")
    parameters: dict[str, Any] | None = None
    sketch: list[float] | None = None


class Progress(BaseModel):
    run: str
    budget_left: int
    best: Candidate | None = None
    results: list[Candidate] | None = None
    costs: list[float | None] | None = Field(None, description="Of every candidate, if `results` has only the best")
    tried: int | None = None
    state: str | None = None
    path: str | None = None
    resource: str | None = None


class Started(BaseModel):
    run: str
    budget_left: int
    sealed: bool
    not_sealed_because: str | None = None
    controller: str | None = None
    parameters: dict[str, Any]
    gates: dict[str, float]


class Submitted(BaseModel):
    passed: bool
    summary: dict[str, Any]
    metrics: dict[str, float | None] = Field(description="Each at its worst over the held-out cases")
    margins: dict[str, float | None]
    labels: list[str]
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
