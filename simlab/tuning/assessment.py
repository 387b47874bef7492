"""Turns evaluations into evidence, and chooses which episodes keep their traces."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import UNTUNED, Evidence, Values
from simlab.tuning.problem import Baseline, Problem
from simlab.tuning.traces import Traces

KEPT_EPISODES = 20
KEPT_BYTES = 40 * 2**20


class Assessment(NamedTuple):
    evidence: Evidence
    traces: Traces


def assess(
    problem: Problem[Any], candidate: Floats, cases: Sequence[int], baselines: Mapping[str, Baseline]
) -> Assessment:
    """Evaluate a candidate and its baselines on the same cases, with traces for some of them."""
    entrants, shown = {"result": Baseline(problem, candidate), **baselines}, ("result", "baseline")
    few = len(cases) <= KEPT_EPISODES
    evaluations = {
        name: entrant.problem.evaluate(entrant.candidate[None], cases, traced=few and name in shown)
        for name, entrant in entrants.items()
    }
    kept = worth_showing(evaluations["result"])
    traced = {
        name: evaluations[name] if few else entrant.problem.evaluate(entrant.candidate[None], kept, traced=True)
        for name, entrant in entrants.items()
        if name in shown
    }
    evidence = evidence_of(problem, problem.parameters.values(candidate), evaluations)
    return Assessment(evidence, traces_of(traced, kept))


def evidence_of(problem: Problem[Any], parameters: Values, evaluations: Mapping[str, Evaluation]) -> Evidence:
    """`evaluations` has the "result", and may have the "baseline" and controls."""
    episodes = {name: evaluation.episodes() for name, evaluation in evaluations.items()}
    verdicts = evaluations["result"].verdicts(problem.gates, problem.allowed_failures)
    return Evidence(
        task=problem.spec.task,
        engine=getattr(problem.config, "engine", None),
        controller=problem.spec.controller,
        parameters=parameters,
        passed=all(verdict.passed for verdict in verdicts),
        gates=verdicts,
        labels=list(problem.labels),
        summary={name: evaluation.summary() for name, evaluation in evaluations.items()},
        episodes=episodes.pop("result"),
        baseline=episodes.pop("baseline", []),
        untuned=episodes.pop(UNTUNED, []),
        controls=episodes,
        comparisons={
            name: evaluations["result"].against(evaluations[name])
            for name in ("baseline", UNTUNED)
            if name in evaluations
        },
        plots=list(problem.plots),
    )


def worth_showing(evaluation: Evaluation) -> list[int]:
    """The first few cases, failures before successes."""
    return [evaluation.cases[case] for case in np.argsort(evaluation.success[0], kind="stable")[:KEPT_EPISODES]]


def traces_of(evaluations: Mapping[str, Evaluation], kept: Sequence[int]) -> Traces:
    """The traces of as many of these cases as fit."""
    by_seed = {name: dict(zip(one.cases, one.traces, strict=True)) for name, one in evaluations.items()}
    sizes = [sum(array.nbytes for traces in by_seed.values() for array in traces[seed].values()) for seed in kept]
    fitting = [seed for seed, total in zip(kept, np.cumsum(sizes), strict=True) if total <= KEPT_BYTES]
    return {name: {seed: traces[seed] for seed in fitting} for name, traces in by_seed.items()}
