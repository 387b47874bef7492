import itertools
import random

import pytest

from simlab.actions.contract import RISKS, parse_contract
from simlab.actions.policy import Policy

AUTO, DENY = {"decision": "auto"}, {"decision": "deny"}
ANY_RISK = AUTO | {"max_risk": "high"}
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
        ({"risk": "medium"}, [DENY | {"tool_name": "cool"}, ANY_RISK], "deny"),
        ({"risk": "medium"}, [AUTO, DENY, ANY_RISK], "deny"),
        ({"risk": "medium"}, [{}, ANY_RISK], "confirm"),
        ({"risk": "medium"}, [AUTO, {"max_risk": "medium"}, DENY], "confirm"),
        ({"risk": "medium"}, [AUTO, DENY | {"tool_name": "fan"}, ANY_RISK], "auto"),
        ({"confidence": None}, [DENY | {"min_confidence": 0.5}, AUTO], "deny"),
        ({}, [DENY | {"tool_name": " Cool."}, AUTO], "deny"),
        ({}, [RANGED | {"goal_prefix": "\N{FULLWIDTH LATIN CAPITAL LETTER R}educe"}, AUTO], "deny"),
        ({}, [AUTO | {"tool_name": "Cool"}], "deny"),
    ],
)
def test_decisions(kitchen, contract, rules, verdict):
    kitchen.contract |= contract
    kitchen.policy["rules"] = rules
    assert kitchen.act(dry_run=True).decision.verdict == verdict


def test_no_riskier_less_confident_or_less_complete_contract_gets_more(kitchen):
    rng, verdicts = random.Random(0), ["auto", "confirm", "deny"]
    ladders = {  # each from the mildest on; None leaves the field out
        "risk": RISKS,
        "confidence": [1, 0.6, 0.3, 0, None],
        "reversible": [True, False],
        "requires_confirmation": [False, None, True],
        "arguments": [{"degrees": 21}, {}],
    }
    cases = {}
    for rungs in itertools.product(*(range(len(ladder)) for ladder in ladders.values())):
        fields = {name: ladder[rung] for (name, ladder), rung in zip(ladders.items(), rungs, strict=True)}
        arguments = fields.pop("arguments")
        given = {name: value for name, value in (kitchen.contract | fields).items() if value is not None}
        cases[rungs] = parse_contract(given), "cool", arguments
    choices = {
        "goal_prefix": ["reduce", "raise"],
        "tool_name": ["cool", "fan"],
        "max_risk": RISKS,
        "min_confidence": [0.3, 0.5, 1],
        "arg_ranges": [RANGED["arg_ranges"]],
        "decision": verdicts + ["auto"] * 2,
    }
    seen = set()
    for _ in range(150):
        rules = [
            {
                key: rng.choice(values)
                for key, values in choices.items()
                if rng.random() < 0.3 + 0.5 * (key == "decision")
            }
            for _ in range(rng.randrange(6))
        ]
        policy = Policy.check({"policy_version": "1", "default": rng.choice(verdicts), "rules": rules}, "policy")
        strictness = {rungs: verdicts.index(policy.decide(*case).verdict) for rungs, case in cases.items()}
        for rungs, axis in itertools.product(cases, range(len(ladders))):
            worse = tuple(rung + (index == axis) for index, rung in enumerate(rungs))
            assert strictness.get(worse, 2) >= strictness[rungs], (policy, worse)
        seen.add(frozenset(strictness.values()))
    assert seen >= {frozenset({0, 1, 2}), frozenset({1, 2}), frozenset({2})}
