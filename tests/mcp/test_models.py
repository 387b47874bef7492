"""Identification and calibration over MCP, on synthetic recordings: they give what their commands give."""

import json
import os
import shutil
from pathlib import Path

import mujoco
import numpy as np
import pytest

import simlab
from benchmarks.synthetic_recordings import NOMINAL, arm, draw_servos, servo_log, write_table
from simlab.recordings.synthetic_cable import cable_mass, cable_recording

OUTSIDE = "outside the folders"
ONLY_OVER_MCP = {"policy.json", "replay.html"}
SERVOS = {"task": "ServoCalibration-v0", "config": {"recordings": ["fits/servos.csv"], "model": "fits/arm.xml"}}
CABLE = {"mass": cable_mass(), "links": 8, "timestep": 0.01, "hidden": 8}
SWING = """<robot name="swing"><link name="base"/><link name="arm"><inertial><origin xyz="0.25 0 0"/><mass value="3"/>
<inertia ixx="0.01" iyy="0.06" izz="0.06" ixy="0" ixz="0" iyz="0"/></inertial>{}</link><joint name="swing"
type="continuous"><parent link="base"/><child link="arm"/><axis xyz="0 1 0"/></joint></robot>"""
MESH = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


@pytest.fixture(scope="module")
def fits(served):
    """A served folder, with a servo log and a torque log, and the model of each."""
    (folder := served[0].folder / "fits").mkdir()
    (folder / "arm.xml").write_text(arm(NOMINAL))
    write_table(folder / "servos.csv", servo_log(arm(draw_servos(0)), seed=1, episodes=2, seconds=3))
    (folder / "swing.urdf").write_text(SWING.format(""))
    times = np.arange(1000)[:, None] / 50
    for name, rate in {"swing": 1, "other": 1.3}.items():
        angle, speed = np.sin(rate * times), rate * np.cos(rate * times)
        torques = (
            -0.25 * rate**2 * angle
            - 7 * np.cos(angle)
            + 0.4 * speed
            + np.random.default_rng(0).normal(0, 0.01, angle.shape)
        )
        np.savez(folder / f"{name}.npz", times=times[:, 0], positions=angle, torques=torques)
    yield folder
    shutil.rmtree(folder)


def fitted(agent, **problem):
    run = agent.start_run(**problem)["run"]
    agent.optimize(run=run)
    return run, agent.submit(run=run)


def check_like_the_command(agent, submitted, command, *same_files):
    folder = Path(submitted["pack"]).parent
    assert submitted["files"] == sorted(str(one.relative_to(folder)) for one in folder.rglob("*") if one.is_file())
    assert set(submitted["files"]) == {*command.files, "run.json"} | ONLY_OVER_MCP
    assert [(folder / name).read_bytes() for name in same_files] == [command.files[name] for name in same_files]
    assert json.loads((folder / "run.json").read_text())["estimates"] == command.facts["estimates"]
    assert submitted["passed"] and agent.verify_pack(path=submitted["pack"])["passed"]


def test_servos_are_fitted_as_by_the_command_whichever_server_is_asked(agents, fits):
    one, other = agents.values()
    started = one.start_run(**SERVOS)
    assert (started["budget_left"], started["sealed"], started["cases"]["training"]) == (12, False, 1)
    run = started["run"]
    guessed = other.evaluate(run=run, candidates=[{"delay": 0.05}])["best"]
    best = one.optimize(run=run)["best"]
    assert best["candidate"] == 2 and best["cost"] < guessed["cost"] / 5
    assert (again := other.optimize(run=run))["tried"] == 0 and again["budget_left"] == 10
    assert other.evaluate(run=run, candidates=[{}])["results"][0]["cost"] == best["cost"]

    submitted, command = other.submit(run=run), simlab.calibrate(fits / "servos.csv", fits / "arm.xml")
    check_like_the_command(one, submitted, command, "model.xml")
    shown = {name.partition(" [")[0]: values for name, values in submitted["estimates"].items()}
    undetermined = [
        f"{name} {joint}"
        for name, values in shown.items()
        if isinstance(values, list)
        for joint, value in zip(submitted["joints"], values, strict=True)
        if "undetermined" in value
    ]
    assert undetermined and undetermined == [one for one in command.facts["undetermined"] if "mass_shift" not in one]
    [delay] = [one for one in command.facts["estimates"] if one["parameter"] == "delay"]
    *numbers, status = one.inspect_run(run=run, export="estimates")["estimates"]["delay [s]"]
    assert numbers == pytest.approx([delay[key] for key in ("value", "low", "high")], rel=1e-4)
    assert (
        status == delay["status"] and delay["low"] < float(shown["delay"].replace("±", " ").split()[0]) < delay["high"]
    )


