import asyncio
import json
import shlex
from pathlib import Path

import pytest
from mcp import Client

import simlab
from simlab.actions.contract import parse_contract
from simlab.actions.run import act, read_policy, read_runtime
from simlab.errors import BadPack
from simlab.mcp.demos.cable import set_up_cable
from simlab.mcp.demos.cable_server import Cable
from simlab.mcp.demos.home import set_up_home
from simlab.mcp.demos.home_server import Home
from simlab.mcp.demos.rehearsal import SimulatedClock, rehearse


def counts(report):
    return report["state"], report["calls"], report["polls"], report["already_held"]


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    """The report of the cable demo with its defaults, and the pack that it trained."""
    place = tmp_path_factory.mktemp("cable")
    report = cli("demo", "cable", "--json", cwd=place)
    return report, place / report["folder"] / "skill-pack.zip"


def test_the_kitchen_cools_and_the_user_can_go_on(cli):
    report = cli("demo", "smart-home", "--json", "--offline")
    assert counts(report) == ("succeeded", 1, 3, False) and report["simulated"]
    assert json.loads(Path(report["folder"], "contract.json").read_text())["reason"].startswith("[mock] ")
    assert counts(cli(*shlex.split(report["next"])[1:], "--json")) == ("succeeded", 1, 1, True)


def test_an_offline_ac_escalates(cli):
    lines = [line.split() for line in cli("demo", "smart-home", "--offline-ac", status=1).stdout.splitlines()]
    assert lines[0][0] == "Simulated:" and "Escalated" in [line[0] for line in lines]
    assert ["Calls", "2"] in lines and ["Polls", "20"] in lines


@pytest.mark.parametrize(
    ("goal", "constraints", "field", "value", "state", "calls"),
    [
        ("turn_on_light", {"desired_on": True}, "light_on", True, "succeeded", 1),
        ("set_light_brightness", {"desired_brightness_pct": 40}, "brightness_pct", 40, "succeeded", 1),
        ("raise_room_temperature", {"desired_temperature_c": 35}, "temperature_c", 35, "denied", 0),
        ("announce", {}, "occupancy", True, "denied", 0),
    ],
)
def test_the_homes_other_devices(goal, constraints, field, value, state, calls):
    folder = asyncio.run(set_up_home())
    changes = {"goal": goal, "constraints": constraints}
    changes["verification"] = {"condition": {"path": field, "op": "eq", "value": value}}
    contract = parse_contract(json.loads((folder / "contract.json").read_text()) | changes)
    rules, home = (
        (read_runtime(folder / "runtime.yaml"), read_policy(folder / "policy.yaml")),
        Home(folder / "world.json"),
    )
    options = {"audit": folder / "audit.jsonl", "clock": SimulatedClock(), "connect": lambda _: Client(home.server())}
    outcome = asyncio.run(act(contract, *rules, **options))
    assert (outcome.state, outcome.calls, bool(outcome.match), outcome.already_held) == (state, calls, True, False)


def test_a_trained_skill_moves_the_cable(trained):
    assert counts(trained[0]) == ("succeeded", 1, 1, False)


def test_an_actuator_with_no_force_escalates(trained):
    outcome = asyncio.run(rehearse(set_up_cable(trained[1], applies_force=False), poll_interval=1))
    assert counts(outcome.plain()) == ("escalated", 2, 6, False)
    assert [step.reason for step in outcome.transitions if step.to == "executed"] == ["the tool replied"] * 2


def test_a_damaged_pack_is_refused_before_anything_is_written(cli, trained):
    Path("pack.zip").write_bytes(trained[1].read_bytes()[:-100])
    assert "may not act" in cli("demo", "cable", "--pack", "pack.zip", "--no-force", status=1).stderr
    assert not Path("runs").exists()


def test_a_pack_that_was_swapped_after_verifying_does_not_act(trained):
    folder = set_up_cable(trained[1])
    (folder / "skill-pack.zip").write_bytes(simlab.train(seeds="0", eval_seeds="1", budget=4).files["skill-pack.zip"])
    with pytest.raises(BadPack, match="not the pack that was verified"):
        Cable(folder / "world.json").move_tip(0.1, 0.05, 0.3)
