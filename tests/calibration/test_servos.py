"""`simlab calibrate`, on synthetic logs from plain MuJoCo and on a real SO-101."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import simlab
from benchmarks.synthetic_recordings import JOINTS, NOMINAL, arm, draw_servos, replay, servo_log, write_table

TRUTH = draw_servos(0)


@pytest.fixture(scope="module")
def short_log():
    return servo_log(arm(TRUTH), seed=1, episodes=2, seconds=3)


def calibrate(columns, xml=None, **options):
    write_table("log.csv", columns)
    Path("arm.xml").write_text(xml or arm(NOMINAL))
    return simlab.calibrate("log.csv", "arm.xml", threads=1, **options)


def test_determined_parameters_are_right_and_the_intervals_hold(servo_result):
    found = [one for one in servo_result.facts["estimates"] if one["parameter"] in TRUTH]
    truths = [np.ravel(TRUTH[one["parameter"]])[JOINTS.index(one["of"]) if one["of"] else 0] for one in found]
    determined = [
        one["value"] / truth for one, truth in zip(found, truths, strict=True) if one["status"] == "determined"
    ]
    assert len(determined) >= 8 and determined == pytest.approx([1] * len(determined), abs=0.05)
    assert np.mean([one["low"] <= truth <= one["high"] for one, truth in zip(found, truths, strict=True)]) >= 0.9
    assert "torque_limit wrist" in servo_result.facts["undetermined"]  # which the log never reaches
    assert servo_result.passed and servo_result.facts["held_out"]["position_mae"] < 6e-4
    assert servo_result.facts["as_it_came"]["position_mae"] > 0.01


def test_the_pack_verifies_and_the_last_episode_is_held_out(servo_result):
    assert simlab.verify_pack(servo_result.folder / "skill-pack.zip").reproduction.status == "passed"
    assert servo_result.facts["clips"]["held_out"] == ["log.csv, episode 4"]


def test_the_model_does_the_same_in_plain_mujoco(servo_result):
    log = servo_log(arm(TRUTH), seed=0)
    commands, measured = log["q_des"][log["episode"] == 4], log["q"][log["episode"] == 4]
    positions = replay(
        mujoco.MjModel.from_xml_path(str(servo_result.folder / "model.xml")), commands, commands[0], 0.02
    )
    assert np.abs(positions - measured).mean() == pytest.approx(
        servo_result.facts["held_out"]["position_mae"], abs=1e-4
    )


@pytest.mark.parametrize("engine", ["warp", "mujoco"])
def test_joint_tracking_takes_the_servos(servo_result, engine):
    file, home = servo_result.folder / "model.xml", np.array([0.5, -0.4, 0.3])
    env = gym.make("JointTracking-v0", model=file, home=home, amplitude=[0.0] * 3, engine=engine)
    offsets, seen = np.repeat([[0.0] * 3, [1, -1, 1]], 10, axis=0), [env.reset(seed=0)[0][:3]]
    seen += [env.step(action)[0][:3] for action in offsets[:-1]]
    expected = replay(mujoco.MjModel.from_xml_path(str(file)), home + 0.2 * offsets, home, 0.02)
    assert np.array(seen) == pytest.approx(expected, abs=1e-5)


def test_held_out_motion_plays_no_part_in_the_fit(short_log):
    other = short_log | {"q": short_log["q"] + 0.002 * short_log["episode"][:, None]}
    assert calibrate(short_log).parameters == calibrate(other).parameters


def test_a_payload_is_found_and_exported():
    result = calibrate(
        servo_log(arm(TRUTH, hand_mass=0.5), seed=2, episodes=4, seconds=4), fit=["payload"], output="out"
    )
    [payload] = [one for one in result.facts["estimates"] if one["parameter"] == "payload"]
    assert payload["low"] < 0.3 < payload["high"]
    assert mujoco.MjModel.from_xml_path("out/model.xml").body("payload").mass == pytest.approx(payload["value"])


def test_a_log_that_only_lags_gives_its_lag(call, root):
    times = np.arange(0, 12, 0.02)
    wanted, lagging = (0.4 * np.sin((times[:, None] - lag) * [0.7, 1.3] + [0, 1]) for lag in (0, 0.04))
    write_table("log.csv", {"time": times, "q": lagging, "goal_position": wanted})
    link = '<body pos="0 0 0.3"><joint name="j{}" axis="0 1 0"/><geom size="0.05" pos="0 0 0.2"/>'
    Path("arm.xml").write_text(
        f"<mujoco><worldbody>{link.format(1)}{link.format(2)}</body></body></worldbody></mujoco>"
    )
    shown = call("calibrate", "log.csv", "--model", "arm.xml", "--threads", 1, "--output", "out").stdout
    report = json.loads(Path("out/run.json").read_text())
    assert report["passed"] and report["lag"] == pytest.approx([0.04, 0.04], abs=0.0011) and "40 ms" in shown


def test_a_bare_rotor_is_fitted():
    times = np.arange(0, 4, 0.01)
    xml = '<mujoco><worldbody><body><joint name="rotor"/><geom size="0.05"/></body></worldbody></mujoco>'
    result = calibrate({"time": times, "q1": np.sin(3 * (times - 0.07)), "q_des_1": np.sin(3 * times)}, xml)
    assert result.passed and result.facts["lag"] == pytest.approx([0.07], abs=0.002)


def test_a_joint_that_ignores_its_commands_fails_the_fit(short_log):
    wandering = short_log["q"].copy()
    wandering[:, 2] = 0.5 * np.sin(17 * short_log["time"] + short_log["episode"])
    result = calibrate(short_log | {"q": wandering}, output="out")
    assert not result.passed and "do not explain the motion of wrist" in " ".join(result.evidence.labels)
    assert "DO NOT TRUST" in Path("out/model.xml").read_text()
    with pytest.raises(simlab.BadInput, match="a fit that missed its gates"):
        gym.make("JointTracking-v0", model="out/model.xml")


@pytest.mark.parametrize(
    "switch", ['<option actuatorgroupdisable="0 1"/>', '<option><flag actuation="disable"/></option>']
)
def test_the_exported_servos_act_and_hold_a_keyframe_whatever_the_model_had_turned_off(short_log, switch):
    home = '<keyframe><key name="home" qpos="0.1 0.2 0.3"/></keyframe>'
    calibrate(short_log, arm(NOMINAL).replace("</mujoco>", f"{switch}{home}</mujoco>"), output="out")
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_path("out/model.xml"))
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_step(model, data, 1500)
    assert data.ctrl.tolist() == [0.1, 0.2, 0.3] and data.qpos == pytest.approx([0.1, 0.2, 0.3], abs=0.09)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda log: {name: log[name] for name in ("time", "episode", "q")}, "has no commands"),
        (lambda log: {name: log[name] for name in ("time", "episode", "q_des")}, "no measured positions"),
        (lambda log: log | {"q_des": log["q"]}, "copies of its positions"),
        (lambda log: log | {"q": np.degrees(log["q"]), "q_des": np.degrees(log["q_des"])}, "look like degrees"),
        (lambda log: log | {"q_des": np.degrees(log["q_des"])}, "another unit"),
        (lambda log: log | {"q_des": log["q_des"][:, [1, 0, 2]]}, "shoulder follows the command of elbow"),
        (lambda log: log | {"q_des": log["q_des"] * [1, -1, 1]}, "elbow moves against its command"),
        (lambda log: {name: one[:12] for name, one in log.items()}, "too short"),
    ],
)
def test_a_misread_log_is_refused_with_its_cause(short_log, spoil, cause):
    with pytest.raises(simlab.BadInput, match=cause):
        calibrate(spoil(short_log))


def test_a_test_log_that_overlaps_and_an_unknown_parameter_are_refused(short_log):
    write_table("test.csv", {name: one[1:] for name, one in short_log.items()})
    with pytest.raises(simlab.BadInput, match="overlaps"):
        calibrate(short_log, test="test.csv")
    with pytest.raises(simlab.BadInput, match="unknown body 'hnad'"):
        calibrate(short_log, fit=["body_mass.hnad"])


@pytest.mark.parametrize(
    ("per_radian", "step", "said"), [(40, 0.07, "-100 to 100"), (180 / np.pi, 360 / 4095, "degrees")]
)
def test_a_lerobot_data_set_is_read_in_its_own_units_and_order(short_log, per_radian, step, said):
    order = [2, 0, 1]
    names = {"names": [f"{JOINTS[joint]}.pos" for joint in order]}
    Path("set/meta").mkdir(parents=True)
    Path("set/data/chunk-000").mkdir(parents=True)
    Path("set/meta/info.json").write_text(json.dumps({"features": {"action": names, "observation.state": names}}))
    for episode in (0, 1):
        own = {name: one[short_log["episode"] == episode] for name, one in short_log.items()}
        signals = {"action": own["q_des"], "observation.state": own["q"]}
        columns = {name: list(np.round(one[:, order] * per_radian / step) * step) for name, one in signals.items()}
        table = pa.table(columns | {"timestamp": own["time"], "episode_index": own["episode"]})
        parquet.write_table(table, f"set/data/chunk-000/episode_{episode}.parquet")
    Path("arm.xml").write_text(arm(NOMINAL))
    result = simlab.calibrate("set", "arm.xml", threads=1)
    assert said in result.evidence.labels[0] and result.facts["held_out"]["position_mae"] < 0.003
    assert result.parameters["stiffness"][0] == pytest.approx(TRUTH["stiffness"][0], rel=0.2)


def test_the_real_so101(shared_data):
    result = simlab.calibrate(
        shared_data / "so101/log", shared_data / "so101/model/so101_new_calib.xml", output="out", threads=1
    )
    assert result.passed and result.facts["held_out"]["position_mae"] < 0.01
    shutil.move("out", "moved")
    assert mujoco.MjModel.from_xml_path("moved/model.xml").nu == 6
