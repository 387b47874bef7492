"""One sealed run: its candidates go through the ledger, and its test happens once."""

import json
import math
import time
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from statistics import median
from threading import Lock
from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.estimates import Estimate
from simlab.errors import BadInput
from simlab.interruption import check_cancelled, holding
from simlab.packs.manifest import LEDGER
from simlab.physics.robots.origin import guarded
from simlab.tuning.catalogue import stored_problem
from simlab.tuning.control import ControlProblem
from simlab.tuning.evaluation import Evaluation, defined
from simlab.tuning.evidence import Round, SearchHistory
from simlab.tuning.ppo import Ppo, learns, policies_along_the_way, settings_for
from simlab.tuning.problem import Problem
from simlab.tuning.seal import HELD_OUT, Seal, secret_seeds
from simlab.tuning.trainer import TrainingProgress
from simlab.workflows.calibration import OPTIMISER, Calibrating
from simlab.workflows.modelling import Modelling
from simlab.workflows.result import Result, Stopwatch
from simlab.workflows.runs import Listener
from simlab.workflows.sealed.ledger import Ledger, Tried
from simlab.workflows.sealed.sources import check_same_model, checked
from simlab.workflows.train import build_result

CALLER = "caller"
PACKED_NUMBERS = 200_000
STEPS_FOR_A_CANDIDATE = 100_000
"""While a network learns, it is tried as a candidate after every so many steps, so learning spends the budget too."""
SECONDS_BETWEEN_TRIALS = 10
"""Networks that come sooner wait for one another, since a batch of them takes little longer than one."""


