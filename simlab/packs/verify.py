"""Says three things apart about a pack: is it whole, is it true, and who vouches for it."""

from typing import Any

from simlab.errors import BadInput, BadPack
from simlab.files import PathLike
from simlab.interruption import StageProgress
from simlab.packs.manifest import SIGNATURE, Pack, open_pack
from simlab.packs.report import Check, PackReport
from simlab.validation import whole_number

MAX_SECONDS = 600


def verify_pack(
    path: PathLike,
    *,
    rerun: bool = True,
    key: PathLike | None = None,
    tolerance: float | None = None,
    threads: int | None = None,
    max_seconds: float = MAX_SECONDS,
    progress: StageProgress = lambda stage, share: None,
) -> PackReport:
    """Check a pack's hashes and signature, and run its evaluation again. No code from the pack is run.

    Args:
        path: A zip, the folder that holds it, or one that it was unpacked in.
        rerun: Whether to run the evaluation. Without that, nothing is known about the results.
        key: A public key's file. The pack then passes only if that key signed it.
        tolerance: How far a number may be from the re-run's, or by what share if it is above 1. From 0 to 0.01.
            By default 1e-6, or 2e-4 on `newton` and for an ONNX graph.
        threads: How many to use; by default all cores.
        max_seconds: How long the re-run may take.
        progress: Is called during a long re-run, with what it does and the share that is done.

    Returns:
        A report of `integrity`, `reproduction` and `signature`. It is false for a bad pack; only bad arguments raise.
    """
    if not max_seconds > 0:
        raise BadInput(f"max_seconds must be above 0, not {max_seconds}")
    if tolerance is not None and not 0 <= tolerance <= 0.01:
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
    unchecked = Check(status="not checked", detail="anyone can edit a result and hash it again")
    found: dict[str, Any] = {"reproduction": unchecked, "only_hashed": ["every member"]}
    if rerun:
        from simlab.packs.rerun import Meter, check_claim  # loads the tasks, which a check of hashes does without

        found |= check_claim(pack, tolerance, threads, Meter(max_seconds, progress))
    passed = not {signature.status, found["reproduction"].status} & {"failed", "impossible"}
    return PackReport(passed=passed, digest=pack.digest, integrity=integrity, signature=signature, **found)


def _check_threads(threads: int) -> None:
    """Now, lest the re-run blame the pack for it."""
    from simlab.physics.threads import MAX_THREADS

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
