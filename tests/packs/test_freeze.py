"""What a pack holds, and that it depends on nothing but its recipe."""

import hashlib
import io
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest

import simlab
from simlab.packs.contents import describe_pack
from simlab.replay import embedded_data


def test_the_manifest_is_versioned_and_hashes_every_other_member(draft):
    manifest = draft.read("manifest.json")
    del draft["manifest.json"]
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in draft.items()}
    assert manifest == {"format": "simlab skill pack", "version": 2, "sha256": hashes}


def test_it_holds_the_parameters_the_full_config_the_limits_and_the_training(honest, trained):
    assert honest.read("policy.json")["parameters"] == trained.parameters
    problem = honest.read("problem.json")
    assert (problem["training_seeds"], problem["held_out_seeds"]) == ([0, 1], [200, 201, 202])
    assert problem["config"] == trained.skill.task.Config(horizon=0.8).plain()
    assert honest.read("limits.json")["limits"]["length"] == {"low": 0.46, "high": 0.54}
    assert [one["candidates"] for one in honest.read("training.json")["search"]["rounds"]] == [32, 40]


def test_the_evidence_stands_beside_the_baseline_and_the_controls(honest, trained):
    evidence = honest.read("evidence.json")
    assert evidence["episodes"] == trained.report()["episodes"]
    assert list(evidence["controls"]) == ["zero", "release"]
    for episodes in (evidence["episodes"], evidence["baseline"], *evidence["controls"].values()):
        assert [episode["seed"] for episode in episodes] == [200, 201, 202]
        assert list(episodes[0]) == ["seed", "success", "reason", "time", "return", "metrics"]


def test_the_traces_and_the_replay_belong_to_the_evidence(honest, trained):
    traces = np.load(io.BytesIO(honest["traces.npz"]), allow_pickle=False)
    assert [traces[f"result/{one.seed}/time"][-1] for one in trained.episodes] == [one.time for one in trained.episodes]
    assert "baseline/200/observation" in traces
    assert (
        embedded_data(honest["replay.html"].decode())["digest"] == hashlib.sha256(honest["evidence.json"]).hexdigest()
    )


def test_it_holds_the_source_and_the_lock(honest, root):
    modules = {path.relative_to(root).as_posix() for path in root.glob("simlab/**/*.py")}
    assert modules <= honest.keys()
    assert honest["requirements.lock.txt"] == (root / "requirements.lock.txt").read_bytes()


def test_times_paths_and_the_machine_are_only_in_the_run_file(honest, trained):
    run = (trained.folder / "run.json").read_text()
    for fact in (str(trained.folder), trained.stopwatch.started, platform.platform()):
        assert fact in run
        assert not [name for name, content in honest.items() if fact.encode() in content]


def test_the_bytes_are_the_same_at_any_thread_count(recipe, pack):
    simlab.train(**recipe, threads=3, output="again")
    assert Path("again/skill-pack.zip").read_bytes() == pack.read_bytes()


def test_the_bytes_are_the_same_in_another_process(cli, pack):
    elsewhere = os.environ | {"PYTHONHASHSEED": "7", "TZ": "Asia/Tokyo", "LC_ALL": "C"}
    recipe = "--budget 40 --seeds 0,1 --eval-seeds 200-202 --set horizon=0.8"
    cli("train", *recipe.split(), "--threads", 2, "--output", "again", env=elsewhere, umask=0o077)
    assert Path("again/skill-pack.zip").read_bytes() == pack.read_bytes()


def test_a_description_gives_the_claims_and_the_members(pack, honest, trained):
    contents = describe_pack(pack)
    assert (contents["parameters"], contents["candidates"], contents["signer"]) == (trained.parameters, 40, None)
    assert contents["members"] == {name: len(content) for name, content in honest.items()}


def test_its_own_source_reproduces_its_evidence_by_the_steps_in_its_readme(unpacked):
    steps = re.search(r"```sh\n(.*?)```", (unpacked / "README.md").read_text(), re.DOTALL)[1]
    make_venv, install, verify = map(shlex.split, steps.splitlines())
    assert make_venv == ["python3", "-m", "venv", ".venv"]
    assert install == [".venv/bin/python", "-m", "pip", "install", "-r", "requirements.lock.txt"]

    venv.create(unpacked / ".venv", symlinks=True)
    site = unpacked / f".venv/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    (site / "in-place-of-pip.pth").write_text(sysconfig.get_path("purelib"))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(
        verify, cwd=unpacked, env=environment | {"PYTHONVERBOSE": "1"}, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout
    assert "Reproduction  passed" in done.stdout and "Differs" not in done.stdout
    ran = [Path(file) for file in re.findall(r"^# code object from '?(\S*/simlab/\S+?)'?$", done.stderr, re.MULTILINE)]
    own = [file for file in ran if not file.is_relative_to(sysconfig.get_path("purelib"))]
    assert unpacked / "simlab/physics/cable/kernel.py" in own
    assert all(file.is_relative_to(unpacked) for file in own if not file.is_relative_to(sys.base_prefix))


def test_a_networks_weights_are_stored_once_as_arrays():
    result = simlab.train(controller="mlp", budget=2, seeds="0", eval_seeds="200", horizon=0.4, output="out")
    members, weights = result.pack.members, result.parameters["weight1"]
    assert np.load(io.BytesIO(members["parameters.npz"]))["weight1"].tolist() == weights
    assert not [name for name in members if name.endswith(".json") and b"weight1" in members[name]]
    assert simlab.verify_pack("out/skill-pack.zip")
    shutil.unpack_archive("out/skill-pack.zip", "unpacked")
    for policy in ("out/skill-pack.zip", "out/policy.json", "unpacked/policy.json"):
        assert simlab.evaluate(policy, seeds=200, horizon=0.4).episodes == result.episodes


def test_an_episode_too_long_for_the_room_keeps_some_of_its_frames(monkeypatch):
    monkeypatch.setattr("simlab.packs.freeze.MAX_BYTES", 40_000)
    result = simlab.train("PandaTracking-v0", budget=2, seeds="0", eval_seeds="200-201", horizon=1, output="out")
    [trace] = result.traces["result"].values()
    assert 2 < len(trace["time"]) < 20 and trace["time"].tolist() == pytest.approx(0.02 * trace["frame"])
    assert trace["time"][-1] == 1 and len(result.pack.members["traces.npz"]) < 45_000
    assert embedded_data(result.files["replay.html"].decode())["recordings"]
    assert simlab.verify_pack("out/skill-pack.zip")


def test_a_pack_that_would_be_refused_is_not_written(monkeypatch, recipe):
    monkeypatch.setattr("simlab.packs.documents.MAX_JSON_BYTES", 2000)
    with pytest.raises(simlab.BadInput, match="no pack was written"):
        simlab.train(**recipe, output="out")
    assert not Path("out/skill-pack.zip").exists()
