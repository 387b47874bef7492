"""What a pack claims, in today's terms whatever its format. Reading it needs neither its task nor an engine."""

from typing import NamedTuple

from pydantic import JsonValue

from simlab.controllers.file import ControllerFile
from simlab.errors import BadPack
from simlab.packs import format1, manifest
from simlab.packs.manifest import Pack
from simlab.tuning.evidence import Episode, Evidence, Many, SearchHistory, Summary
from simlab.tuning.problem import ProblemSpec
from simlab.validation import StrictModel

TRAINING = "training"
"""The name of the training episodes, beside "result", "baseline" and the controls'."""


class Limits(StrictModel):
    limits: dict[str, JsonValue]


class Training(StrictModel):
    search: SearchHistory
    summary: Summary | None
    """Of the frozen parameters on the training cases, unless those are unknown."""
    episodes: Many[Episode]


class Claim(NamedTuple):
    spec: ProblemSpec
    policy: ControllerFile
    limits: dict[str, JsonValue]
    evidence: Evidence
    """With the parameters."""
    training: Training
    first_release: bool = False
    """Whether it keeps no stretches, counts repeats, takes its engine's name from its config, and reads forces late."""

    def runs(self) -> dict[str, tuple[list[Episode], Summary | None]]:
        held_out = {
            name: (episodes, self.evidence.summary.get(name)) for name, episodes in self.evidence.runs().items()
        }
        training = self.training.episodes, self.training.summary
        return held_out | ({TRAINING: training} if self.spec.training_seeds or any(training) else {})


def read_claim(pack: Pack) -> Claim:
    spec, evidence = pack.read(manifest.PROBLEM, ProblemSpec), pack.read(manifest.EVIDENCE, Evidence)
    policy = pack.read(manifest.POLICY, ControllerFile).with_arrays(lambda name: pack.members.get(name, b""))
    for name in evidence.parameters and policy.parameters | evidence.parameters:
        if evidence.parameters.get(name) != policy.parameters.get(name):
            raise BadPack(f"{manifest.EVIDENCE}: parameters: {name:.80} is not as in {manifest.POLICY}")
    evidence = evidence.model_copy(update={"parameters": policy.parameters})
    claim = Claim(
        spec, policy, pack.read(manifest.LIMITS, Limits).limits, evidence, pack.read(manifest.TRAINING, Training)
    )
    return format1.migrate(claim) if pack.version == 1 else claim
