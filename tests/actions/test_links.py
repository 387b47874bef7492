"""Real transports, and the commands on top of them."""

import asyncio
import json
import os
import pty
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import uvicorn
from starlette.responses import Response

from simlab.actions import links

TOKEN = "s3cret-token"


def on_stdio(kitchen, fault):
    script = str(Path(__file__).with_name("stdio_kitchen.py"))
    kitchen.home["transport"] |= {
        "command": sys.executable,
        "args": ["-S", script, fault],
        "env": {"HOME_TOKEN": TOKEN},
    }
    return kitchen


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

    async def serve_and_act(listener):
        serving = asyncio.create_task(server.serve([listener]))
        outcome = await kitchen.acting(connect=links.open_client, poll_interval=200)
        server.should_exit = True
        await serving
        return outcome

    server = uvicorn.Server(uvicorn.Config(guarded, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        auth = {"header": "Authorization", "scheme": "Bearer", "env": "HOME_PIN"}
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        kitchen.home["transport"] = {"kind": "streamable-http", "url": url, "auth": auth}
        kitchen.capability["arguments"]["note"] = f"use {token}"
        outcome = asyncio.run(serve_and_act(listener))
    assert outcome.state == state
    assert "s3cret" not in f"{outcome} {kitchen.lines()} {caplog.text}"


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
    log = Path("state/simlab/audit.jsonl")
    log.write_text(log.read_text().replace("operator", "somebody"))
    assert "line 2" in cli("check-audit", log, status=1).stdout


def test_a_mistyped_safety_field_is_refused_before_any_server_starts(kitchen, cli):
    kitchen.contract["require_confirmation"] = True
    assert "requires_confirmation" in cli(*kitchen.command(), status=2).stderr
    assert not kitchen.audit.exists()


def test_the_schema_is_printed(cli):
    assert "verification" in json.loads(cli("contract-schema").stdout)["required"]
