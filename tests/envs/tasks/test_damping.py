"""Trained gains in a real controller's loop: plain MuJoCo, with explicit PD torques that come late."""

from collections import deque
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from hypothesis import given, strategies as st

import simlab
from simlab.physics.robots.loading import built_in_robot
from simlab.toml import parse_toml

PANDA, ALLEGRO, OWN, HAND = "PandaTracking-v0", "AllegroTracking-v0", "JointTracking-v0", "HugTracking-v0"
ROOT = Path(__file__).parents[3]
MODELS = ROOT / "tests" / "data" / "models"
PER_JOINT = parse_toml((ROOT / "envs" / "panda-per-joint.toml").read_text(), "the example")
QUICK = {"seeds": "0", "eval_seeds": "200", "budget": 64, "threads": 1}
STEP = 0.01


def respond(model, pose, dofs, kp, kd, step, rate=1000, delay=1):
    """The driven joints' motion for 0.6 s after their targets move by `step`, over a torque that holds the pose."""
    model.opt.timestep, model.opt.integrator = 1 / rate, mujoco.mjtIntegrator.mjINT_EULER
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT | mujoco.mjtDisableBit.mjDSBL_ACTUATION
    limited = model.jnt_actfrclimited[model.dof_jntid[dofs]]
    most = np.where(limited, model.jnt_actfrcrange[model.dof_jntid[dofs], 1], np.inf)
    data, moved, motion = mujoco.MjData(model), np.zeros(model.nv), []
    data.qpos = pose
    mujoco.mj_forward(model, data)
    holding = data.qfrc_bias - data.qfrc_passive
    data.qfrc_applied, late = holding, deque([holding[dofs]] * delay)
    for _ in range(int(0.6 * rate)):
        mujoco.mj_differentiatePos(model, moved, 1, pose, data.qpos)
        motion.append(moved[dofs])
        late.append(holding[dofs] + kp * (step - motion[-1]) - kd * data.qvel[dofs])
        data.qfrc_applied[dofs] = late.popleft().clip(-most, most)
        mujoco.mj_step(model, data)
    return np.array(motion)


def overshoot(model, pose, dofs, kp, kd, **loop):
    steps = STEP * np.eye(len(dofs))
    return max(respond(model, pose, dofs, kp, kd, step, **loop)[:, n].max() for n, step in enumerate(steps)) / STEP - 1


def settles_when_doubled(model, pose, dofs, kp, kd, **loop):
    """Shaking shows as acceleration that does not die away."""
    shaking = np.abs(np.diff(respond(model, pose, dofs, 2 * kp, 2 * kd, STEP, **loop), 2, axis=0))
    return shaking[-50:].max() < 0.02 * shaking[:50].max()


def assert_well_damped(result, model, dofs=None, **loop):
    """At the start of the held-out episode, and at its end."""
    kp, kd = np.array(result.parameters["kp"]), np.array(result.parameters["kd"])
    dofs = np.arange(model.nv) if dofs is None else np.array(dofs)
    assert result.passed
    for parts in map(result.skill.make_env().unwrapped.split, result.traces["result"][200]["observation"][[0, -1]]):
        pose = np.r_[parts["position"], parts.get("undriven_position", [])]
        assert overshoot(model, pose, dofs, kp, kd, **loop) < 0.2
        assert settles_when_doubled(model, pose, dofs, kp, kd, **loop)


def built_in(name):
    return mujoco.MjModel.from_xml_string(built_in_robot(name).decode())


@pytest.mark.parametrize("objective", ["softest", "accurate"])
@pytest.mark.parametrize(
    ("config", "robot"),
    [({"task": PANDA}, "panda"), (PER_JOINT, "panda"), ({"task": ALLEGRO}, "allegro")],
    ids=["panda", "per joint", "allegro"],
)
def test_the_built_in_robots_get_well_damped_gains(config, robot, objective):
    assert_well_damped(simlab.train(**config, objective=objective, **QUICK), built_in(robot))


@pytest.mark.parametrize(
    ("name", "dofs", "config"),
    [
        ("arm.urdf", None, {}),
        ("arm.urdf", None, {"objective": "softest"}),
        ("arm.urdf", None, {"kp": 300, "kp_bounds": (1, 5000)}),
        ("weak-shoulder.xml", None, {}),
        ("mimic.urdf", [0], {}),
        ("four-bar.xml", [0], {}),
    ],
)
def test_users_robots_get_well_damped_gains(name, dofs, config):
    result = simlab.train(OWN, model=MODELS / name, horizon=2, **config, **QUICK)
    assert_well_damped(result, mujoco.MjModel.from_xml_path(str(MODELS / name)), dofs)


@pytest.mark.parametrize("file", ["so101/model/so101_new_calib.xml", "menagerie/franka_emika_panda/panda_nohand.xml"])
def test_real_models_get_well_damped_gains(file, shared_data):
    result = simlab.train(OWN, model=shared_data / file, horizon=1, **QUICK)
    assert_well_damped(result, mujoco.MjModel.from_xml_path(str(shared_data / file)))


def test_dry_friction_does_not_make_a_light_joint_overshoot():
    joint = '<joint axis="0 0 1" frictionloss="1" damping=".5" armature=".009"/>'
    Path("head.xml").write_text(f'<mujoco><worldbody><body>{joint}<geom size=".01"/></body></worldbody></mujoco>')
    assert_well_damped(simlab.train(OWN, model="head.xml", **QUICK), mujoco.MjModel.from_xml_path("head.xml"))


