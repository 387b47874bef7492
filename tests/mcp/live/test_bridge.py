"""Against a small stand-in for a live session, in a process of its own."""

import base64
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack

import anyio
import pytest
from mcp import Client, StdioServerParameters

from simlab.errors import BadInput
from simlab.live import bridge

PROGRAM = """
import json, os, sys, time
from mcp.server.mcpserver import Image
from simlab.errors import BadInput
from simlab.mcp.tools import CHANGES, make_server, tool
from simlab.mcp.transport import HttpServer

def pid() -> int:
    return os.getpid()

def picture() -> Image:
    return Image(data=bytes(range(256)) * 8192, format="png")

def refuse(why: str) -> None:
    raise BadInput(why)

def die() -> None:
    print("dying", flush=True)
    os._exit(1)

tools = [tool(one, CHANGES) for one in (pid, picture, refuse, die)]
http = HttpServer(make_server("mock", "Mock instructions.", tools), json_response=True)
about = {"format": "simlab live session", "version": 1, "url": http.url, "token": http.token, "pid": os.getpid()}
with open(sys.argv[1], "w") as file:
    json.dump(about, file)
print("ready", flush=True)
http.run()
"""
TOKEN = "a-token-that-stays-secret"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "session.json"


@pytest.fixture
def start(file):
    def started():
        command = [sys.executable, "-c", PROGRAM, file]
        program = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(program.kill)
        assert program.stdout.readline() == "ready\n"
        return program

    with ExitStack() as stack:
        yield started


@pytest.fixture
def silent_url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


def connect(file, mode="auto", **env):
    arguments = ["-m", "simlab", "mcp", "--connect", str(file)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=os.environ | env)
    return Client(server, mode=mode, read_timeout_seconds=20)


def describe(url, **changes):
    about = {"format": "simlab live session", "version": 1, "url": url, "token": TOKEN, "pid": os.getpid()}
    return json.dumps(about | changes)


def refusal(file):
    with pytest.raises(BadInput) as error:
        anyio.run(bridge.SessionBridge(file).serve)
    assert TOKEN not in str(error.value)
    return str(error.value)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_tools_pictures_and_errors_pass_through_past_any_proxy(file, start, silent_url, mode):
    async def session():
        async with connect(file, mode, http_proxy=silent_url, ALL_PROXY=silent_url, no_proxy="", NO_PROXY="") as client:
            assert client.instructions == "Mock instructions."
            tools = (await client.list_tools()).tools
            assert [one.name for one in tools] == ["pid", "picture", "refuse", "die"]
            assert tools[2].input_schema["required"] == ["why"]
            assert (await client.call_tool("pid")).structured_content == {"result": program.pid}
            image = (await client.call_tool("picture")).content[0]
            assert base64.b64decode(image.data) == bytes(range(256)) * 8192
            refused = await client.call_tool("refuse", {"why": "too héavy"})
            assert refused.is_error and refused.content[0].text.endswith("too héavy")

    program = start()
    anyio.run(session)


def test_a_death_is_reported_and_a_restart_is_followed(file, start):
    async def session():
        async with connect(file) as client:

            async def error_of(name):
                reply = await client.call_tool(name)
                assert reply.is_error
                return reply.content[0].text

            assert "may have run" in await error_of("die")
            assert first.communicate()[0] == "dying\n"
            assert "has ended" in await error_of("pid")
            file.unlink()
            assert "no connection file" in await error_of("pid")
            second = start()
            assert (await client.call_tool("pid")).structured_content == {"result": second.pid}
            file.write_text(json.dumps(json.loads(file.read_text()) | {"token": TOKEN}))
            assert "token was refused" in await error_of("pid")

    first = start()
    anyio.run(session)


@pytest.mark.parametrize("changes", [{"version": 2}, {"token": [TOKEN]}, {"token": f"{TOKEN}\n"}, {"pid": 0}])
def test_a_malformed_file_is_refused_without_quoting_it(file, silent_url, changes):
    repeated = '{"pid": 1, ' + describe(silent_url)[1:]
    for text in (describe(silent_url, **changes), describe(silent_url)[:-1], repeated, TOKEN, "", "[" * 100_000):
        file.write_text(text)
        assert "not a live session's connection file" in refusal(file)


@pytest.mark.parametrize(("old", "new"), [("127.0.0.1", "localhost"), ("http:", "ftp:"), ("//", "//user@"), ("/", "")])
def test_only_plain_http_to_loopback_digits_is_used(file, silent_url, old, new):
    file.write_text(describe(silent_url.replace(old, new)))
    assert "loopback" in refusal(file)


def test_a_silent_port_does_not_hang(file, silent_url, monkeypatch):
    monkeypatch.setattr(bridge, "GREETING_SECONDS", 0.1)
    file.write_text(describe(silent_url))
    assert "gave no answer" in refusal(file)


def test_a_port_that_refuses_is_stale(file):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        file.write_text(describe(f"http://127.0.0.1:{unlistening.getsockname()[1]}/mcp"))
        assert "is stale" in refusal(file)


@pytest.mark.parametrize(("more", "message"), [([], "no connection file"), (["--allow-python"], "leave out --allow")])
def test_the_command_says_why_it_stops_and_loads_no_engine(file, more, message):
    command = [sys.executable, "-X", "importtime", "-m", "simlab", "mcp", "--connect", file, *more]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported and not imported & {"mujoco", "newton", "warp"}