class SealedRun:
    def __init__(
        self, name: str, problem: Problem[Any], ledger: Ledger, folder: Path, work: Modelling[Any] | None
    ) -> None:
        self.name, self.problem, self.ledger, self.folder, self._work = name, problem, ledger, folder, work
        self.busy = Lock()
        """A problem evaluates one thing at a time."""

    @property
    def left(self) -> int:
        return self.ledger.run(self.name).budget - self.ledger.spent(self.name)

    @property
    def usual_effort(self) -> int:
        """How many candidates are usually enough for `optimise`."""
        if learns(problem := self.problem):
            return math.ceil(settings_for(problem, {}).steps / STEPS_FOR_A_CANDIDATE)
        return 1 if isinstance(self._work, Calibrating) else problem.budget

    def vector(self, values: object) -> Floats:
        """In a calibration to recordings, a parameter that is left out is as in the best candidate so far."""
        parameters = self.problem.parameters
        if not isinstance(self._work, Calibrating):
            return parameters.vector(values)
        others = best.parameters if (best := self.ledger.best(self.name)) else parameters.start
        return parameters.layout.join(parameters.layout.split(others) | parameters.check(values))

    def settle(self) -> None:
        """Take up the config fields that a calibration's fit has settled, on this server or another."""
        if isinstance(self._work, Calibrating):
            spec = self.problem.spec
            if (config := spec.config | (self.ledger.note(self.name, "settled") or {})) != spec.config:
                self.problem = stored_problem(spec.model_copy(update={"config": config}), self.problem.assets)

    def evaluate(self, candidates: Floats, source: str = CALLER) -> tuple[list[Tried], Evaluation]:
        """On the training cases, at a cost of 1 each. Work that is stopped part way costs nothing."""
        numbers = self.ledger.charge(self.name, source, candidates)
        try:
            with holding(self.busy):
                check_cancelled()
                found = self.problem.evaluate_training(candidates)
        except BaseException:
            self.ledger.refund(self.name, numbers)
            raise
        tried = [
            Tried(number, numbers[0], source, one, None, None, {})
            for number, one in zip(numbers, candidates, strict=True)
        ]
        return self._record(tried, found), found

    def optimise(self, budget: int, progress: Listener | None = None) -> int:
        """Run the problem's own trainer, from the best so far. Returns how many candidates it tried."""
        self.ledger.check_room(self.name, max(budget, 1))
        if isinstance(self._work, Calibrating):
            return self._calibrate(self._work)
        kind, best, seed = self.problem.trainer, self.ledger.best(self.name), self.ledger.spent(self.name)
        start = best.parameters if best else None
        if learns(problem := self.problem):
            # A caller's guess, such as all zeros, may be one from which nothing can be learned.
            return self._learn(problem, budget, seed, start if best and best.source == Ppo.name else None, progress)
        trainer = kind(budget, seed, start, lambda candidates: self.evaluate(candidates, kind.name)[1], progress)
        return trainer.fit(self.problem).history.candidates

    def candidate(self, number: int | None) -> Floats:
        """One that was tried; by default the best."""
        found = (
            self.ledger.best(self.name) if number is None else next(iter(self.ledger.tried(self.name, number)), None)
        )
        if found is None:
            raise BadInput(f"run {self.name} has no candidate {number or 'yet'}; evaluate or optimize first")
        return found.parameters

    def submit(self, parameters: Floats | None = None) -> Result:
        """Freeze the parameters, by default the best, then run the test and write the pack with the secret in it."""
        with holding(self.busy):
            row = self.ledger.run(self.name)
            if parameters is None:
                parameters = np.frombuffer(row.frozen) if row.frozen else self.candidate(None)
            if self._work:
                self._work.check_testable(self.problem, parameters)
            row, tried = self.ledger.freeze(row, parameters), self.ledger.tried(self.name)
            problem, secret = self.problem, row.secret
            if row.test_secret and row.draws_test:
                secret = row.test_secret
                seeds = secret_seeds(secret, HELD_OUT, len(problem.spec.held_out_seeds))
                problem = stored_problem(problem.spec.model_copy(update={"held_out_seeds": seeds}), problem.assets)
            seal = Seal(
                secret=secret,
                truth_secret=row.secret if problem.hides_truth else None,
                broken_by=row.broken_by,
                budget=row.budget,
                earlier_runs=self.ledger.earlier_runs(row),
                earlier_submissions=row.earlier_submissions or 0,
            )
            sources = ", ".join(dict.fromkeys(one.source for one in tried)) or CALLER
            record = SearchHistory(optimiser=sources, seed=0, candidates=len(tried), rounds=_rounds(tried), seal=seal)
            members = self._work.members(problem, parameters) if self._work else {}
            members[LEDGER] = self.entries(PACKED_NUMBERS)
            result = build_result("submit", problem, parameters, record, Stopwatch(), extra=members)
            if self._work:
                self._add_model(self._work, problem, result, parameters)
            result.finish_saving(self.folder)
            self.ledger.end(self.name, "frozen", "submitted")
        return result

    def entries(self, most_numbers: float = math.inf) -> bytes:
        """Every candidate so far, as JSON. Past `most_numbers`, their parameters are left out."""
        size = self.problem.parameters.layout.size
        rows = [
            one._asdict()
            | {
                "parameters": self.problem.parameters.values(one.parameters)
                if one.number * size <= most_numbers
                else None
            }
            for one in self.ledger.tried(self.name)
        ]
        return json.dumps({"format": "simlab ledger", "version": 1, "candidates": rows}).encode()

    def _record(self, tried: Sequence[Tried], found: Evaluation) -> list[Tried]:
        scored = []
        for row, one in enumerate(tried):
            worst = {name: defined(values[row].max()) for name, values in found.metrics.items()}
            failures, cost = int(np.count_nonzero(~found.success[row])), float(found.cost[row].mean())
            scored.append(one._replace(failures=failures, cost=cost, metrics=worst))
        reasons = [
            Counter(map(str, why[~succeeded])) for why, succeeded in zip(found.reason, found.success, strict=True)
        ]
        self.ledger.record(self.name, scored, reasons)
        return scored

    def _learn(
        self, problem: ControlProblem, budget: int, seed: int, start: Floats | None, progress: Listener | None
    ) -> int:
        settings = settings_for(problem, {"steps": budget * STEPS_FOR_A_CANDIDATE})
        untried, due = [], -math.inf
        for done, policy in enumerate(policies_along_the_way(problem, settings, seed, start, budget), 1):
            untried.append(policy)
            if done == budget or time.monotonic() > due:
                self.evaluate(np.array(untried), Ppo.name)
                untried, due = [], time.monotonic() + SECONDS_BETWEEN_TRIALS
            if progress and (best := self.ledger.best(self.name)):
                progress(TrainingProgress(done, budget, best.cost or 0.0))
        return budget

    def _calibrate(self, work: Calibrating[Any]) -> int:
        """The command's whole fit is one candidate, and is made once. It may change the kind of friction, so the
        earlier candidates are scored again.
        """
        with holding(self.busy):
            if self.ledger.note(self.name, "fit") is None:
                own = stored_problem(self.problem.spec, self.problem.assets)  # which the fit may change
                fitted, settled = work.fit(own, lambda stage, share: check_cancelled())
                fit = {"candidate": fitted.candidate.tolist(), "estimates": [one.plain() for one in fitted.estimates]}
                self.ledger.add_notes(self.name, {"fit": fit, "settled": settled})
            self.settle()
            candidate, earlier = np.array(self.ledger.note(self.name, "fit")["candidate"]), self.ledger.tried(self.name)
            if any(np.array_equal(one.parameters, candidate) for one in earlier):
                return 0
            if earlier and self.ledger.note(self.name, "settled"):
                self._record(earlier, self.problem.evaluate_training(np.array([one.parameters for one in earlier])))
        return len(self.evaluate(candidate[None], OPTIMISER)[0])

    def _add_model(self, work: Modelling[Any], problem: Problem[Any], result: Result, parameters: Floats) -> None:
        """The test is spent by now, so the pack is written even if the model cannot be."""
        if isinstance(work, Calibrating):
            fit = self.ledger.note(self.name, "fit")
            is_fit = fit and np.array_equal(fit["candidate"], parameters)
            work.estimates = [Estimate(**one) for one in fit["estimates"]] if is_fit else []
        try:
            work.sources = checked(work.task, work.sources, guarded)
            check_same_model(problem, work.sources)
            result.files |= work.files(problem, result, parameters)
        except BadInput as error:
            result.facts["no_model_because"] = str(error)


def _rounds(tried: list[Tried]) -> list[Round]:
    rounds, count, best = [], 0, (math.inf, math.inf)
    for _, group in groupby(tried, lambda one: one.round):
        members = list(group)
        count += len(members)
        if scores := [(one.failures or 0, one.cost) for one in members if one.cost is not None]:
            best = min(best, *scores)
            rounds.append(Round(candidates=count, best_cost=best[1], median_cost=median(cost for _, cost in scores)))
    return rounds
