"""Starts sealed runs, and finds them again, in this process or a later one."""

import json
import secrets
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from threading import Lock

from simlab.calibration.recorded import RecordedConfig
from simlab.envs.config import ProblemConfig
from simlab.envs.seeds import Seeds
from simlab.errors import BadInput
from simlab.hashing import sha256
from simlab.interruption import check_cancelled
from simlab.registry import task_class
from simlab.tuning.catalogue import make_problem, stored_problem
from simlab.tuning.problem import ProblemSpec
from simlab.tuning.seal import FIRST_STATE, TRUTH, secret_seeds
from simlab.tuning.search import Search
from simlab.workflows.modelling import Sources
from simlab.workflows.sealed.ledger import FILE, Ledger, RunRow
from simlab.workflows.sealed.run import SealedRun
from simlab.workflows.sealed.sources import modelling

CONTROL_BUDGET, CALIBRATION_BUDGET = 5000, 12
RUNS_IN_MEMORY = 16
SERVED = "its secret lay in a folder that the server shares; give --state a folder outside them"


class SealedRuns:
    def __init__(
        self, state: Path, output: Path, budget: int | None = None, broken_by: str | None = None, served: bool = False
    ) -> None:
        """`budget` stands in for every task's own. `broken_by` says why no test here can count as sealed. If the
        `state` folder is `served`, the caller can read any secret that exists before the parameters are frozen.
        """
        self.ledger, self._output, self._budget, self._broken_by = Ledger(state), output, budget, broken_by
        self._loaded: OrderedDict[str, SealedRun] = OrderedDict()
        self._lock, self._served = Lock(), served
        earlier = output.resolve() / FIRST_STATE / FILE
        if earlier.is_file() and earlier.resolve() == earlier and earlier.parent != state.resolve():
            self.ledger.take_over(earlier.parent, SERVED)
        if served:
            self.ledger.break_seals(SERVED, only_drawn=True)
        if broken_by:
            self.ledger.break_seals(broken_by)

    def budget_of(self, task: str) -> int:
        config = task_class(task).Config
        usual = CALIBRATION_BUDGET if issubclass(config, RecordedConfig) else CONTROL_BUDGET
        return self._budget or (config().budget if issubclass(config, ProblemConfig) else usual)

    def start(
        self,
        task: str,
        config: Mapping[str, object],
        controller: str | None = None,
        budget: int | None = None,
        training_seeds: Seeds | None = None,
        held_out_seeds: Seeds | None = None,
        sources: Sources | None = None,
    ) -> SealedRun:
        """With `sources`, identification and calibration also write their model and their report at `submit`."""
        most, secret = self.budget_of(task), secrets.token_hex(32)
        if "budget" in config or not 1 <= (budget or most) <= most:
            raise BadInput(f"the budget for {task} is {most} here; the argument `budget` can only lower it")
        hides_truth = getattr(task_class(task), "hides_truth", False)
        chosen = held_out_seeds is not None or (hides_truth and training_seeds is not None)
        if hides_truth and training_seeds is None:
            training_seeds = secret_seeds(secret, TRUTH, 1)
        work = None if sources is None else modelling(task, sources)
        config, assets = work.read(config, lambda stage, share: check_cancelled()) if work else (config, {})
        problem = make_problem(task, config, controller, training_seeds, held_out_seeds, assets=assets)
        problem.check_rules()
        Search(problem, problem.trainer(most))  # refuses a problem with nothing to tune

        broken_by = self._broken_by or ("the caller chose the seeds" if chosen else problem.leakage())
        broken_by = broken_by or (SERVED if self._served and hides_truth else None)
        spec = problem.spec.model_copy(update={"held_out_seeds": []} if held_out_seeds is None else {})
        same_problem = sha256(json.dumps([task, _unrevised(spec.config)], sort_keys=True).encode())
        name = f"run-{secrets.token_hex(6)}"
        row = RunRow(name, same_problem, spec.model_dump_json(), secret, broken_by, budget or most)
        self.ledger.add_run(row, problem.assets)
        if work:
            self.ledger.add_notes(name, {"sources": work.sources})
        return self._keep(SealedRun(name, problem, self.ledger, self._output / name, work))

    def __getitem__(self, name: str) -> SealedRun:
        if (run := self._loaded.get(name)) is None:
            spec = ProblemSpec.parse(self.ledger.run(name).spec, f"run {name}")
            problem = stored_problem(spec, self.ledger.assets(list(spec.config.values())))
            work = modelling(spec.task, Sources(*sources)) if (sources := self.ledger.note(name, "sources")) else None
            run = SealedRun(name, problem, self.ledger, self._output / name, work)
        run.settle()
        return self._keep(run)

    def _keep(self, run: SealedRun) -> SealedRun:
        with self._lock:
            run = self._loaded.setdefault(run.name, run)
            self._loaded.move_to_end(run.name)
            if len(self._loaded) > RUNS_IN_MEMORY:
                self._loaded.popitem(last=False)
        return run


def _unrevised(config: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in config.items() if name != "revision"}
