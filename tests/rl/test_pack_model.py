"""`simlab.pack` with Stable-Baselines3's models."""

import gymnasium as gym
import numpy as np
import pytest

import simlab

pytest.importorskip("stable_baselines3")
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from simlab.rl import SimlabVecEnv, freeze_policy

OFF_POLICY = {"buffer_size": 64, "learning_starts": 8, "batch_size": 4}
SHORT = {"eval_seeds": "200-201", "max_episode_steps": 10}


def small(seed=0):
    return {"policy_kwargs": {"net_arch": [8, 6]}, "seed": seed}  # new each time, since a model writes in it


@pytest.mark.parametrize(
    ("algorithm", "task", "options"),
    [
        (PPO, "Pendulum-v1", {"n_steps": 8, "batch_size": 8}),
        (
            PPO,
            "Pendulum-v1",
            {"n_steps": 8, "batch_size": 8, "use_sde": True, "policy_kwargs": {"squash_output": True}},
        ),
        (A2C, "CartPole-v1", {}),
        (DQN, "Acrobot-v1", OFF_POLICY),
        (SAC, "Pendulum-v1", OFF_POLICY),
        (SAC, "Pendulum-v1", OFF_POLICY | {"use_sde": True, "policy_kwargs": {"net_arch": [8], "clip_mean": 0.2}}),
        (TD3, "Pendulum-v1", OFF_POLICY | {"policy_kwargs": {}}),
        (DDPG, "MountainCarContinuous-v0", OFF_POLICY),
    ],
)
def test_the_pack_acts_as_the_model_does_and_verifies(algorithm, task, options):
    env = VecNormalize(make_vec_env(task, 2, seed=0))
    model = algorithm("MlpPolicy", env, **small() | options).learn(16)
    result = simlab.pack(model, task, **SHORT, output="out")
    seen = env.unnormalize_obs(np.random.default_rng(0).normal(0, 4, (200, *env.observation_space.shape))).astype("f")
    actions = model.predict(env.normalize_obs(seen), deterministic=True)[0]
    np.testing.assert_allclose(result.skill(seen), actions, atol=1e-5)
    assert len(np.unique(actions)) > 1 and simlab.verify_pack("out/skill-pack.zip").passed
    known = {"method": algorithm.__name__, "observation_scaling": "VecNormalize", "training_seeds": "unknown"}
    assert result.report()["origin"].items() >= known.items() and result.skill.spec.training_seeds == []


def test_the_task_and_its_keywords_come_from_the_environment_unless_there_is_none():
    model = SAC("MlpPolicy", gym.make("Pendulum-v1", g=3.0, max_episode_steps=7), **small(), **OFF_POLICY).learn(10)
    assert simlab.pack(model, eval_seeds=0).skill.config == {"g": 3.0, "max_episode_steps": 7}
    model.save("sac.zip")
    with pytest.raises(simlab.BadInput, match="name one"):
        simlab.pack(SAC.load("sac.zip"))
    origin = simlab.pack(SAC.load("sac.zip"), "Pendulum-v1", **SHORT).report()["origin"]
    assert origin["environment"] == "unknown" and origin["observation_scaling"].startswith("unknown")


def test_only_a_simlab_environment_that_saw_all_of_the_training_knows_its_seeds():
    env = SimlabVecEnv("CableEndReach-v0", 2, horizon=0.2)
    model = TD3("MlpPolicy", env, **small(seed=200), **OFF_POLICY).learn(10)
    result = simlab.pack(model)
    assert result.skill.spec.training_seeds == [200, 201] and result.pack == freeze_policy(model).pack
    model.num_timesteps *= 2
    spec = simlab.pack(model).skill.spec
    assert spec.training_seeds == [] and spec.held_out_seeds[0] == 202
    plain = simlab.pack(A2C("MlpPolicy", gym.make("CableEndReach-v0", horizon=0.2)), eval_seeds=0).skill.spec
    assert plain.training_seeds == [] and plain.config["horizon"] == 0.2


@pytest.mark.parametrize(
    ("env", "task", "cause"),
    [
        (lambda: gym.make("Pendulum-v1"), "CartPole-v1", "an observation has 4 numbers"),
        (lambda: gym.make("MountainCar-v0"), "MountainCarContinuous-v0", r"acts in Discrete\(3\)"),
        (lambda: gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")), None, "NormalizeObservation may change"),
        (
            lambda: gym.wrappers.NormalizeObservation(gym.envs.classic_control.CartPoleEnv()),
            "CartPole-v1",
            "may change",
        ),
        (lambda: gym.make("HugTracking-v0", split="held_out"), None, "held-out part"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_with_the_cause(env, task, cause):
    with pytest.raises(simlab.BadInput, match=cause):
        simlab.pack(A2C("MlpPolicy", env()), task)
