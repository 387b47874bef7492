"""Leave to carry out one action, with its retries, exactly as it was shown."""

import secrets
from typing import Any, Self

from simlab.actions.canonical import digest, timestamp
from simlab.actions.contract import Contract
from simlab.actions.outcome import Match
from simlab.actions.policy import Policy
from simlab.validation import StrictModel


def new_id(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(8)}"


def terms_of(action_id: str, contract: Contract, match: Match, policy: Policy) -> dict[str, Any]:
    """All that an approval binds, but for its expiry."""
    return {
        "server_identity": match.server_identity,
        "tool_name": match.tool,
        "args": match.arguments,
        "action_id": action_id,
        "policy_version": policy.policy_version,
        "policy_digest": digest(policy.plain()),
        "contract_digest": contract.digest,
        "read_tool": match.read_tool,
        "read_args_digest": digest(match.read_arguments),
    }


class Approval(StrictModel):
    binding: str
    server_identity: str
    tool_name: str
    args_digest: str
    action_id: str
    policy_version: str
    policy_digest: str
    contract_digest: str
    read_tool: str | None
    read_args_digest: str
    expires_at: str
    approval_id: str
    approved_by: str
    approved_at: str

    @classmethod
    def grant(cls, terms: dict[str, Any], by: str, now: float, seconds: float) -> Self:
        bound = terms | {"expires_at": timestamp(now + seconds)}
        record = {name: value for name, value in bound.items() if name != "args"}
        return cls(
            binding=digest(bound),
            args_digest=digest(terms["args"]),
            approval_id=new_id("apr"),
            approved_by=by,
            approved_at=timestamp(now),
            **record,
        )

    def fault(self, terms: dict[str, Any], now: float) -> str | None:
        if digest(terms | {"expires_at": self.expires_at}) != self.binding:
            return "the action is no longer the one that was approved"
        return None if timestamp(now) < self.expires_at else f"the approval expired at {self.expires_at}"
