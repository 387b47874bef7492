"""Which task a model's environment is, and in what config."""

import sys
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import WrapperSpec
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers import NormalizeReward, RecordEpisodeStatistics, RecordVideo, TimeLimit
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv

from simlab.envs.assets import Assets, read_config
from simlab.envs.parts import TrainingDefaults, part
from simlab.envs.task_batch import TaskBatch
from simlab.errors import BadInput
from simlab.registry import TASKS, task_class
from simlab.rl.vec_env import SimlabVecEnv

HARMLESS = (Monitor, RecordEpisodeStatistics, RecordVideo, TimeLimit, NormalizeReward, gymnasium.RewardWrapper)
"""Gymnasium wrappers that change neither observations nor actions."""
NOT_CONFIG = {"render_mode", "threads"}


class ModelEnvironment(NamedTuple):
    task: str | None = None
    """None unless it is registered."""
    config: dict[str, Any] = {}
    assets: Assets = {}


def read_environment(env: VecEnv | None) -> ModelEnvironment:
    if env is None:
        return ModelEnvironment()
    if isinstance(native := env.unwrapped, SimlabVecEnv):
        assets = native.task.assets if isinstance(native.batch, TaskBatch) else {}
        found = ModelEnvironment(native.batch.name, native.config.plain(), assets)
    else:
        found = _from_gymnasium(env.unwrapped)
    if found.task and (forced := part(TrainingDefaults, task_class(found.task)).training_config):
        config = read_config(found.task, found.config, found.assets)[0].plain()
        if any(config[field] != value for field, value in forced.items()):
            raise BadInput(f"the model may have seen the held-out part of {found.task}; train with {forced}")
    return found


def _from_gymnasium(env: VecEnv) -> ModelEnvironment:
    spec = env.get_attr("spec", 0)[0] if env.has_attr("spec") else None
    if spec is None or spec.id not in gymnasium.registry:
        kinds = gymnasium.ObservationWrapper, gymnasium.ActionWrapper
        _refuse([kind.__name__ for kind in kinds if any(env.env_is_wrapped(kind))])
        return ModelEnvironment()
    registered = gymnasium.spec(spec.id)
    _refuse([one.name for one in spec.additional_wrappers[len(registered.additional_wrappers) :] if not _harmless(one)])
    config = {
        name: value
        for name, value in spec.kwargs.items()
        if name not in NOT_CONFIG
        and not (name in registered.kwargs and data_equivalence(value, registered.kwargs[name]))
    }
    if spec.max_episode_steps != registered.max_episode_steps and spec.id not in TASKS:
        config["max_episode_steps"] = spec.max_episode_steps
    return ModelEnvironment(spec.id, config, config.pop("assets", None) or {})


def _harmless(wrapper: WrapperSpec) -> bool:
    module, _, name = wrapper.entry_point.partition(":")
    return issubclass(getattr(sys.modules.get(module), name, object), HARMLESS)


def _refuse(wrappers: list[str]) -> None:
    if wrappers:
        raise BadInput(
            f"the wrapper {wrappers[0]} may change observations or actions, and a pack could not repeat that; register "
            "the wrapped environment under an ID of its own, or if it changes neither, give the model the bare one"
        )
