"""What verification says of a pack."""

from typing import Literal

from simlab.validation import StrictModel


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
