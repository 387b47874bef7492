"""policy.yaml: whether an action runs by itself, after a person's approval, or not at all."""

import math
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, model_validator

from simlab.actions.contract import RISKS, Contract, Risk
from simlab.actions.settings import NOT_NULL, Name, SettingsFile
from simlab.files import PathLike
from simlab.validation import StrictModel

Verdict = Literal["auto", "confirm", "deny"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""From the most lenient to the strictest."""


class Range(SettingsFile):
    min: Annotated[float | None, NOT_NULL] = None
    max: Annotated[float | None, NOT_NULL] = None

    @property
    def ends(self) -> tuple[float, float]:
        return -math.inf if self.min is None else self.min, math.inf if self.max is None else self.max

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if (self.min is None and self.max is None) or self.ends[0] > self.ends[1]:
            raise ValueError("give min, max or both, with min <= max")
        return self

    def admits(self, value: Any) -> bool:
        return type(value) in (int, float) and self.ends[0] <= value <= self.ends[1]


class Rule(SettingsFile):
    name: str | None = None
    goal_prefix: Annotated[Name | None, NOT_NULL] = None
    tool_name: Annotated[Name | None, NOT_NULL] = None
    max_risk: Risk = "low"
    min_confidence: float = Field(0, ge=0, le=1)
    arg_ranges: dict[str, Range] = {}
    decision: Verdict = "confirm"

    def covers(self, goal: str, tool: str | None) -> bool:
        """Whether this rule's limits hold. A slip in typing a name, such as a capital, does not lift them."""
        if tool is None and self.arg_ranges:
            return False
        is_for_tool = self.tool_name is None or _folded(self.tool_name).strip(" .") == _folded(tool or "").strip(" .")
        return is_for_tool and _folded(goal).startswith(_folded(self.goal_prefix or ""))

    def fits(self, contract: Contract, tool: str | None) -> bool:
        """Whether this rule may decide."""
        return (
            contract.goal.startswith(self.goal_prefix or "")
            and self.tool_name in (None, tool)
            and (contract.confidence or 0) >= self.min_confidence
            and RISKS.index(contract.risk) <= RISKS.index(self.max_risk)
        )


class Decision(StrictModel):
    verdict: Verdict
    reason: str
    timeout_seconds: int
    retry_limit: int
    """This and the timeout are the contract's, cut to the policy's caps."""


class Policy(SettingsFile):
    policy_version: Name
    default: Verdict = "deny"
    rules: list[Rule] = []
    max_timeout_seconds: int = Field(3600, ge=1, le=7 * 86400)
    max_retry_limit: int = Field(3, ge=0, le=1000)

    def decide(self, contract: Contract, tool: str | None, arguments: Mapping[str, Any]) -> Decision:
        """`tool` is None if no capability fits the contract."""
        verdict, reason = self._by_rules(contract, tool, arguments)
        if verdict == "auto" and contract.requires_confirmation:
            verdict, reason = "confirm", f"{reason}, but the contract asks for confirmation"
        if verdict == "auto" and not contract.reversible:
            verdict, reason = "confirm", f"{reason}, but the action is irreversible"
        asked = contract.verification
        timeout = min(asked.timeout_seconds, self.max_timeout_seconds)
        retries = min(asked.retry_limit, self.max_retry_limit)
        if (timeout, retries) != (asked.timeout_seconds, asked.retry_limit):
            reason += f"; capped at {timeout} s and {retries} retries"
        if verdict != "deny" and asked.dwell_seconds >= timeout:
            verdict, reason = "deny", f"a dwell of {asked.dwell_seconds:g} s cannot be seen within {timeout} s"
        return Decision(verdict=verdict, reason=reason, timeout_seconds=timeout, retry_limit=retries)

    def _by_rules(self, contract: Contract, tool: str | None, arguments: Mapping[str, Any]) -> tuple[Verdict, str]:
        if contract.risk == "critical":
            return "deny", "critical risk is always denied"
        covering = [
            (f"rule {rule.name or number!r}", rule)
            for number, rule in enumerate(self.rules, 1)
            if rule.covers(contract.goal, tool)
        ]
        for name, rule in covering:
            for argument, allowed in rule.arg_ranges.items():
                if not allowed.admits(arguments.get(argument)):
                    low, high = allowed.ends
                    return "deny", f"{name} needs {argument} to be a number from {low:g} to {high:g}"
        # A rule that is passed over still limits the verdict, or more risk or less confidence would get around it.
        limits: list[tuple[Verdict, str]] = []
        for name, rule in covering:
            if rule.fits(contract, tool):
                first = rule.decision, f"matched {name}"
                break
            limits.append((rule.decision, f"{name} limits every action with this goal and tool"))
        else:
            first = self.default, "no rule fits, so the policy's default holds"
        return max([first, *limits], key=lambda found: VERDICTS.index(found[0]))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().lstrip()


def read_policy(path: PathLike | None = None) -> Policy:
    return Policy.read(path, "NEWTON_MCP_POLICY_PATH")
