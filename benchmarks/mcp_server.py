"""What `simlab mcp` adds to the SDK's own start, and to the same work in Python."""

import asyncio
import json
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from typing import Any

import gymnasium
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from benchmarks.measure import Row, in_turns, seconds, under
from simlab.mcp.transport import TOKEN_VARIABLE
from simlab.tuning.catalogue import make_problem

SERVER = ["-m", "simlab", "mcp"]
TASK, CONFIG, CALLS = "PandaTracking-v0", {"horizon": 0.02, "dwell": 0}, 140
"""Short work, lest its own jitter hide what a call adds. The calls fit in one episode."""
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}
OPENING: list[dict[str, object]] = [
    {"id": 1, "method": "initialize", "params": HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
]


def run() -> Iterator[Row]:
    opening = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in OPENING)
    listed, imported = in_turns(
        lambda: _seconds_to_print(SERVER, opening, lines=2),
        lambda: _seconds_to_print(["-u", "-c", "import mcp.server.mcpserver; print()"], "", lines=1),
    )
    yield under("Importing the SDK", imported)
    yield under("The tool list, beyond that", listed - imported, 0.5)
    for name, connect in {"stdio": _stdio, "HTTP": _http}.items():
        with tempfile.TemporaryDirectory() as folder:
            for tool, added in asyncio.run(_added(connect(folder))).items():
                yield under(f"`{tool}` over {name}, beyond the same work in Python", added * 1e3, 3, "ms")


def _seconds_to_print(arguments: list[str], given: str, lines: int) -> float:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(given.encode())
        process.stdin.flush()
        assert all(process.stdout.readline() for _ in range(lines))
        return time.perf_counter() - start


def _stdio(folder: str) -> Client:
    return Client(StdioServerParameters(command=sys.executable, args=SERVER, cwd=folder, env=dict(os.environ)))


@asynccontextmanager
async def _http(folder: str) -> AsyncIterator[Client]:
    token, command = secrets.token_hex(), [sys.executable, *SERVER, "--http", "--port", "0"]
    env, headers = os.environ | {TOKEN_VARIABLE: token}, {"Authorization": f"Bearer {token}"}
    with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            url = server.stderr.readline().split()[1]
            async with (
                httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
                Client(streamable_http_client(url, http_client=http)) as client,
            ):
                yield client
        finally:
            server.terminate()


async def _added(connection: Any) -> dict[str, float]:
    """The median of what each call takes, the client's share included, less the same work here. They take turns."""
    async with connection as client:

        async def call(tool: str, **arguments: Any) -> Any:
            reply = await client.call_tool(tool, arguments)
            assert not reply.is_error, reply.content
            return reply.structured_content

        async def beyond(work: Callable[[], object], tool: str, **arguments: Any) -> float:
            differences = []
            for _ in range(CALLS):
                start = time.perf_counter()
                await call(tool, **arguments)
                differences.append(time.perf_counter() - start - seconds(work))
            return statistics.median(differences)

        env, problem = gymnasium.make(f"simlab:{TASK}"), make_problem(TASK, CONFIG)
        env.reset(seed=0)
        made, started = await call("make_env", task=TASK), await call("start_run", task=TASK, config=CONFIG)
        action, start = [0.0] * made["action_size"], problem.parameters.start
        candidates = [problem.parameters.values(start)]
        return {
            "step_env": await beyond(lambda: env.step(action), "step_env", env=made["env"], action=action),
            "evaluate": await beyond(
                lambda: problem.evaluate_training(start[None]), "evaluate", run=started["run"], candidates=candidates
            ),
        }
