"""What the tuning tools answer: short, and with nothing that the seal hides."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from simlab.arrays import Floats
from simlab.mcp.estimates import CONFIDENCE, brief_estimates
from simlab.packs.manifest import POLICY
from simlab.registry import TASKS
from simlab.workflows.brief import NUMBERS_SHOWN, described, short, short_within

if TYPE_CHECKING:
    from simlab.envs.task import Gate
    from simlab.tuning.evidence import Episode, Summary
    from simlab.tuning.problem import Problem
    from simlab.workflows.result import Result
    from simlab.workflows.sealed.ledger import Tried
    from simlab.workflows.sealed.run import SealedRun

FAILURES_SHOWN = 10
LONGEST_PARAMETERS = 1100
"""Characters. A longer description of them leaves out their values."""
NOT_SCORES = {"worst_joint", "start_time"}
"""Metrics that only describe a case, so that they have no worst."""


class Candidate(BaseModel):
    candidate: int
    cost: float | None = Field(None, description="The mean over the training cases")
    failures: int | None = Field(None, description="Training cases that it fails")
    reasons: dict[str, int] | None = Field(None, description="How many of those fail, by reason")
    metrics: dict[str, float | None] = Field(description="Each at its worst over the cases")
    margins: dict[str, float | None] | None = Field(None, description="Each gate's limit less its metric")
    parameters: dict[str, Any] | None = None
    sketch: list[float] | None = None
    figures: str | None = Field(None, description="Which are means and which the worst, for every candidate")


class Progress(BaseModel):
    run: str
    budget_left: int | None = None
    best: Candidate | None = None
    results: list[Candidate] | None = None
    costs: list[float | None] | None = Field(None, description="Of every candidate, if `results` has only the best")
    tried: int | None = None
    advice: str | None = None
    state: str | None = None
    failed: dict[str, list[int]] | None = Field(None, description="The seeds of the held-out failures, by reason")
    moment: dict[str, Any] | None = Field(None, description="What the picture shows, and each plot's value then")
    sweep: list[dict[str, Any]] | None = Field(None, description="Each point, with a count for each reason to fail")
    estimates: dict[str, Any] | None = None
    figures: str | None = Field(None, description="Which are means, and which the worst")
    path: str | None = None
    resource: str | None = None


class Started(BaseModel):
    run: str
    budget_left: int
    usual_candidates: int = Field(description="The most that optimize tries by default")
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
    failures: dict[str, int] | None = Field(None, description="How many held-out cases failed, by reason")
    failed: dict[str, list[int]] = Field(description="The first of their seeds")
    parameters: dict[str, Any] | None = Field(None, description="If they are few; else see policy.json")
    estimates: dict[str, Any] | None = Field(None, description="A list of them is in the order of the joints")
    joints: list[str] | None = None
    figures: str = Field(description="Which are means, which the worst, and which have intervals")
    labels: list[str]
    files: list[str] = Field(description="All that were written, from the pack's folder")
    pack: str
    replay: str
    resource: str


def progress(run: "SealedRun", **more: Any) -> Progress:
    best = run.ledger.best(run.name)
    shown = candidate(run, best, with_parameters=True) if best else None
    if shown:
        shown.figures = _figures(run.problem, "training", shown.metrics)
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
        reasons=run.ledger.reasons(run.name, tried.number) if tried.failures else None,
        metrics=_shown(tried.metrics),
        margins=margins(run, tried.metrics) or None,
        parameters=values,
        sketch=None if sketch is None else short(sketch.tolist()),
    )


def terms(problem: "Problem[Any]") -> dict[str, Any]:
    """What a run is to find, and what it is judged by."""
    parameters = described(problem.parameters)
    if len(json.dumps(parameters, separators=(",", ":"))) > LONGEST_PARAMETERS and hasattr(problem, "recordings"):
        parameters = {
            name: {key: one[key] for key in ("shape", "unit") if key in one} for name, one in parameters.items()
        }
    return {
        "parameters": parameters,
        "gates": {gate.metric: short(gate.limit) for gate in _gates(problem)},
        "success": _success(problem),
        "cases": {
            "training": len(_training_cases(problem)),
            "held_out": len(problem.cases(problem.spec.held_out_seeds)),
        },
        "baseline": problem.wording().baseline,
        "data": _data(problem),
    }


def outcome(run: "SealedRun", result: "Result") -> dict[str, Any]:
    """What the test showed, and what was found."""
    problem, facts, episodes = run.problem, result.facts, result.episodes
    worst = {name: _worst([one.metrics[name] for one in episodes]) for name in episodes[0].metrics}
    failed = failed_seeds(problem, episodes)
    first_failed = first_seeds(failed, FAILURES_SHOWN)
    is_short = problem.parameters.layout.size <= NUMBERS_SHOWN
    missed = [
        f"It missed the gate on {gate.metric}" for gate in result.evidence.gates if gate.at_least and not gate.passed
    ]
    unwritten = [f"No model was written: {facts['no_model_because']}"] if "no_model_because" in facts else []
    notes = [_figures(problem, "held-out", _shown(worst)), _on_intervals(problem, facts)]
    notes += ['inspect_run with export="failures" lists every failed seed'] * (failed != first_failed)
    notes += [f"All parameters are in {POLICY if POLICY in result.files else 'the pack'}"] * (not is_short)
    untrained = ["These are the start parameters"] * _is_start(problem, problem.parameters.vector(result.parameters))
    return {
        "passed": result.passed,
        "summary": {name: _summary(problem, name, one) for name, one in result.evidence.summary.items()},
        "metrics": _shown(worst),
        "margins": margins(run, worst),
        "failures": {reason: len(seeds) for reason, seeds in failed.items()} or None,
        "failed": first_failed,
        "parameters": {name: short(value, 6) for name, value in result.parameters.items()} if is_short else None,
        "estimates": brief_estimates(facts.get("estimates", []), facts.get("joints", [])) or None,
        "joints": facts.get("joints"),
        "figures": ". ".join(notes),
        "labels": [*result.evidence.labels, *missed, *unwritten, *untrained],
    }


def advice(run: "SealedRun") -> str | None:
    """For a search that has found nothing better than what it began with."""
    best = run.ledger.best(run.name)
    if best is None or not _is_start(run.problem, best.parameters):
        return None
    return f"No candidate has beaten the start parameters. A usual search tries {run.usual_effort}"


def failed_seeds(problem: "Problem[Any]", episodes: Sequence["Episode"]) -> dict[str, list[int]]:
    """By how the episode ended, or else by the gates that it missed."""
    from simlab.envs.task_batch import BREAKDOWNS

    found: dict[str, list[int]] = {}
    for one in episodes:
        missed = [gate.metric for gate in _gates(problem) if (one.metrics[gate.metric] or 0) > gate.limit]
        if missed and one.reason in ("missed", "success"):
            found.setdefault(f"missed {', '.join(missed)}", []).append(one.seed)
        elif one.success is False or one.reason in BREAKDOWNS:
            found.setdefault(one.reason, []).append(one.seed)
    return found


def first_seeds(failed: dict[str, list[int]], most: int) -> dict[str, list[int]]:
    """If there are more than `most`, each reason keeps an equal share."""
    if sum(map(len, failed.values())) <= most:
        return failed
    return {reason: seeds[: max(most // len(failed), 1)] for reason, seeds in failed.items()}


def brief_summary(summary: Mapping[str, Any]) -> dict[str, Any]:
    by_success = summary["successes"] is not None
    names = ("successes", "success_interval", "mean_time") if by_success else ("mean_return", "return_interval")
    return {name: short(summary[name], 4 - name.endswith("interval")) for name in ("episodes", *names)}


def margins(run: "SealedRun", metrics: dict[str, float | None]) -> dict[str, float | None]:
    worst = {gate: metrics.get(gate.metric) for gate in _gates(run.problem)}
    return {gate.metric: None if value is None else short(gate.limit - value, 3) for gate, value in worst.items()}


def sketches(residuals: Floats, size: int) -> Floats:
    """The same few random signed sums of each candidate's residuals. Least squares on these is nearly least squares
    on them all, and their norm is nearly the residuals' RMS.
    """
    rng, count = np.random.default_rng(0), residuals.shape[1]
    signs, buckets = rng.choice([-1, 1], count), rng.integers(size, size=count)
    return np.array([np.bincount(buckets, np.nan_to_num(row) * signs, size) for row in residuals]) / np.sqrt(count)


def _gates(problem: "Problem[Any]") -> Sequence["Gate"]:
    """A calibration's are those of each clip, of which some may fail."""
    return getattr(problem, "clip_gates", problem.gates)


