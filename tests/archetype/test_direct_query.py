import json
import logging

import anyio
import pytest
from mcp import Client

from simlab import BadInput
from simlab.archetype.direct_query import query_url
from simlab.archetype.mock import CONTRACT
from simlab.archetype.settings import Settings
from simlab.mcp.gateway import Gateway

VALID = json.dumps(CONTRACT)


def call(settings, tool="query", **arguments):
    async def run():
        async with Client(Gateway(settings).server()) as client:
            reply = await client.call_tool(f"newton_{tool}", arguments or {"query": "Is it hot?"})
        assert not reply.is_error, reply.content
        return reply.structured_content

    return anyio.run(run)


@pytest.mark.parametrize(
    ("base", "path"),
    [("/api/", "/api/lens/query"), ("/api/lens", "/api/lens/query"), ("/v0.5", "/v0.5/query"), ("/", "/v0.5/query")],
)
def test_each_address_gets_its_route(archetype, base, path):
    settings = archetype.settings(base, NEWTON_TEXT_MODEL="m")
    answer = call(settings, query="Hot?", system_prompt="Be brief", text_events=["a"], json_events=['{"t": 1}'])
    assert (answer["backend"], answer["status"], answer["outputs"]) == ("api", "completed", ["an answer"])
    [(asked, body)] = archetype.requests
    assert asked == path
    assert (body["model"], body["instruction_prompt"], body["max_new_tokens"]) == ("m", "Be brief", 400)
    assert body["events"] == [
        {"type": "data.text", "event_data": {"contents": "a"}},
        {"type": "data.json", "event_data": {"contents": '{"t": 1}'}},
    ]


def test_a_bare_platform_host_gets_its_own_base():
    assert query_url("https://platform.example.invalid") == "https://platform.example.invalid/api/lens/query"


def test_no_other_route_is_tried(archetype):
    assert "check ATAI_API_ENDPOINT" in call(archetype.settings("/elsewhere"))["error"]
    assert len(archetype.requests) == 1


@pytest.mark.parametrize(("files", "several"), [(["a.png", "b.JPG"], True), (["a.png", "notes.txt"], None)])
def test_several_images_are_not_sent_as_a_video(archetype, files, several):
    call(archetype.settings(), query="What changed?", file_ids=files)
    assert archetype.requests[0][1].get("multi_image") is several


def test_an_image_is_sent_as_bare_base64_with_its_type(archetype):
    call(archetype.settings(), "analyze_image", question="What?", image_base64="data:image/png;base64,AAAA\nAAAA")
    image = {"contents": "AAAAAAAA", "mime_type": "image/png"}
    assert archetype.requests[0][1]["events"] == [{"type": "data.base64_img", "event_data": image}]


@pytest.mark.parametrize("count", [1, 12])
def test_each_channel_has_its_own_request_and_keeps_its_place(archetype, count):
    answer = call(archetype.settings(), "embed_timeseries", channels=[[n] * 16 for n in range(count)], normalize=True)
    assert (answer["outputs"], answer["embedding_dims"]) == ([[n] * 768 for n in range(count)], [768] * count)
    assert [body["normalize_input"] for _, body in archetype.requests] == [True] * count
    assert answer["inference_time_sec"] == count


@pytest.mark.parametrize("outputs", [[], ["text"], [[0.5], [0.5]], [[]], [0.5, float("nan")], (400, {})])
def test_nonsense_for_one_channel_is_no_embedding(archetype, outputs):
    archetype.script = [outputs]
    answer = call(archetype.settings(), "embed_timeseries", channels=[[0.0] * 16] * 2)
    assert (answer["status"], answer["outputs"]) == ("failed", [])


def test_a_refusal_stops_the_remaining_channels(archetype):
    answer = call(archetype.settings(ATAI_API_KEY="wrong"), "embed_timeseries", channels=[[0.0] * 16] * 100)
    assert "HTTP 401" in answer["error"] and len(archetype.requests) <= 8


def test_passing_faults_are_retried(archetype):
    archetype.script = ["drop", (429, {}, [("Retry-After", "0")])]
    assert call(archetype.settings())["status"] == "completed"
    assert len(archetype.requests) == 3


