import pytest


@pytest.mark.parametrize(
    ("change", "stage"),
    [
        ({"tool": "absent", "goal_prefixes": ["raise"]}, "tool_missing"),
        ({"goal_prefixes": ["raise"], "target": {"type": "robot"}}, "goal_prefix"),
        ({"target": {"type": "Environment"}}, "target_type"),
        ({"target": {"type": "environment", "locations": ["hall"]}}, "target_location"),
        ({"arguments": {"degrees": "${constraints.absent}"}}, "template_error"),
        ({"read_arguments": {"room": "in ${risk}"}}, "template_error"),
        ({"arguments": {"degrees": "${goal}"}}, "schema_mismatch"),
    ],
)
def test_a_capability_is_rejected_at_its_first_failing_stage(kitchen, change, stage):
    kitchen.capability |= change
    outcome = kitchen.act()
    assert (outcome.state, [one.stage for one in outcome.rejections], kitchen.calls) == ("denied", [stage], [])


def test_the_highest_score_wins_and_ties_sort_by_identity(kitchen):
    kitchen.runtime["servers"].append(kitchen.home | {"name": "zulu", "identity": "alpha"})
    kitchen.runtime["capabilities"].append(kitchen.capability | {"server": "zulu"})
    match = kitchen.act(dry_run=True).match
    assert (match.server, match.score) == ("zulu", pytest.approx(0.8 + 0.2 * 11 / 23))
    kitchen.runtime["capabilities"].append(kitchen.capability | {"tool": "fan", "goal_prefixes": ["r", "reduce_room_"]})
    assert kitchen.act(dry_run=True).match.tool == "fan"


def test_templates_keep_types_fill_nested_values_and_expand_once(kitchen):
    kitchen.contract |= {"reason": "${goal}", "constraints": {"on": True, "a.b": [1]}}
    kitchen.capability["arguments"] = {
        "x": [{"y": "${constraints.on}"}, "${constraints.a.b}", "${target.resource}", 3],
        "text": "${reason} ${confidence} ${constraints.on}",
    }
    expected = {"x": [{"y": True}, [1], None, 3], "text": "${goal} 0.96 true"}
    assert kitchen.act(dry_run=True).match.arguments == expected
