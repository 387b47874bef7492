import copy
import json
import math
import random

import jsonschema
import pytest

from simlab import BadInput
from simlab.actions.conditions import judge
from simlab.actions.contract import RISKS, contract_schema, parse_contract, read_contract

COOL = {"path": "temperature_c", "op": "le", "value": 24}
CONTRACT = {
    "goal": "reduce_room_temperature",
    "reason": "It is hot",
    "confidence": 0.9,
    "target": {"type": "environment", "location": "kitchen", "location_id": 2},
    "constraints": {"desired_temperature_c": 23},
    "risk": "low",
    "verification": {"condition": COOL},
}


def verified(condition=COOL, **more):
    return CONTRACT | {"verification": {"condition": condition, **more}}


def nested(depth):
    return COOL if depth == 1 else {"any": [nested(depth - 1)]}


def verdict(condition, reading):
    return judge(parse_contract(verified(condition)).verification.condition, reading)


def test_defaults_and_unknown_keys():
    contract = parse_contract(CONTRACT | {"notes": "x", "context": {}, "revision": 2, "description": ""})
    assert (contract.version, contract.reversible, contract.requires_confirmation) == ("0.2", True, None)
    checks = contract.verification
    assert (checks.timeout_seconds, checks.retry_limit, checks.dwell_seconds) == (300, 0, 0)
    assert contract.target.plain()["location_id"] == 2
    assert RISKS == ("read_only", "low", "medium", "high", "critical")


def test_the_digest_follows_meaning_and_not_layout(tmp_path):
    path = tmp_path / "contract.json"
    path.write_text(json.dumps(dict(reversed(CONTRACT.items()), reversible=True), indent=3), encoding="utf-8-sig")
    assert read_contract(path).digest == parse_contract(CONTRACT).digest
    assert parse_contract(verified(timeout_seconds=300.0, retry_limit=0.0)).digest == parse_contract(CONTRACT).digest
    whole, pointed = (parse_contract(CONTRACT | {"constraints": {"set": [{"to": to}]}}) for to in (23, 23.0))
    assert whole.digest == pointed.digest
    others = CONTRACT, verified(COOL | {"value": 24.5}), verified(dwell_seconds=1), verified(nested(8))
    assert len({parse_contract(other).digest for other in others}) == 4


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CONTRACT | {"requires_confirmaton": True}, "did you mean 'requires_confirmation'"),
        (CONTRACT | {"needsConfirm": True}, "did you mean 'requires_confirmation'"),
        (CONTRACT | {"irreversible": True}, "did you mean 'reversible'"),
        (CONTRACT | {"retry_limit": 1}, "did you mean 'verification.retry_limit'"),
        (CONTRACT | {"target": {"type": "room", "Locaton": "hall"}}, "did you mean 'location'"),
        (verified(dwell=5), "did you mean 'verification.dwell_seconds'"),
        (verified(requires_confirmation=True), "verification: unknown field"),
        (verified(dwell_seconds=301), "could never succeed"),
        (verified(timeout_seconds=0), "verification.timeout_seconds"),
        (verified("temperature_c <= 24"), "verification.condition: must be an object"),
        (verified(COOL | {"unit": "C"}), "unit"),
        (verified(COOL | {"value": [1]}), "value: must be a finite number, text, true, false or null$"),
        (verified(COOL | {"value": math.nan}), "value: must be a finite number"),
        (verified({"all": []}), "at least 1"),
        (verified(nested(9)), "limit of 8"),
        (CONTRACT | {"constraints": {"a": [math.inf]}}, "constraints: holds NaN"),
        (CONTRACT | {"target": {"type": "room", "size": math.nan}}, "target.*(NaN|finite)"),
        (CONTRACT | {"version": "0.1"}, "version"),
        (CONTRACT | {"reversible": "false"}, "reversible"),
        ({}, "goal is missing"),
    ],
)
def test_a_bad_contract_is_refused_with_its_field(data, message):
    with pytest.raises(BadInput, match=message):
        parse_contract(data)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"risk": "high", "risk": "low"}', "repeated key, 'risk'"), ("[" * 10**5, "not JSON"), ("goal: x", "not JSON")],
    ids=["repeat", "deep", "yaml"],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    (tmp_path / "contract.json").write_text(text)
    with pytest.raises(BadInput, match=message):
        read_contract("contract.json")


@pytest.mark.parametrize(
    ("op", "value", "observed", "expected"),
    [
        ("le", 24, 24.0, True),
        ("lt", 24, 24, False),
        ("gt", 1.5, 10**400, True),
        ("eq", None, None, True),
        ("ne", "on", "off", True),
        ("eq", 1, True, None),
        ("ne", True, 0, None),
        ("ge", "a", "b", None),
        ("ne", 1, math.nan, None),
        ("gt", 1, math.inf, None),
        ("ne", None, {}, None),
    ],
)
def test_comparisons(op, value, observed, expected):
    assert verdict({"path": "a.b", "op": op, "value": value}, {"a": {"b": observed}}).value is expected


def test_unknowns_spread_and_reasons_hide_the_reading():
    yes, no, unknown = COOL, COOL | {"op": "gt"}, {"path": "list.0", "op": "ne", "value": 1}
    pairs = [yes, yes], [yes, no], [no, no], [yes, unknown], [no, unknown]
    for form, expected in {"all": [True, False, False, None, None], "any": [True, True, False, True, None]}.items():
        judgements = [verdict({form: pair}, {"temperature_c": 17.25, "list": [2]}) for pair in pairs]
        assert [judgement.value for judgement in judgements] == expected
        assert all(judgement.reason and "17.25" not in judgement.reason for judgement in judgements)


def test_a_mangled_contract_is_refused_or_is_valid_and_stable():
    rng, schema = random.Random(0), jsonschema.Draft202012Validator(contract_schema())
    junk = [None, True, -1, 0.5, 10**400, math.nan, "", "low", "\ud800", "é", [], {}, [COOL], COOL, {"all": [COOL]}]
    keys, accepted = ["all", "any", "value", "evidence", "dwell_seconds", "x", ""], 0
    for _ in range(2000):
        place = data = copy.deepcopy(verified({"all": [dict(COOL), {"any": [dict(COOL)]}]}, timeout_seconds=9))
        while True:
            key = rng.choice([*place, rng.choice(keys)] if isinstance(place, dict) else range(len(place)))
            inner = place.get(key) if isinstance(place, dict) else place[key]
            if not isinstance(inner, dict | list) or rng.random() < 0.2:
                break
            place = inner
        place[key] = rng.choice(junk)
        try:
            contract = parse_contract(data)
        except BadInput:
            continue
        accepted += 1
        schema.validate(data)
        assert parse_contract(contract.plain()).digest == contract.digest
        assert judge(contract.verification.condition, {"temperature_c": rng.choice(junk)}).reason
    assert 200 < accepted < 1800
