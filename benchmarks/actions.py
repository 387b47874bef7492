"""What the action runtime adds to an action, and what a long audit log costs."""

import asyncio
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from mcp import Client
from mcp.server.mcpserver import MCPServer

from benchmarks.measure import Row, in_turns, seconds, under
from simlab.actions.audit import GENESIS, chained_line, check_audit
from simlab.actions.contract import parse_contract
from simlab.actions.policy import Policy
from simlab.actions.run import act
from simlab.actions.runtime import Runtime

LINES, ACTIONS = 100_000, 50
TARGET = {"type": "lamp"}
CONDITION = {"path": "on", "op": "eq", "value": True}
CONTRACT = {
    "goal": "light",
    "reason": "Dark",
    "target": TARGET,
    "risk": "low",
    "verification": {"condition": CONDITION},
}
RUNTIME = {
    "servers": [{"name": "lamp", "transport": {"kind": "stdio", "command": "unused"}}],
    "capabilities": [
        {"server": "lamp", "tool": "switch", "goal_prefixes": ["light"], "target": TARGET, "read_tool": "read"}
    ],
}
POLICY = {"policy_version": "1", "rules": [{"decision": "auto"}]}


async def action_milliseconds(*logs: Path, repeats: int = ACTIONS) -> list[float]:
    """The median for each log, on an open connection. The time of the server, in this process, is included."""

    async def lit() -> dict[str, bool]:
        return {"on": True}

    server = MCPServer("lamp", log_level="ERROR")
    for name in ("switch", "read"):
        server.add_tool(lit, name=name)
    documents = parse_contract(CONTRACT), Runtime.check(RUNTIME, "runtime"), Policy.check(POLICY, "policy")
    times: dict[Path, list[float]] = {log: [] for log in logs}
    async with Client(server, cache=None) as client:
        for log in logs * repeats:
            start = time.perf_counter()
            outcome = await act(*documents, audit=log, again=True, connect=lambda _: nullcontext(client))
            times[log].append(1000 * (time.perf_counter() - start))
            assert outcome.verified
    return [statistics.median(each) for each in times.values()]


def write_long_log(path: Path, sample: Path) -> None:
    """Synthetic: one real action's lines over and over, each time under another contract's hash."""
    action = [json.loads(line) for line in sample.read_bytes().splitlines()]
    for entry in action:
        del entry["hash"]
    head = GENESIS
    with path.open("wb") as file:
        for number in range(LINES):
            repeat, step = divmod(number, len(action))
            line, head = chained_line(action[step] | {"contract_digest": f"{repeat:064x}"}, head)
            file.write(line)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, XDG_STATE_HOME=folder):
        short, long = Path(folder, "short.jsonl"), Path(folder, "long.jsonl")
        asyncio.run(action_milliseconds(short, repeats=1))
        write_long_log(long, short)
        assert check_audit(long).lines == LINES
        yield under(
            f"Check an audit log of {LINES:,} lines", in_turns(lambda: seconds(lambda: check_audit(long)))[0], 2
        )
        yield under(
            "One action, if that log's index is lost", asyncio.run(action_milliseconds(long, repeats=1))[0] / 1e3
        )
        on_short, on_long = asyncio.run(action_milliseconds(short, long))
        yield under("One action, on a short log", on_short, 20, "ms")
        yield under(f"One action, on a log of {LINES:,} lines", on_long, 20, "ms")
