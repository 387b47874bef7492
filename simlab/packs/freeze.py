"""Makes a pack: the one place where parameters meet held-out cases."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, JsonValue

from simlab.arrays import Floats
from simlab.controllers.file import ControllerFile
from simlab.hashing import sha256
from simlab.npz import write_npz
from simlab.packs import manifest
from simlab.packs.manifest import Pack, with_manifest
from simlab.packs.provenance import installed_source, installed_versions
from simlab.replay import render_replay, replay_data
from simlab.tuning.assessment import assess
from simlab.tuning.evidence import Episode, Evidence, Many, SearchHistory, Summary
from simlab.tuning.problem import Problem
from simlab.tuning.traces import Traces, flatten
from simlab.validation import StrictModel


class Limits(StrictModel):
    limits: dict[str, JsonValue]


class Training(StrictModel):
    search: SearchHistory
    summary: Summary
    """Of the frozen parameters on the training cases."""
    episodes: Many[Episode] = Field(fail_fast=True)


class Findings(NamedTuple):
    """All that follows from a problem and its parameters, and that a verifier can therefore find again."""

    evidence: Evidence
    traces: Traces
    training: Training
    documents: dict[str, StrictModel]
    """By the name of their member."""


class Frozen(NamedTuple):
    findings: Findings
    pack: Pack


def find(problem: Problem[Any], parameters: Floats, history: SearchHistory) -> Findings:
    spec, practice = problem.spec, problem.evaluate_training(parameters[None])
    evidence, traces = assess(problem, parameters, problem.cases(spec.held_out_seeds), problem.baselines())
    if history.seal:
        evidence = evidence.model_copy(update={"labels": [*evidence.labels, *history.seal.labels()]})
    training = Training(search=history, summary=practice.summary(), episodes=practice.episodes())
    documents = {
        manifest.PROBLEM: spec,
        manifest.POLICY: ControllerFile(task=spec.task, controller=spec.controller, parameters=evidence.parameters),
        manifest.LIMITS: Limits(limits=problem.limits()),
        manifest.EVIDENCE: evidence,
        manifest.TRAINING: training,
    }
    return Findings(evidence, traces, training, documents)


def freeze(
    problem: Problem[Any], parameters: Floats, history: SearchHistory, extra: Mapping[str, bytes] | None = None
) -> Frozen:
    """Evaluate final parameters on the held-out cases, and pack them with that evidence and any `extra` members."""
    findings = find(problem, parameters, history)
    return Frozen(findings, pack_findings(findings, {**problem.assets, **(extra or {})}))


def pack_findings(findings: Findings, others: Mapping[str, bytes]) -> Pack:
    members = {name: document.to_json() for name, document in findings.documents.items()}
    shown = shown_in_replay(findings.evidence, findings.traces, findings.training, members[manifest.EVIDENCE])
    members |= {
        manifest.TRACES: write_npz(flatten(findings.traces)),
        manifest.REPLAY: render_replay(shown).encode(),
        manifest.VERSIONS: installed_versions().to_json(),
        manifest.README: Path(__file__).with_name("pack_readme.md").read_bytes(),
    }
    return with_manifest({**members, **others, **installed_source()})


def shown_in_replay(evidence: Evidence, traces: Traces, training: Training, evidence_file: bytes) -> dict[str, Any]:
    return replay_data(evidence, traces, training.search, sha256(evidence_file))
