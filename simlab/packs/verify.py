"""Says three things apart about a pack: is it whole, is it true, and who vouches for it."""

import time
from collections.abc import Callable
from itertools import islice
from typing import Any, Literal

from simlab.errors import BadInput, BadPack
from simlab.files import PathLike
from simlab.interruption import cancellable
from simlab.packs import manifest
from simlab.packs.manifest import SIGNATURE, Pack, open_pack
from simlab.validation import StrictModel, whole_number

TOLERANCE, SINGLE_TOLERANCE = 1e-6, 1e-3
"""The second is for an engine that computes in single precision."""
MAX_SECONDS, QUIET_SECONDS = 600, 2
FAULTS_SHOWN = 10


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
    authors_text: list[str] = []
    """Labels, titles and units in the pack that this simlab does not give it, and that nothing checks."""
    cautions: list[str] = []
    """The labels that this simlab gives it, and the pack lacks."""

    def __bool__(self) -> bool:
        return self.passed


def verify_pack(
    path: PathLike,
    *,
    rerun: bool = True,
    key: PathLike | None = None,
    tolerance: float | None = None,
    threads: int | None = None,
    max_seconds: float = MAX_SECONDS,
    progress: Callable[[str, float], None] = lambda stage, share: None,
) -> PackReport:
    """Check a pack's hashes, run its evaluation again, and check its signature against the public `key`.

    The re-run stops after `max_seconds`, and a long one tells `progress` what it does and what share is done.
    No code from the pack is run. A bad pack gives a report that is false; only bad arguments raise.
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
    report: dict[str, Any] = {
        "digest": pack.digest,
        "integrity": integrity,
        "signature": signature,
        "only_hashed": ["every member"],
    }
    reproduction = Check(status="not checked", detail="anyone can edit a result and hash it again")
    if rerun:
        try:
            reproduction = _check_claim(pack, report, tolerance, threads, _Meter(max_seconds, progress))
        except BadPack as error:
            reproduction = Check(status="failed", detail=str(error))
        except BadInput as error:
            reproduction = Check(status="impossible", detail=f"it cannot be re-run here: {error}")
    passed = not {signature.status, reproduction.status} & {"failed", "impossible"}
    return PackReport(passed=passed, reproduction=reproduction, **report)


class _Meter:
    """Shows a long re-run's progress, and stops it at its limit."""

    def __init__(self, max_seconds: float, progress: Callable[[str, float], None]) -> None:
        self._limit, self._progress, self._began = max_seconds, progress, time.monotonic()
        self.done, self.total = 0.0, 1.0

    def count(self, simulated_seconds: float) -> None:
        self.done += simulated_seconds

    def check(self) -> None:
        spent, share = time.monotonic() - self._began, min(self.done / self.total, 1)
        if spent > self._limit:
            raise BadInput(f"it reached the limit of {self._limit:g} s when {share:.0%} done; raise --max-seconds")
        if spent > QUIET_SECONDS:
            self._progress("Running the episodes again", share)


def _check_claim(
    pack: Pack, report: dict[str, Any], tolerance: float | None, threads: int | None, meter: _Meter
) -> Check:
    """Adds what else it learns to the `report`."""
    from simlab.packs import consistency, provenance  # these load the tasks, which a check of hashes does without
    from simlab.packs.claim import read_claim
    from simlab.packs.comparison import Uncheckable
    from simlab.packs.reproduction import Reproduction

    report["changes"], claim = provenance.changes(pack), read_claim(pack)
    traces, stretches = consistency.read_traces(pack, claim), consistency.read_stretches(pack, claim)
    if faults := list(islice(consistency.contradictions(pack, claim, traces), FAULTS_SHOWN)):
        return Check(status="failed", detail="the pack contradicts itself", faults=faults)
    page_faults = list(islice(consistency.page_faults(pack, claim, traces), FAULTS_SHOWN))

    tolerance = (
        (SINGLE_TOLERANCE if claim.evidence.engine == "newton" else TOLERANCE) if tolerance is None else tolerance
    )
    meter.total = max(sum(one.time for episodes, _ in claim.runs().values() for one in episodes), 1)
    unchecked: list[str] = []
    try:
        with cancellable(meter.check):
            again = Reproduction(pack, claim, tolerance, threads)
            for fault in again.faults(traces, stretches, meter.count):
                (unchecked if isinstance(fault, Uncheckable) else faults).append(str(fault))
                if len(faults) == FAULTS_SHOWN:
                    break
    except BadInput:
        if not faults and not page_faults:
            raise
    if faults or page_faults:
        detail = "the pack disagrees with a re-run" if faults else "its page is not its own"
        return Check(status="failed", detail=detail, faults=faults or page_faults)
    if unchecked:
        detail = "nothing was found false, but not all that it states can be re-run here"
        return Check(status="impossible", detail=detail, faults=unchecked[:FAULTS_SHOWN])

    checked = {*manifest.REQUIRED, manifest.MANIFEST, SIGNATURE, manifest.STRETCHES, "parameters.npz"}
    others = [name for name in pack.members if name not in checked and not name.startswith(manifest.SOURCE)]
    parts = ["the course of the search", "the drawings", *["the traces of chaotic episodes"] * bool(again.chaotic)]
    report["only_hashed"] = [*parts, manifest.VERSIONS, manifest.README, manifest.LOCK, manifest.SOURCE, *others]
    report |= {"authors_text": again.authors_text, "cautions": again.cautions}
    detail = f"outcomes, traces and replay agree with a re-run within {tolerance:g}"
    if again.chaotic:
        detail += f"; in {again.chaotic} chaotic episodes, which format 1 cannot check closely, the outcomes match"
        detail += f" and the metrics agree within {claim.chaotic_tolerance:g}"
    return Check(status="passed", detail=detail)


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
