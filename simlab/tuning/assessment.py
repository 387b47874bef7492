"""Turns evaluations into evidence, and chooses which episodes keep their traces."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from simlab.controllers.random_actions import RANDOM
from simlab.tuning.evaluation import Evaluation, lower_bound_verdict
from simlab.tuning.evidence import UNTUNED, Evidence, PairedDifference, Summary, Values, Verdict
from simlab.tuning.problem import Baseline, Problem
from simlab.tuning.traces import Trace, Traces

KEPT_EPISODES, KEPT_FRAMES = 20, 40_000


def assess(entrants: Mapping[str, Baseline], cases: Sequence[int]) -> tuple[Evidence, Traces]:
    """Evaluate the "result" and its baselines on the same cases, with traces for some of them."""
    problem, candidate = entrants["result"]
    most, shown = int(np.clip(KEPT_FRAMES // problem.frames, 1, KEPT_EPISODES)), ("result", "baseline")
    evaluations = {
        name: entrant.problem.evaluate(entrant.candidate[None], cases, traced=len(cases) <= most and name in shown)
        for name, entrant in entrants.items()
    }
    evidence = evidence_of(problem, problem.parameters.values(candidate), evaluations)
    kept = worth_showing(evidence)[:most]
    return evidence, {name: traces_of(evaluations[name], kept, entrants[name]) for name in shown if name in entrants}


def evidence_of(
    problem: Problem[Any],
    parameters: Values,
    evaluations: Mapping[str, Evaluation],
    same_as: Mapping[int, int] | None = None,
) -> Evidence:
    """`evaluations` has the "result", and may have the "baseline" and controls."""
    same_as = repeats(problem, evaluations["result"]) if same_as is None else same_as
    evaluations = {name: replace(evaluation, same_as=same_as) for name, evaluation in evaluations.items()}
    repeated = f"{len(same_as):,} of the episodes only repeat another, and are not counted"
    episodes = {name: evaluation.episodes() for name, evaluation in evaluations.items()}
    summaries = {name: evaluation.summary() for name, evaluation in evaluations.items()}
    compared = [name for name in ("baseline", UNTUNED, RANDOM) if name in evaluations]
    comparisons = {name: evaluations["result"].against(evaluations[name]) for name in compared}
    verdicts = evaluations["result"].verdicts(problem.gates, problem.allowed_failures)
    verdicts += _return_verdicts(problem, summaries["result"], comparisons.get(RANDOM) or comparisons.get("baseline"))
    passed = all(verdict.passed for verdict in verdicts)
    causes = [] if passed else problem.explain({name: rows[0] for name, rows in evaluations["result"].metrics.items()})
    return Evidence(
        task=problem.spec.task,
        engine=problem.engine,
        controller=problem.spec.controller,
        parameters=parameters,
        passed=passed,
        gates=verdicts,
        labels=[*problem.labels, *[repeated] * bool(same_as), *causes],
        summary=summaries,
        episodes=episodes.pop("result"),
        baseline=episodes.pop("baseline", []),
        untuned=episodes.pop(UNTUNED, []),
        controls=episodes,
        comparisons=comparisons,
        judged_by=evaluations["result"].judged_by,
        plots=list(problem.plots),
        wording=problem.wording(),
    )


def _return_verdicts(problem: Problem[Any], result: Summary, over_random: PairedDifference | None) -> list[Verdict]:
    verdicts = []
    if over_random and problem.judged_by == "return":
        surely = over_random.return_interval[0] if over_random.return_interval else over_random.return_difference or 0.0
        beats = lower_bound_verdict("mean return over random actions, at 95% confidence", 0, surely)
        verdicts.append(beats.model_copy(update={"passed": surely > 0}))
    if (least := getattr(problem.config, "min_return", None)) is not None and result.mean_return is not None:
        verdicts.append(lower_bound_verdict("mean return", least, result.mean_return))
    return verdicts


def repeats(problem: Problem[Any], evaluation: Evaluation) -> dict[int, int]:
    """For each case with the same start and the same results as an earlier one, that one."""
    table = np.stack([evaluation.cost[0], evaluation.time[0], *(one[0] for one in evaluation.metrics.values())], axis=1)
    results = dict(zip(evaluation.cases, map(np.ndarray.tobytes, table), strict=True))
    counts = Counter(results.values())
    tied, first = [case for case in results if counts[results[case]] > 1], dict[object, int]()
    firsts = {
        case: first.setdefault((results[case], start), case)
        for case, start in zip(tied, problem.starts(tied), strict=True)
    }
    return {case: earlier for case, earlier in firsts.items() if earlier != case}


def worth_showing(evidence: Evidence) -> list[int]:
    """The worst case; the worst of each ending; each that has the most of a metric or of time; then the next worst."""
    ranked = [evidence.episodes[at] for at in evidence.worst_first()]
    endings = {episode.reason: episode for episode in reversed(ranked) if not episode.success}
    extremes = [max(ranked, key=lambda one: one.metrics[name] or 0) for name in ranked[0].metrics]
    extremes += [max(ranked, key=lambda one: one.time), min(ranked, key=lambda one: one.episode_return or 0)]
    seeds = (episode.seed for episode in (ranked[0], *endings.values(), *extremes, *ranked))
    return list(dict.fromkeys(seeds))[:KEPT_EPISODES]


def traces_of(evaluation: Evaluation, kept: Sequence[int], entrant: Baseline | None = None) -> dict[int, Trace]:
    """Those of some of its cases. If it has none, the `entrant` runs these again."""
    if entrant and kept and not evaluation.traces:
        evaluation = entrant.problem.evaluate(entrant.candidate[None], kept, traced=True)
    by_case = dict(zip(evaluation.cases, evaluation.traces, strict=False))
    return {case: by_case[case] for case in kept if case in by_case}
