"""What is particular to CableEndReach."""

import json
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import simlab
from simlab.physics.cable.model import Material
from simlab.physics.cable.mujoco_model import cable_model

TASK = "CableEndReach-v0"
REFERENCE = json.loads((Path(__file__).parents[2] / "data" / "cable_reference.json").read_text())
both_engines = pytest.mark.parametrize("engine", ["warp", "mujoco"])


def world_of(env):
    return env.unwrapped.snapshot()["worlds"][0]


def material_of(env):
    return Material(*(world_of(env)["arrays"][f"model.{name}"][0] for name in Material._fields))


def baseline(env, observation):
    seen = env.unwrapped.split(observation)
    return (10 * (seen["target"] - seen["tip_position"]) - 0.25 * seen["tip_velocity"] + [0, 0, 0.1]) / 2


@both_engines
@pytest.mark.parametrize("tape", REFERENCE["tapes"], ids=lambda tape: f"seed{tape['seed']}")
def test_follows_the_recorded_physics(engine, tape):
    env = gym.make(TASK, engine=engine, **tape["config"])
    seen = env.unwrapped.split(env.reset(seed=tape["seed"])[0])
    assert {name: getattr(material_of(env), name) for name in tape["drawn"]} == tape["drawn"]
    np.testing.assert_allclose(
        [seen["tip_position"], seen["target"]], [tape["start"], tape["target"]], rtol=0, atol=1e-6
    )
    steps = [env.step(action) for action in tape["actions"]]
    tips = [env.unwrapped.split(step[0])["tip_position"] for step in steps]
    np.testing.assert_allclose(tips[: len(tape["tips"])], tape["tips"], rtol=0, atol=1e-6)
    assert steps[-1][4]["reason"] == ("self_contact" if tape["ends_in_self_contact"] else "running")
    assert np.array_equal(env.unwrapped.restore(env.unwrapped.snapshot()), steps[-1][0])


@both_engines
def test_the_baseline_takes_the_recorded_time(engine):
    episodes = simlab.evaluate(seeds="200-209", engine=engine).episodes
    assert {str(one.seed): round(one.time / 0.02) for one in episodes if one.success} == REFERENCE["baseline_steps"]
    assert sum(one.time for one in episodes) == pytest.approx(4.18)


@pytest.mark.parametrize("controller", ["zero", "release"])
def test_the_controls_never_succeed(controller):
    assert [one.reason for one in simlab.evaluate(controller=controller, seeds="200-209").episodes] == ["timeout"] * 10


@both_engines
def test_the_observation_is_of_the_state_just_reached(engine):
    env = gym.make(TASK, engine=engine)
    env.reset(seed=0)
    seen = env.unwrapped.split(env.step([0.5, 0.3, 0.2])[0])
    model = cable_model(material_of(env), 21, 1e-3).model
    data, state = mujoco.MjData(model), world_of(env)["arrays"]["state"]
    data.qpos, data.qvel = state[1 : 1 + model.nq], state[1 + model.nq : 1 + model.nq + model.nv]
    mujoco.mj_forward(model, data)
    np.testing.assert_allclose(seen["points"], data.site_xpos[1:], rtol=0, atol=1e-13)
    np.testing.assert_allclose(seen["tip_velocity"], data.sensordata, rtol=0, atol=1e-12)
    assert np.array_equal(seen["tip_position"], seen["points"][-1])


def test_a_later_episode_draws_from_its_seed_and_number():
    env = gym.make(TASK)
    env.reset(seed=9)
    for number in range(1, 11):
        env.reset()
        assert material_of(env).length == 0.5 * np.random.default_rng([9, number]).uniform(0.92, 1.08)


