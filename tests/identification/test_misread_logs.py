"""A log that is misread is refused with its remedy, or misses a gate. With the remedy, the fit comes out right."""

import json
import re
from itertools import product
from pathlib import Path

import mujoco
import numpy as np
import pytest

import simlab
from simlab.identification.arm import arm_of
from simlab.physics.robots.loading import built_in_robot, read_robot
from simlab.recordings.joints import read_joint_log

JOINTS = np.array(["j1", "j2", "j3"])
MOUNTS = {"ceiling": (0, 0, 9.81), "tilted": (2.539, 0, -9.476), "wall": (5.886, -7.848, 0)}


def refusal(*arguments, **options):
    with pytest.raises(simlab.BadInput) as caught:
        simlab.identify(*arguments, output="out", **options)
    assert not Path("out").exists()
    return str(caught.value)


def written(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def read(path, model):
    """A real log's arrays, and its arm."""
    robot = arm_of(built_in_robot(model) if model == "panda" else read_robot(model), None)
    log = read_joint_log(path, robot.joints)
    return {name: getattr(log, name) for name in ("times", "positions", "velocities", "torques")}, robot


def weight(robot, positions, gravity):
    model = robot.spec().compile()
    model.opt.gravity, data, torques = gravity, mujoco.MjData(model), []
    for data.qpos in positions:
        mujoco.mj_forward(model, data)
        torques.append(data.qfrc_bias.copy())
    return np.array(torques)


@pytest.mark.parametrize("friction", [0, 1])
def test_every_reversed_torque_is_named_at_once(arm, save, friction):
    log = arm.log(friction=friction)
    for signs in list(product([1, -1], repeat=3))[1:]:
        message = refusal(save(log, torques=log["torques"] * signs), arm.model)
        assert message.startswith(f"the torques of {', '.join(JOINTS[np.less(signs, 0)])} have the opposite sign")
        assert f"torque_unit by {list(signs)}" in message


@pytest.mark.parametrize(("name", "signs"), [("panda", [-1] * 7), ("ur10", [1, -1, 1, 1, -1, -1])])
def test_so_it_is_on_a_real_arm(real, save, name, signs):
    log, robot = read(*real[name])
    message = refusal(save(log, torques=log["torques"] * signs), real[name][1])
    assert message.startswith(f"the torques of {', '.join(np.compress(np.less(signs, 0), robot.joints))} have")


def test_a_joint_that_counts_the_other_way_or_is_out_of_order_is_named(arm, save):
    log = arm.log()
    turned = {name: log[name] * [1, -1, 1] for name in ("positions", "torques")}
    assert "positions and torques of j2 the other way" in refusal(save(log, **turned), arm.model)
    swapped = {name: log[name][:, [0, 2, 1]] for name in ("positions", "torques")}
    assert "j2 is logged as j3, j3 is logged as j2" in refusal(save(log, **swapped), arm.model)


def test_torques_that_lack_gravity_are_refused_until_an_option_says_so(arm, save, call):
    save(arm.log(gravity=(0, 0, 0)))
    assert "--torques-lack-gravity" in refusal("log.npz", arm.model)
    report = call("identify log.npz --torques-lack-gravity --json --output fitted --model", arm.model)
    assert report["passed"] and arm.holding_error(written("fitted")) < 0.03
    assert sum(report["parameters"]["mass"]) == pytest.approx(7, rel=0.03)
    assert simlab.verify_pack(report["files"]["skill-pack.zip"])


def test_a_heavier_arm_whose_whole_weight_was_compensated_is_fitted_without_gravity(arm, save):
    result = simlab.identify(save(arm.log(gravity=(0, 0, 0), heavier=1.3)), arm.model, torques_lack_gravity=True)
    assert result.passed and "fitted without it" in result.evidence.labels[0]
    assert arm.holding_error(result.files, heavier=1.3) < 1  # of 17 N·m, where the model as it came is 3.9 off


def test_a_load_that_the_controller_did_not_compensate_for_is_found(arm, save):
    log, (_, q, v, _) = arm.log(heavier=1.3), arm.motion()
    save(log, torques=log["torques"] - arm.torques(q, 0 * v, 0 * v))
    assert "lack gravity" in refusal("log.npz", arm.model)
    result = simlab.identify("log.npz", arm.model, torques_lack_gravity=True)
    assert result.passed and arm.holding_error(result.files, heavier=1.3) < 0.05


def test_the_option_for_lacking_gravity_is_refused_where_it_would_mislead(arm, save):
    assert "do include gravity" in refusal(save(arm.log()), arm.model, torques_lack_gravity=True)
    log = arm.log(gravity=(0, 0, 0))
    log["torques"][:, 1] = np.random.default_rng(0).normal(0, 0.1, len(log["times"]))
    assert "j2" in refusal(save(log), arm.model, torques_lack_gravity=True)
    assert "placeholders" in refusal("log.npz", arm.model, torques_lack_gravity=True, placeholder_masses=True)
    assert "cannot be fitted" in refusal("log.npz", arm.model, torques_lack_gravity=True, gravity="fit")


@pytest.mark.parametrize("gravity", MOUNTS.values(), ids=MOUNTS)
def test_another_gravity_is_refused_with_its_direction_and_exported_once_set_or_fitted(arm, save, gravity):
    save(arm.log(gravity=gravity))
    named = re.search(r"--gravity (\S+) or", refusal("log.npz", arm.model))[1]
    assert json.loads(f"[{named}]") == pytest.approx(gravity, abs=0.05)
    test = save(arm.log(seed=1, gravity=gravity), "test.npz", slice(300))
    for option, tests in ((gravity, [test]), ("fit", [])):
        result = simlab.identify("log.npz", arm.model, gravity=option, test=tests, output=f"out-{option == 'fit'}")
        assert result.passed and arm.holding_error(result.files, gravity=gravity) < 0.06
        assert json.loads(result.files["parameters.json"])["gravity"] == pytest.approx(gravity, abs=0.05)
    assert simlab.verify_pack("out-True/skill-pack.zip")
    assert all(simlab.identify("log.npz", f"out-True/{name}", test=test).passed for name in ("model.xml", "model.urdf"))


def test_the_command_takes_gravity_as_three_numbers(arm, save, call):
    save(arm.log(gravity=(-9.81, 0, 0)))
    assert call("identify", "log.npz", "--model", arm.model, "--gravity", "-9.81,0,0", "--json")["passed"]
    assert "three numbers" in call("identify", "log.npz", "--model", arm.model, "--gravity", "up", status=2).stderr


@pytest.mark.parametrize("name", ["panda", "ur10"])
def test_a_real_arm_without_gravity_or_on_a_slope(real, save, name):
    (log, robot), model = read(*real[name]), real[name][1]
    bare = log["torques"] - weight(robot, log["positions"], (0, 0, -9.81))
    assert "lack gravity" in refusal(save(log, torques=bare), model)
    assert simlab.identify("log.npz", model, torques_lack_gravity=True).passed
    slope = (0.855, 0, -9.773)  # 5°
    assert "--gravity 0." in refusal(save(log, torques=bare + weight(robot, log["positions"], slope)), model)
    result = simlab.identify("log.npz", model, gravity="fit")
    assert result.passed and result.facts["gravity"] == pytest.approx(slope, abs=0.2)


def test_the_real_ur10s_wrists_have_gates_of_their_own(real, save):
    (log, robot), model = read(*real["ur10"]), real["ur10"][1]
    noise = log["torques"].copy()
    noise[:, 5] = np.random.default_rng(0).normal(0, 5, len(noise))
    for torques, joints in ((noise, robot.joints[5:]), (log["torques"][:, [0, 1, 2, 3, 5, 4]], robot.joints[4:])):
        result = simlab.identify(save(log, torques=torques), model)
        assert result.facts["unexplained_joints"] == joints
        assert json.loads(result.files["parameters.json"])["passed"] is False
    assert "wrist_2_joint is logged as wrist_3_joint" in result.evidence.labels[0]
    assert "out of order" in refusal("log.npz", model, joint_torque_error=5)


@pytest.mark.parametrize(
    ("factors", "cause"),
    [
        (1000, "are 98. times those that the model's masses need"),
        (0.1, r"are 0\.1\d* times those that the model's masses need"),
        ([1, 2, 1, 1, 1, 1], "torques of shoulder_lift_joint are about (1.9|2) times"),
        ([1, 1, 1, 1, 1, 10], "wrist_3_joint, friction alone is over the model's torque limit"),
    ],
)
def test_the_real_ur10_in_other_units_is_refused(real, save, factors, cause):
    log = read(*real["ur10"])[0]
    assert re.search(cause, refusal(save(log, torques=log["torques"] * factors), real["ur10"][1]))


def test_a_loaded_arm_whose_gears_ripple_is_not_taken_for_misread(arm, save):
    log = arm.log(heavier=2)
    assert simlab.identify(save(log, torques=log["torques"] + 0.05 * np.sin(5 * log["positions"])), arm.model).passed


def test_placeholder_masses_take_one_option(arm, save, call):
    Path("light.urdf").write_text(re.sub(r'mass value="[^"]*"', 'mass value="0.01"', arm.model.read_text()))
    assert "--placeholder-masses" in refusal(save(arm.log()), "light.urdf")
    assert call("identify log.npz --model light.urdf --placeholder-masses --json --output fitted")["passed"]
    assert arm.holding_error(written("fitted")) < 0.05


@pytest.mark.parametrize("name", ["bad-inertia.urdf", "kinematics-only.urdf"])
def test_a_model_needs_only_its_kinematics(arm, save, name):
    result = simlab.identify(save(arm.log()), arm.models / name, output="fitted")
    assert result.passed and arm.holding_error(result.files) < 0.05
    assert simlab.verify_pack("fitted/skill-pack.zip")


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        ({"heavier": -1}, "opposite sign"),
        ({"gravity": (0, 0, 0)}, "lack gravity"),
        ({"gravity": (0, 0, 9.81)}, "0,0,9.81"),
    ],
)
def test_a_misread_log_is_found_from_the_kinematics_alone(arm, save, truth, cause):
    assert cause in refusal(save(arm.log(friction=0, **truth)), arm.models / "kinematics-only.urdf")


def test_a_bare_motor_is_not_judged_by_its_models_mass(save):
    Path("motor.xml").write_text(
        '<mujoco><worldbody><body><joint name="motor"/><geom type="cylinder" size=".03 .01" mass=".1"/></body>'
        "</worldbody></mujoco>"
    )
    times, rates = np.arange(3000) / 100, np.array([0.9, 2.3, 4.1])
    phase = times[:, None] * rates
    q, v, a = (
        wave.sum(axis=1, keepdims=True) for wave in (np.sin(phase), rates * np.cos(phase), -(rates**2) * np.sin(phase))
    )
    result = simlab.identify(
        save({"times": times, "positions": q, "torques": 0.01 * a + 0.02 * v + 0.05 * np.sign(v)}), "motor.xml"
    )
    found = [result.parameters[name][0] for name in ("armature", "viscous", "coulomb")]
    assert result.passed and found == pytest.approx([0.01, 0.02, 0.05], rel=0.02)
