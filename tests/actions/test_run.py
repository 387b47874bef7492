import asyncio
import hashlib
import json
import random
import re

import pytest

from simlab.actions import links
from simlab.actions.audit import AuditLog, check_audit
from simlab.actions.contract import RISKS
from simlab.errors import BadInput

UNREADABLE = ["error", "crash", "two blocks", "not json", "[20]", "{}", '{"temperature_c": "20"}']


def states(outcome):
    return " ".join(step.to for step in outcome.transitions)


def test_a_verified_change_takes_one_call_and_three_polls(kitchen):
    outcome = kitchen.act()
    assert states(outcome) == "authorized executing executed verifying succeeded"
    assert (outcome.calls, outcome.polls, len(kitchen.served), outcome.already_held) == (1, 3, 4, False)
    assert kitchen.calls == [{"room": "kitchen", "degrees": 23}]
    lines = kitchen.lines()
    assert [line["attempt"] for line in lines] == [0, 1, 1, 1, 1]
    assert [line["at"][11:] for line in lines] == ["08:00:00.000000Z"] * 4 + ["08:02:00.000000Z"]
    assert lines[1]["args_digest"] == hashlib.sha256(b'{"degrees":23,"room":"kitchen"}').hexdigest()
    for line in lines:
        assert re.fullmatch("home@sha256:[0-9a-f]{64}", line["server_identity"])
        assert (line["tool_name"], len(line["contract_digest"]), line["version"]) == ("cool", 64, 1)
        assert re.fullmatch("act-[0-9a-f]{16}", line["action_id"])


def test_an_accepted_call_with_no_effect_is_retried_then_escalated(kitchen):
    kitchen.online, kitchen.verification["retry_limit"] = False, 1
    outcome = kitchen.act()
    assert (outcome.state, outcome.calls, outcome.polls) == ("escalated", 2, 20)
    first, second = (line for line in kitchen.lines() if line["to"] == "executing")
    changed = {name for name in first if name.endswith("_id") and first[name] != second[name]}
    assert changed == {"tool_call_id", "verification_id"}
    assert (first["verified_failure"], second["verified_failure"]) == (False, True)


def test_a_condition_that_already_held_is_reported_apart(kitchen):
    kitchen.temperature = 21
    outcome = kitchen.act()
    assert outcome.verified and outcome.already_held and outcome.reason.startswith("already held")


@pytest.mark.parametrize(
    ("readings", "state", "polls"),
    [([20, 30, 20, 20, 20], "succeeded", 5), ([20, "error"] * 5, "escalated", 10), ([30] * 9 + [20], "escalated", 10)],
)
def test_a_dwell_needs_unbroken_true_readings(kitchen, readings, state, polls):
    kitchen.verification["dwell_seconds"], kitchen.script = 100, [30, *readings]
    outcome = kitchen.act()
    assert (outcome.state, outcome.polls) == (state, polls)


def test_the_policy_caps_the_timeout_and_the_retries(kitchen):
    kitchen.online = False
    kitchen.verification |= {"timeout_seconds": 10**9, "retry_limit": 10**9}
    outcome = kitchen.act(poll_interval=1800)
    assert (outcome.state, outcome.calls, outcome.polls) == ("escalated", 4, 8)


@pytest.mark.parametrize("reading", [*UNREADABLE, '{"temperature_c": 30, "temperature_c": 20}', "hang", "late"])
def test_an_unusable_reading_escalates_with_no_retry(kitchen, monkeypatch, reading):
    monkeypatch.setattr(links, "READ_SECONDS", 0.05)
    kitchen.verification |= {"retry_limit": 2, "timeout_seconds": 60}
    kitchen.script = [30, reading]
    assert states(kitchen.act()) == "authorized executing executed verifying escalated"


def test_a_call_that_hangs_is_unknown_and_still_verified(kitchen, monkeypatch):
    monkeypatch.setattr(links, "CALL_SECONDS", 0.1)
    kitchen.call_fault = "hang"
    assert states(kitchen.act()) == "authorized executing unknown verifying succeeded"