def test_a_fit_that_changes_the_friction_scores_the_earlier_candidates_again(agent, fits):
    sticky = arm(draw_servos(0) | {"friction": [0.6, 0.4, 0.1]}).replace(
        "<joint ", '<joint solimpfriction=".9999 .9999" '
    )
    write_table(fits / "sticky.csv", servo_log(sticky, seed=1, episodes=2, seconds=3))
    config = SERVOS["config"] | {"recordings": "fits/sticky.csv"}
    run, guess = agent.start_run(task=SERVOS["task"], config=config)["run"], {"friction": 0.3, "delay": 0.3}
    before = agent.evaluate(run=run, candidates=[guess])["best"]["cost"]
    agent.optimize(run=run)
    submitted = agent.submit(run=run, candidate=1)
    pack = simlab.load_skill(submitted["pack"]).pack
    [first, _] = json.loads(pack.members["ledger.json"])["candidates"]
    assert json.loads(pack.members["problem.json"])["config"]["sticking"] and first["cost"] != pytest.approx(
        before, rel=1e-3
    )
    assert first["cost"] == json.loads(pack.members["training.json"])["summary"]["mean_cost"]

    assert "estimates" not in submitted and "only optimize's own fit" in submitted["figures"]
    assert "report.html" not in submitted["files"] and "has estimates" in agent.refusal(
        "inspect_run", run=run, export="estimates"
    )
    assert "DO NOT TRUST" in Path(submitted["pack"]).with_name("model.xml").read_text()
    [(reason, clips)] = submitted["failed"].items()
    assert reason.startswith("missed unexplained") and clips == [0] and submitted["failures"] == {reason: 1}


def test_a_cable_is_fitted_as_by_the_command_and_becomes_a_tasks_material(agent, fits):
    np.savez(file := fits / "synthetic.npz", **cable_recording(0.006, 0.04, seed=0, clips=4, seconds=1, links=16))
    assert "mass is missing" in agent.refusal("start_run", task="CableCalibration-v0", config={"recordings": str(file)})
    _, submitted = fitted(agent, task="CableCalibration-v0", config={"recordings": str(file), **CABLE})
    command = simlab.calibrate_cable(file, **CABLE)
    check_like_the_command(agent, submitted, command, "material.json")
    assert simlab.load_skill(submitted["pack"]).parameters == command.parameters  # with the correction's weights
    assert '"data":"Synthetic' in agent.heard[1] and max(map(len, agent.heard)) < 2000

    run = agent.start_run(task="CableThread-v0", config={"material": submitted["pack"]})["run"]
    assert json.loads(agent.secret(run, "spec"))["config"]["stiffness"] == command.facts["material"]["stiffness"]


@pytest.mark.parametrize("test", [[], ["other.npz"]])
def test_an_arm_is_identified_as_by_the_command_whichever_server_is_asked(agents, fits, test):
    one, other = agents.values()
    config = {"model": "fits/swing.urdf", "log": "fits/swing.npz", "test": [f"fits/{name}" for name in test]}
    started = one.start_run(task="ArmIdentification-v0", config=config)
    assert started["data"].startswith("Your own recordings")
    one.optimize(run=started["run"])
    submitted = other.submit(run=started["run"])
    command = simlab.identify(fits / "swing.npz", fits / "swing.urdf", test=[fits / name for name in test])
    check_like_the_command(one, submitted, command, "model.xml", "model.urdf", "parameters.json")

    found = {(each["parameter"], each["of"]): each for each in command.facts["estimates"]}
    for key, truth in {("viscous", "swing"): 0.4, ("first moment", "arm x"): 7 / 9.81}.items():
        assert found[key]["low"] < truth < found[key]["high"] < 1.1 * truth
    assert sum(each["status"] == "undetermined" for each in found.values()) == len(command.facts["undetermined"])
    assert found["mass", "arm"]["low"] is None and submitted["estimates"]["mass [kg]"]["arm"].endswith("undetermined")


def test_an_agents_own_fit_to_a_log_gets_models_and_wider_intervals_but_not_the_splits_report(agent, fits):
    run = agent.start_run(task="ArmIdentification-v0", config={"model": "fits/swing.urdf", "log": "fits/swing.npz"})[
        "run"
    ]
    submitted = agent.submit(run=run, parameters=agent.optimize(run=run)["best"]["parameters"] | {"viscous": 0.6})
    assert "model.urdf" in submitted["files"] and "report.html" not in submitted["files"]
    value, low, _, status = agent.inspect_run(run=run, export="estimates")["estimates"]["viscous [N·m·s/rad]"]["swing"]
    assert (value, status) == (0.6, "rough") and low < 0.4


