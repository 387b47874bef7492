"""What the tuning tools answer: short, and with nothing that the seal hides."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from simlab.arrays import Floats

if TYPE_CHECKING:
    from simlab.envs.parameters import Parameters
    from simlab.workflows.sealed.ledger import Tried
    from simlab.workflows.sealed.run import SealedRun

NUMBERS_SHOWN = 40
"""Longer lists of parameters are left to the ledger's file."""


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
    controller: str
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


def short(value: Any, digits: int = 5) -> Any:
    """Numbers, or lists of them, to a few significant digits."""
    if isinstance(value, list):
        return [short(item, digits) for item in value]
    return float(f"{value:.{digits}g}") if isinstance(value, float) and math.isfinite(value) else value


def _short_within(values: ArrayLike, low: ArrayLike, high: ArrayLike, digits: int = 5) -> Floats:
    """Rounded, but never past a bound, so that whatever is shown can be sent back."""
    exact = np.asarray(values, float)
    rounded = np.array(short(exact.tolist(), digits))
    return np.where((rounded >= low) & (rounded <= high), rounded, exact)


def progress(run: "SealedRun", **more: Any) -> Progress:
    best = run.ledger.best(run.name)
    shown = candidate(run, best, with_parameters=True) if best else None
    return Progress(run=run.name, budget_left=run.left, best=shown, **more)


def candidate(
    run: "SealedRun", tried: "Tried", with_parameters: bool = False, sketch: Floats | None = None
) -> Candidate:
    space, values = run.problem.parameters, None
    if with_parameters and len(tried.parameters) <= NUMBERS_SHOWN:
        values = space.values(_short_within(tried.parameters, space.low, space.high, digits=6))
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


def described(parameters: "Parameters") -> dict[str, Any]:
    """Each parameter's start and bounds, with an array that repeats itself given once."""

    def compact(array: Floats) -> Any:
        while array.ndim and np.all(array == array[0]):
            array = array[0]
        return array.tolist() if array.size <= NUMBERS_SHOWN else "varies"

    return {
        one.name: {
            **({"shape": np.shape(one.start)} if np.ndim(one.start) else {}),
            **{key: compact(_short_within(getattr(one, key), one.low, one.high)) for key in ("start", "low", "high")},
            **({"unit": one.unit} if one.unit else {}),
        }
        for one in parameters
    }
