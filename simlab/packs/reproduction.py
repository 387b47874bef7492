"""Runs a pack's evaluation again with the installed simlab, and compares each result that the pack states."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from simlab.packs import manifest
from simlab.packs.claim import TRAINING, Claim
from simlab.packs.comparison import Uncheckable, differences
from simlab.packs.consistency import place_of, wrong_cases
from simlab.packs.format1 import CHAOTIC_TOLERANCE
from simlab.tuning.assessment import evidence_of, repeats, traces_of
from simlab.tuning.catalogue import stored_problem
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import Evidence, Wording
from simlab.tuning.problem import Baseline
from simlab.tuning.seal import seal_faults
from simlab.tuning.stretches import StretchChecker
from simlab.tuning.traces import Trace, Traces
from simlab.tuning.twins import CHAOTIC_DRIFT, Stretches
from simlab.validation import StrictModel

REQUIRED_ARRAYS = ("observation", "action")
UNLIKELY = 1e-4
WILD_DRIFT = 1e-3
"""Where rounding alone moves an episode this far, no disagreement shows that a pack of format 1 is false."""


class Reproduction:
    """Raises `BadInput` if the pack cannot be run here."""

    def __init__(self, pack: manifest.Pack, claim: Claim, tolerance: float, threads: int | None) -> None:
        self._claim, self._tolerance = claim, tolerance
        self._problem = stored_problem(claim.spec, pack.members, threads)
        if claim.evidence.judged_by == "success":
            self._problem = self._problem.judged_by_success()
        self._candidate = self._problem.parameters.vector(claim.evidence.parameters)
        self.chaotic = 0
        """How many episodes were held only to format 1's tolerance."""
        self.authors_text: list[str] = []
        self.cautions: list[str] = []

    def faults(self, traces: Traces, stretches: dict[str, Stretches], count: Callable[[float], None]) -> Iterator[str]:
        """The work is done as these are asked for. `count` hears of every simulated second."""
        claim, problem = self._claim, self._problem
        entrants = {"result": Baseline(problem, self._candidate), **problem.baselines()}
        cases = problem.cases(claim.spec.held_out_seeds)
        if early := list(self._set_up_faults(entrants.keys(), cases)):
            yield from early
            return
        yield from differences(claim.limits, problem.limits(), self._tolerance, f"{manifest.LIMITS}: limits")

        found: dict[str, Evaluation] = {}
        tolerances: dict[str, float | None] = {}
        same_as: dict[int, int] = {}
        for whose, entrant in entrants.items():
            checker, kept = StretchChecker(cases, stretches[whose], self._tolerance, count), traces.get(whose, {})
            guided = entrant._replace(problem=entrant.problem.guided(checker))
            evaluation = guided.problem.evaluate(guided.candidate[None], cases, traced=len(kept) == len(cases))
            if whose == "result" and not claim.first_release:
                same_as = repeats(problem, evaluation)
            found[whose], frames = replace(evaluation, same_as=same_as), traces_of(evaluation, list(kept), guided)
            tolerances[whose] = yield from self._run_faults(whose, found[whose], checker, kept, frames)
            if checker.guided and whose in ("result", "baseline"):
                yield from self._luck_faults(whose, entrant, sorted(checker.guided - same_as.keys()))
        if claim.spec.training_seeds:
            checker = StretchChecker(claim.spec.training_seeds, stretches[TRAINING], self._tolerance, count)
            trained = problem.guided(checker).evaluate_training(self._candidate[None])
            yield from self._run_faults(TRAINING, trained, checker)
        if None not in tolerances.values():
            yield from self._verdict_faults(evidence_of(problem, {}, found, same_as), tolerances)

    def _set_up_faults(self, entrants: Set[str], cases: Sequence[int]) -> Iterator[str]:
        claim, spec, runs = self._claim, self._problem.spec, self._claim.evidence.runs()
        named = {"task": spec.task, "controller": spec.controller}
        documents = {manifest.PROBLEM: claim.spec, manifest.POLICY: claim.policy, manifest.EVIDENCE: claim.evidence}
        for name, document in documents.items():
            yield from differences(document.model_dump(include=set(named)), named, 0, name)
        yield from (f"{manifest.EVIDENCE}: {whose!r} is missing" for whose in entrants - runs.keys())
        yield from (Uncheckable(f"{place_of(whose)} is unknown to this simlab") for whose in runs.keys() - entrants)
        yield from (fault for whose, episodes in runs.items() for fault in wrong_cases(whose, episodes, cases))
        yield from (f"{manifest.TRAINING}: {fault}" for fault in seal_faults(self._problem, claim.training.search))

    def _run_faults(
        self,
        whose: str,
        found: Evaluation,
        checker: StretchChecker,
        kept: Mapping[int, Trace] = {},
        frames: Mapping[int, Trace] = {},
    ) -> Generator[str, None, float | None]:
        """Returns the tolerance within which the episodes agree, if they do."""
        (episodes, summary), again, first_release = (
            self._claim.runs()[whose],
            found.episodes(),
            self._claim.first_release,
        )
        if len(episodes) != len(again):
            yield from wrong_cases(whose, episodes, found.cases)
            return None

        def compared(index: int, tolerance: float) -> list[str]:
            return list(_differences(episodes[index], again[index], tolerance, f"{place_of(whose)}[{index}]"))

        faults = {case: compared(index, self._tolerance) for index, case in enumerate(found.cases)}
        for case, trace in kept.items():
            faults[case] += _trace_faults(trace, frames.get(case, {}), self._tolerance, f"{whose}/{case}")
        odd = {case for case in faults.keys() - checker.guided if _disagrees(faults[case])} | checker.faults.keys()
        drift, tolerance, agree = checker.drift(odd), self._tolerance, True
        for index, case in enumerate(found.cases):
            own, wild = faults[case], drift.get(case, 0) > (WILD_DRIFT if first_release else self._tolerance / 10)
            if first_release and drift.get(case, 0) > CHAOTIC_DRIFT:
                own, tolerance, self.chaotic = compared(index, CHAOTIC_TOLERANCE), CHAOTIC_TOLERANCE, self.chaotic + 1
            if case in checker.faults:
                own = [f"{manifest.STRETCHES}: {whose}/{case}: {checker.faults[case]}", *own]
            agree &= not _disagrees(own)
            yield from (Uncheckable(f"{fault} (it is chaotic)") if wild else fault for fault in own)
        if agree:
            yield from _differences(summary, found.summary(), tolerance, place_of(whose, summary=True))
        return tolerance if agree else None

    def _luck_faults(self, whose: str, entrant: Baseline, chaotic: list[int]) -> Iterator[str]:
        """Rounding is as likely to lose a chaotic episode as to win it. An author who picks among roundings is not."""
        stated = {episode.seed: episode for episode in self._claim.evidence.runs()[whose]}
        free = entrant.problem.evaluate(entrant.candidate[None], chaotic).episodes()
        luck = [stated[case].merit - again.merit for case, again in zip(chaotic, free, strict=True)]
        won, lost = (sum(sign * one > self._tolerance for one in luck) for sign in (1, -1))
        fact = f"Run freely here, {won} of the {whose}'s chaotic successes fail, and {lost} of its failures succeed"
        if self._claim.evidence.judged_by == "return":
            fact = f"Run freely here, {won} of the {whose}'s chaotic episodes earn less, and {lost} earn more"
        self.cautions += [fact] * bool(won + lost)
        if sum(math.comb(won + lost, fewer) for fewer in range(min(won, lost) + 1)) / 2 ** (won + lost) < UNLIKELY:
            yield f"{fact}, which is too one-sided for rounding"

    def _verdict_faults(self, found: Evidence, tolerances: dict[str, Any]) -> Iterator[str]:
        stated, history = self._claim.evidence, self._claim.training.search
        engine = self._claim.spec.config.get("engine") if self._claim.first_release else found.engine
        yield from differences(stated.judged_by, found.judged_by, 0, f"{manifest.EVIDENCE}: judged_by")
        yield from differences(stated.engine, engine, 0, f"{manifest.EVIDENCE}: engine")
        for gate in self._problem.gates:
            if gate.metric not in stated.episodes[0].metrics:
                yield f"{place_of('result')}: the gated metric {gate.metric!r} is missing"
        gates = [[gate.model_dump(exclude={"unit"}) for gate in one.gates] for one in (stated, found)]
        yield from differences(gates[0], gates[1], tolerances["result"], f"{manifest.EVIDENCE}: gates")
        for whose, comparison in stated.comparisons.items():
            tolerance, where = max(tolerances["result"], tolerances.get(whose, 0)), f"{manifest.EVIDENCE}: comparisons"
            yield from _differences(comparison, found.comparisons.get(whose), tolerance, f"{where}: {whose:.80}")

        labels = [*found.labels, *history.labels()]
        ours = {*labels, *_captions(found)}
        self.authors_text = [text for text in (*stated.labels, *_captions(stated)) if text not in ours]
        self.cautions += [label for label in labels if label not in stated.labels]


