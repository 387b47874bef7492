"""What a pack says of itself. This needs neither its task nor an engine."""

from typing import Any

from simlab.files import PathLike
from simlab.packs import manifest
from simlab.packs.claim import read_claim
from simlab.packs.provenance import Versions
from simlab.packs.signing import signer


def describe_pack(path: PathLike) -> dict[str, Any]:
    with manifest.blaming(path):
        claim = read_claim(pack := manifest.open_pack(path))
        return {
            **claim.spec.plain(),
            **claim.evidence.plain(),
            **pack.read(manifest.VERSIONS, Versions).plain(),
            "limits": claim.limits,
            "candidates": claim.training.search.candidates,
            "origin": claim.training.search.origin,
            "digest": pack.digest,
            "signer": signer(pack),
            "members": {name: len(content) for name, content in pack.members.items()},
        }
