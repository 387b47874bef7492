"""Success follows the geometry, the baselines succeed, the controls never do, and impossible jobs are refused."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import simlab
from simlab import BadInput, Eyelet, GoalObservation, Peg

GOAL_TASKS = ["CableRoute-v0", "CableShape-v0", "CableWhip-v0"]
WEIGHTLESS = {"density": 0.003, "stiffness": 0.1, "stiffness_spread": 1, "curvature_spread": 0}
"""A cable that stays as straight as it is laid."""


def along(*corners, length=0.6, links=24):
    """Points a link apart along a path in the plane or in space."""
    corners = np.array(corners, float)
    ends = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    dense = np.column_stack([np.interp(np.linspace(0, ends[-1], 20_000), ends, column) for column in corners.T])
    points, link = [dense[0]], (length or ends[-1] * 0.95) / links
    for _ in range(links):
        dense = dense[np.argmax(np.linalg.norm(dense - points[-1], axis=1) >= link) :]
        points.append(points[-1] + link * (dense[0] - points[-1]) / np.linalg.norm(dense[0] - points[-1]))
    return np.array(points)


def laid(env, points):
    env.batch.worlds.place(env.task.state_along(points))
    env.batch.worlds["points"] = points
    return env


def left_alone(env):
    while not any((result := env.step(np.zeros(env.task.action_size)))[2:4]):
        pass
    return result[4]["reason"]


@pytest.mark.parametrize("name", ["CableThread-v0", "PandaCableThread-v0"])
@pytest.mark.parametrize(
    ("tip", "reason"),
    [
        ((0.038, 0, 0), "success"),
        ((0.05, 0.006, -0.004), "success"),
        ((0.034, 0, 0), "timeout"),  # 30 mm count from the far face of the rim, which is 6 mm from its middle
        ((-0.01, 0, 0), "timeout"),
        ((0.05, 0.03, 0), "timeout"),
        ((0.05, 0, 0.03), "timeout"),
    ],
)
def test_a_cable_succeeds_through_the_hole_and_not_beside_it(name, tip, reason):
    env, centre = gym.make(name, horizon=0.6, **WEIGHTLESS).unwrapped, np.array([0.33, 0.02, 0.34])
    env.reset(seed=0, options={"parameters": {"eyelet": centre, "eyelet_angles": [0, 0]}})
    laid(env, along(centre + tip - [0.6, 0, 0], centre + tip + [0.01, 0, 0]))
    if "Panda" in name:  # its servos hold the new pose with the torques that they had
        worlds, first = env.batch.worlds, env.task.state_along(env.task.first_shape())
        worlds["setpoints"] += worlds.read("qpos")[:, :7] - first[:7]
    assert left_alone(env) == reason


@pytest.mark.parametrize(
    ("path", "threaded"),
    [
        ([(-0.1, 0), (0.1, 0)], True),
        ([(-0.1, -0.1), (0.1, 0.1)], True),
        ([(0.1, 0), (-0.1, 0)], False),  # from behind
        ([(-0.1, 0.05), (0.05, 0.05), (0.05, 0), (0.15, 0)], False),  # around the rim, and then onto the axis
        ([(-0.1, 0), (0.1, 0), (0.1, 0.05), (-0.1, 0.05)], False),  # through, and back past the rim
        ([(-0.1, 0.05), (0.1, 0.05), (0.1, 0.004), (-0.1, 0.004), (-0.1, -0.004), (0.2, -0.004)], False),  # a loop
    ],
)
def test_an_eyelet_knows_what_is_threaded_at_any_pose(path, threaded):
    eyelet, flat = Eyelet("eyelet", (0, 0, 0), (1, 1, 1)), along(*path, length=None, links=60)
    angles, centres = np.random.default_rng(0).uniform(-1, 1, (5, 2)), np.random.default_rng(1).random((5, 3))
    axes = eyelet.axis(angles)
    across = np.cross(axes, [0, 0, 1]) / np.cos(angles[:, 1:])
    points = centres[:, None] + flat @ np.stack([axes, across], axis=1)
    assert eyelet.threaded(points, centres, angles) == pytest.approx([threaded * np.linalg.norm(flat[-1])] * 5)


@pytest.mark.parametrize(
    ("path", "side"),
    [
        ([(-0.2, 0), (0, 0.02), (0.2, 0)], 1),
        ([(-0.2, 0), (0, -0.02), (0.2, 0)], -1),
        ([(-0.2, 0), (-0.05, -0.1), (-0.05, 0.1), (0.05, 0.1), (0.05, -0.05), (0.2, 0)], 1),
        ([(-0.2, 0), (0.05, 0.05), (-0.1, 0.03)], 0),  # turns back
        ([(-0.2, 0), (0.03, 0.03), (0.03, -0.03), (-0.03, -0.03), (-0.03, 0.04), (0.2, 0.04)], 0),  # wound around
    ],
)
def test_a_peg_knows_the_side_that_a_cable_passes(path, side):
    place = np.array([[0.3, -0.1]])
    points = (along(*path, length=None) + place) @ np.eye(2, 3)
    assert Peg("peg", (-1, -1), (1, 1)).sides(points[None], place) == side


@pytest.mark.parametrize("sides", [(a, b, c) for a in (1, -1) for b in (1, -1) for c in (1, -1)])
def test_a_route_is_met_only_with_each_peg_on_its_side_and_the_end_at_the_target(sides):
    env, pegs = gym.make("CableRoute-v0").unwrapped, {"peg0": (0.11, 0), "peg1": (0.22, 0), "peg2": (0.33, 0)}
    env.reset(seed=0, options={"sides": sides, "parameters": pegs})
    worlds = env.batch.worlds

    def met(passed, miss):
        beside = [(x, 0.025 * side) for (x, _), side in zip(pegs.values(), passed, strict=True)]
        back = along(worlds["target"][0] + [0, miss], *beside[::-1], (0, 0), (-0.3, 0))
        worlds["points"] = back[::-1] @ np.eye(2, 3)
        return env.task.judge(worlds)[1][0]

    assert (met(sides, 0.019), met(sides, 0.021)) == (True, False)
    assert not any(met(sides * flip, 0) for flip in 1 - 2 * np.eye(3))


def test_a_shape_is_met_by_its_own_points_and_not_by_its_mirror_image():
    env = gym.make("CableShape-v0", horizon=1.0, gripper_mass=10).unwrapped
    for side, reason in ((1, "success"), (-1, "timeout")):
        env.reset(seed=0)
        points = env.batch.worlds["points"][0].copy()
        env.batch.worlds["shape"] = points[:, :2] * [1, side]
        assert left_alone(env) == reason


def test_a_cable_that_still_moves_does_not_succeed():
    env = gym.make("CableShape-v0", horizon=1.0, gripper_mass=10, tolerance=0.03).unwrapped
    env.reset(seed=0)
    env.batch.worlds["shape"] = env.batch.worlds["points"][0, :, :2]
    for step in range(10):
        info = env.step(np.array([1, 0, 1, 0]) * 0.3 * (-1) ** ((step + 1) // 2))[4]
        assert env.batch.worlds["error"][0] < 0.03
    assert info["reason"] == "timeout"


def test_a_whip_counts_a_pass_between_two_actions_and_no_near_miss():
    def swing(target):
        env, tips = gym.make("CableWhip-v0").unwrapped, []
        env.reset(seed=0, options={"target": target})
        for step in range(50):
            *_, terminated, truncated, info = env.step([np.sign(np.sin(0.3 * step)), 0, 0])
            tips.append(env.batch.worlds["points"][0, -1].copy())
            if terminated or truncated:
                return info["reason"], np.array(tips)

    tips = swing([0, 0.5, 0])[1]
    gaps = np.linalg.norm(np.diff(tips, axis=0), axis=1) * (np.abs(tips[1:, 0] + tips[:-1, 0]) > 0.5)
    between = tips[gaps.argmax() : gaps.argmax() + 2].mean(axis=0)
    assert gaps.max() > 0.06
    assert swing(between)[0] == "success"
    assert swing(between + np.array([0, 0.04 + np.ptp(tips[:, 1]), 0]))[0] == "timeout"


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("CableThread-v0", 7),
        ("PandaCableThread-v0", 7),
        ("CableRoute-v0", 7),
        ("CableShape-v0", 1),
        ("CableWhip-v0", 1),
    ],
)
def test_the_baseline_can_succeed_and_the_controls_cannot(name, least):
    task, run = gym.make(name).unwrapped.task, partial(simlab.evaluate, task=name, seeds=range(8), threads=1)
    successes = {
        controller: sum(one.reason == "success" for one in run(controller=controller).episodes)
        for controller in (task.baseline, *task.controls)
    }
    assert successes.pop(task.baseline) >= least
    assert not any(successes.values())


@pytest.mark.parametrize("name", ["CableShape-v0", "CableWhip-v0"])
def test_a_network_learns_from_the_tasks_features_and_reward(name):
    ppo = {"worlds": 16, "rollout": 8, "minibatch": 64}
    result = simlab.train(name, steps=256, ppo=ppo, seeds="0-1", eval_seeds="200-201", horizon=0.5, threads=1)
    assert result.skill.spec.controller == "mlp"
    assert np.any(result.skill.parameters["feature_weight"])


@pytest.mark.parametrize(
    ("name", "config", "reason"),
    [
        ("CableThread-v0", {"radius": 0.0115}, "does not fit through"),
        ("CableThread-v0", {"stiffness": 0.0005}, "hang too steeply"),
        ("CableThread-v0", {"length": 0.2}, "cannot be held"),
        ("CableThread-v0", {"free_length": 0.1, "depth": 0.08}, "more than half"),
        ("CableThread-v0", {"speed_limit": 1.0}, "could pass through a fixture.*0.0009 s or less"),
        ("PandaCableThread-v0", {"timestep": 0.01}, "Panda's servos"),
        ("CableRoute-v0", {"length": 0.5}, "longest route takes"),
        ("CableShape-v0", {"speed_limit": 0.02}, "past the horizon"),
        ("CableShape-v0", {"min_friction": 0.9}, "more than max_friction"),
        ("CableWhip-v0", {"length": 0.3}, "out of reach"),
        ("CableWhip-v0", {"timestep": 0.025}, "at most 0.01 s"),
        ("CableWhip-v0", {"drag": 5}, "at most 0.00105 s"),
        ("CableWhip-v0", {"stiffness": 1e-5}, "so soft a cable"),
        ("CableWhip-v0", {"density": 1}, "may weigh 7.65 N"),
        ("CableWhip-v0", {"curvature": (8, 0)}, "coils"),
        ("CableWhip-v0", {"radius": 0.02}, "shorter than the cable is thick"),
    ],
)
def test_a_config_that_cannot_work_is_refused_with_the_reason(name, config, reason):
    with pytest.raises(BadInput, match=reason):
        gym.make(name, **config)


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("CableWhip-v0", {"target": [0.8, 0, 0]}, "out of reach"),
        ("CableWhip-v0", {"target": [0.1, 0, -0.6]}, "needs no swing"),
        ("CableRoute-v0", {"sides": [1, 0, 1]}, "sides must be"),
        ("CableRoute-v0", {"parameters": {"peg0": [0.5, 0]}}, "peg0 must be from"),
        ("CableThread-v0", {"parameters": {"eyelet": [1, 0, 0.33]}}, "eyelet must be from"),
    ],
)
def test_a_goal_that_cannot_be_reached_is_refused_with_the_reason(name, options, reason):
    with pytest.raises(BadInput, match=reason):
        gym.make(name).reset(seed=0, options=options)


@pytest.mark.parametrize("name", GOAL_TASKS)
def test_the_goal_observation_gives_the_reward_that_compute_reward_does(name):
    env = GoalObservation(gym.make(name, horizon=0.5))
    with pytest.warns(UserWarning, match="unwrapped"):
        check_env(env, skip_render_check=True)
    first, other = env.reset(seed=1)[0], env.reset(seed=0)[0]
    seen, reward, *_, info = env.step(env.action_space.sample())
    assert reward == env.compute_reward(seen["achieved_goal"], seen["desired_goal"], info) == -1
    desired = np.array([first["desired_goal"], other["desired_goal"], seen["achieved_goal"]])
    assert env.compute_reward(desired[[0, 0, 2]], desired, [{}] * 3).tolist() == [0, -1, 0]


def test_the_goal_observations_reward_is_zero_at_a_success():
    env = GoalObservation(gym.make("CableShape-v0", gripper_mass=10))
    env.reset(seed=0)
    env.unwrapped.batch.worlds["shape"] = env.unwrapped.batch.worlds["points"][0, :, :2]
    while not any((result := env.step(np.zeros(4)))[2:4]):
        pass
    assert (result[1], result[4]["is_success"]) == (0, True)


def test_a_task_with_no_goal_is_refused():
    with pytest.raises(BadInput, match="task with a goal"):
        GoalObservation(gym.make("CableThread-v0"))


@pytest.mark.parametrize("name", GOAL_TASKS)
def test_hindsight_replay_turns_failed_episodes_into_rewards(name):
    sb3 = pytest.importorskip("stable_baselines3")
    env = GoalObservation(gym.make(name, horizon=0.5))
    settings = {"learning_starts": 28, "buffer_size": 100, "batch_size": 16, "policy_kwargs": {"net_arch": [16]}}
    learner = sb3.SAC(
        "MultiInputPolicy", env, replay_buffer_class=sb3.HerReplayBuffer, seed=0, device="cpu", **settings
    )
    buffer = learner.learn(32).replay_buffer
    assert (buffer.rewards[:32] == -1).all()
    assert set(buffer.sample(200).rewards.ravel().tolist()) == {-1, 0}
