"""What a caller may have of a run that is too large for a reply. All of it is of the training cases."""

from pathlib import Path

from simlab.errors import BadInput
from simlab.files import write_new
from simlab.hashing import sha256
from simlab.interruption import holding
from simlab.npz import write_npz
from simlab.replay import Scenery, render_replay, replay_data
from simlab.tuning.assessment import evidence_of, traces_of, worth_showing
from simlab.tuning.traces import MAX_BYTES, flatten, within
from simlab.workflows.sealed.run import SealedRun

SUFFIXES = {"ledger": ".json", "replay": ".html"}


def export_file(run: SealedRun, kind: str, number: int | None = None) -> Path:
    """Only a candidate that was paid for can be shown, so an export is no way round the budget."""
    with holding(run.busy):
        content = _content(run, kind, number)
    path = run.folder / f"{kind}-{sha256(content)[:8]}{SUFFIXES.get(kind, '.npz')}"
    if not path.exists():
        write_new({path: content})
    return path


def _content(run: SealedRun, kind: str, number: int | None) -> bytes:
    problem = run.problem
    if kind == "ledger":
        return run.entries()
    if kind == "regressor":
        if not (arrays := problem.training_data()):
            raise BadInput(f"{problem.spec.task} has no regressor; export its residuals or traces")
        return write_npz(arrays, compressed=True)

    candidate = run.candidate(number)
    found = problem.evaluate_training(candidate[None], traced=kind != "residuals")
    if kind == "residuals":
        if not found.residuals.size:
            raise BadInput(f"{problem.spec.task} has no residuals; export its traces")
        return write_npz({"residuals": found.residuals[0]}, compressed=True)
    evidence = evidence_of(problem, problem.parameters.values(candidate), {"result": found})
    traces = within({"result": traces_of(found, worth_showing(evidence))}, MAX_BYTES)
    if kind == "traces":
        return write_npz(flatten(traces), compressed=True)
    wording = problem.wording().model_copy(update={"logs": []})  # which are the held-out ones
    evidence = evidence.model_copy(
        update={"labels": [*evidence.labels, "Training cases: not held out"], "wording": wording}
    )
    return render_replay(
        replay_data(evidence, traces, None, sha256(evidence.to_json()), Scenery.of(problem, traces))
    ).encode()
