"""A user's own task, from `--import` to a verified pack."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from simlab.replay import embedded_data

QUICK = ["--budget", 4, "--seeds", "0", "--eval-seeds", "200-201", "--set", "horizon=0.6"]


@pytest.fixture(scope="module")
def frugal(cli, own_tasks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frugal")
    return cli("train", "Frugal-v0", "--import", own_tasks, *QUICK, "--output", folder, "--json", status=1)


def test_a_missed_gate_exits_1_and_still_writes_every_file(frugal):
    assert frugal["passed"] is False
    assert {gate["metric"]: gate["passed"] for gate in frugal["gates"]} == {"failures": True, "effort": False}
    written = {name for name, path in frugal["files"].items() if Path(path).stat().st_size}
    assert written == {"skill-pack.zip", "policy.json", "replay.html", "run.json"}


def test_without_its_import_a_pack_can_be_shown_but_not_rerun(frugal, call):
    pack = Path(frugal["files"]["skill-pack.zip"])
    report = call("verify-pack --json", pack, status=1)
    assert (report["integrity"]["status"], report["reproduction"]["status"]) == ("passed", "impossible")
    assert "--import MODULE" in report["reproduction"]["detail"]
    assert "--import MODULE" in call("run --policy", pack, status=2).stderr
    assert call("show-pack --json", pack)["task"] == "Frugal-v0"


def test_with_its_import_it_verifies_and_nothing_beside_that_module_runs(frugal, cli, own_tasks):
    shutil.unpack_archive(frugal["files"]["skill-pack.zip"], "pack")
    Path("pack/jinja2.py").write_text("open('mark', 'w')")
    assert cli("verify-pack", "pack", "--import", shutil.copy(own_tasks, "pack"), "--json")["passed"]
    assert not Path("mark").exists()


def test_a_numerical_failure_reaches_the_report_the_traces_and_the_replay(cli, own_tasks):
    cli("train", "Yanked-v0", "--import", own_tasks, *QUICK, "--output", "out", status=1)
    report = json.loads(Path("out/run.json").read_text(), parse_constant=pytest.fail)
    assert [(one["reason"], one["metrics"]["distance"]) for one in report["episodes"]] == [("numerical", None)] * 2

    with zipfile.ZipFile("out/skill-pack.zip") as archive, np.load(archive.open("traces.npz")) as traces:
        assert len(traces["result/200/time"]) == 4
        assert all(np.isfinite(array).all() for array in traces.values())
    replay = embedded_data(Path("out/replay.html").read_text())
    assert [row["reason"] for row in replay["episodes"]["rows"]] == ["numerical"] * 2
    assert sorted(recording["seed"] for recording in replay["recordings"]) == ["200", "201"]
    assert cli("verify-pack", "out/skill-pack.zip", "--import", own_tasks, "--json")["passed"]
