"""Files that earlier releases wrote, kept in formats/, open whole and give the right values."""

import json
import runpy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import simlab
from simlab.actions.audit import AuditLog, check_audit
from simlab.actions.contract import read_contract
from simlab.envs.material import read_material
from simlab.live.bridge import Connection
from simlab.registry import TASKS
from simlab.workflows.checkpoint import Checkpoint
from simlab.workflows.checkpoint.header import Header
from simlab.workflows.sealed.runs import SealedRuns

KEPT = Path(__file__).with_name("formats")
make = SimpleNamespace(**runpy.run_path(str(KEPT / "make.py")))


def read(name):
    return json.loads((KEPT / name).read_bytes())


def leaves(document, path=()):
    if not isinstance(document, dict | list):
        return {path: document}
    children = document.items() if isinstance(document, dict) else enumerate(document)
    return {place: leaf for key, child in children for place, leaf in leaves(child, (*path, key)).items()}


@pytest.mark.parametrize("name", sorted(path.name for path in KEPT.glob("*.zip")))
def test_a_pack_reproduces_from_its_own_assets(name):
    if name.startswith("graph"):
        pytest.importorskip("onnx")
    assert simlab.verify_pack(KEPT / name).reproduction.status == "passed"
    skill = simlab.load_skill(KEPT / name)
    if skill.spec.task not in gym.registry:  # a calibration to recordings has no environment
        return
    env = skill.make_env()
    assert np.isfinite(env.step(skill(env.reset(seed=0)[0]))[0]).all()


@pytest.mark.parametrize("name", ["cable-snapshot-1.json", "robot-snapshot-1.json"])
def test_a_snapshot_goes_on_as_the_unbroken_episode_does(name):
    saved = read(name)
    env, unbroken = gym.make(saved["task"]).unwrapped, make.midway(saved["task"])
    env.restore(saved)
    for action in np.random.default_rng(0).uniform(-0.2, 0.2, (5, *env.action_space.shape)):
        assert env.step(action)[0] == pytest.approx(unbroken.step(action)[0], abs=1e-8)


def of_built_in_tasks(pattern):
    return [path.name for path in sorted((KEPT / "tasks").glob(pattern)) if "Pendulum" not in path.name]


def test_every_task_has_a_pack_and_a_snapshot():
    own = [name for name in TASKS if TASKS[name].__module__.startswith("simlab.")]
    for pattern in ("*.pack-*.zip", "*.snapshot-*.json"):
        assert {name.partition(".")[0] for name in of_built_in_tasks(pattern)} == set(own)


@pytest.mark.parametrize("name", of_built_in_tasks("*.zip"))
def test_a_tasks_pack_verifies(name):
    report = simlab.verify_pack(KEPT / "tasks" / name)
    assert report, report.reproduction


def rounds_like_the_release():
    """The samples were made where NumPy uses AVX-512."""
    return "X86_V4" in np.show_config("dicts")["SIMD Extensions"].get("found", [])


@pytest.mark.parametrize("name", of_built_in_tasks("*.json"))
def test_a_tasks_snapshot_goes_on_as_it_did_in_the_release(name):
    kept = read(f"tasks/{name}")
    env = gym.make(kept["snapshot"]["task"])
    env.unwrapped.restore(kept["snapshot"])
    assert env.unwrapped.snapshot()["worlds"] == kept["snapshot"]["worlds"]
    steps = [env.step(action) for action in kept["actions"]]
    if name.startswith("HugTracking") and not rounds_like_the_release():
        return  # its wrist is at its torque limit, where MuJoCo's step turns on the last bit: docs/warp-engine.md
    assert steps[-1][0] == pytest.approx(kept["observation"], abs=1e-8)
    assert [step[1] for step in steps] == pytest.approx(kept["rewards"], abs=1e-8)


@pytest.mark.parametrize("name", sorted(path.name for path in (KEPT / "own-files").iterdir()))
def test_a_snapshot_restores_in_an_environment_that_reads_the_same_files(name, root):
    kept, files = read(f"own-files/{name}"), make.own_files(root)
    task, config = files[name.partition(".")[0]]
    env = gym.make(task, **config)
    env.unwrapped.restore(kept["snapshot"])
    assert env.step(np.full(env.action_space.shape, 0.1))[0] == pytest.approx(kept["observation"], abs=1e-8)


def test_a_users_module_of_the_release_verifies_its_pack_and_trains_the_same_one(cli, call):
    module, pack = KEPT / "pendulum-1.py", KEPT / "tasks/Pendulum-v0.pack-1.zip"
    assert cli("verify-pack", pack, "--import", module, "--json")["passed"]
    recipe = ["--budget", 32, "--seeds", 0, "--eval-seeds", "200-201", "--set", "horizon=1.0", "--json"]
    then, now = call("show-pack", pack, "--json"), cli("train", "Pendulum-v0", "--import", module, *recipe)
    assert now["parameters"] == pytest.approx(then["parameters"])
    assert [one["reason"] for one in now["baseline"]] == [one["reason"] for one in then["baseline"]]


