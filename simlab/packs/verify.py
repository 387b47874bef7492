"""Says three things apart about a pack: is it whole, is it true, and who vouches for it."""

from typing import Literal

from simlab.errors import BadInput, BadPack
from simlab.files import PathLike
from simlab.packs.manifest import SIGNATURE, Pack, open_pack
from simlab.validation import StrictModel, whole_number

TOLERANCE = 1e-6


class Check(StrictModel):
    status: Literal["passed", "failed", "impossible", "not checked"]
    detail: str
    faults: list[str] = []


class PackReport(StrictModel):
    passed: bool
    digest: str | None = None
    """The SHA-256 of the manifest."""
    integrity: Check
    reproduction: Check
    signature: Check
    only_hashed: list[str] = []
    """What the manifest covers, but no re-run confirmed."""
    changes: list[str] = []
    """How this installation differs from the one that made the pack."""

    def __bool__(self) -> bool:
        return self.passed


def verify_pack(
    path: PathLike,
    *,
    rerun: bool = True,
    key: PathLike | None = None,
    tolerance: float = TOLERANCE,
    threads: int | None = None,
) -> PackReport:
    """Check a pack's hashes, run its evaluation again, and check its signature against the public `key`.

    No code from the pack is run. A bad pack gives a report that is false; only bad arguments raise.
    """
    if not 0 <= tolerance <= 0.01:
        raise BadInput(f"tolerance must be from 0 to 0.01, not {tolerance}")
    if threads is not None:
        _check_threads(threads)
    trusted = None if key is None else _trusted_key(key)
    try:
        pack = open_pack(path)
    except BadPack as error:
        skipped = Check(status="not checked", detail="the pack is not whole")
        broken = Check(status="failed", detail=str(error))
        return PackReport(passed=False, integrity=broken, reproduction=skipped, signature=skipped)

    integrity = Check(
        status="passed", detail=f"{len(pack.members.keys() - {SIGNATURE}) - 1} members match the manifest"
    )
    signature = _check_signature(pack, trusted)
    if rerun:
        reproduction, only_hashed, changes = _check_reproduction(pack, tolerance, threads)
    else:
        reproduction = Check(status="not checked", detail="anyone can edit a result and hash it again")
        only_hashed, changes = ["every member"], []
    return PackReport(
        passed=not {signature.status, reproduction.status} & {"failed", "impossible"},
        digest=pack.digest,
        integrity=integrity,
        reproduction=reproduction,
        signature=signature,
        only_hashed=only_hashed,
        changes=changes,
    )


def _check_reproduction(pack: Pack, tolerance: float, threads: int | None) -> tuple[Check, list[str], list[str]]:
    from simlab.packs import reproduction  # loads the tasks, which a check of hashes does without

    changes: list[str] = []
    try:
        changes = reproduction.changes(pack)
        faults = reproduction.disagreements(pack, tolerance, threads)
    except BadPack as error:
        return Check(status="failed", detail=str(error)), ["every member"], changes
    except BadInput as error:
        return Check(status="impossible", detail=f"it cannot be re-run: {error}"), ["every member"], changes
    if faults:
        check = Check(status="failed", detail="the pack disagrees with a re-run", faults=faults)
    else:
        check = Check(status="passed", detail=f"outcomes, traces and replay agree with a re-run within {tolerance:g}")
    return check, reproduction.only_hashed(pack), changes


def _check_threads(threads: int) -> None:
    """Now, lest the re-run blame the pack for it."""
    from simlab.envs.batch import MAX_THREADS

    whole_number(threads, "threads", MAX_THREADS)


def _trusted_key(path: PathLike) -> str:
    from simlab.packs.signing import read_public_key

    return read_public_key(path)


def _check_signature(pack: Pack, trusted: str | None) -> Check:
    if SIGNATURE not in pack.members:
        return Check(status="failed" if trusted else "not checked", detail="the pack is not signed")
    from simlab.packs.signing import signer

    try:
        actual = signer(pack)
    except BadPack as error:
        return Check(status="failed", detail=str(error))
    if trusted is None:
        return Check(status="not checked", detail=f"signed by {actual}; give --key to check that you trust that key")
    if actual != trusted:
        return Check(status="failed", detail=f"signed by another key, {actual}")
    return Check(status="passed", detail=f"signed by the key that you gave, {actual}")
