"""Tools that tune a problem within a budget, and submit it to a test that they cannot see."""

import json
from contextlib import nullcontext
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from mcp.server.mcpserver import Context
from pydantic import Field

from simlab.errors import BadInput
from simlab.files import read_bytes
from simlab.mcp import replies
from simlab.mcp.arguments import Config, TaskName
from simlab.mcp.estimates import CONFIDENCE, all_estimates
from simlab.mcp.folders import Folders
from simlab.mcp.replies import Progress, Started, Submitted
from simlab.mcp.tools import long_call, with_picture
from simlab.packs.archive import MAX_PACK_BYTES
from simlab.packs.manifest import PACK_FILE
from simlab.workflows.brief import short

if TYPE_CHECKING:
    from simlab.packs.skill import Skill
    from simlab.workflows.sealed.runs import SealedRuns

MAX_CANDIDATES = 256
RESULTS_SHOWN = 4
MAX_SKETCH = 64
RESOURCE = "simlab://runs/{run}/{file}"

Count = Annotated[int, Field(ge=1)]
Export = Literal["ledger", "traces", "replay", "residuals", "regressor", "picture", "estimates", "failures"]


class Tuning:
    def __init__(self, folders: Folders, budget: int | None, broken_by: str | None) -> None:
        self._folders, self._lock = folders, Lock()

        @cache
        def open_ledger() -> "SealedRuns":
            from simlab.workflows.sealed.runs import SealedRuns

            return SealedRuns(
                folders.state, folders.inside(folders.output), budget, broken_by, folders.serves(folders.state)
            )

        self._open_ledger = open_ledger

    @property
    def runs(self) -> "SealedRuns":
        """Opened on first use, so that a server which tunes nothing starts at once and writes nothing."""
        with self._lock:
            return self._open_ledger()

    def start_run(
        self,
        task: TaskName,
        context: Context,
        config: Config = None,
        controller: str | None = None,
        budget: Count | None = None,
        training_seeds: list[int] | None = None,
        held_out_seeds: list[int] | None = None,
    ) -> Started:
        """Start tuning a task. Returns the parameters to find, the gates and the budget. Leave the seeds out: the
        server then draws the test from a secret, and the pack says that it was sealed. A cable task takes the pack of
        a CableCalibration as its config's `material`.
        """
        from simlab.workflows.sealed.sources import checked, take_sources

        fields, sources = take_sources(task, config or {})
        fields, sources = self._folders.config(task, fields), checked(task, sources, self._folders.readable)
        with self._folders.guarding(), long_call(context) if sources.recordings else nullcontext():
            run = self.runs.start(task, fields, controller, budget, training_seeds, held_out_seeds, sources)
        broken_by = run.ledger.run(run.name).broken_by
        return Started(
            run=run.name,
            budget_left=run.left,
            usual_candidates=min(run.left, run.usual_effort),
            sealed=broken_by is None,
            not_sealed_because=broken_by,
            controller=run.problem.spec.controller,
            **replies.terms(run.problem),
        )

    def evaluate(
        self,
        run: str,
        candidates: Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_CANDIDATES)],
        context: Context,
        sketch: Annotated[int, Field(ge=0, le=MAX_SKETCH)] = 0,
    ) -> Progress:
        """Try candidates on all training cases, at a cost of 1 each. A candidate maps each parameter's name to its
        value; one number fills an array. Fewest failures is best, then least cost. For calibration and
        identification, `sketch`=24 adds 24 fixed linear sums of each residual vector, enough for Gauss-Newton steps.
        """
        sealed = self.runs[run]
        vectors = np.array([sealed.vector(values) for values in candidates])
        with long_call(context):
            tried, found = sealed.evaluate(vectors)
        if sketch and found.residuals.size:
            pairs = zip(tried, replies.sketches(found.residuals, sketch), strict=True)
            return replies.progress(
                sealed, results=[replies.candidate(sealed, one, sketch=sums) for one, sums in pairs]
            )
        if len(tried) <= RESULTS_SHOWN:
            return replies.progress(sealed, results=[replies.candidate(sealed, one) for one in tried])
        leaders = sorted(tried, key=lambda one: (one.failures, one.cost))[:RESULTS_SHOWN]
        results = [replies.candidate(sealed, one) for one in leaders]
        return replies.progress(sealed, results=results, costs=[short(one.cost, 4) for one in tried])

    def optimize(self, run: str, context: Context, candidates: Count | None = None) -> Progress:
        """Run the built-in optimiser that suits the task, from the best so far, on the same budget. The default
        number of `candidates` is usually enough. An mlp learns with PPO, at a cost of 1 for 100,000 steps. The
        whole fit of servos or a cable costs 1. If cancelled, it keeps what it has tried.
        """
        sealed = self.runs[run]
        total = candidates or min(sealed.left, sealed.usual_effort)
        with long_call(context, total) as report:
            tried = sealed.optimise(total, lambda now: report(now.tried, f"best mean cost {now.best_cost:.4g}"))
        return replies.progress(sealed, tried=tried, advice=replies.advice(sealed))

    def inspect_run(
        self,
        run: str,
        context: Context,
        export: Export | None = None,
        candidate: Count | None = None,
        seed: Annotated[int, Field(ge=0, lt=2**128)] | None = None,
        vary: dict[str, list[Any]] | None = None,
    ) -> Progress:
        """A run's state and best candidate. Free. `export` writes a file, also served as a resource: every candidate
        so far; the training traces, replay or residuals of one that was tried (the best by default); or
        identification's regressor. "picture" shows the worst moment of the episode `seed` (by default the worst).
        After submit, `vary`={"length": [0.3, 0.5]} sweeps the frozen skill over config fields or model parameters,
        on fresh seeds, and "failures" lists the failed seeds. For those three, `run` may be any pack's path. After
        submit, "estimates" gives every interval.
        """
        from simlab.mcp import inspection
        from simlab.workflows.sealed.exports import export_file

        if seed is not None and export != "picture":
            raise BadInput('`seed` goes only with export="picture"')
        if vary is not None or export == "failures":
            if (vary is not None and export) or candidate:
                raise BadInput('give `vary` or export="failures" alone: both are about the frozen skill')
            with long_call(context):
                if (skill := self._frozen_skill(run)) is None:
                    raise BadInput("that needs a frozen skill; submit the run first")
                found = (
                    inspection.failures(skill) if vary is None else inspection.sweep_skill(skill, vary, self._folders)
                )
            return Progress(run=run, **found)
        if export == "picture":
            with long_call(context):
                if candidate is None and (skill := self._frozen_skill(run)):
                    picture, moment = inspection.look_at_skill(skill, seed)
                else:
                    picture, moment = inspection.look_at_training(self.runs[run], candidate, seed)
            return with_picture(Progress(run=run, moment=moment, figures=inspection.MOMENT_FIGURES), picture)
        if export == "estimates":
            figures = f"Each is [value, low, high, status]. {CONFIDENCE}"
            return Progress(run=run, estimates=all_estimates(self._estimates(run)), figures=figures)
        sealed, more = self.runs[run], {}
        if export:
            with long_call(context):
                self._folders.inside(sealed.folder)
                path = export_file(sealed, export, candidate)
            more = {"path": str(path), "resource": RESOURCE.format(run=run, file=path.name)}
        return replies.progress(sealed, state=sealed.ledger.run(run).state, **more)

    def _estimates(self, run: str) -> list[dict[str, Any]]:
        from simlab.workflows.result import RUN_FILE

        is_submitted = self.runs.ledger.run(run).state == "submitted"
        if not (found := is_submitted and json.loads(self.run_file(run, RUN_FILE)).get("estimates")):
            raise BadInput("only a submitted fit of identification or calibration has estimates")
        return found

    def _frozen_skill(self, run: str) -> "Skill | None":
        """That of a submitted run, or of a pack's path."""
        from simlab.packs.skill import load_skill

        if not run.endswith(".zip") and self.runs.ledger.run(run).state != "submitted":
            return None
        return load_skill(self._folders.inside(run if run.endswith(".zip") else self.runs[run].folder / PACK_FILE))

    def submit(
        self, run: str, context: Context, candidate: Count | None = None, parameters: dict[str, Any] | None = None
    ) -> Submitted:
        """Works once. Freezes the best candidate (or the one named, or the parameters given), runs the held-out test,
        and writes a skill pack, and any fitted model with its report. Gives the values, their intervals, the failed
        cases, and every file in the pack's folder.
        """
        sealed = self.runs[run]
        if candidate is not None and parameters is not None:
            raise BadInput("give `candidate` or `parameters`, not both")
        chosen = None if candidate is None else sealed.candidate(candidate)
        self._folders.inside(sealed.folder)
        with self._folders.guarding(), long_call(context):
            result = sealed.submit(chosen if parameters is None else sealed.vector(parameters))
        return Submitted(
            **replies.outcome(sealed, result),
            files=sorted(result.report()["files"]),
            pack=str(sealed.folder / PACK_FILE),
            replay=str(sealed.folder / "replay.html"),
            resource=RESOURCE.format(run=run, file=PACK_FILE),
        )

    def close(self, run: str) -> None:
        self.runs.ledger.end(self.runs.ledger.run(run).id, "open", "closed")

    def run_file(self, run: str, file: str) -> bytes:
        folder = self._folders.output / self.runs.ledger.run(run).id
        if (folder / file).parent != folder:
            raise BadInput(f"{file!r:.200} is not a file of {run}; use a `resource` from inspect_run or submit")
        return read_bytes(self._folders.inside(folder / file), MAX_PACK_BYTES)