def test_parameters_that_a_log_cannot_test_are_refused_before_they_are_frozen(agent, fits):
    times = np.arange(150)[:, None] / 50  # a brief wiggle, all of it near one pose
    angle, speed = -0.97 + 0.02 * np.sin(3 * times), 0.06 * np.cos(3 * times)
    np.savez(fits / "brief.npz", times=times[:, 0], positions=angle, torques=-7 * np.cos(angle) + 0.4 * speed)
    config = {"model": "fits/swing.urdf", "log": ["fits/swing.npz", "fits/brief.npz"]}
    run = agent.start_run(task="ArmIdentification-v0", config=config)["run"]
    own = agent.optimize(run=run)["best"]["parameters"] | {"bias": 0.01}
    assert "judge them with test logs" in agent.refusal("submit", run=run, parameters=own)
    assert "model.xml" in agent.submit(run=run)["files"]


def test_the_pandas_intervals_hold_its_truth_and_its_model_has_the_values(agent):
    truth = [1.2, 1.5, 0.1]
    run, submitted = fitted(agent, task="PandaCalibration-v0", config={"truth": truth})
    found = agent.inspect_run(run=run, export="estimates")["estimates"]
    assert [low < one < high for one, (_, low, high, _) in zip(truth, found.values(), strict=True)] == [True] * 3
    assert found["payload [kg]"][3] == "determined" and submitted["estimates"].keys() == found.keys()
    model = mujoco.MjModel.from_xml_path(str(Path(submitted["pack"]).with_name("model.xml")))
    written = [model.body("payload").mass[0], *model.dof_frictionloss]
    assert written == pytest.approx(
        [submitted["parameters"][name] for name in ["payload", *["friction"] * 7]], rel=1e-5
    )
    assert "report.html" in submitted["files"]


def test_no_file_of_a_fit_is_read_from_outside(agent, fits, tmp_path):
    (fits / "linked.csv").symlink_to(outside := shutil.copy(fits / "servos.csv", tmp_path))
    for path in str(outside), os.path.relpath(outside, agent.folder), "fits/linked.csv":
        for task, config in [
            (SERVOS["task"], SERVOS["config"] | {"recordings": ["fits/servos.csv", path]}),
            (SERVOS["task"], SERVOS["config"] | {"test": path}),
            (SERVOS["task"], SERVOS["config"] | {"model": path}),
            ("CableCalibration-v0", {"recordings": path, "mass": 1}),
            ("ArmIdentification-v0", {"log": "fits/swing.npz", "test": [path]}),
            ("CableThread-v0", {"material": path}),
        ]:
            assert OUTSIDE in agent.refusal("start_run", task=task, config=config)
    assert "recordings is missing" in agent.refusal("start_run", task=SERVOS["task"])
    assert "list of paths" in agent.refusal("start_run", task=SERVOS["task"], config={"recordings": [1]})
    assert "no environment" in agent.refusal("make_env", task=SERVOS["task"])


def test_an_exported_model_takes_no_mesh_from_outside(agent, fits, tmp_path):
    places = {"own": fits / "own.obj", "foreign": tmp_path / "foreign.obj"}
    for name, place in places.items():
        place.write_text(f"# {name}\n{MESH}")
    visuals = "".join(
        f'<visual><geometry><mesh filename="file://{one}"/></geometry></visual>' for one in places.values()
    )
    (fits / "meshed.urdf").write_text(SWING.format(visuals))
    _, submitted = fitted(
        agent, task="ArmIdentification-v0", config={"model": "fits/meshed.urdf", "log": "fits/swing.npz"}
    )
    assert [name for name in submitted["files"] if "/" in name] == ["meshes/own.obj"]


@pytest.mark.parametrize(("mass", "cause"), [(4, "has changed"), (None, OUTSIDE)])
def test_a_model_that_changes_during_a_run_is_not_exported(agent, fits, tmp_path, mass, cause):
    (model := fits / f"changing-{mass}.urdf").write_text(SWING.format(""))
    run = agent.start_run(task="ArmIdentification-v0", config={"model": str(model), "log": "fits/swing.npz"})["run"]
    agent.optimize(run=run)
    if mass:
        model.write_text(model.read_text().replace('"3"', f'"{mass}"'))
    else:
        model.symlink_to(shutil.move(model, tmp_path))
    submitted = agent.submit(run=run)
    assert submitted["passed"] and "model.xml" not in submitted["files"] and cause in submitted["labels"][-1]
