"""What each command prints and writes, and its exit status."""

import json
import re
import shlex
import zipfile
from pathlib import Path

import click
import numpy as np
import pytest

import simlab
from simlab.cli import main

QUICK = "--seeds 0,1 --eval-seeds 200-201 --set horizon=0.6"
TRAINING_FILES = ["policy.json", "replay.html", "run.json", "skill-pack.zip"]
COMMANDS = [f"{name} {sub}".strip() for name, one in main.commands.items() for sub in getattr(one, "commands", [""])]


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_the_common_options_and_a_section_in_the_manual(name, call, root):
    common = {"--offline", "--import"} | (
        set() if name in ("mcp", "gateway") else {"--json"}
    )  # a server's stdout is taken
    assert common <= set(call(name, "--help").stdout.split())
    assert f"simlab {name}" in (root / "docs/commands.md").read_text()


@pytest.mark.parametrize("name", main.commands)
def test_each_option_is_explained_and_each_example_parses(name):
    command = main.commands[name]
    assert all(option.help for option in command.params if isinstance(option, click.Option))
    for example in re.findall(rf"^ +simlab {name} ?(.*)", command.help, re.MULTILINE):
        command.make_context(name, shlex.split(example))


def test_list_shows_tasks_controllers_and_their_options(call):
    cable = call("list --json")["tasks"]["CableEndReach-v0"]
    assert (cable["config"]["points"]["default"], cable["config"]["points"]["valid"]) == (21, ">= 5 and <= 65")
    assert cable["controllers"]["pd"]["parameters"]["kp"] == {"start": 10, "low": 0, "high": 60, "unit": "N/m"}
    assert cable["training"]["ppo"]["steps"]["default"] == 600_000
    shown = call("list CableEndReach-v0").stdout
    assert "pd (baseline)" in shown and "seeds 0-7, and holds out 200-209. A search tries 320" in shown


def test_list_explains_the_options_of_a_calibration(call):
    assert call("list CableCalibration-v0 --json")["tasks"]["CableCalibration-v0"]["config"]["links"]["default"] == 20
    assert "dry friction" in call("list ServoCalibration-v0").stdout


def test_run_prints_what_it_writes_into_a_new_folder(call):
    first, second = call("run --json"), call("run --json")
    assert (first["task"], first["engine"], first["passed"]) == ("CableEndReach-v0", "warp", True)
    assert first["parameters"] == {"kp": 10, "kd": 0.25, "bias": 0.1}
    assert [episode["seed"] for episode in first["episodes"]] == list(range(200, 210))
    assert list(first["episodes"][0]) == ["seed", "success", "reason", "time", "return", "metrics"]
    assert [names_in(folder) for folder in Path("runs").iterdir()] == [["replay.html", "run.json"]] * 2
    assert [json.loads(Path(run["files"]["run.json"]).read_text()) for run in (first, second)] == [first, second]


def test_a_run_whose_episodes_fail_is_still_done(call):
    assert call("run --controller zero --seeds 1 --json")["passed"] is False


@pytest.mark.parametrize(("seeds", "meant"), [("7", [7]), ("2,0,1", [2, 0, 1]), ("4-6,9", [4, 5, 6, 9])])
def test_seeds_are_lists_and_ranges(seeds, meant, call):
    assert [episode["seed"] for episode in call("run --json --seeds", seeds)["episodes"]] == meant


