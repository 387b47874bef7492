"""Reading the world, until it shows the contract's condition or time runs out."""

from typing import Any

from mcp.types import CallToolResult, TextContent

from simlab.actions.clock import Clock
from simlab.actions.conditions import Judgement, judge
from simlab.actions.contract import Contract
from simlab.actions.links import Fault, ServerLink
from simlab.actions.outcome import Match, State
from simlab.errors import BadInput
from simlab.validation import load_json

TICK = 1e-6
"""Seconds; what a float resolves of the time since 1970."""


class ToolSensor:
    def __init__(self, contract: Contract, match: Match, link: ServerLink, clock: Clock, interval: float) -> None:
        self._asked, self._match, self._link = contract.verification, match, link
        self._clock, self._interval = clock, interval
        self.polls = 0

    async def read(self) -> Judgement:
        if self._match.read_tool is None:
            return Judgement(None, "there is no read tool")
        try:
            reply = await self._link.read(self._match.read_tool, self._match.read_arguments)
        except Fault as fault:
            return Judgement(None, f"the read failed ({fault})")
        if (observation := _observation(reply)) is None:
            return Judgement(None, "the read tool's reply was an error, or not a JSON object")
        return judge(self._asked.condition, observation)

    async def watch(self, timeout: float) -> tuple[State, str]:
        """Polls at once, at each multiple of the interval before the timeout, and when a dwell would be complete."""
        start, dwell, true_since = self._clock.now(), self._asked.dwell_seconds, None
        while True:
            reading = await self.read()
            self.polls += 1
            if (elapsed := self._clock.now() - start) > timeout:
                return "escalated", f"the last reading came after the deadline of {timeout:g} s: {reading.reason}"
            due = ((elapsed + TICK) // self._interval + 1) * self._interval
            if reading.value:
                true_since = elapsed if true_since is None else true_since
                if elapsed - true_since >= dwell - TICK:
                    return "succeeded", reading.reason + (f", for {dwell:g} s" if dwell else "")
                due = min(due, true_since + dwell)
            else:
                true_since = None
            await self._clock.sleep(min(due, timeout) - elapsed)
            if due >= timeout - TICK:
                break
        if reading.value is False:
            return "failed", f"still false after {timeout:g} s: {reading.reason}"
        cause = f"it had not yet held for {dwell:g} s" if reading.value else reading.reason
        return "escalated", f"unverified after {timeout:g} s: {cause}"


def _observation(reply: CallToolResult) -> dict[str, Any] | None:
    """The Python SDK wraps what a tool returns as {"result": ...} if it is text, or of a type such as `dict | None`."""
    if reply.is_error:
        return None
    match reply.content:
        case [TextContent(text=text)]:
            written = _object_in(text)
        case _:
            written = None
    match reply.structured_content:
        case {"result": str(text), **others} if not others and (inner := _object_in(text)) is not None:
            return inner
        case {"result": dict(inner), **others} if not others and inner == written:
            return inner | {"result": inner}  # a condition's path may start with `result`, or leave it out
        case dict(structured):
            return structured
    return written


def _object_in(text: str) -> dict[str, Any] | None:
    try:
        found = load_json(text, "the reading")
    except BadInput:
        return None
    return found if isinstance(found, dict) else None