def _is_start(problem: "Problem[Any]", parameters: Floats) -> bool:
    """A search rounds the start, on its way through the unit cube."""
    return bool(np.allclose(parameters, problem.parameters.start, rtol=1e-9, atol=1e-12))


def _training_cases(problem: Any) -> Sequence[object]:
    """Seeds, a calibration's clips, or identification's recordings."""
    return getattr(getattr(problem, "dataset", problem), "training", problem.spec.training_seeds)


def _success(problem: "Problem[Any]") -> str:
    from simlab.envs.parts import Presentation, part

    config, failing = problem.config, problem.allowed_failures
    if problem.judged_by == "return":
        return "A higher mean return than random actions. The cost is the negative of the return"
    most = f"at least {1 - failing:.0%}" if failing else "all"
    if not hasattr(problem, "task"):
        return f"A case succeeds if it meets the gates, and {most} must succeed"
    condition = part(Presentation, problem.task).success_condition or TASKS.summary(problem.spec.task)
    dwell = f" Success must hold for {config.dwell:g} s." * bool(config.dwell)
    margin = (
        f". In training, an episode fails as no_margin unless it also succeeds with {config.gain_margin:g}× actions"
    )
    goal = f"{condition}{dwell} An episode has {config.horizon:g} s, and {most} must succeed"
    return goal + ". The worst case must meet the gates" * bool(problem.gates) + margin * (config.gain_margin > 1)


