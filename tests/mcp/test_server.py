import json
import os
import random
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

JUNK = [None, True, -1, 10**30, 1e308, "", "\0", "é" * 5000, [], [[None]], {}, {"a": {"b": []}}, [{"kp": "x"}], [1e308]]


@pytest.mark.parametrize("agent", ["stdio", "http"], indirect=True)
def test_the_tool_list_is_short_typed_and_annotated(agent):
    tools = agent.portal.call(agent.client.list_tools).tools
    listed = [tool.model_dump(by_alias=True, exclude_none=True, exclude={"output_schema"}) for tool in tools]
    assert len(tools) <= 15 and len(json.dumps(listed)) < 12_000
    assert all(tool.description and tool.annotations.read_only_hint is not None for tool in tools)
    assert [tool.name for tool in tools if not tool.output_schema] == ["look_at_env"]
    [start] = [tool for tool in tools if tool.name == "start_run"]
    assert start.input_schema["properties"]["task"]["examples"] == list(agent.list_tasks()["tasks"])


def test_every_task_is_described_briefly(agent):
    described = {task: agent.describe_task(task=task) for task in agent.list_tasks()["tasks"]}
    assert list(described["Pendulum-v0"]["parameters"]) == ["kp", "kd", "lift"]
    assert max(map(len, agent.heard)) < 2000
    assert "did you mean 'Pendulum-v0'" in agent.refusal("describe_task", task="pendulum")
    assert "tusk" in agent.refusal("list_tasks", tusk=1)
    assert described["ServoCalibration-v0"]["gates"] == {"unexplained": 0.5, "worst_joint_share": 0.5}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"task": "CableThread-v0", "budgt": 3}, "unknown argument 'budgt' (did you mean 'budget'?)"),
        ({"task": "CableThread-v0", "budget": "many"}, "budget: Input should be a valid integer"),
        ({}, "task is missing"),
        ({"task": "ServoCalibraton-v0"}, "did you mean 'ServoCalibration-v0'"),
        ({"task": "CableThread-v0", "controller": "ppo"}, "valid: mlp, random_actions, thread, "),
    ],
)
def test_a_wrong_argument_is_explained_plainly(agent, arguments, said):
    refusal = agent.refusal("start_run", **arguments)
    assert said in refusal and "pydantic" not in refusal and "weave" not in refusal


def test_http_is_on_loopback_and_needs_the_token(host, http_server):
    def status(**headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return httpx2.post(http_server.url, json=message, headers=headers, trust_env=False).status_code

    assert http_server.url.startswith("http://127.0.0.1:")
    assert status() == 401
    for wrong in ("Bearer", f"Bearer {host.token}x", f"Bearer {host.token[:-1]}", f"Basic {host.token}", host.token):
        assert status(Authorization=wrong) == 401
    assert status(Authorization=f"Bearer {host.token}", Origin="http://example.invalid") == 403


def test_a_short_token_is_refused(cli):
    refused = cli("mcp", "--http", "--port", 0, status=2, env=os.environ | {"SIMLAB_MCP_TOKEN": "short"})
    assert "at least 16" in refused.stderr


def test_the_size_of_a_call_has_limits(agent):
    run = agent.start_run(task="Pendulum-v0")["run"]
    assert "256" in agent.refusal("evaluate", run=run, candidates=[{"kp": 1, "kd": 0, "lift": 0}] * 257)
    assert "10000" in agent.refusal("step_env", env="", action=[0], repeat=10_001)


def resident_megabytes(folder):
    """Of the servers that this process started in a folder."""
    children = [pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()]
    servers = [Path("/proc", pid) for pid in children if Path("/proc", pid, "cwd").resolve() == folder]
    assert servers
    return sum(int((one / "status").read_text().split("VmRSS:")[1].split()[0]) for one in servers) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("agent", ["stdio", "http"], indirect=True)
def test_after_1000_malformed_calls_the_server_is_well_and_has_not_grown(agent):
    task, rng, guess = "Pendulum-v0", random.Random(0), {"kp": 1, "kd": 0, "lift": 0}
    env, run = agent.make_env(task=task)["env"], agent.start_run(task=task, config={"horizon": 0.2})["run"]
    expected = agent.step_env(env=env, action=[0.5])
    malformed = [
        lambda junk: ("describe_task", {"task": junk}),
        lambda junk: ("make_env", {"task": task, "config": {"tolerance": junk}}),
        lambda junk: ("make_env", {"task": task, "config": {str(junk): 1}}),
        lambda junk: ("reset_env", {"env": env, "options": {"parameters": {"mass": junk}, "other": 1}}),
        lambda junk: ("reset_env", {"env": junk}),
        lambda junk: ("step_env", {"env": env, "action": [junk, junk]}),
        lambda junk: ("restore_env", {"env": env, "path": junk}),
        lambda junk: ("start_run", {"task": task, "controller": junk or "unknown"}),
        lambda junk: ("start_run", {"task": task, "held_out_seeds": [junk, -1]}),
        lambda junk: ("evaluate", {"run": run, "candidates": junk}),
        lambda junk: ("evaluate", {"run": run, "candidates": [guess | {"kp": [junk, junk]}]}),
        lambda junk: ("inspect_run", {"run": run, "export": "traces", "candidate": junk}),
        lambda junk: ("optimize", {"run": junk}),
        lambda junk: ("submit", {"run": run, "parameters": junk}),
        lambda junk: ("close", {"name": junk}),
    ]
    before = resident_megabytes(agent.folder)
    for _ in range(1000):
        tool, arguments = rng.choice(malformed)(rng.choice(JUNK))
        said = agent.refusal(tool, **arguments)
        assert len(f"Error executing tool {tool}: ") < len(said) < 2000, arguments
    assert resident_megabytes(agent.folder) < before + 10

    agent.reset_env(env=env, seed=0)
    assert agent.step_env(env=env, action=[0.5]) == expected
    assert agent.evaluate(run=run, candidates=[guess])["budget_left"] == 4999
    agent.close(name=env)


def test_stdout_holds_only_the_protocol_while_kernels_compile(tmp_path):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "make_env", "arguments": {"task": "CableEndReach-v0"}}},
    ]
    command, cold = [sys.executable, "-m", "simlab", "mcp"], os.environ | {"WARP_CACHE_PATH": str(tmp_path / "cache")}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=cold) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
        replies = [json.loads(server.stdout.readline()) for _ in range(2)]
        assert server.communicate()[0] == ""
    assert replies[1]["result"]["structuredContent"]["action_size"] == 3
    assert list((tmp_path / "cache").rglob("*.o"))


def test_the_example_client_ends_with_a_verified_pack(root):
    done = subprocess.run([sys.executable, root / "examples" / "mcp_client.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith('verify_pack: {"passed":true')