def test_a_config_field_that_came_after_a_snapshot_takes_its_default():
    saved = read("cable-snapshot-1.json")
    del saved["config"]["effort_weight"]
    env = gym.make(make.CABLE).unwrapped
    env.restore(saved)
    assert env.snapshot()["worlds"] == saved["worlds"]
    with pytest.raises(simlab.BadInput, match="config field effort_weight"):
        gym.make(make.CABLE, effort_weight=0.5).unwrapped.restore(saved)


def test_a_cables_pack_predicts_and_holds_its_material():
    cable, material = simlab.load_cable(KEPT / "cable-calibration-pack-2.zip"), read_material(KEPT / "material-1.json")
    assert material == read_material(KEPT / "cable-calibration-pack-2.zip")
    assert material.stiffness == cable.parameters["stiffness"] and cable.held == [0, 1, 9, 10]


def test_a_controller_file_drives_its_task():
    result = simlab.evaluate(KEPT / "controller-1.json", seeds="200")
    assert result.passed and result.parameters == read("controller-1.json")["parameters"]


@pytest.mark.parametrize(
    ("name", "incidental"),
    [
        ("run-1.json", {"evidence_sha256", "started", "seconds", "machine"}),
        ("parameters-1.json", {"mass", "com", "inertia", "armature", "bias"}),  # the log determines only sums of these
        ("recording-1.json", set()),
    ],
)
def test_a_file_for_other_programs_keeps_its_fields_and_their_meanings(name, incidental):
    then, now = leaves(read(name)), leaves(json.loads(make.SAMPLES[name]()))
    assert then.keys() <= now.keys()
    lasting = [path for path in then if path[0] not in incidental]
    assert {path: now[path] for path in lasting} == pytest.approx({path: then[path] for path in lasting}, abs=1e-3)


def test_identified_parameters_are_in_si_units():
    for found in (read("parameters-1.json"), json.loads(make.SAMPLES["parameters-1.json"]())):
        [mass], [(reach, _, _)], [inertia], [armature] = (found[key] for key in ("mass", "com", "inertia", "armature"))
        assert 9.81 * mass * reach == pytest.approx(7, rel=0.02)
        assert mass * reach**2 + inertia[1] + armature == pytest.approx(0.25, rel=0.02)
        assert found["bias"] == pytest.approx([0], abs=0.01)


def test_a_checkpoint_gives_its_round_back_but_only_to_its_own_training():
    (folder := Path("out/simlab-checkpoint")).mkdir(parents=True)
    shutil.copy(KEPT / "checkpoint-header-1.json", folder / "header.json")
    shutil.copy(KEPT / "checkpoint-round-1.npz", folder / "round-000001.npz")
    header, problem = Header.parse((folder / "header.json").read_bytes(), "header"), make.cable_problem()
    with pytest.raises(simlab.BadInput, match=r"is of another training.*--budget"):
        simlab.train(budget=9, seeds="0", eval_seeds="200", output="out", resume=True, **make.SHORT)
    with Checkpoint(Path("out"), ["run.json"], header, resume=True) as checkpoint:
        recorded = checkpoint.recording(lambda _: pytest.fail("it was simulated again"), 0)(make.CANDIDATES)
    assert recorded.cost == pytest.approx(problem.evaluate_training(make.CANDIDATES).cost)


@pytest.mark.parametrize(
    ("version", "place", "served", "sealed"),
    [(1, "state", False, True), (2, "state", False, True), (1, "out/.sealed", False, False), (1, "state", True, False)],
)
def test_a_ledgers_run_goes_on_to_a_verified_pack(version, place, served, sealed):
    Path(place).mkdir(parents=True)
    with closing(
        sqlite3.connect(shutil.copy(KEPT / f"ledger-{version}.sqlite3", f"{place}/ledger.sqlite3"))
    ) as database:
        [(name,)] = database.execute("SELECT id FROM runs")
    SealedRuns(Path("state"), Path("out"), served=served)
    run = SealedRuns(Path("state"), Path("out"), served=served)[name]
    assert (run.ledger.run(name).broken_by is None) == sealed
    tried = run.ledger.tried(name)
    assert run.left == 3 and np.array_equal([one.parameters for one in tried], make.CANDIDATES)
    assert [one.cost for one in tried] == pytest.approx(
        run.problem.evaluate_training(make.CANDIDATES).cost.mean(axis=1)
    )
    assert simlab.verify_pack(run.submit().folder / "skill-pack.zip")


def test_a_connection_file_gives_its_address():
    connection = Connection.parse((KEPT / "connection-1.json").read_bytes(), "connection")
    assert (connection.url, connection.token, connection.pid) == ("http://127.0.0.1:8000/mcp", "not-a-secret", 4321)


def test_an_audit_log_is_sound_and_still_knows_its_contract():
    contract, report = read_contract(KEPT / "contract-0.2.json"), check_audit(KEPT / "audit-1.jsonl")
    assert (contract.goal, contract.verification.timeout_seconds) == ("reduce_room_temperature", 600)
    assert (report.passed, report.lines) == (True, 5)
    assert AuditLog(shutil.copy(KEPT / "audit-1.jsonl", ".")).last_call(contract.digest)["to"] == "succeeded"
