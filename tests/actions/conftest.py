"""A synthetic kitchen behind a real MCP server in this process, with simulated time."""

import asyncio
import json

import pytest
from mcp import Client
from mcp.server import Server
from mcp.types import CallToolResult, ListToolsResult, TextContent, Tool, ToolAnnotations

from simlab.actions.contract import parse_contract
from simlab.actions.policy import Policy
from simlab.actions.run import Clock, act
from simlab.actions.runtime import Runtime

SCHEMA = {"type": "object", "properties": {"degrees": {"type": "number"}}}


class Kitchen(Clock):
    """Cools by 2 C at each read after a call. A test may edit the three documents, or script the readings."""

    def __init__(self, folder):
        self.audit = folder / "audit.jsonl"
        self.time, self.temperature, self.online, self.hint = 1.8e9, 29.4, True, True
        self.calls, self.served, self.script, self.call_fault = [], [], [], None
        self.verification = {"condition": {"path": "temperature_c", "op": "le", "value": 24}, "timeout_seconds": 600}
        self.contract = {
            "goal": "reduce_room_temperature",
            "reason": "The kitchen is hot",
            "confidence": 0.96,
            "target": {"type": "environment", "location": "kitchen"},
            "constraints": {"desired_temperature_c": 23},
            "risk": "low",
            "verification": self.verification,
        }
        self.capability = {
            "server": "home",
            "tool": "cool",
            "goal_prefixes": ["reduce_room"],
            "target": {"type": "environment", "locations": ["Kitchen"]},
            "arguments": {"room": "${target.location}", "degrees": "${constraints.desired_temperature_c}"},
            "read_tool": "read",
            "idempotent": True,
        }
        self.home = {"name": "home", "transport": {"kind": "stdio", "command": "unused"}}
        self.runtime = {"servers": [self.home], "capabilities": [self.capability]}
        self.rule = {"tool_name": "cool", "arg_ranges": {"degrees": {"min": 20, "max": 25}}, "decision": "auto"}
        self.policy = {"policy_version": "1", "rules": [self.rule]}
        self.server = Server("kitchen", on_list_tools=self._list, on_call_tool=self._call)

    def now(self):
        return self.time

    async def sleep(self, seconds):
        self.time += seconds

    def acting(self, **options):
        defaults = {"audit": self.audit, "clock": self, "poll_interval": 60, "connect": lambda _: Client(self.server)}
        documents = Runtime.check(self.runtime, "runtime"), Policy.check(self.policy, "policy")
        return act(parse_contract(self.contract), *documents, **defaults | options)

    def act(self, **options):
        return asyncio.run(self.acting(**options))

    def lines(self):
        return [json.loads(line) for line in self.audit.read_text().splitlines()]

    def command(self):
        """Writes the documents, and returns the arguments of `simlab` that use them."""
        for name in ("contract", "runtime", "policy"):
            self.audit.with_name(name).write_text(json.dumps(getattr(self, name)))
        return ["act", "contract", "--runtime", "runtime", "--policy", "policy", "--audit", str(self.audit)]

    async def _list(self, context, page):
        if page and page.cursor:
            hints = ToolAnnotations(read_only_hint=self.hint)
            return ListToolsResult(tools=[Tool(name="read", input_schema=SCHEMA, annotations=hints)])
        tools = [Tool(name=name, input_schema=SCHEMA) for name in ("cool", "fan")]
        return ListToolsResult(tools=tools, next_cursor="more")

    async def _call(self, context, request):
        if request.name != "read":
            self.calls.append(request.arguments)
            return await self._reply(self.call_fault or {"accepted": True})
        self.temperature -= 2 * bool(self.calls and self.online)
        self.served.append(self.script.pop(0) if self.script else self.temperature)
        reading = self.served[-1]
        return await self._reply(reading if isinstance(reading, str) else {"temperature_c": reading})

    async def _reply(self, what):
        if what == "hang":
            await asyncio.Event().wait()
        if what == "crash":
            raise RuntimeError("broken")
        self.time += 700 * (what == "late")
        cool = '{"temperature_c": 20}'
        texts = {"error": [cool], "late": [cool], "two blocks": [cool, cool]}.get(str(what))
        texts = texts or [what if isinstance(what, str) else json.dumps(what)]
        return CallToolResult(content=[TextContent(type="text", text=text) for text in texts], is_error=what == "error")


@pytest.fixture
def new_kitchen():
    return Kitchen


@pytest.fixture
def kitchen(tmp_path):
    return Kitchen(tmp_path)
