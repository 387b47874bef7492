import hashlib
from pathlib import Path

import pytest

from simlab.actions.run import read_policy, read_runtime
from simlab.errors import BadInput

STDIO = "{name: a, transport: {kind: stdio, command: c}}"
HTTP = "servers: [{name: a, transport: {kind: streamable-http, url: '%s', auth: {header: %s, env: %s}}}]"
CAPABILITY = f"servers: [{STDIO}]\ncapabilities: [{{tool: t, target: {{type: x}}, %s}}]"
RULE = "policy_version: a\nrules: [{%s}]"
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (read_policy, "", "should be an object"),
        (read_policy, "rules: []", "policy_version is missing"),
        (read_policy, "policy_version: ' '", "policy_version is blank"),
        (read_policy, "policy_version: a\nrule: []", "did you mean 'rules'"),
        (read_policy, "policy_version: a\nrules: [{decison: deny}]", "rules.0.decison is not a known key"),
        (read_policy, "policy_version: a\nrules: [{min_confidence: .nan}]", "rules.0.min_confidence"),
        (read_policy, "policy_version: a\nrules: [{arg_ranges: {x: {min: 2, max: 1}}}]", "arg_ranges.x: .*min <= max"),
        (read_policy, "default: s3cret\ndefault: s3cret", 'line 2: found duplicate key "default"'),
        (
            read_policy,
            "rules: [&a {name: s3cret}, {<<: *a, decision: deny, decision: auto}]",
            'duplicate key "decision"',
        ),
        (read_policy, RULE % "arg_ranges: {x: {min: 20, max: }}", 'line 2: "max" is blank'),
        (read_policy, RULE % "arg_ranges: {x: {min: ~, max: 25}}", "x.min: is null"),
        (read_policy, RULE % "arg_ranges: {x: {min: 20, max: null}}", "x.max: is null"),
        (
            read_policy,
            "policy_version: a\nrules:\n- tool_name:  # to do\n  decision: auto",
            'line 3: "tool_name" is blank',
        ),
        (read_policy, RULE % "tool_name: null", "tool_name: is null"),
        (read_policy, RULE % "tool_name: ''", "tool_name is blank"),
        (read_policy, RULE % "goal_prefix: null", "goal_prefix: is null"),
        (read_policy, RULE % "goal_prefix: ''", "goal_prefix is blank"),
        (read_runtime, CAPABILITY % "server: a, goal_prefixes: [g], read_tool: ", '"read_tool" is blank'),
        (read_runtime, CAPABILITY % "server: a, goal_prefixes: [g], arguments: {x: }", '"x" is blank'),
        (
            read_runtime,
            "servers: [{name: a, transport: {kind: streamable-http, url: 'http://localhost', auth: null}}]",
            "auth: is null",
        ),
        (read_runtime, "servers: [{name: a, transport: {kind: stdio, command: c, env: {K:s3cret}}}]", '"K" is blank'),
        (read_policy, "default: [s3cret\n", "line 2"),
        (read_policy, "default: *s3cret", "undefined alias"),
        (read_policy, "default: !!python/name:s3cret", "constructor"),
        (read_policy, "default: &a [*a]", "plain text"),
        pytest.param(read_policy, "- " * 5000, "nested", id="deep"),
        pytest.param(read_policy, ALIASES, "aliases", id="aliases"),
        (read_runtime, f"servers: [{STDIO}, {STDIO}]", "the name a may appear only once"),
        (read_runtime, "servers: [{name: a, transport: {kind: stdio, command: c, env: {K: [s3cret]}}}]", "env.K"),
        (read_runtime, HTTP % ("http://localhost", "Accept", "K"), "auth.header"),
        (read_runtime, HTTP % ("http://localhost", "X-Key", "sk-s3cret"), "auth.env: must be the name"),
        (read_runtime, HTTP % ("http://localhost:s3cret", "X-Key", "K"), "url: must be like"),
        (read_runtime, CAPABILITY % "server: b, goal_prefixes: [g]", "capabilities.0.server: unknown server 'b'"),
        (read_runtime, CAPABILITY % "server: a, goal_prefixes: ['']", "goal_prefixes.0 is blank"),
        (read_runtime, CAPABILITY % "server: a, goal_prefixes: [g], arguments: {x: .inf}", "0.arguments"),
    ],
)
def test_a_malformed_file_is_refused_with_the_cause_and_no_value(read, text, cause):
    Path("file.yaml").write_text(text)
    with pytest.raises(BadInput, match=cause) as refusal:
        read("file.yaml")
    assert "s3cret" not in str(refusal.value)


def test_the_environment_names_the_file_and_there_is_no_fallback(monkeypatch):
    Path("policy.yaml").write_bytes(b"\xef\xbb\xbfpolicy_version: 2027-01-02\r\nrules:\r\n- name: on\r\n")
    with pytest.raises(BadInput, match="NEWTON_MCP_POLICY_PATH"):
        read_policy()
    monkeypatch.setenv("NEWTON_MCP_POLICY_PATH", "policy.yaml")
    assert (read_policy().policy_version, read_policy().rules[0].name) == ("2027-01-02", "on")


def test_a_merged_key_may_be_overridden_and_an_argument_may_be_null():
    Path("file.yaml").write_text(
        "policy_version: a\nrules: [&a {tool_name: t, decision: deny}, {<<: *a, decision: auto}]"
    )
    assert [(rule.tool_name, rule.decision) for rule in read_policy("file.yaml").rules] == [
        ("t", "deny"),
        ("t", "auto"),
    ]
    Path("file.yaml").write_text(CAPABILITY % "server: a, goal_prefixes: [g], read_tool: null, arguments: {x: null}")
    assert read_runtime("file.yaml").capabilities[0].arguments == {"x": None}


def test_a_server_is_known_by_its_normalised_transport():
    Path("file.yaml").write_text(HTTP % ("HTTPS://LocalHost:443/Mcp", "X-Key", "K"))
    text = b'{"auth":{"env":"K","header":"X-Key","scheme":null},"kind":"streamable-http","url":"https://localhost/Mcp"}'
    assert read_runtime("file.yaml").servers[0].bound_identity == f"a@sha256:{hashlib.sha256(text).hexdigest()}"
