"""Decides whether a pack's claim is true, false, or cannot be re-run here."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from simlab.controllers.onnx_graph import ONNX
from simlab.errors import BadInput, BadPack
from simlab.interruption import cancellable
from simlab.packs import consistency, manifest
from simlab.packs.claim import Claim, read_claim
from simlab.packs.comparison import Uncheckable
from simlab.packs.format1 import CHAOTIC_TOLERANCE
from simlab.packs.provenance import changes
from simlab.packs.report import Check
from simlab.packs.reproduction import Reproduction
from simlab.physics.engine import lagging_forces

TOLERANCE = 1e-6
SINGLE_PRECISION_TOLERANCES = {"newton": 2e-4}
GRAPH_TOLERANCE = 2e-4
"""For an ONNX graph, which mostly computes in single precision."""
QUIET_SECONDS = 2
FAULTS_SHOWN = 10


class Meter:
    """Shows a long re-run's progress, and stops it at its limit. `done` and `total` are simulated seconds."""

    def __init__(self, max_seconds: float, progress: Callable[[str, float], None]) -> None:
        self._limit, self._progress, self._began = max_seconds, progress, time.monotonic()
        self.done, self.total = 0.0, 1.0

    def count(self, seconds: float) -> None:
        self.done += seconds

    def check(self) -> None:
        spent, share = time.monotonic() - self._began, min(self.done / self.total, 0.99)
        if spent > self._limit:
            raise BadInput(f"it reached the limit of {self._limit:g} s when {share:.0%} done; raise --max-seconds")
        if spent > QUIET_SECONDS:
            self._progress("Running the episodes again", share)


def check_claim(pack: manifest.Pack, tolerance: float | None, threads: int | None, meter: Meter) -> dict[str, Any]:
    """Fields of the report. Anything false outweighs whatever could not be checked."""
    report: dict[str, Any] = {}
    false: list[str] = []
    unchecked: list[str] = []
    page: list[str] = []
    obstacle = "not all that it states can be found"
    try:
        report["changes"], claim = changes(pack), read_claim(pack)
        traces, stretches = consistency.read_traces(pack, claim), consistency.read_stretches(pack, claim)
        if faults := list(islice(consistency.contradictions(pack, claim, traces, stretches), FAULTS_SHOWN)):
            return report | {
                "reproduction": Check(status="failed", detail="the pack contradicts itself", faults=faults)
            }
        page += islice(consistency.page_faults(pack, claim, traces), FAULTS_SHOWN)
        if tolerance is None:
            tolerance = SINGLE_PRECISION_TOLERANCES.get(str(claim.evidence.engine), TOLERANCE)
            tolerance = GRAPH_TOLERANCE if claim.spec.controller == ONNX else tolerance
        meter.total = max(sum(one.time for episodes, _ in claim.runs().values() for one in episodes), 1)
        with cancellable(meter.check), _reading_forces(late=claim.first_release):
            again = Reproduction(pack, claim, tolerance, threads)
            for fault in again.faults(traces, stretches, meter.count):
                (unchecked if isinstance(fault, Uncheckable) else false).append(str(fault))
                if len(false) == FAULTS_SHOWN:
                    break
        if not (false or page or unchecked):
            return report | _passed(pack, claim, again, tolerance)
    except BadPack as error:
        return report | {"reproduction": Check(status="failed", detail=str(error))}
    except BadInput as error:
        obstacle = str(error)
    if false or page:
        detail = "the pack disagrees with a re-run" if false else "its page does not follow from its evidence"
        return report | {"reproduction": Check(status="failed", detail=detail, faults=false or page)}
    detail = f"it cannot be re-run here: {obstacle}"
    return report | {"reproduction": Check(status="impossible", detail=detail, faults=unchecked[:FAULTS_SHOWN])}


@contextmanager
def _reading_forces(late: bool) -> Iterator[None]:
    token = lagging_forces.set(late)
    try:
        yield
    finally:
        lagging_forces.reset(token)


def _passed(pack: manifest.Pack, claim: Claim, again: Reproduction, tolerance: float) -> dict[str, Any]:
    detail = f"outcomes, traces and replay agree with a re-run within {tolerance:g}"
    parts = ["the course of the search", "the drawings"]
    if again.chaotic:
        detail += f"; in {again.chaotic} chaotic episodes, which format 1 cannot check closely, the outcomes match"
        detail += f" and the metrics agree within {CHAOTIC_TOLERANCE:g}"
        parts.append("the traces of chaotic episodes")
    detail += ". As the pack says, the result misses its gates" * (not claim.evidence.passed)
    others = [name for name in pack.members if name not in manifest.CHECKED and not name.startswith(manifest.SOURCE)]
    return {
        "reproduction": Check(status="passed", detail=detail),
        "only_hashed": [*parts, manifest.SOURCE, *others],
        "authors_text": again.authors_text,
        "cautions": again.cautions,
    }
