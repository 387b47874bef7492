"""From a briefly trained model to a pack that needs no torch."""

import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor, VecNormalize
from torch import nn

from simlab import BadInput
from simlab.rl import SimlabVecEnv, freeze_policy

CABLE, QUICK = "CableEndReach-v0", {"horizon": 0.2, "settle": 0.1, "points": 7}


def cables():
    return SimlabVecEnv(CABLE, 4, threads=1, **QUICK)


def trained(env, seed=3, **options):
    """The last layer is scaled up, so that the actions fill their range and some are clipped."""
    model = PPO("MlpPolicy", env, n_steps=8, batch_size=32, n_epochs=1, seed=seed, **options).learn(64)
    with torch.no_grad():
        model.policy.action_net.weight *= 100
    return model


def training_record(result):
    return json.loads(result.pack.members["training.json"])["search"]


@pytest.fixture(scope="module")
def model():
    return trained(VecNormalize(VecMonitor(cables())))


@pytest.mark.parametrize(
    ("wrap", "options", "controller"),
    [
        (VecNormalize, {}, "mlp:64,64:tanh"),
        (lambda env: VecMonitor(VecNormalize(env, clip_obs=0.5, epsilon=1e-3)), {"use_sde": True}, "mlp:64,64:tanh"),
        (lambda env: VecNormalize(env, norm_obs=False), {"policy_kwargs": {"net_arch": []}}, "mlp::tanh"),
        (
            VecMonitor,
            {"policy_kwargs": {"net_arch": {"pi": [9, 5, 7], "vf": [4]}, "activation_fn": nn.ReLU}},
            "mlp:9,5,7:relu",
        ),
    ],
)
def test_the_pack_gives_the_torch_policys_actions(wrap, options, controller):
    model = trained(wrap(cables()), **options)
    skill = freeze_policy(model, eval_seeds=200).skill
    observations = cables().reset().repeat(50, axis=0)
    observations += np.random.default_rng(0).normal(size=observations.shape) * np.geomspace(1e-4, 1, 200)[:, None]
    scaler = model.get_vec_normalize_env()
    expected, _ = model.predict(scaler.normalize_obs(observations) if scaler else observations, deterministic=True)
    assert skill.spec.controller == controller
    assert np.ptp(expected) > 0.1
    np.testing.assert_allclose(skill(observations), expected, atol=1e-5)


def test_a_signed_pack_loads_and_verifies_with_neither_torch_nor_pickle(model, tmp_path):
    key = Ed25519PrivateKey.generate().private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
    )
    (tmp_path / "key.pem").write_bytes(key)
    result = freeze_policy(model, eval_seeds="200-201", sign=tmp_path / "key.pem", output=tmp_path / "out")
    assert "signature.json" in result.pack.members
    code = """
import sys
sys.modules["torch"] = sys.modules["stable_baselines3"] = None
sys.addaudithook(lambda event, _: event == "pickle.find_class" and print("unpickled"))
import simlab
skill = simlab.load_skill(sys.argv[1])
print(simlab.verify_pack(sys.argv[1]).reproduction.status, skill(skill.make_env().reset(seed=0)[0]).shape)
"""
    command = [sys.executable, "-c", code, tmp_path / "out" / "skill-pack.zip"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "passed (3,)\n"
    with pytest.raises(BadInput, match=r"skill-pack\.zip"):
        freeze_policy(model, output=tmp_path / "out")


def test_the_pack_says_how_it_was_trained_and_refuses_those_seeds_as_held_out(model):
    result = freeze_policy(model, eval_seeds="7-8")
    record = training_record(result)
    assert result.skill.spec.training_seeds == [3, 4, 5, 6]
    assert [episode.seed for episode in result.episodes] == [7, 8]
    assert result.skill.spec.config["points"] == 7
    assert record["seed"] == 3 and record["optimiser"].startswith("PPO") and record["optimiser"].endswith(" 64 steps")
    with pytest.raises(BadInput, match="seeds 5-6 are both"):
        freeze_policy(model, eval_seeds="5-9")


def test_an_unseeded_model_is_recorded_as_such():
    env = cables()
    result = freeze_policy(A2C("MlpPolicy", env).learn(20), eval_seeds=0)
    assert set(result.skill.spec.training_seeds) == env.seeds_used and len(env.seeds_used) == 4
    assert training_record(result)["optimiser"].endswith("20 steps, unseeded")


def test_a_loaded_model_needs_its_scaling_and_seeds_and_then_gives_the_same_policy(model, tmp_path):
    model.save(tmp_path / "model.zip")
    model.get_vec_normalize_env().save(tmp_path / "scaling.pkl")
    with pytest.raises(BadInput, match="VecNormalize that its environment lacks"):
        freeze_policy(PPO.load(tmp_path / "model.zip", cables()), seeds="3-6")
    with pytest.raises(BadInput, match="has seen no observations"):
        freeze_policy(PPO.load(tmp_path / "model.zip", VecNormalize(cables())), seeds="3-6")
    loaded = PPO.load(tmp_path / "model.zip", VecNormalize.load(tmp_path / "scaling.pkl", cables()))
    with pytest.raises(BadInput, match="give the seeds"):
        freeze_policy(loaded)
    again = freeze_policy(loaded, seeds="3-6", eval_seeds=200)
    assert again.pack.members["policy.json"] == freeze_policy(model, eval_seeds=200).pack.members["policy.json"]


def test_a_task_with_drive_gains_keeps_those_that_it_trained_with():
    result = freeze_policy(trained(SimlabVecEnv("PandaTracking-v0", 4, kp=300.0)), eval_seeds=200)
    assert result.parameters["kp"] == 300


def test_a_model_that_trained_on_a_tasks_held_out_part_is_refused():
    with pytest.raises(BadInput, match="held-out part"):
        freeze_policy(PPO("MlpPolicy", SimlabVecEnv("HugTracking-v0", split="held_out")), seeds=0)


class Doubled(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: PPO("MlpPolicy", cables(), policy_kwargs={"activation_fn": nn.ELU}), "activation .*ELU"),
        (lambda: PPO("MlpPolicy", cables(), policy_kwargs={"features_extractor_class": Doubled}), "extractor Doubled"),
        (lambda: PPO("MlpPolicy", VecNormalize(VecFrameStack(cables(), 2))), "VecFrameStack may change"),
        (lambda: PPO("MlpPolicy", VecNormalize(VecNormalize(cables()))), "more than one VecNormalize"),
        (lambda: PPO("MlpPolicy", gym.make(CABLE)), "must be a SimlabVecEnv"),
        (lambda: PPO("MlpPolicy", cables()), "has not learned"),
        (lambda: "model.zip", "not a str"),
    ],
)
def test_what_a_pack_cannot_repeat_is_refused(make, cause):
    with pytest.raises(BadInput, match=cause):
        freeze_policy(make())
