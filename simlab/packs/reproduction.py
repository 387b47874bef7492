"""Runs a pack's evaluation again with the installed simlab, and compares each result that the pack states."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from simlab.packs import manifest
from simlab.packs.claim import TRAINING, Claim
from simlab.packs.comparison import Uncheckable, differences
from simlab.packs.consistency import place_of, wrong_cases
from simlab.tuning.assessment import evidence_of, repeats, traces_of
from simlab.tuning.catalogue import stored_problem
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.problem import Baseline
from simlab.tuning.seal import seal_faults
from simlab.tuning.stretches import DRIFT, StretchChecker, Stretches
from simlab.tuning.traces import Trace, Traces
from simlab.validation import StrictModel

REQUIRED_ARRAYS = ("observation", "action")
WILD_DRIFT = 1e-3
"""Where rounding alone moves an episode this far, no disagreement shows that a pack is false."""


class Reproduction:
    """Raises `BadInput` if the pack cannot be run here."""

    def __init__(self, pack: manifest.Pack, claim: Claim, tolerance: float, threads: int | None) -> None:
        self._claim, self._tolerance = claim, tolerance
        self._problem = stored_problem(claim.spec, pack.members, threads)
        self._candidate = self._problem.parameters.vector(claim.evidence.parameters)
        self._tolerances: dict[str, float] = {}
        """To which the episodes of each run agreed."""
        self.chaotic = 0
        """How many episodes were held only to the claim's `chaotic_tolerance`."""
        self.authors_text: list[str] = []
        self.cautions: list[str] = []

    def faults(self, traces: Traces, stretches: dict[str, Stretches], count: Callable[[float], None]) -> Iterator[str]:
        """The work is done as these are asked for. `count` hears of every simulated second."""
        claim, problem, result = self._claim, self._problem, Baseline(self._problem, self._candidate)
        entrants, cases = {"result": result, **problem.baselines()}, problem.cases(claim.spec.held_out_seeds)
        stated = dict.fromkeys(claim.evidence.runs(), True)
        named = {"task": claim.spec.task, "controller": claim.spec.controller}
        early = [
            *differences(claim.policy.model_dump(include=set(named)), named, 0, manifest.POLICY),
            *differences(claim.evidence.model_dump(include=set(named)), named, 0, manifest.EVIDENCE),
            *(f"{manifest.EVIDENCE}: {whose!r} is missing" for whose in entrants if whose not in stated),
            *differences(stated, dict.fromkeys(entrants, True), 0, manifest.EVIDENCE),
            *(fault for whose, own in claim.evidence.runs().items() for fault in wrong_cases(whose, own, cases)),
            *(f"{manifest.TRAINING}: {fault}" for fault in seal_faults(problem, claim.training.search)),
        ]
        yield from early
        if early:
            return
        yield from differences(claim.limits, problem.limits(), self._tolerance, f"{manifest.LIMITS}: limits")
        found: dict[str, Evaluation] = {}
        for whose, (own, candidate) in (entrants | {TRAINING: result}).items():
            own_cases, kept = claim.spec.training_seeds if whose == TRAINING else cases, traces.get(whose, {})
            checker = StretchChecker(own_cases, stretches[whose], self._tolerance, count)
            own = own.guided(checker)
            if whose == TRAINING:
                found[whose] = own.evaluate_training(candidate[None])
            else:
                found[whose] = own.evaluate(candidate[None], cases, traced=len(kept) == len(cases))
            if whose == "result":
                same_as = {} if claim.first_release else repeats(problem, found[whose])
            found[whose] = replace(found[whose], same_as={} if whose == TRAINING else same_as)
            frames = traces_of(found[whose], list(kept), Baseline(own, candidate))
            yield from self._run_faults(whose, found[whose], kept, frames, checker)
        if self._tolerances.keys() == found.keys():
            yield from self._verdict_faults({whose: found[whose] for whose in entrants})

    def _run_faults(
        self, whose: str, found: Evaluation, kept: dict[int, Trace], frames: dict[int, Trace], checker: StretchChecker
    ) -> Iterator[str]:
        (episodes, summary), loose, again = self._claim.runs()[whose], self._claim.chaotic_tolerance, found.episodes()
        yield from (f"{manifest.STRETCHES}: {whose}/{seed}: {fault}" for seed, fault in checker.faults.items())
        if len(episodes) != len(again):
            yield from wrong_cases(whose, episodes, found.cases)
            return

        def compared(index: int, tolerance: float) -> list[str]:
            return list(_differences(episodes[index], again[index], tolerance, f"{place_of(whose)}[{index}]"))

        faults = [compared(index, self._tolerance) for index in range(len(episodes))]
        for own, seed in zip(faults, found.cases, strict=True):
            if seed in kept:
                own += _trace_faults(kept[seed], frames.get(seed, {}), self._tolerance, f"{whose}/{seed}")
        odd = [seed for own, seed in zip(faults, found.cases, strict=True) if own and seed not in checker.guided]
        drift, tolerance = checker.drift(odd), self._tolerance
        for index, seed in enumerate(found.cases):
            if loose and drift.get(seed, 0) > DRIFT:
                faults[index], tolerance, self.chaotic = compared(index, loose), loose, self.chaotic + 1
            wild = drift.get(seed, 0) > (WILD_DRIFT if loose else self._tolerance / 100)
            yield from (Uncheckable(f"{fault} (it is chaotic)") if wild else fault for fault in faults[index])
        if not any(faults):
            self._tolerances[whose] = tolerance
            yield from _differences(summary, found.summary(), tolerance, place_of(whose, summary=True))

    def _verdict_faults(self, evaluations: dict[str, Evaluation]) -> Iterator[str]:
        stated, found, tolerances = (
            self._claim.evidence,
            evidence_of(self._problem, {}, evaluations, evaluations["result"].same_as),
            self._tolerances,
        )
        engine = self._claim.spec.config.get("engine") if self._claim.first_release else found.engine
        yield from differences(stated.engine, engine, 0, f"{manifest.EVIDENCE}: engine")
        for gate in self._problem.gates:
            if gate.metric not in stated.episodes[0].metrics:
                yield f"{place_of('result')}: the gated metric {gate.metric!r} is missing"
        gates = [[gate.model_dump(exclude={"unit"}) for gate in one.gates] for one in (stated, found)]
        yield from differences(gates[0], gates[1], tolerances["result"], f"{manifest.EVIDENCE}: gates")
        for whose, comparison in stated.comparisons.items():
            tolerance, where = max(tolerances["result"], tolerances.get(whose, 0)), f"{manifest.EVIDENCE}: comparisons"
            yield from _differences(comparison, found.comparisons.get(whose), tolerance, f"{where}: {whose:.80}")

        seal = self._claim.training.search.seal
        labels = [*found.labels, *(seal.labels() if seal else ())]
        ours = {*labels, *(plot.title for plot in found.plots), *(gate.unit for gate in found.gates)}
        theirs = [*stated.labels, *(plot.title for plot in stated.plots), *(one.unit for one in stated.gates)]
        self.authors_text = [text for text in dict.fromkeys(theirs) if text not in ours]
        self.cautions = [label for label in labels if label not in stated.labels]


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
