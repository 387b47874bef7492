import os
import re
import sys

import anyio
from mcp import Client, StdioServerParameters

from simlab.mcp.folders import Folders
from simlab.mcp.server import Simlab
from simlab.mcp.workspace import BROKEN_BY, python_server

TASK, ARM = "PandaIdentification-v0", "PandaTracking-v0"


async def call(client, tool, **arguments):
    reply = await client.call_tool(tool, arguments)
    assert not reply.is_error, reply.content[0].text
    return reply.structured_content


async def value_of(client, code):
    return (await call(client, "execute", code=code))["result"]


async def error_of(client, code, **more):
    reply = await client.call_tool("execute", {"code": code, **more})
    assert reply.is_error
    return reply.content[0].text


def test_the_fit_in_the_manual_ends_in_a_verified_pack(tmp_path, root):
    fit = re.search(r"```python\n(.*?)```", (root / "docs/python-workspace.md").read_text(), re.DOTALL)[1]
    arguments = ["-m", "simlab", "mcp", "--allow-python", "--folder", str(tmp_path)]

    async def session():
        async with Client(StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})) as client:
            assert await value_of(client, "import sys; [one in sys.modules for one in ('cv' + 'xpy', 'warp')]") == [
                0,
                0,
            ]
            assert "SystemExit" in await error_of(client, "exit()")
            started = await call(client, "start_run", task=TASK)
            assert started["not_sealed_because"] == BROKEN_BY
            [tried] = await value_of(client, fit.replace("run-…", started["run"]))
            assert tried["failures"] == 0

            assert "ZeroDivisionError" in await error_of(client, "run.evaluate(mine); 1 / 0")
            assert "must have shape (98,)" in await error_of(client, "run.from_linear([1])")
            assert "must be positive" in await error_of(client, "run.from_linear(np.zeros(98))")
            assert (await call(client, "inspect_run", run=started["run"]))["budget_left"] == started["budget_left"] - 2

            submitted = await value_of(client, "run.submit(mine)")
            assert submitted["passed"] and f"not sealed: {BROKEN_BY}" in " ".join(submitted["labels"])
            assert (await call(client, "verify_pack", path=submitted["pack"]))["passed"]
            assert "already submitted" in await error_of(client, "run.evaluate(mine)")

    anyio.run(session)


def test_only_the_flag_lists_the_tool(tmp_path):
    async def names(server):
        async with Client(server) as client:
            return [one.name for one in (await client.list_tools()).tools]

    assert "execute" not in anyio.run(names, Simlab(Folders([tmp_path])).server())
    with_python = anyio.run(names, python_server(Folders([tmp_path])))
    assert "execute" in with_python and len(with_python) <= 15


def test_a_failed_cell_rolls_back_the_environments_that_it_reached(tmp_path):
    async def session():
        async with Client(python_server(Folders([tmp_path]))) as client:
            made, twin = [await call(client, "make_env", task=ARM) for _ in range(2)]
            name, action = made["env"], [0.5] * made["action_size"]
            assert f"Rolled back: {name}" in await error_of(client, f"e = lab.env('{name}'); e.step({action}); 1 / 0")
            assert "effects stay" in await error_of(client, f"e.step({action}); result = e")
            assert "KeyError" in await error_of(client, f"e.reset(seed=5); e.step({action}); {{}}[0]")
            assert "SyntaxError" in await error_of(client, "(", reset_namespace=True)
            assert await value_of(client, "e.task.name") == ARM

            stepped = await call(client, "step_env", env=name, action=action)
            expected = await call(client, "step_env", env=twin["env"], action=action, repeat=2)
            assert stepped["observation"] == expected["observation"]
            await call(client, "close", name=name)
            assert "no open environment" in await error_of(client, f"lab.env('{name}')")
            assert "NameError" in await error_of(client, "e", reset_namespace=True)

    anyio.run(session)


def test_runs_of_another_server_on_the_ledger_are_not_sealed(tmp_path):
    async def session():
        async with Client(Simlab(Folders([tmp_path])).server()) as other:

            async def start():
                started = await call(other, "start_run", task="PandaCalibration-v0", config={"horizon": 0.1})
                assert started["sealed"]
                await call(other, "optimize", run=started["run"])
                return started["run"]

            async def labels(client, run):
                return " ".join((await call(client, "submit", run=run))["labels"])

            before = await start()
            async with Client(python_server(Folders([tmp_path]))) as python:
                assert BROKEN_BY in await labels(other, before)
                assert BROKEN_BY in await labels(python, await start())
                meanwhile = await start()
                await value_of(python, "")
                assert BROKEN_BY in await labels(other, meanwhile)

    anyio.run(session)
