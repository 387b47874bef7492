"""Reads a trained policy, and the wrappers that it saw the task through, as the `mlp` controller."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete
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
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from simlab.arrays import Floats
from simlab.controllers.mlp import LARGEST_SCALE
from simlab.envs.parts import ActionSpace, part
from simlab.errors import BadInput

ACTIVATIONS: dict[object, str] = {nn.Tanh: "tanh", nn.ReLU: "relu"}
OR_ONNX = "or export the policy to ONNX and pack that"
HARMLESS_WRAPPERS = (VecMonitor, VecCheckNan, VecVideoRecorder)
"""The wrappers that change neither observations nor actions."""


class MlpWeights(NamedTuple):
    controller: str
    weights: dict[str, Floats]


def read_network(policy: BasePolicy) -> MlpWeights:
    """The policy's deterministic action. Its critic and its exploration noise are left behind."""
    extractor, modules = _actor(policy)
    if type(extractor) is not FlattenExtractor:
        name = type(extractor).__name__
        raise BadInput(f"mlp cannot represent the features extractor {name}; train with the default one, {OR_ONNX}")
    if (activation := ACTIVATIONS.get(policy.activation_fn)) is None:
        raise BadInput(
            f"mlp cannot represent the activation {policy.activation_fn!r}; train with nn.Tanh or nn.ReLU, {OR_ONNX}"
        )

    layers: list[tuple[Floats, Floats]] = []
    for module in (inner for outer in modules for inner in outer.modules() if type(inner) is not nn.Sequential):
        if type(module) is nn.Linear:
            layers.append((module.weight.double().numpy(force=True), module.bias.double().numpy(force=True)))
        elif type(module) is nn.Hardtanh and activation == "relu":
            layers[-1:] = _clipped(*layers[-1], module.max_val)
        elif type(module) not in ACTIVATIONS:
            raise BadInput(f"mlp cannot represent the layer {type(module).__name__} here; train without it, {OR_ONNX}")
    widths = ",".join(str(len(bias)) for _, bias in layers[:-1])
    weights = {
        f"{name}{index}": array
        for index, layer in enumerate(layers)
        for name, array in zip(("weight", "bias"), layer, strict=True)
    }
    return MlpWeights(f"mlp:{widths}:{activation}{':squash' * policy.squash_output}", weights)


def _actor(policy: BasePolicy) -> tuple[nn.Module, list[nn.Module]]:
    """Its features extractor, and the layers after that."""
    if type(policy) is ActorCriticPolicy:
        return policy.pi_features_extractor, [policy.mlp_extractor.policy_net, policy.action_net]
    if type(policy) is SACPolicy:
        return policy.actor.features_extractor, [policy.actor.latent_pi, policy.actor.mu]
    if type(policy) is TD3Policy:
        return policy.actor.features_extractor, [policy.actor.mu]
    if type(policy) is DQNPolicy:
        return policy.q_net.features_extractor, [policy.q_net.q_net]
    raise BadInput(f'mlp cannot represent a {type(policy).__name__}; train with "MlpPolicy", {OR_ONNX}')


def _clipped(weight: Floats, bias: Floats, limit: float) -> list[tuple[Floats, Floats]]:
    """SAC with gSDE clips its last layer, and clip(x, ±limit) is relu(x + limit) − relu(x − limit) − limit."""
    both = np.vstack([weight, weight]), np.concatenate([bias + limit, bias - limit])
    return [both, (np.hstack([np.eye(len(bias)), -np.eye(len(bias))]), np.full(len(bias), -limit))]


def check_spaces(policy: BasePolicy, task: Any) -> None:
    seen, acts, (low, high, choices) = policy.observation_space, policy.action_space, part(ActionSpace, task)
    if not isinstance(seen, Box) or seen.low.size != task.observation.size:
        raise BadInput(f"it observes {seen!s:.120}, but an observation has {task.observation.size} numbers")
    size = task.action_size
    if choices:
        suits = isinstance(acts, Discrete) and (acts.n, acts.start) == (choices, np.ravel(low)[0])
    elif isinstance(acts, Box) and acts.low.size == size:
        suits = np.allclose([acts.low.ravel() - low, acts.high.ravel() - high], 0, atol=1e-6)
    else:
        suits = False
    if not suits:
        wanted = f"one of {choices} choices" if choices else f"{size} numbers from {low} to {high}"
        raise BadInput(f"it acts in {acts!s:.120}, but an action is {wanted:.200}")


def read_scaling(env: VecEnv | None) -> dict[str, Floats | float]:
    """The mean, scale and clip that the wrappers round a batch now apply to its observations."""
    scalings: list[dict[str, Floats | float]] = []
    is_blank = False
    while isinstance(env, VecEnvWrapper):
        if type(env) not in (VecNormalize, *HARMLESS_WRAPPERS):
            known = ", ".join(wrapper.__name__ for wrapper in (VecNormalize, *HARMLESS_WRAPPERS))
            raise BadInput(
                f"{type(env).__name__} may change observations or actions, and a pack could not repeat that; "
                f"it can be frozen through {known}"
            )
        if isinstance(env, VecNormalize) and env.norm_obs:
            assert not isinstance(env.obs_rms, dict)  # such a policy has another extractor
            is_blank = env.obs_rms.count < 1 and not env.obs_rms.mean.any() and np.all(env.obs_rms.var == 1)
            scale = np.sqrt(env.obs_rms.var + env.epsilon)
            scalings.append({"mean": env.obs_rms.mean, "scale": scale, "clip": min(env.clip_obs, LARGEST_SCALE)})
        env = env.venv
    if len(scalings) > 1:
        raise BadInput("mlp scales its observations once, but more than one VecNormalize does here; train with one")
    if is_blank:
        raise BadInput("the model's VecNormalize has seen no observations; load its own with VecNormalize.load")
    return scalings[0] if scalings else {"mean": 0.0, "scale": 1.0, "clip": LARGEST_SCALE}
