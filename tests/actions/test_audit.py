import hashlib
import os

import pytest

from simlab.actions.audit import check_audit
from simlab.errors import BadInput


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda lines: [lines[0], lines[1].replace(b":23,", b":24,"), *lines[2:]], "line 2 was altered"),
        (lambda lines: [lines[0].replace(b'"to":', b'"to":"denied","to":'), *lines[1:]], "line 1 was altered"),
        (lambda lines: lines[1:], "line 1 does not follow"),
        (lambda lines: [*lines[:2], lines[3], lines[2], lines[4]], "line 3 does not follow"),
        (lambda lines: [*lines, lines[-1]], "line 6 does not follow"),
        (lambda lines: [b"someone's notes"], "line 1 was altered, or was not written by simlab"),
    ],
)
def test_a_broken_chain_is_found_and_the_file_is_left_alone(kitchen, edit, fault):
    kitchen.act()
    edited = b"".join(edit(kitchen.audit.read_bytes().splitlines(keepends=True)))
    copy = kitchen.audit.with_name("copy.jsonl")
    copy.write_bytes(edited)
    assert check_audit(copy).fault.startswith(fault)
    with pytest.raises(BadInput, match="check-audit"):
        kitchen.act(audit=copy, again=True)
    assert (copy.read_bytes(), len(kitchen.calls)) == (edited, 1)


def test_a_line_with_a_repeated_key_is_not_acted_on_though_its_hash_is_right(kitchen):
    kitchen.act()
    *lines, last = kitchen.audit.read_bytes().splitlines()
    members = b'"to":"escalated",' + last.partition(b",")[2]
    own = hashlib.sha256(b"{" + members).hexdigest().encode()
    kitchen.audit.write_bytes(b"\n".join([*lines, b'{"hash":"%b",%b\n' % (own, members)]))
    with pytest.raises(BadInput, match="repeated key, 'to'"):
        kitchen.act(again=True)


def test_a_last_line_that_lacks_only_its_newline_is_kept(kitchen):
    kitchen.act()
    kitchen.audit.write_bytes(kitchen.audit.read_bytes().rstrip())
    kitchen.act(again=True)
    assert check_audit(kitchen.audit).lines == len(kitchen.lines()) == 10


def test_an_index_finds_old_actions_and_is_not_trusted_for_another_log(kitchen):
    for number in range(40):
        kitchen.contract["reason"] = str(number)
        kitchen.act()
    kitchen.contract["reason"] = "3"
    with pytest.raises(BadInput, match="--again"):
        kitchen.act()
    kitchen.audit.rename("old.jsonl")
    assert kitchen.act().calls == 1
    assert check_audit(kitchen.audit).lines == 5


def test_a_damaged_index_is_rebuilt(kitchen, tmp_path):
    kitchen.act()
    (tmp_path / ".audit.jsonl.simlab" / "index").write_text("damaged" * 100)
    with pytest.raises(BadInput, match="--again"):
        kitchen.act()


def test_the_log_is_on_disk_before_the_call_the_polls_and_the_reply(kitchen, monkeypatch):
    kitchen.audit.touch()
    synced = []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append((len(kitchen.lines()), len(kitchen.calls))))
    kitchen.act()
    assert synced == [(2, 0), (4, 1), (5, 1)]


def test_an_unusable_log_stops_the_action(kitchen, tmp_path):
    with pytest.raises(BadInput, match="audit log"):
        kitchen.act(audit=tmp_path)
    assert kitchen.calls == []


def test_secrets_are_redacted_by_key_and_by_value_before_text_is_cut(kitchen):
    kitchen.home["transport"] |= {"env": {"HOME_TOKEN": "s3cret-1", "ROOM": "kitchen"}, "args": ["--api-key=s3cret-2"]}
    kitchen.contract |= {"reason": "x" * 495 + "s3cret-1", "evidence": {"observation_id": "obs-s3cret-2"}}
    kitchen.contract["constraints"] |= {"password": "s3cret-3", "unused_key": "kitchen"}
    extra = {"deep": [{"Cookie": "s3cret-4"}], "note": "${reason}", "pin": "is ${constraints.password}"}
    kitchen.capability["arguments"] |= extra
    kitchen.rule["decision"], asked = "confirm", []
    outcome = kitchen.act(approve=lambda question: not asked.append(question))
    assert kitchen.calls[0]["pin"] == "is s3cret-3"
    assert "s3cr" not in kitchen.audit.read_text() + outcome.model_dump_json() + asked[0]
    logged = kitchen.lines()[1]["args"]
    assert (logged["deep"], len(logged["note"]), logged["room"]) == ([{"Cookie": "[redacted]"}], 500, "kitchen")
