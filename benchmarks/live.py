"""A live session in each of the two example programs, from a client in another process."""

import json
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx2
import mujoco
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

import simlab
from benchmarks.measure import Row, in_turns, python, ratio, seconds, under

EXAMPLES = Path(__file__).parents[1] / "examples"
STEPS = 20_000
PATCHES = {
    "mujoco": "gain, bias = model.actuator_gainprm.copy(), model.actuator_biasprm.copy()\n"
    "gain[:, 0], bias[:, 1], bias[:, 2] = 900, -900, -60\n"
    "patches = {'actuator_gainprm': gain, 'actuator_biasprm': bias}\n",
    "newton": "patches = {'joint_target_ke': [900] * 7, 'joint_target_kd': [60] * 7}\n",
}
ROLLOUT = (
    "session.dispatch('edit', {'patches': [{'field': field, 'values': one} for field, one in patches.items()]})\n"
    "session.dispatch('reset')\n"
    "session.dispatch('step', {'count': 500})\n"
    "session.dispatch('query', {'field': 'qpos' if 'data' in globals() else 'joint_q'})"
)


def run() -> Iterator[Row]:
    for engine in PATCHES:
        yield from _from_a_client(engine)
        yield under(f"{engine}: added to a step, with no client", _added_to_a_step(engine) * 1e6, 5, "µs")


def _from_a_client(engine: str) -> Iterator[Row]:
    script = EXAMPLES / f"live_{engine}.py"
    with _attached(script) as call:
        empty = in_turns(lambda: call("execute", code=""), repeats=301)[0]
        yield under(f"{engine}: an empty cell, with its rollback snapshot", empty * 1e3, 5, "ms")
        live, restart = in_turns(
            lambda: call("execute", code=PATCHES[engine] + ROLLOUT),
            lambda: seconds(lambda: python(script, "--kp", 900, "--kd", 60)),
            repeats=3,
        )
        yield ratio(f"{engine}: a candidate of 500 steps, live against a restart", live * 1e3, restart * 1e3, 10, "ms")
        yield under(f"{engine}: a warm 640×480 picture", in_turns(lambda: call("observe"), repeats=9)[0], 0.3)


def _added_to_a_step(engine: str) -> float:
    """What `run()` takes for a step, less the same step in a bare loop. The steps themselves do nothing on Newton,
    where their scatter would hide the difference.
    """
    parts = runpy.run_path(str(EXAMPLES / f"live_{engine}.py"))["build"]()
    model, data = parts["model"], parts.get("data")

    def step(session: simlab.LiveSession | None, dt: float) -> None:
        if data:
            mujoco.mj_step(model, data)
        marks.append(time.perf_counter())
        if session and len(marks) == STEPS:
            session.close()

    def bare() -> None:
        for _ in range(STEPS):
            step(None, 0.002)

    def playing() -> None:
        with tempfile.TemporaryDirectory() as folder:
            session = simlab.LiveSession(**parts | {"step": step}, connection_file=Path(folder, "sim.json"))
            session.dispatch("play")
            session.run()

    def each_step(loop: Callable[[], None]) -> float:
        marks.clear()
        loop()
        return (marks[-1] - marks[0]) / (STEPS - 1)

    marks: list[float] = []
    inside, alone = in_turns(lambda: each_step(playing), lambda: each_step(bare))
    return inside - alone


@asynccontextmanager
async def connect(file: Path) -> AsyncIterator[Client]:
    """A client of the session that wrote this connection file."""
    address = json.loads(file.read_text())
    headers = {"Authorization": f"Bearer {address['token']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(address["url"], http_client=http)) as client,
    ):
        yield client


@contextmanager
def _attached(script: Path) -> Iterator[Callable[..., float]]:
    """Gives a function that calls a tool and returns the seconds that the client waited."""

    async def timed(tool: str, arguments: dict[str, object]) -> float:
        start = time.perf_counter()
        reply = await client.call_tool(tool, arguments)
        if reply.is_error:
            raise RuntimeError(reply.content)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder, start_blocking_portal() as portal:
        file = Path(folder, "sim.json")
        command = [sys.executable, script, "--connection-file", file, "--allow-execute"]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as program:
            try:
                while not file.exists() and program.poll() is None:
                    time.sleep(0.05)
                with portal.wrap_async_context_manager(connect(file)) as client:
                    yield lambda tool, **arguments: portal.call(timed, tool, arguments)
            finally:
                program.terminate()  # a background job would ignore Ctrl-C