def test_a_call_that_is_still_running_is_not_retried(kitchen, monkeypatch):
    monkeypatch.setattr(links, "CALL_SECONDS", 0.1)
    kitchen.call_fault, kitchen.online, kitchen.verification["retry_limit"] = "hang", False, 2
    outcome = kitchen.act()
    assert (outcome.state, len(kitchen.calls)) == ("escalated", 1) and "still running" in outcome.reason


@pytest.mark.parametrize(("read_tool", "hint"), [(None, True), ("absent", True), ("read", False), ("cool", True)])
def test_without_a_tool_that_only_reads_it_escalates_unpolled(kitchen, read_tool, hint):
    kitchen.capability["read_tool"], kitchen.hint = read_tool, hint
    assert (kitchen.act().state, len(kitchen.calls), kitchen.served) == ("escalated", 1, [])


def test_a_dry_run_calls_asks_and_writes_nothing(kitchen, tmp_path):
    kitchen.rule["decision"] = "confirm"
    outcome = kitchen.act(dry_run=True, approve=pytest.fail)
    assert (outcome.state, outcome.decision.verdict, outcome.match.tool) == ("proposed", "confirm", "cool")
    assert kitchen.calls == kitchen.served == list(tmp_path.iterdir()) == []


def test_a_refusal_is_logged_and_does_not_hide_an_earlier_run(kitchen):
    kitchen.rule["decision"], asked = "confirm", []
    assert kitchen.act(approve=lambda question: asked.append(question)).state == "denied"
    assert '"degrees": 23' in asked[0] and "temperature_c" in asked[0]
    assert "refused" in kitchen.lines()[0]["reason"]
    assert kitchen.act(approve=lambda _: True).verified
    assert "no terminal" in kitchen.act(again=True).reason
    with pytest.raises(BadInput, match="--again"):
        kitchen.act(approve=lambda _: True)
    assert len(kitchen.calls) == 1
    assert kitchen.act(approve=lambda _: True, again=True).calls == 1


def test_an_approval_binds_the_contract_the_read_tool_and_the_policy_to_one_action(kitchen):
    kitchen.act()
    kitchen.rule["name"] = "renamed"
    kitchen.act(again=True)
    first, second = (line["approval"] for line in kitchen.lines() if "approval" in line)
    assert first["action_id"] != second["action_id"] and first["policy_digest"] != second["policy_digest"]
    names = "server_identity tool_name action_id policy_version expires_at"
    bound = {name: first[name] for name in f"{names} contract_digest policy_digest read_tool read_args_digest".split()}
    text = json.dumps(bound | {"args": kitchen.calls[0]}, sort_keys=True, separators=(",", ":"))
    assert first["binding"] == hashlib.sha256(text.encode()).hexdigest()


def test_an_expired_approval_raises_at_first_and_escalates_a_retry(kitchen):
    kitchen.script, kitchen.verification["timeout_seconds"] = ["late"], 60
    with pytest.raises(BadInput, match="expired"):
        kitchen.act()
    assert (kitchen.calls, kitchen.lines()[-1]["to"]) == ([], "denied")
    kitchen.online, kitchen.call_fault = False, "late"
    kitchen.verification |= {"retry_limit": 1, "timeout_seconds": 60}
    outcome = kitchen.act()
    assert (outcome.state, outcome.calls) == ("escalated", 1) and "expired" in outcome.reason


@pytest.mark.parametrize("other_log", ["audit.jsonl", "other.jsonl"])
def test_actions_on_one_target_take_turns(kitchen, tmp_path, other_log):
    async def both():
        first = kitchen.acting()
        kitchen.contract["target"] |= {"location": "KITCHEN", "resource": "ac"}
        return await asyncio.gather(first, kitchen.acting(audit=tmp_path / other_log))

    first, second = asyncio.run(both())
    assert (first.polls, first.already_held, second.already_held) == (3, False, True)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("moment", ["before", "during", "after"])
