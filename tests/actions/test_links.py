"""Real transports, and the commands on top of them."""

import asyncio
import json
import os
import pty
import runpy
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
import uvicorn
from mcp import Client, MCPError
from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.types import INVALID_PARAMS, ListToolsResult, Tool
from starlette.responses import JSONResponse, Response

from simlab.actions import links
from simlab.actions.run import Clock

TOKEN = "s3cret-token"


def on_stdio(kitchen, fault):
    script = str(Path(__file__).with_name("stdio_kitchen.py"))
    kitchen.home["transport"] |= {
        "command": sys.executable,
        "args": ["-S", script, fault],
        "env": {"HOME_TOKEN": TOKEN},
    }
    return kitchen


@asynccontextmanager
async def on_http(kitchen, app, **more):
    """Serves the app, and points the kitchen's runtime at it."""
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        kitchen.home["transport"] = {"kind": "streamable-http", "url": url, **more}
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield server
        finally:
            server.should_exit = True
            await serving


def act_over_http(kitchen, app, **options):
    async def serve_and_act():
        async with on_http(kitchen, app):
            return await kitchen.acting(connect=links.open_client, **options)

    return asyncio.run(serve_and_act())


@pytest.mark.parametrize(
    ("fault", "state"),
    [("dies", "escalated"), ("hangs", "escalated"), ("babbles", "escalated"), ("dies once", "succeeded")],
)
def test_a_broken_server_is_called_once_and_leaks_nothing(kitchen, monkeypatch, capfd, caplog, fault, state):
    if fault == "hangs":
        monkeypatch.setattr(links, "CALL_SECONDS", 0.2)
        monkeypatch.setattr(links, "READ_SECONDS", 0.2)
    kitchen.verification |= {"timeout_seconds": 120, "retry_limit": 2}
    outcome = on_stdio(kitchen, fault).act(connect=links.open_client)
    assert [step.to for step in outcome.transitions[2:]] == ["unknown", "verifying", state]
    assert Path("calls").read_text() == "x"
    assert TOKEN not in f"{outcome} {kitchen.lines()} {capfd.readouterr()} {caplog.text}"


@pytest.mark.parametrize("command", [["./absent"], [sys.executable, "-c", ""], [sys.executable, "-c", "[*open(0)]"]])
def test_a_server_that_never_answers_is_unavailable(kitchen, monkeypatch, command):
    monkeypatch.setattr(links, "DISCOVERY_SECONDS", 0.2)
    kitchen.home["transport"] |= {"command": command[0], "args": command[1:]}
    outcome = kitchen.act(connect=links.open_client)
    assert (outcome.state, outcome.rejections[0].stage) == ("denied", "server_unavailable")


@pytest.mark.parametrize(
    ("token", "stays_up", "state"),
    [(TOKEN, True, "succeeded"), (TOKEN, False, "escalated"), ("s3cret-wrong", True, "denied"), (" ", True, "denied")],
    ids=["right", "cut off", "wrong", "blank"],
)
def test_http_with_a_token(kitchen, monkeypatch, caplog, token, stays_up, state):
    monkeypatch.setenv("HOME_PIN", token)
    app = kitchen.server.streamable_http_app()

    async def guarded(scope, receive, send):
        is_welcome = scope["type"] != "http" or (b"authorization", f"Bearer {TOKEN}".encode()) in scope["headers"]
        if kitchen.calls and not stays_up and scope["type"] == "http":
            for connection in server.server_state.connections:
                connection.transport.abort()
        await (app if is_welcome else Response(token, 401))(scope, receive, send)

    async def serve_and_act():
        nonlocal server
        async with on_http(
            kitchen, guarded, auth={"header": "Authorization", "scheme": "Bearer", "env": "HOME_PIN"}
        ) as server:
            return await kitchen.acting(connect=links.open_client, poll_interval=200)

    server, kitchen.capability["arguments"]["note"] = None, f"use {token}"
    outcome = asyncio.run(serve_and_act())
    assert outcome.state == state
    assert "s3cret" not in f"{outcome} {kitchen.lines()} {caplog.text}"


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("read_tool", "state"), [("read", "succeeded"), (None, "escalated")])
def test_a_slow_call_becomes_unknown_and_runs_to_its_end(kitchen, monkeypatch, caplog, transport, read_tool, state):
    """The motion can end only once the verdict is in the log, which is when the link would be closed."""
    monkeypatch.setattr(links, "CALL_SECONDS", 0.3)
    kitchen.capability["read_tool"] = read_tool
    script = str(Path(__file__).with_name("slow_kitchen.py"))
    if transport == "http":
        outcome = act_over_http(kitchen, runpy.run_path(script)["server"].streamable_http_app(), clock=Clock())
    else:
        kitchen.home["transport"] |= {"command": sys.executable, "args": [script]}
        outcome = kitchen.act(connect=links.open_client, clock=Clock())
    assert (outcome.transitions[2].to, outcome.state, outcome.calls) == ("unknown", state, 1)
    assert "still running" in outcome.transitions[2].reason and "Waiting up to 630 s" in caplog.text
    assert Path("motion").read_text() == "ended"


