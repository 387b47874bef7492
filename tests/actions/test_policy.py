import pytest

AUTO = {"decision": "auto"}
RANGED = {"arg_ranges": {"degrees": {"max": 22}}}


@pytest.mark.parametrize(
    ("contract", "rules", "verdict"),
    [
        ({}, [], "deny"),
        ({}, [{}], "confirm"),
        ({}, [AUTO, {"decision": "deny"}], "auto"),
        ({}, [{"goal_prefix": "raise"}, {"tool_name": "coo"}, AUTO], "auto"),
        ({"risk": "medium"}, [AUTO], "deny"),
        ({"risk": "critical"}, [AUTO | {"max_risk": "critical"}], "deny"),
        ({"confidence": None}, [AUTO | {"min_confidence": 0.1}], "deny"),
        ({"confidence": None}, [AUTO], "auto"),
        ({"confidence": 0.1}, [RANGED | {"min_confidence": 0.9}, AUTO], "deny"),
        ({}, [AUTO, RANGED], "deny"),
        ({}, [RANGED | {"tool_name": "fan"}, AUTO], "auto"),
        ({}, [AUTO | {"arg_ranges": {"degrees": {"min": 23, "max": 23}}}], "auto"),
        ({}, [AUTO | {"arg_ranges": {"absent": {"min": 0}}}], "deny"),
        ({}, [AUTO | {"arg_ranges": {"room": {"min": 0}}}], "deny"),
        ({"reversible": False}, [AUTO], "confirm"),
        ({"requires_confirmation": True}, [AUTO], "confirm"),
        ({"requires_confirmation": True}, [{"decision": "deny"}], "deny"),
        ({"requires_confirmation": False}, [{}], "confirm"),
        ({"goal": "unserved"}, [RANGED, {"tool_name": "cool"}, AUTO], "auto"),
    ],
)
def test_decisions(kitchen, contract, rules, verdict):
    kitchen.contract |= contract
    kitchen.policy["rules"] = rules
    assert kitchen.act(dry_run=True).decision.verdict == verdict
