"""An action's states. It moves from one to the next only by writing that down."""

from typing import Any

from simlab.actions.approval import new_id
from simlab.actions.audit import AuditLog, Entry
from simlab.actions.canonical import timestamp
from simlab.actions.clock import Clock
from simlab.actions.contract import Contract
from simlab.actions.outcome import Match, State, Transition
from simlab.actions.redaction import Redactor

NEXT: dict[State, tuple[State, ...]] = {
    "proposed": ("authorized", "denied"),
    "authorized": ("executing",),
    "executing": ("executed", "unknown"),
    "executed": ("verifying",),
    "unknown": ("verifying", "escalated"),
    "verifying": ("succeeded", "failed", "escalated"),
    "failed": ("executing", "escalated"),
}
FLEETING = ("authorized", "executed")
"""The next line follows these at once, and one fsync serves both."""


class Lifecycle:
    def __init__(self, contract: Contract, log: AuditLog | None, clock: Clock, redact: Redactor) -> None:
        """With no log it is a dry run."""
        self._log, self._clock, self._redact = log, clock, redact
        self.state: State = "proposed"
        self.transitions: list[Transition] = []
        self.facts: Entry = {
            "observation_id": redact(contract.evidence and contract.evidence.observation_id) or new_id("obs"),
            "action_id": new_id("act"),
            "tool_call_id": new_id("call"),
            "verification_id": new_id("ver"),
            "contract_digest": contract.digest,
            "goal": redact(contract.goal),
            "server_identity": None,
            "tool_name": None,
            "attempt": 0,
            "already_held": False,
        }
        """What every line of this action holds."""

    def aim(self, match: Match) -> None:
        self.facts |= {"server_identity": match.server_identity, "tool_name": match.tool}

    def resume(self, last: Entry) -> None:
        self.state, self.facts = last["to"], {name: last[name] for name in self.facts}

    def move(self, to: State, reason: str, **details: Any) -> None:
        if to not in NEXT.get(self.state, ()):
            raise RuntimeError(f"an action cannot go from {self.state} to {to}")
        if to == "executing":
            self.facts["attempt"] += 1
            if self.state == "failed":
                self.facts |= {"tool_call_id": new_id("call"), "verification_id": new_id("ver")}
        at = timestamp(self._clock.now())
        step = Transition(to=to, reason=self._redact(reason), attempt=self.facts["attempt"], at=at)
        if self._log:
            origin = {"from": self.state, "verified_failure": "failed" in (self.state, to)}
            self._log.append(self.facts | step.plain() | origin | details, sync=to not in FLEETING)
        self.state = to
        self.transitions.append(step)
