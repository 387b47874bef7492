"""Runs a pack's evaluation again with the installed simlab, and compares all that the pack claims."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from simlab.controllers.file import ControllerFile
from simlab.errors import BadInput, BadPack
from simlab.npz import read_npz
from simlab.packs import manifest
from simlab.packs.comparison import differences
from simlab.packs.freeze import Findings, Training, find, shown_in_replay
from simlab.packs.manifest import Pack
from simlab.packs.provenance import Versions, installed_source, installed_versions
from simlab.replay import embedded_data, render_replay
from simlab.tuning.catalogue import stored_problem
from simlab.tuning.evidence import Evidence, SearchHistory
from simlab.tuning.problem import Problem, ProblemSpec
from simlab.tuning.seal import HELD_OUT, TRUTH, secret_seeds
from simlab.tuning.traces import flatten

REPLAY_SOURCE = f"{manifest.SOURCE}replay/"
MAX_REPLAY_BYTES = 6 * 2**20
FAULTS_SHOWN = 10


def disagreements(pack: Pack, tolerance: float, threads: int | None) -> list[str]:
    """The first few. Raises `BadInput` if the pack cannot be run."""
    spec = pack.read(manifest.PROBLEM, ProblemSpec)
    problem = stored_problem(spec, pack.members, threads)
    newer = problem.spec.config.keys() - spec.config.keys()  # fields that came after the pack, and took their defaults
    parameters = problem.parameters.vector(pack.read(manifest.POLICY, ControllerFile).parameters)
    evidence, training = pack.read(manifest.EVIDENCE, Evidence), pack.read(manifest.TRAINING, Training)
    arrays = read_npz(pack.members[manifest.TRACES], manifest.TRACES)
    findings = find(problem, parameters, training.search)

    def result_faults() -> Iterator[str]:
        yield from differences(evidence.parameters, findings.evidence.parameters, 0, f"{manifest.EVIDENCE}: parameters")
        for name, document in findings.documents.items():
            found = document.model_dump(mode="json", exclude={"config": newer, "limits": newer})
            yield from differences(pack.read(name, type(document)).plain(), found, tolerance, name)
        yield from (
            _seal_faults(problem, training.search) if training.search.seal else _record_faults(training, tolerance)
        )
        yield from differences(arrays, flatten(findings.traces), tolerance, manifest.TRACES)

    if faults := list(islice(result_faults(), FAULTS_SHOWN)):
        return faults
    stored = {  # only results that have held up are fit to make a replay from
        whose: {seed: {name: arrays[f"{whose}/{seed}/{name}"] for name in trace} for seed, trace in by_seed.items()}
        for whose, by_seed in findings.traces.items()
    }
    return _replay_faults(pack, Findings(evidence, stored, training, {}))


def changes(pack: Pack) -> list[str]:
    """How this installation differs from the one that made the pack."""
    then, now = pack.read(manifest.VERSIONS, Versions).versions, installed_versions().versions
    found = [
        f"{name} was {then.get(name, 'absent'):.40}, and is {now.get(name, 'absent')} here"
        for name in {**now, **then}
        if then.get(name) != now.get(name)
    ]
    if files := _changed_source(pack):
        found.append(f"simlab's source differs in {len(files)} of its files, such as {files[0]}")
    return found


def only_hashed(pack: Pack) -> list[str]:
    """What a re-run cannot vouch for."""
    known = {*manifest.REQUIRED, manifest.MANIFEST, manifest.SIGNATURE}
    others = [name for name in pack.members if name not in known and not name.startswith(manifest.SOURCE)]
    parts = [f"{manifest.TRAINING} (the course of the search)"]
    if not _same_viewer(pack):
        parts.append(f"{manifest.REPLAY} (all but its data, since another version of the viewer made it)")
    return [*parts, manifest.VERSIONS, manifest.README, manifest.LOCK, manifest.SOURCE, *others]


def _record_faults(training: Training, tolerance: float) -> Iterator[str]:
    if training.search.rounds:
        last = training.search.rounds[-1]
        claimed = {"candidates": last.candidates, "best_cost": last.best_cost}
        implied = {"candidates": training.search.candidates, "best_cost": training.summary.mean_cost}
        yield from differences(claimed, implied, tolerance, f"{manifest.TRAINING}: the last round")


def _seal_faults(problem: Problem[Any], record: SearchHistory) -> Iterator[str]:
    """Whether the server kept its secret is on its own word. That the seeds follow from the secret is not."""
    seal, spec = record.seal, problem.spec
    assert seal
    if record.candidates > seal.budget:
        yield f"{manifest.TRAINING}: {record.candidates} candidates are over the budget of {seal.budget}"
    if seal.broken_by is None:
        drawn = spec.held_out_seeds == secret_seeds(seal.secret, HELD_OUT, len(spec.held_out_seeds))
        hidden = not problem.hides_truth or spec.training_seeds == secret_seeds(seal.secret, TRUTH, 1)
        if cause := problem.leakage() if drawn and hidden else "the seeds do not follow from the secret":
            yield f"{manifest.TRAINING} says that the test was sealed, but {cause}"


def _replay_faults(pack: Pack, stored: Findings) -> list[str]:
    page = pack.members[manifest.REPLAY]
    expected = shown_in_replay(stored.evidence, stored.traces, stored.training, pack.members[manifest.EVIDENCE])
    faults = list(islice(differences(_data_in(page), expected, 0, manifest.REPLAY), FAULTS_SHOWN))
    if not faults and _same_viewer(pack) and page != render_replay(expected).encode():
        return [f"{manifest.REPLAY} is not the page that its data make"]
    return faults


def _data_in(page: bytes) -> object:
    if len(page) > MAX_REPLAY_BYTES:
        raise BadPack(f"{manifest.REPLAY} is larger than the limit of {MAX_REPLAY_BYTES // 2**20} MiB")
    try:
        return embedded_data(page.decode(errors="replace"))
    except BadInput as error:
        raise BadPack(f"{manifest.REPLAY}: {error}") from None


def _changed_source(pack: Pack) -> list[str]:
    installed = installed_source()
    names = sorted(name for name in installed | pack.members if name.startswith(manifest.SOURCE))
    return [name for name in names if installed.get(name) != pack.members.get(name)]


def _same_viewer(pack: Pack) -> bool:
    return not any(name.startswith(REPLAY_SOURCE) for name in _changed_source(pack))