def test_the_loops_rate_and_delay_are_options():
    model, config = mujoco.MjModel.from_xml_path(str(MODELS / "arm.urdf")), {"model": MODELS / "arm.urdf", **QUICK}
    slow, usual = simlab.train(OWN, loop_rate=800, loop_delay=2, **config), simlab.train(OWN, **config)
    assert_well_damped(slow, model, rate=800, delay=2)
    assert (slow.skill.limits["loop_rate"], slow.skill.limits["loop_delay"]) == (800, 2)
    gains = map(np.array, usual.parameters.values())
    assert not settles_when_doubled(model, np.zeros(3), np.arange(3), *gains, rate=800, delay=2)


@pytest.mark.parametrize("objective", ["softest", "accurate"])
def test_the_hand_gets_well_damped_gains(objective):
    from simlab.physics.hand.model import WRIST_TURN_KD, WRIST_TURN_KP, hand_model

    result = simlab.train(HAND, objective=objective, horizon=0.6, **QUICK | {"budget": 40})
    motion, gains = result.skill.make_env().unwrapped.task.motion, result.parameters
    model = hand_model(motion.skeleton, None, 0, 0.001, {}).model
    kp, kd = (
        np.repeat([gains[f"wrist_{gain}"], turn, gains[f"finger_{gain}"]], [3, 3, 45])
        for gain, turn in {"kp": WRIST_TURN_KP, "kd": WRIST_TURN_KD}.items()
    )
    pose, dofs = motion.poses[len(motion.poses) // 3], np.arange(51)
    assert result.passed
    for dof in (*range(9), 16, 25, 50):
        assert respond(model, pose, dofs, kp, kd, STEP * (dofs == dof))[:, dof].max() < 1.2 * STEP
    assert settles_when_doubled(model, pose, dofs, kp, kd)


@given(st.floats(1, 2.5), st.floats(0.2, 1), st.integers(0, 2))
def test_the_reported_overshoot_is_that_of_the_real_loop(log_frequency, ratio, delay):
    Path("wheel.xml").write_text(
        '<mujoco><worldbody><body><joint armature="1"/><geom size=".01"/></body></worldbody></mujoco>'
    )
    frequency = 10**log_frequency
    kp, kd = frequency**2, 2 * ratio * frequency
    env = gym.make(OWN, model="wheel.xml", kp=kp, kd=kd, loop_delay=delay, well_damped=True, horizon=0.02, dwell=0)
    env.reset(seed=0)
    metrics, wheel = env.step([0])[4]["metrics"], (mujoco.MjModel.from_xml_path("wheel.xml"), np.zeros(1), [0])
    if metrics["overshoot"] < 0.5:
        assert metrics["overshoot"] == pytest.approx(max(overshoot(*wheel, kp, kd, delay=delay), 0), abs=0.012)
    if metrics["doubled_radius"] < 0.99:
        assert settles_when_doubled(*wheel, kp, kd, delay=delay)


def test_the_released_gains_ring_and_fail_only_where_damping_is_asked_for():
    controller, home = ROOT / "controllers" / "panda.json", np.array([0, -0.5, 0, -1.7, 0, 1.3, -0.6])
    as_given, judged = (simlab.evaluate(controller, seeds="200", well_damped=asked) for asked in (False, True))
    assert overshoot(built_in("panda"), home, np.arange(7), *as_given.parameters.values()) > 0.5
    assert as_given.passed and not judged.passed
    assert judged.episodes[0].reason == "ringing"


@pytest.mark.parametrize(
    ("config", "cause", "is_damped"),
    [
        ({"rmse": 0.003}, "found no well-damped gains that pass", True),
        ({"kd_bounds": (0, 2)}, "ring in a loop with loop_rate 1000 Hz", False),
    ],
)
def test_training_fails_and_says_why_if_no_well_damped_gains_pass(config, cause, is_damped):
    result = simlab.train(PANDA, output="out", **config, **QUICK)
    assert not result.passed
    assert any(cause in label for label in result.evidence.labels)
    assert {gate.metric: gate.passed for gate in result.evidence.gates}["overshoot"] == is_damped
    assert simlab.verify_pack("out/skill-pack.zip").reproduction.status == "passed"


def test_a_loop_with_too_many_states_is_refused():
    chain = '<body pos=".1 0 0"><joint/><geom size=".05"/>' * 70 + "</body>" * 70
    Path("snake.xml").write_text(f"<mujoco><worldbody>{chain}</worldbody></mujoco>")
    with pytest.raises(simlab.BadInput, match="limit of 800 states"):
        simlab.train(OWN, model="snake.xml", loop_delay=10, horizon=0.2, **QUICK)


@pytest.mark.parametrize("field", ["dof_armature", "dof_armature.joint7"])
def test_ringing_is_judged_on_each_worlds_own_model(field):
    skill = simlab.train(PANDA, horizon=1, **QUICK).skill
    light, usual = simlab.sweep(skill, {field: [1e-4, 0.1]}, seeds="1000").rows
    assert light["failures"] == {"ringing": 1} and usual["passed"]


def test_the_hands_ringing_is_judged_on_each_worlds_own_model():
    def radius(**config):
        [episode] = simlab.evaluate(task=HAND, seeds="0", well_damped=True, horizon=0.5, **config).episodes
        return episode.metrics["doubled_radius"]

    assert radius(ranges={"dof_damping": [0, 0], "dof_armature": [1e-5, 1e-5]}) > radius() + 0.1
