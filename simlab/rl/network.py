"""Reads a trained policy, and the wrappers that it saw the task through, as the `mlp` controller."""

from typing import NamedTuple

import numpy as np
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
)
from torch import nn

from simlab.arrays import Floats
from simlab.controllers.mlp import LARGEST_SCALE
from simlab.errors import BadInput

ACTIVATIONS: dict[type, str] = {nn.Tanh: "tanh", nn.ReLU: "relu"}
ONLOOKERS = (VecMonitor, VecCheckNan, VecVideoRecorder)
"""The wrappers that change neither observations nor actions."""


class Network(NamedTuple):
    controller: str
    weights: dict[str, Floats]


def read_network(policy: BasePolicy) -> Network:
    """The policy's deterministic action. Its critic and its exploration noise are left behind."""
    if policy.squash_output:
        raise BadInput(
            "mlp clips its output, but this policy squashes it, as those of SAC and TD3 do; "
            'train PPO or A2C with "MlpPolicy", and without squash_output'
        )
    if type(policy) is not ActorCriticPolicy:
        raise BadInput(f'mlp cannot represent a {type(policy).__name__}; train PPO or A2C with "MlpPolicy"')
    if (extractor := type(policy.pi_features_extractor)) is not FlattenExtractor:
        raise BadInput(f"mlp cannot represent the features extractor {extractor.__name__}; train with the default one")
    if policy.activation_fn not in ACTIVATIONS:
        raise BadInput(f"mlp cannot represent the activation {policy.activation_fn!r}; train with nn.Tanh or nn.ReLU")

    layers = [layer for layer in (*policy.mlp_extractor.policy_net, policy.action_net) if type(layer) is nn.Linear]
    widths = ",".join(str(layer.out_features) for layer in layers[:-1])
    weights = {
        f"{name}{index}": tensor.double().numpy(force=True)
        for index, layer in enumerate(layers)
        for name, tensor in layer.named_parameters()
    }
    return Network(f"mlp:{widths}:{ACTIVATIONS[policy.activation_fn]}", weights)


def read_scaling(env: VecEnv) -> dict[str, Floats | float]:
    """The mean, scale and clip that the wrappers round a batch now apply to its observations."""
    scalings: list[dict[str, Floats | float]] = []
    while isinstance(env, VecEnvWrapper):
        if type(env) not in (VecNormalize, *ONLOOKERS):
            known = ", ".join(wrapper.__name__ for wrapper in (VecNormalize, *ONLOOKERS))
            raise BadInput(
                f"{type(env).__name__} may change observations or actions, and a pack could not repeat that; "
                f"it can be frozen through {known}"
            )
        if isinstance(env, VecNormalize) and env.norm_obs:
            assert not isinstance(env.obs_rms, dict)  # a task's observation is one flat box
            scale = np.sqrt(env.obs_rms.var + env.epsilon)
            scalings.append({"mean": env.obs_rms.mean, "scale": scale, "clip": min(env.clip_obs, LARGEST_SCALE)})
        env = env.venv
    if len(scalings) > 1:
        raise BadInput("mlp scales its observations once, but more than one VecNormalize does here; train with one")
    return scalings[0] if scalings else {"mean": 0.0, "scale": 1.0, "clip": LARGEST_SCALE}