def _disagrees(faults: list[str]) -> bool:
    return not all(isinstance(fault, Uncheckable) for fault in faults)


def _captions(evidence: Evidence) -> Iterator[str]:
    yield from (f"The gate {gate.metric} is in {gate.unit or 'no unit'}" for gate in evidence.gates)
    wording = evidence.wording or Wording()
    yield from (f"The figure {name} is in {unit}" for name, unit in wording.units.items())
    yield from (f"A log is {log.name}, of {log.seconds:.4g} s, held out from {log.start:.4g} s" for log in wording.logs)
    yield from [f"The baseline is {wording.baseline}"] * bool(wording.baseline)
    for plot in evidence.plots:
        limit = "" if plot.limit is None else f", limit {plot.limit:.4g}"
        yield f"{plot.title} ({', '.join([plot.signal, plot.unit, *plot.series])}{limit})"


def _differences(stated: StrictModel | None, found: StrictModel | None, tolerance: float, where: str) -> Iterator[str]:
    return differences(
        stated and stated.model_dump(mode="json", exclude_unset=True), found and found.plain(), tolerance, where
    )


def _trace_faults(stated: Trace, found: Trace, tolerance: float, name: str) -> Iterator[str]:
    """Drawings play no part."""
    where, count = f"{manifest.TRACES}: {name}", len(found.get("time", ()))
    checked: dict[str, Any] = {key: array for key, array in stated.items() if not key.startswith("scene/")}
    yield from (f"{where}: {key} is missing" for key in REQUIRED_ARRAYS if key in found and key not in stated)
    if (frames := checked.pop("frame", None)) is not None:
        ordered = frames.ndim == 1 and frames.dtype == np.int64 and np.all(frames[1:] > frames[:-1])
        if not (ordered and frames[0] == 0 and frames[-1] == count - 1):
            yield f"{where}: frame does not run from 0 to {count - 1}"
            return
        found = {key: array[frames] for key, array in found.items()}
    yield from differences(checked, found, tolerance, where)
