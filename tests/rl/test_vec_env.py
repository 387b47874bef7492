"""`SimlabVecEnv` beside `DummyVecEnv` over `gym.make`, which is what Stable-Baselines3 expects."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from simlab import BadInput
from simlab.physics.cable.model import ANCHOR
from simlab.rl import SimlabVecEnv

CABLE, WORLDS = "CableEndReach-v0", 3
QUICK = {"horizon": 0.4, "dwell": 0.04, "settle": 0.1}
GOAL = ANCHOR + np.array([0.3, 0.1, 0])


def pair(task=CABLE, **config):
    envs = SimlabVecEnv(task, WORLDS, **config), DummyVecEnv([lambda: gym.make(task, **config)] * WORLDS)
    assert envs[0].seed(7) == envs[1].seed(7)
    return envs


def same(ours, theirs):
    return data_equivalence(ours, theirs, exact=True)


def play_alike(ours, theirs, act, steps):
    """The reasons that were seen."""
    observations, reasons = ours.reset(), set()
    assert same(observations, theirs.reset())
    for _ in range(steps):
        actions = act(observations)
        step = observations, _, _, infos = ours.step(actions)
        assert same(step, theirs.step(actions))
        assert same(ours.reset_infos, theirs.reset_infos)
        reasons |= {info["reason"] for info in infos}
    return reasons


@pytest.mark.parametrize(
    ("config", "reasons"),
    [({"settle": 1.0, "tolerance": 0.06}, {"running", "success", "timeout"}), ({"workspace": 0.98}, {"workspace"})],
)
def test_successes_timeouts_and_failures_come_as_from_separate_environments(config, reasons):
    ours, theirs = pair(**QUICK | config)

    def act(observations):
        seen = ours.split(observations)
        actions = 10 * (seen["target"] - seen["tip_position"]) - 0.3 * seen["tip_velocity"]
        actions[1] = 0
        return actions.astype(np.float32)

    assert play_alike(ours, theirs, act, 45) >= reasons
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert same(ours.reset(), theirs.reset())


@pytest.mark.parametrize(("task", "config"), [("CableEndReachHard-v0", QUICK), ("PandaTracking-v0", {})])
def test_other_tasks_come_alike_through_vec_normalize(task, config):
    ours, theirs = map(VecNormalize, pair(task, **config))
    rng = np.random.default_rng(0)
    play_alike(ours, theirs, lambda _: rng.uniform(-0.2, 0.2, (WORLDS, *ours.action_space.shape)), 25)
    assert same(ours.obs_rms.mean, theirs.obs_rms.mean)


@pytest.mark.parametrize("options", [{"target": GOAL}, [{"target": GOAL}, {}, {"parameters": {"length": 0.45}}]])
def test_options_and_seeds_last_for_one_reset(options):
    ours, theirs = pair(**QUICK)
    ours.reset(), theirs.reset()
    for env in (ours, theirs):
        env.seed(20)
        env.set_options(options)
    first, second = ours.reset(), ours.reset()
    assert same((first, second), (theirs.reset(), theirs.reset()))
    assert same(ours.split(first)["target"][0], GOAL)
    assert not same(ours.split(second)["target"][0], ours.split(first)["target"][0])
    assert ours.seeds_used == {7, 8, 9, 20, 21, 22}


def test_evaluate_policy_sees_the_same_episodes_through_vec_monitor():
    ours, theirs = map(VecMonitor, pair(**QUICK))
    model = PPO("MlpPolicy", SimlabVecEnv(CABLE, **QUICK), seed=0)
    returns, lengths = evaluate_policy(model, ours, 6, return_episode_rewards=True)
    assert (returns, lengths) == evaluate_policy(model, theirs, 6, return_episode_rewards=True)
    assert len(set(returns)) == 6


def test_attributes_and_methods_are_each_worlds():
    ours, theirs = pair(**QUICK)
    for env in (ours, theirs):
        env.reset()
        env.set_attr("label", "left", [0, 2])
    for ask in (
        lambda env: env.get_attr("label", [2, 0]),
        lambda env: env.get_attr("config", 1),
        lambda env: env.get_attr("render_mode"),
        lambda env: [env.has_attr("label"), env.has_attr("action_space"), env.has_attr("nothing")],
        lambda env: env.env_is_wrapped(Monitor, [0, 1]),
    ):
        assert ask(ours) == ask(theirs)
    assert same(*(env.env_method("reset", seed=99, indices=-1) for env in (ours, theirs)))
    assert same(*(env.step(np.zeros((WORLDS, 3))) for env in (ours, theirs)))
    assert 99 in ours.seeds_used
    with pytest.raises(BadInput, match="give config fields to SimlabVecEnv"):
        ours.set_attr("tolerance", 0.1)
    with pytest.raises(AttributeError, match="it has render, reset"):
        ours.env_method("step")


def test_rendering_tiles_the_same_pictures():
    ours, theirs = pair(**QUICK, render_mode="rgb_array")
    ours.reset(), theirs.reset()
    picture = ours.render()
    assert same(picture, theirs.render()) and picture.std() > 0
    assert ours.metadata == theirs.metadata


def test_unseeded_worlds_differ_and_their_seeds_are_known():
    env = SimlabVecEnv(CABLE, WORLDS, **QUICK)
    observations = env.reset()
    replayed = [gym.make(CABLE, **QUICK).reset(seed=seed)[0].tolist() for seed in env.seeds_used]
    assert len(replayed) == WORLDS and sorted(replayed) == sorted(observations.tolist())


def test_misuse_is_named():
    env = SimlabVecEnv(CABLE, WORLDS, **QUICK)
    with pytest.raises(ResetNeeded):
        env.step(np.zeros((WORLDS, 3)))
    env.reset()
    with pytest.raises(BadInput, match=r"shape \(3, 3\)"):
        env.step(np.zeros(3))
    env.set_options([{}])
    with pytest.raises(BadInput, match="each of the 3 worlds"):
        env.reset()


def test_simlab_loads_no_torch_and_a_missing_extra_names_its_install_command():
    code = (
        "import sys, simlab; print('torch' in sys.modules); sys.modules['stable_baselines3'] = None; import simlab.rl"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "False\n"
    assert 'pip install ".[rl]"' in done.stderr.splitlines()[-1]
