import base64
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from simlab.mcp.folders import Folders
from simlab.packs import manifest
from simlab.tuning.seal import HELD_OUT, TRUTH, secret_seeds

CALIBRATION = {"task": "PandaCalibration-v0", "config": {"horizon": 0.1}}
GUESS = {"payload": 1.0, "damping_scale": 1.0, "friction": 0.1}


def unpacked(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"".join(name.encode() + unpacked(archive.read(name)) for name in archive.namelist())


def revealed(secret, content):
    seeds = secret_seeds(secret, HELD_OUT, 10) + secret_seeds(secret, TRUTH, 1)
    forms = [str(seed).encode() for seed in seeds] + [
        kind(seed).tobytes() for seed in seeds for kind in (np.int64, np.float64)
    ]
    return [form for form in [secret.encode(), bytes.fromhex(secret), *forms] if form in content]


@pytest.mark.parametrize(
    ("task", "config", "exports"),
    [
        ("PandaCalibration-v0", {"horizon": 0.1}, {"ledger", "traces", "replay", "residuals"}),
        ("PandaIdentification-v0", {}, {"ledger", "traces", "replay", "residuals", "regressor"}),
        ("Pendulum-v0", {"horizon": 0.2}, {"ledger", "traces", "replay"}),
    ],
)
def test_nothing_holds_the_secret_or_its_seeds_before_submit(agent, task, config, exports):
    before = {(path, path.stat().st_mtime_ns) for path in agent.folder.rglob("*") if path.is_file()}
    started = agent.start_run(task=task, config=config)
    run, files = started["run"], {}
    assert started["sealed"]
    start = {name: one["start"] for name, one in started["parameters"].items()}
    agent.evaluate(run=run, candidates=[start], sketch=8)
    agent.refusal("evaluate", run=run, candidates=[{"nothing": 1}])
    agent.refusal("inspect_run", run=run, export="traces", candidate=2)
    agent.refusal("submit", run=run, parameters={})
    for export in ("ledger", "traces", "replay", "residuals", "regressor"):
        if found := agent.reply("inspect_run", {"run": run, "export": export}).structured_content:
            files[export] = base64.b64decode(agent.resource(found["resource"]).blob)
            assert files[export] == Path(found["path"]).read_bytes()
    assert set(files) == exports
    assert len(list((agent.folder / "runs" / "mcp" / run).iterdir())) == len(exports)
    assert not revealed(agent.secret(run), b"".join(map(unpacked, files.values())) + "".join(agent.heard).encode())

    assert agent.secret(run, "test_secret") is None and json.loads(agent.secret(run, "spec"))["held_out_seeds"] == []
    written = {(path, path.stat().st_mtime_ns) for path in agent.folder.rglob("*") if path.is_file()} - before
    on_disk = b"".join(unpacked(path.read_bytes()) for path, _ in written)
    assert not revealed(agent.secret(run), on_disk)

    pack = unpacked(base64.b64decode(agent.resource(agent.submit(run=run)["resource"]).blob))
    assert len(revealed(agent.secret(run, "test_secret"), pack)) >= 2
    assert bool(revealed(agent.secret(run), pack)) == (task != "Pendulum-v0")


def test_a_state_folder_that_is_served_cannot_hide_a_truth(host, tmp_path):
    with host.stdio(tmp_path, "--state", "inside") as agent:
        assert "--state" in agent.start_run(**CALIBRATION)["not_sealed_because"]
        assert agent.start_run(task="CableEndReach-v0")["sealed"]


def test_the_default_state_folder_is_outside_even_a_served_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".local/state"))
    state = Folders([tmp_path]).state
    assert not state.is_relative_to(tmp_path) and state.parents[1].stat().st_mode & 0o077 == 0


def test_the_pack_counts_earlier_submissions_of_the_same_problem(agents):
    def labels(agent, noise):
        run = agent.start_run(task="PandaCalibration-v0", config={"horizon": 0.1, "noise": noise})["run"]
        return agent.submit(run=run, parameters=GUESS)["labels"][-1]

    said = [labels(agents["stdio"], 1e-5), labels(agents["http"], 1e-5), labels(agents["http"], 2e-5)]
    assert said == [f"Sealed test: drawn from a secret. Earlier submissions of this problem: {n}" for n in (0, 1, 0)]


@pytest.mark.parametrize(
    "choice",
    [
        {"held_out_seeds": [7]},
        {"training_seeds": [7]},
        {"config": {"horizon": 0.1, "truth": [1, 1, 0.1]}},
        {"config": {"horizon": 0.1, "held_out_motion": [0.65, 0.36]}},
    ],
    ids=str,
)
def test_a_test_that_the_caller_chose_is_not_sealed(agent, choice):
    started = agent.start_run(**CALIBRATION | choice)
    assert not started["sealed"] and "the caller chose" in started["not_sealed_because"]
    pack = agent.submit(run=started["run"], parameters=GUESS)["pack"]
    assert b"not sealed: the caller chose" in manifest.open_pack(pack).members[manifest.REPLAY]


def test_a_test_that_the_caller_can_read_is_not_sealed(agent):
    assert "can open the held-out part" in agent.start_run(task="HugTracking-v0")["not_sealed_because"]


def test_a_forged_seal_fails_verification(agent):
    run = agent.start_run(**CALIBRATION, held_out_seeds=[7])["run"]
    members = dict(manifest.open_pack(agent.submit(run=run, parameters=GUESS)["pack"]).members)
    del members[manifest.MANIFEST]
    training = json.loads(members[manifest.TRAINING])
    training["search"]["seal"]["broken_by"] = None
    forged = agent.folder / f"{run}.zip"
    forged.write_bytes(manifest.with_manifest(members | {manifest.TRAINING: json.dumps(training).encode()}).zipped())
    verified = agent.verify_pack(path=forged.name)
    assert (verified["passed"], verified["integrity"]["status"]) == (False, "passed")
    assert "the seeds do not follow from the secret" in str(verified["reproduction"]["faults"])
