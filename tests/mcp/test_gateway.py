"""`simlab gateway` as a process, with the mock. tests/archetype has the real backend."""

import re
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import pytest
from mcp import Client, StdioServerParameters

from simlab.actions.contract import parse_contract

IMAGE = {"question": "What?", "mime_type": "image/png"}


@pytest.fixture(scope="module")
def listening(host):
    variables = {"NEWTON_MCP_TRANSPORT": "streamable-http", "NEWTON_MCP_PORT": "0", "SIMLAB_MCP_TOKEN": host.token}
    command = [sys.executable, "-m", "simlab", "gateway"]
    with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = process.stderr.readline() + process.stderr.readline()
            yield SimpleNamespace(url=re.search(r"Serving (\S+)", said)[1], said=said, folder=None)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def gateway(host, listening):
    with host.http(listening) as agent:
        yield agent


def test_http_is_on_loopback_behind_a_token(host, listening):
    assert listening.url.startswith("http://127.0.0.1:")
    assert listening.said.startswith("[mock]") and host.token not in listening.said
    assert httpx2.post(listening.url, json={}, trust_env=False).status_code == 401


def test_stdio_serves_four_tools_that_only_read(host):
    server = StdioServerParameters(command=sys.executable, args=["-m", "simlab", "gateway"])
    with host.portal.wrap_async_context_manager(Client(server)) as client:
        tools = host.portal.call(client.list_tools).tools
        answer = host.portal.call(client.call_tool, "newton_query", {"query": "Hot?"}).structured_content
    names = {"newton_query", "newton_embed_timeseries", "newton_analyze_image", "newton_propose_action"}
    assert {tool.name for tool in tools if tool.annotations.read_only_hint and tool.output_schema} == names
    assert (answer["backend"], answer["query_id"], answer["error"]) == ("mock", "mock-000001", None)
    assert answer["outputs"][0].startswith("[mock]")


def test_mock_vectors_repeat(gateway):
    first, again = (gateway.newton_embed_timeseries(channels=[[1, 2] * 8, [0.5] * 1024]) for _ in range(2))
    assert (first["backend"], first["embedding_dims"]) == ("mock", [768, 768])
    assert first["outputs"] == again["outputs"] and first["outputs"][0] != first["outputs"][1]


def test_the_mock_proposes_a_valid_contract_unless_its_goal_is_barred(gateway):
    proposal = gateway.newton_propose_action(json_events=['{"temperature_c": 29.4}'])
    contract = parse_contract(proposal["contract"])
    assert proposal["backend"] == "mock" and contract.reason.startswith("[mock] ")
    assert re.fullmatch("obs-[0-9a-f]{16}", contract.evidence.observation_id)
    barred = gateway.newton_propose_action(text_events=["hot"], allowed_goals=["announce"])
    assert (barred["contract"], barred["errors"][0]["kind"]) == (None, "goal_not_allowed")
    assert barred["observation_id"] != proposal["observation_id"]


def test_an_image_may_be_as_large_as_the_limit(gateway):
    largest = "AAAA" * (8 * 2**20 // 3) + "AAA="
    assert gateway.newton_analyze_image(**IMAGE, image_base64=largest)["outputs"][0].startswith("[mock]")
    assert "NEWTON_MAX_IMAGE_BYTES" in gateway.refusal("newton_analyze_image", **IMAGE, image_base64=largest[:-1] + "A")


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("query", {"query": "?", "file_ids": ["log.CSV"]}, "upload it as .txt"),
        ("embed_timeseries", {"channels": [[1], []]}, "channels.1"),
        ("embed_timeseries", {"channels": [[1] * 1025]}, "cut it into windows of at most 1024"),
        ("query", {"query": "?", "file_ids": [f"{n}.png" for n in range(17)]}, "at most 16 images"),
        ("analyze_image", IMAGE, "either image_base64 or file_id"),
        ("analyze_image", IMAGE | {"file_id": "fil_123"}, "file's name"),
        ("analyze_image", IMAGE | {"image_base64": "é!"}, "not valid base64"),
        ("analyze_image", IMAGE | {"image_base64": "data:image/jpeg;base64,AAAA"}, "agree with the data URI"),
        ("propose_action", {"text_events": [" "]}, "not blank"),
        ("propose_action", {"json_events": ["{"]}, "json_events[0] is not JSON"),
        ("propose_action", {"json_events": ['{"t": 1, "t": 2}']}, "repeated key"),
        ("propose_action", {"text_events": ["hot"], "allowed_goals": []}, "at least one goal"),
    ],
)
def test_bad_arguments(gateway, tool, arguments, message):
    assert message in gateway.refusal(f"newton_{tool}", **arguments)


def test_the_real_backend_needs_a_key(cli):
    variables = {"NEWTON_BACKEND": "api", "ATAI_API_ENDPOINT": "http://127.0.0.1:1/api"}
    assert "needs ATAI_API_KEY" in cli("gateway", status=2, env=variables, input="").stderr