def test_settings_override_the_config_file(call):
    text = 'task = "CableEndReach-v0"  # µ\npoints = 11\nhorizon = 1\nengine = "warp"\n'
    Path("c.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    settings = "--set horizon=0.3 --set goal_offset=[0.05,0.05,0] --set self_contact=simulate --engine mujoco"
    config = call("run --seeds 1 --json --config c.toml", settings)["config"]
    expected = {"points": 11, "horizon": 0.3, "goal_offset": [0.05, 0.05, 0], "self_contact": "simulate"}
    assert config == config | expected | {"engine": "mujoco"}


def test_run_labels_a_pack_outside_its_limits_and_names_its_traces(call, pack):
    shown = call("run --seeds 200 --set length=0.6 --traces t.npz --policy", pack).stdout
    assert "Outside the pack's tested limits: length" in shown and "Wrote t.npz" in shown


def test_train_shows_its_progress_apart_spells_out_its_comparison_and_ends_with_what_to_open(call):
    done = call("train --budget 8 --output out", QUICK)
    assert "8/8 candidates" in done.stderr and "result minus baseline" in done.stdout
    assert done.stdout.splitlines()[-1].split() == ["Open", str(Path("out/replay.html"))]
    assert names_in("out") == TRAINING_FILES


def test_train_as_json(call):
    report = call("train --budget 8 --json", QUICK)
    assert (report["candidates"], report["passed"], list(report["parameters"])) == (8, True, ["kp", "kd", "bias"])
    assert [one["seed"] for one in report["episodes"]] == [one["seed"] for one in report["baseline"]] == [200, 201]


def test_a_second_run_into_a_folder_changes_nothing(call):
    call("run --seeds 1 --output out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    for command in ("run", "train", "qualify"):
        assert "already exists" in call(command, "--output out", status=2).stderr
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_a_missed_qualification_exits_1_with_its_report_and_every_file(call):
    shown = call("qualify --seeds 0 --eval-seeds 200 --set horizon=0.04 --set dwell=0 --output out", status=1).stdout
    assert all(part in shown for part in ("MISSED", "half the time step", "change in length", "mujoco", "scope"))
    assert names_in("out") == TRAINING_FILES


def test_verify_pack_reports_three_things_apart(call, pack):
    lines = [line.partition(":")[0].split() for line in call("verify-pack", pack).stdout.splitlines()]
    assert lines[:3] == [["Integrity", "passed"], ["Reproduction", "passed"], ["Signature", "not", "checked"]]
    assert call("verify-pack --json --no-rerun", pack) == simlab.verify_pack(pack, rerun=False).plain()


def test_show_pack_shows_claims_limits_and_members(call, pack):
    shown = call("show-pack", pack).stdout
    assert all(part in shown for part in ("kp = ", "baseline", "low 0.46, high 0.54", "traces.npz", "Not signed"))
    assert list(call("show-pack --json", pack)["members"]) == zipfile.ZipFile(pack).namelist()


def test_making_a_key_signing_and_verifying(call, pack):
    assert call("make-key key --json")["files"] == {"private_key": "key", "public_key": "key.pub"}
    call("sign-pack --key key --output signed.zip", pack)
    assert call("verify-pack signed.zip --key key.pub --json")["signature"]["status"] == "passed"
    assert call("verify-pack --key key.pub --no-rerun --json", pack, status=1)["signature"]["status"] == "failed"


@pytest.mark.parametrize("command", ["verify-pack", "show-pack", "run --policy", "sign-pack --key key"])
@pytest.mark.parametrize(("path", "cause"), [("cut.zip", "truncated"), (".", "manifest.json is missing")])
def test_a_bad_pack_exits_1(command, path, cause, call, pack):
    call("make-key key")
    Path("cut.zip").write_bytes(pack.read_bytes()[:5000])
    assert cause in call(command, path, status=1).output


@pytest.mark.parametrize("naming", [["--policy", "policy.json"], ["--set", "task=JointTracking-v0"]])
def test_a_configs_files_lie_beside_it_whatever_names_the_task(naming, call):
    Path("exp").mkdir()
    Path("exp/config.toml").write_text('reference = "log.npz"')
    Path("policy.json").write_text('{"task": "JointTracking-v0", "controller": "zero"}')
    for path, seconds in {"exp/log.npz": 0.4, "log.npz": 0.8}.items():
        times = np.linspace(0, seconds, 41)
        np.savez(path, times=times, positions=np.array([0, -0.5, 0, -1.7, 0, 1.3, -0.6]) + 0.01 * times[:, None])
    assert call("run", *naming, "--config", "exp/config.toml", "--seeds", 0, "--json")["episodes"][0]["time"] == 0.4