@pytest.mark.parametrize(
    "refusal",
    [
        Response("Bad Request: No valid session ID provided", 400),
        JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "Not initialized"}}, 400),
        Response("Not Found", 404),
    ],
    ids=["text", "error", "404"],
)
@pytest.mark.parametrize("lost_at", ["approval", "call"])
def test_a_lost_session_is_opened_again(kitchen, refusal, lost_at):
    app, sessions, asked = kitchen.server.streamable_http_app(json_response=True), [], []

    async def older_server(scope, receive, send):
        headers = dict(scope.get("headers", ()))
        if headers.get(b"mcp-method") == b"server/discover":
            return await Response("Bad Request: Missing session ID", 400)(scope, receive, send)
        if (session := headers.get(b"mcp-session-id")) and session not in sessions:
            sessions.append(session)
        is_lost = session in sessions[:1] and (asked if lost_at == "approval" else kitchen.calls)
        return await (refusal if is_lost else app)(scope, receive, send)

    kitchen.rule["decision"], kitchen.temperature = "confirm", 21
    outcome = act_over_http(kitchen, older_server, approve=lambda question: not asked.append(question))
    assert (outcome.state, outcome.already_held, outcome.polls) == ("succeeded", True, 1)
    assert (len(kitchen.calls), len(sessions)) == (1, 2)


def test_a_refused_read_does_not_restart_the_server(kitchen):
    kitchen.script, opened = [30, "crash", "crash"], []
    assert kitchen.act(connect=lambda server: opened.append(server) or Client(kitchen.server)).verified
    assert len(opened) == 1


@pytest.mark.parametrize(
    "pages",
    [
        {None: (["cool"], ""), "": ([], "2"), "2": (["read"], None)},
        {None: (["cool"], "2"), "2": (["read"], ""), "": (["cool"], "2")},
        {None: (["cool", "read"], "")},
    ],
    ids=["goes on", "starts over", "refused"],
)
def test_an_empty_cursor_is_followed(kitchen, pages):
    async def list_tools(context, page):
        if (cursor := page and page.cursor) not in pages:
            raise MCPError(INVALID_PARAMS, "Invalid cursor")
        names, following = pages[cursor]
        tools = [Tool(name=name, input_schema={"type": "object"}) for name in names]
        return ListToolsResult(tools=tools, next_cursor=following)

    kitchen.server = Server("paged", on_list_tools=list_tools)
    match = kitchen.act(dry_run=True).match
    assert (match.tool, match.read_tool) == ("cool", "read")


@pytest.mark.parametrize(
    ("returns", "reading", "path", "value"),
    [
        (str, '{"temperature_c": 20}', "temperature_c", 20),
        (str, '{"result": "cool"}', "result", "cool"),
        (str, "cool", "result", "cool"),
        (float, 20.5, "result", 20.5),
        (dict[str, int] | None, {"temperature_c": 20}, "temperature_c", 20),
        (dict[str, int] | None, {"temperature_c": 20}, "result.temperature_c", 20),
    ],
)
def test_a_reading_that_the_sdk_wraps_verifies(kitchen, returns, reading, path, value):
    def read() -> returns:
        return reading

    kitchen.server = MCPServer("wrapping")
    kitchen.server.add_tool(read)
    kitchen.server.add_tool(lambda room, degrees: None, "cool")
    kitchen.rule["arg_ranges"], kitchen.capability["arguments"]["degrees"] = {}, "23"
    kitchen.verification["condition"] = {"path": path, "op": "eq", "value": value}
    assert kitchen.act().verified


def test_a_second_process_waits_and_recovers_the_action_of_one_that_is_killed(kitchen):
    command = [sys.executable, "-m", "simlab", *on_stdio(kitchen, "hangs").command(), "--json"]
    with subprocess.Popen(command) as first:
        while not Path("calls").exists() and first.poll() is None:
            time.sleep(0.01)
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as second:
            notice = second.stderr.readline()
            Path("mended").touch()
            first.kill()
            outcome = json.loads(second.stdout.read())
    assert "Waiting" in notice
    assert (second.returncode, outcome["recovered"], outcome["calls"], Path("calls").read_text()) == (0, True, 0, "x")


def test_approval_needs_a_terminal_and_the_log_has_a_default_place(kitchen, cli, monkeypatch):
    kitchen.rule["decision"], kitchen.contract["reason"] = "confirm", "hot\x9b2J"
    on_stdio(kitchen, "none").command()
    monkeypatch.setenv("NEWTON_MCP_RUNTIME_CONFIG", "runtime")
    monkeypatch.setenv("NEWTON_MCP_POLICY_PATH", "policy")
    assert "no terminal" in cli("act", "contract", status=1, input="y\n").stdout
    assert not Path("calls").exists()
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    done = subprocess.run([sys.executable, "-m", "simlab", "act", "contract"], stdin=theirs, stderr=theirs)
    shown = os.read(ours, 9999).decode()
    os.close(ours), os.close(theirs)
    assert done.returncode == 0 and r"hot\x9b2J" in shown
    assert cli("check-audit", "--json")["lines"] == 6
    log = Path(os.environ["XDG_STATE_HOME"], "simlab/audit.jsonl")
    log.write_text(log.read_text().replace("operator", "somebody"))
    assert "line 2" in cli("check-audit", log, status=1).stdout


def test_a_mistyped_safety_field_is_refused_before_any_server_starts(kitchen, cli):
    kitchen.contract["require_confirmation"] = True
    assert "requires_confirmation" in cli(*kitchen.command(), status=2).stderr
    assert not kitchen.audit.exists()


def test_the_schema_is_printed(cli):
    assert "verification" in json.loads(cli("contract-schema").stdout)["required"]