@pytest.mark.parametrize(
    ("reply", "tries", "error"),
    [
        ((503, b"<html>"), 3, "HTTP 503"),
        ("hang", 3, "TimeoutError"),
        ((429, {}, [("Retry-After", "3600")]), 1, "HTTP 429"),
        ((400, {"errors": [{"code": "invalid_model_version", "suggestion": "Use 2.6"}]}), 1, "version; Use 2.6"),
        ((307, {}, [("Location", "/v0.5/query")]), 1, "redirects are not followed"),
        ((200, {"status": "completed", "response": {"success": False, "response": ["x"]}}), 1, "did not succeed"),
        ((200, {"status": "failed", "error_msg": "overloaded"}), 1, "overloaded"),
        ((200, {}), 1, "did not succeed"),
        ((200, b'{"response": {"success": false, "success": true}}'), 1, "not a Direct Query result"),
        ((200, b"[" * 10**5), 1, "not a Direct Query result"),
    ],
)
def test_a_failure_is_reported_after_a_bounded_number_of_tries(archetype, reply, tries, error):
    archetype.script = [reply] * 9
    answer = call(archetype.settings(NEWTON_REQUEST_TIMEOUT_SEC="0.4" if reply == "hang" else "20"))
    assert (answer["status"], answer["outputs"], len(archetype.requests)) == ("failed", [], tries)
    assert error in answer["error"]


def test_a_key_that_the_server_quotes_goes_no_further(archetype, caplog):
    caplog.set_level(logging.DEBUG)
    archetype.script = [[f"Your key is {archetype.key}"]]
    refused, echoed = call(archetype.settings(ATAI_API_KEY="a-wrong-key")), call(archetype.settings())
    assert refused["error"] == "HTTP 401: Bearer [redacted] is not valid: check ATAI_API_KEY"
    assert echoed["outputs"] == ["Your key is [redacted]"]
    assert archetype.key not in caplog.text + repr(archetype.settings())
    assert "a-wrong-key" not in caplog.text


def test_a_fenced_contract_is_read_and_its_evidence_replaced(archetype):
    archetype.script = [[f"```json\n{json.dumps(CONTRACT | {'evidence': 'invented'})}\n```\n"]]
    proposal = call(archetype.settings(), "propose_action", text_events=["hot " * 100], observation_id="obs-1")
    assert (proposal["status"], proposal["errors"]) == ("completed", [])
    assert proposal["contract"]["evidence"] == {"observation_id": "obs-1", "summary": "hot " * 70}


@pytest.mark.parametrize(
    ("outputs", "kind"),
    [
        ([" "], "empty_output"),
        ([CONTRACT], "not_a_string"),
        ([f"Here it is: {VALID}"], "invalid_json"),
        (['{"risk": "high", ' + VALID[1:]], "invalid_json"),
        (["[]"], "not_an_object"),
        ([json.dumps(CONTRACT | {"risk": "none"})], "validation_error"),
        ([json.dumps(CONTRACT | {"goal": "open_door"})], "goal_not_allowed"),
    ],
)
def test_a_bad_proposal_gets_one_more_try(archetype, outputs, kind):
    archetype.script = [outputs, [VALID], outputs, outputs]
    arguments = {"text_events": ["hot"], "allowed_goals": [CONTRACT["goal"]]}
    mended, failed = (call(archetype.settings(), "propose_action", **arguments) for _ in range(2))
    assert (mended["status"], mended["raw_text"], failed["status"], failed["contract"]) == (
        "completed",
        None,
        "failed",
        None,
    )
    assert [(error["attempt"], error["kind"]) for error in failed["errors"]] == [(1, kind), (2, kind)]
    assert [kind in body["instruction_prompt"] for _, body in archetype.requests] == [False, True] * 2


def test_a_failed_backend_ends_the_proposal(archetype):
    archetype.script = [(400, {})]
    proposal = call(archetype.settings(), "propose_action", text_events=["hot"])
    assert ([error["kind"] for error in proposal["errors"]], len(archetype.requests)) == (["backend_failed"], 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ATAI_API_ENDPOINT", "http://hush.invalid/api"),
        ("ATAI_API_ENDPOINT", "https://me:hush@host.invalid/api"),
        ("ATAI_API_ENDPOINT", "https://host.invalid:hush/api"),
        ("ATAI_API_KEY", "hush\nhush"),
        ("NEWTON_BACKEND", "hush"),
        ("NEWTON_REQUEST_TIMEOUT_SEC", "nan"),
        ("PORT", "70000"),
    ],
)
def test_a_bad_variable_is_named_but_not_quoted(name, value):
    with pytest.raises(BadInput, match=f"^{name}: ") as refusal:
        Settings.read({name: value})
    assert "hush" not in str(refusal.value)


def test_the_gateways_own_variables_come_first():
    settings = Settings.read({"PORT": "1", "NEWTON_MCP_PORT": "2", "HOST": "::1", "NEWTON_MCP_HOST": " "})
    assert (settings.port, settings.host, settings.backend) == (2, "::1", "mock")
