"""What became of a contract."""

from typing import Any, Literal

from simlab.actions.policy import Decision
from simlab.validation import StrictModel

State = Literal[
    "proposed",
    "authorized",
    "denied",
    "executing",
    "executed",
    "unknown",
    "verifying",
    "succeeded",
    "failed",
    "escalated",
]


class Match(StrictModel):
    server: str
    server_identity: str
    tool: str
    arguments: dict[str, Any]
    read_tool: str | None
    """None if the server lists no such tool, or one that may change the world."""
    read_arguments: dict[str, Any]
    idempotent: bool
    score: float


class Rejection(StrictModel):
    server: str
    tool: str
    stage: str
    reason: str


class Transition(StrictModel):
    to: State
    reason: str
    attempt: int
    at: str


class Outcome(StrictModel):
    """Secrets are redacted. The counts and transitions are those of this run."""

    format: Literal["simlab action"] = "simlab action"
    version: Literal[1] = 1
    state: State
    """succeeded, escalated or denied; proposed after a dry run that found nothing in the way."""
    reason: str
    already_held: bool
    """The condition was true before the call, so a success shows no change."""
    calls: int
    polls: int
    """The one read before the call is not counted."""
    transitions: list[Transition]
    match: Match | None
    rejections: list[Rejection]
    decision: Decision
    action_id: str
    recovered: bool
    audit: str | None
    """The log's path; None for a dry run."""

    @property
    def verified(self) -> bool:
        return self.state == "succeeded"