@pytest.mark.parametrize(("online", "line"), [(True, n) for n in range(5)] + [(False, n) for n in range(4, 10)])
def test_killed_at_any_transition_it_never_acts_twice(kitchen, monkeypatch, online, line, moment):
    kitchen.online, kitchen.verification["retry_limit"] = online, 1
    append = AuditLog.append

    def dying(log, entry, sync):
        if len(kitchen.lines()) < line:
            return append(log, entry)
        if moment != "before":
            append(log, entry)
        if moment == "during":
            log.path.write_bytes(log.path.read_bytes()[:-40])
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(AuditLog, "append", dying)
        kitchen.act(poll_interval=200)
    calls, kept = len(kitchen.calls), check_audit(kitchen.audit).lines
    assert kept == line + (moment == "after")
    if kept == (5 if online else 10):
        with pytest.raises(BadInput, match="--again"):
            kitchen.act()
    else:
        outcome = kitchen.act(poll_interval=200)
        assert outcome.recovered == (kept >= 2)
        assert outcome.verified == (online and bool(kitchen.calls))
    assert len(kitchen.calls) == (calls if kept >= 2 else 1 if online else 2)
    report = check_audit(kitchen.audit)
    assert report.passed and report.torn_bytes == 0


def test_recovery_does_not_trust_a_server_whose_transport_changed(kitchen):
    kitchen.act()
    kitchen.audit.write_text("".join(kitchen.audit.read_text().splitlines(keepends=True)[:2]))
    kitchen.home["transport"]["command"] = "another"
    outcome = kitchen.act(again=True)
    assert (states(outcome), outcome.polls, len(kitchen.calls)) == ("unknown escalated", 0, 1)


def test_safety_holds_over_random_contracts_policies_and_faults(new_kitchen, tmp_path):
    pick, seen = random.Random(0).choice, set()
    for case in range(200):
        kitchen = new_kitchen(tmp_path / str(case))
        risk, degrees, sure = pick(["low"] * 4 + list(RISKS)), pick([20, 23, 25.0, 23, 26, True]), pick([None, 0.9, 1])
        reversible, asks, answer = pick([True, True, False]), pick([None, False, True]), pick([None, False, True, True])
        kitchen.contract |= {"risk": risk, "confidence": sure, "reversible": reversible, "requires_confirmation": asks}
        kitchen.contract["constraints"] = {"desired_temperature_c": degrees}
        kitchen.verification |= {"retry_limit": (retries := pick([0, 1, 2])), "timeout_seconds": pick([60, 180])}
        most, floor, decision = pick(RISKS[1:]), pick([0, 0, 0.95]), pick(["auto", "auto", "confirm", "deny"])
        kitchen.rule |= {"max_risk": most, "min_confidence": floor, "decision": decision}
        kitchen.policy["default"] = default = pick(["auto", "confirm", "deny"])
        kitchen.capability["idempotent"] = idempotent = pick([True, False])
        kitchen.call_fault, kitchen.online = pick([None, "error", "crash"]), False
        kitchen.script = [pick([30] * 24 + [20] * 4 + UNREADABLE) for _ in range(10)]

        outcome = kitchen.act(approve=None if answer is None else lambda _, answer=answer: answer)

        fits = RISKS.index(risk) <= RISKS.index(most) and (sure or 0) >= floor
        verdict = decision if fits else max(decision, default, key=["auto", "confirm", "deny"].index)
        forbidden = risk == "critical" or degrees in (26, True) or verdict == "deny"
        allowed = not forbidden and bool(answer or (verdict == "auto" and reversible and not asks))
        assert bool(kitchen.calls) == bool(kitchen.served) == allowed, case
        assert outcome.calls == len(kitchen.calls) <= 1 + retries * idempotent, case
        assert outcome.verified == (allowed and kitchen.served[-1] == 20), case
        assert check_audit(kitchen.audit).lines == len(outcome.transitions)
        seen.add((outcome.state, outcome.calls > 1))
    assert seen >= {("denied", False), ("succeeded", False), ("escalated", False), ("escalated", True)}