def _data(problem: "Problem[Any]") -> str:
    labels = [label.rstrip(".") for label in problem.labels]
    if not any("synthetic" in label.lower() for label in labels):
        if hasattr(problem, "task"):
            labels.insert(0, "Synthetic: simulated episodes" + ", set up from your files" * bool(problem.assets))
        elif problem.assets:
            labels.insert(0, "Your own recordings, which nothing marks as synthetic")
    return ". ".join(labels) or "The problem does not say"


def _figures(problem: "Problem[Any]", part: str, metrics: Iterable[str]) -> str:
    units = problem.wording().units | {gate.metric: gate.unit for gate in _gates(problem)}
    cost = f"Cost ({units['cost']})" if units.get("cost") else "Cost"
    in_order = [units.get(name) or "-" for name in metrics]
    named = f"Metrics ({', '.join(in_order)})" if set(in_order) - {"-"} else "Metrics"
    return f"{cost}: the {part} mean. {named}, margins: the worst case"


def _on_intervals(problem: "Problem[Any]", facts: Mapping[str, Any]) -> str:
    if hasattr(problem, "task"):
        return "Intervals are 95%. Tuned parameters have none: others may do as well"
    if "estimates" not in facts:
        return "These parameters have no intervals" + ": only optimize's own fit has" * hasattr(problem, "recordings")
    combined = any(one["status"] == "combined" for one in facts["estimates"])
    return CONFIDENCE + ". Combined: known only with others" * combined


def _summary(problem: "Problem[Any]", whose: str, summary: "Summary") -> dict[str, Any]:
    """What it is judged by. A clip's time says nothing, and a negative control is there only to fail."""
    fields = {"episodes", "successes", "mean_cost"}
    if problem.judged_by == "return":
        fields |= {"mean_return", "return_interval"}
    if hasattr(problem, "task") and whose in ("result", "baseline"):
        fields |= {"success_interval", "mean_time", "time_interval"}
    return {name: short(value, 4) for name, value in summary.model_dump(include=fields, exclude_none=True).items()}


def _shown(metrics: Mapping[str, float | None]) -> dict[str, float | None]:
    return {name: short(value) for name, value in metrics.items() if name not in NOT_SCORES}


def _worst(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return max(known) if len(known) == len(values) else None