@pytest.mark.parametrize("dwell", [0.0, 0.013, 0.2])
def test_the_dwell_counts_every_physics_step(dwell):
    """A second environment, which shows each physics step, gets each action twenty times."""
    env = gym.make(TASK, dwell=dwell, tolerance=0.012)
    fine = gym.make(TASK, control_period=0.001, tolerance=1e-9)
    observation, held, restarts, ended = env.reset(seed=201)[0], 0, 0, False
    fine.reset(seed=201)
    while not ended:
        action = np.add(baseline(env, observation), [0, 0.3 * (-1) ** (world_of(env)["steps"] // 20), 0.02])
        observation, _, terminated, truncated, info = env.step(action)
        for _ in range(20):
            seen = fine.unwrapped.split(fine.step(action)[0])
            inside = np.linalg.norm(seen["tip_position"] - seen["target"]) <= 0.012
            held, restarts = (held + 1) * inside, restarts + (held > 0 and not inside)
        assert world_of(env)["dwell"] == held
        assert info["is_success"] == (held >= max(1, round(dwell * 1000)))
        ended = terminated or truncated
    assert restarts > 0 or dwell < 0.02


def test_force_and_reward_are_as_documented():
    env = gym.make(TASK)
    before = env.unwrapped.split(env.reset(seed=0)[0])
    observation, reward, *_ = env.step([3, 4, 0])
    after = env.unwrapped.split(observation)
    distances = [np.linalg.norm(seen["target"] - seen["tip_position"]) for seen in (before, after)]
    np.testing.assert_allclose(after["last_action"], [0.6, 0.8, 0])
    assert reward == pytest.approx(distances[0] - distances[1] - 0.001 * 2**2 * 0.02)


def test_ends_are_rewarded_by_their_reason():
    ends = {}
    for changes in ({}, {"horizon": 0.2}, {"workspace": 0.9}):
        env = gym.make(TASK, **changes)
        observation, info = env.reset(seed=200)
        while info["reason"] == "running":
            observation, *_, info = env.step(baseline(env, observation))
        ends[info["reason"]] = info["reward_terms"]["end"]
    assert ends == {"success": 1, "timeout": 0, "workspace": -1}


def test_mujoco_can_go_on_through_self_contact():
    tape = next(tape for tape in REFERENCE["tapes"] if tape["ends_in_self_contact"])
    env = gym.make(TASK, engine="mujoco", self_contact="simulate")
    env.reset(seed=tape["seed"])
    assert {env.step(action)[4]["reason"] for action in tape["actions"] + tape["actions"][-3:]} == {"running"}


def test_a_drawn_goal_out_of_reach_is_pulled_in():
    env = gym.make(TASK, goal_offset=(0.5, 0.5, 0))
    seen = env.unwrapped.split(env.reset(seed=0)[0])
    assert np.linalg.norm(seen["target"] - seen["points"][1]) == pytest.approx(0.98 * material_of(env).length * 19 / 20)


def test_a_users_target_is_used_or_refused():
    env = gym.make(TASK)
    seen = env.unwrapped.split(env.reset(seed=0, options={"target": [0.2, 0.1, 0.4]})[0])
    assert seen["target"].tolist() == [0.2, 0.1, 0.4]
    env.step([0.1, 0, 0])
    before = env.unwrapped.snapshot()
    for target, cause in (
        ([2, 0, 0], "in reach"),
        (seen["tip_position"], "farther"),
        ([0.2, 0.1], "shape"),
        (0.3, "shape"),
    ):
        with pytest.raises(ValueError, match=cause):
            env.reset(seed=0, options={"target": target})
    assert env.unwrapped.snapshot() == before


def test_a_stiffness_given_at_reset_matches_a_config_with_it():
    envs = gym.make_vec(TASK, 2, variation=0)
    observations = envs.reset(seed=[0, 0], options={"parameters": {"bend": [1e5, 3e6]}})[0]
    assert np.array_equal(observations[1], gym.make(TASK, variation=0, bend=3e6).reset(seed=0)[0])


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"bend": 1e10}, "use timestep=0.0004 or shorter"),
        ({"damping": 0}, "use timestep=0.0005 or shorter"),
        ({"radius": 1e-5}, "radius must be >= 0.0001"),
        ({"points": 65}, "four radii.*fewer points"),
        ({"points": 66}, ">= 5 and <= 65"),
        ({"variation": 0.3}, "<= 0.2"),
        ({"self_contact": "simulate"}, 'engine="mujoco"'),
        ({"goal_offset": (0.01, 0, 0)}, "farther from the tip"),
    ],
)
def test_a_cable_that_cannot_be_simulated_is_refused_with_a_remedy(changes, remedy):
    with pytest.raises(ValueError, match=remedy):
        gym.make(TASK, **changes)


@pytest.mark.parametrize(
    "changes",
    [{"bend": 1e10, "timestep": 4e-4}, {"radius": 1e-4}, {"points": 65, "length": 1.5}, {"points": 5}, {"bend": 0}],
)
def test_extreme_cables_that_are_accepted_agree_with_the_reference(changes):
    results = []
    for engine in ("warp", "mujoco"):
        env = gym.make(TASK, engine=engine, settle=0.2, **changes)
        env.reset(seed=0)
        results.append([env.step([0.2, 0.1, 0.1]) for _ in range(5)][-1])
    assert results[0][4]["reason"] == "running"
    np.testing.assert_allclose(results[0][0], results[1][0], rtol=0, atol=1e-7)


@both_engines
def test_a_cable_that_touches_itself_as_it_settles_ends_at_its_first_step(engine):
    env = gym.make(TASK, engine=engine, damping=0, timestep=5e-4, variation=0)
    env.reset(seed=0)
    env.unwrapped.restore(env.unwrapped.snapshot())
    assert env.step([0, 0, 0])[4]["reason"] == "self_contact"


def test_a_snapshot_with_an_impossible_cable_is_refused():
    env = gym.make(TASK)
    env.reset(seed=0)
    for name, index, value, cause in (("state", 1, 3.0, "quaternion"), ("model.radius", 0, 0.1, "four radii")):
        saved = env.unwrapped.snapshot()
        saved["worlds"][0]["arrays"][name][index] = value
        with pytest.raises(ValueError, match=cause):
            env.unwrapped.restore(saved)
