"""What a pack says of itself. This needs neither its task nor an engine."""

from typing import Any

from simlab.files import PathLike
from simlab.packs import manifest
from simlab.packs.freeze import Limits, Training
from simlab.packs.provenance import Versions
from simlab.packs.signing import signer
from simlab.tuning.evidence import Evidence
from simlab.tuning.problem import ProblemSpec


def describe_pack(path: PathLike) -> dict[str, Any]:
    with manifest.blaming(path):
        pack = manifest.open_pack(path)
        return {
            **pack.read(manifest.PROBLEM, ProblemSpec).plain(),
            **pack.read(manifest.EVIDENCE, Evidence).plain(),
            **pack.read(manifest.LIMITS, Limits).plain(),
            **pack.read(manifest.VERSIONS, Versions).plain(),
            "candidates": pack.read(manifest.TRAINING, Training).search.candidates,
            "digest": pack.digest,
            "signer": signer(pack),
            "members": {name: len(content) for name, content in pack.members.items()},
        }
