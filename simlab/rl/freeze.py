"""Freezes a trained policy into an ordinary pack."""

from typing import Any

import stable_baselines3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from simlab.envs.seeds import Seeds
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.rl.environment import read_environment
from simlab.rl.network import check_spaces, read_network, read_scaling
from simlab.rl.vec_env import SimlabVecEnv
from simlab.tuning.evidence import UNKNOWN, SearchHistory
from simlab.workflows.adopt import ForeignPolicy, adopt
from simlab.workflows.result import Result
from simlab.workflows.stored_policy import StoredPolicy

UNSEEDED = -1


def freeze_policy(
    model: BaseAlgorithm,
    *,
    seeds: Seeds | None = None,
    eval_seeds: Seeds | None = None,
    sign: PathLike | None = None,
    output: PathLike | None = None,
) -> Result:
    """Like `simlab.pack` for a model on a `SimlabVecEnv`, but it insists on knowing every training seed.

    `seeds` adds those that the model learned from elsewhere, as before it was saved and loaded.
    """
    policy = read_model(model, None, native_only=True)
    if seeds is None and not model.num_timesteps:
        raise BadInput("the model has not learned yet; call its learn first, or give the seeds that it learned from")
    if seeds is None and not policy.has_all_seeds:
        raise BadInput(
            f"the model learned from {model.num_timesteps:,} steps, but its environment took fewer; "
            'give the seeds of the rest, such as seeds="0-63" for a model that had seed=0 and 64 worlds'
        )
    return adopt("train", policy, seeds, eval_seeds, sign, output)


def read_model(model: BaseAlgorithm, task: str | None, native_only: bool = False) -> ForeignPolicy:
    """Its deterministic action, with the scaling that its environment now applies, on `task` or else its own."""
    if not isinstance(model, BaseAlgorithm):
        raise BadInput(f"give a Stable-Baselines3 model, such as a PPO, not a {type(model).__name__}")
    env = model.get_env()
    native = env.unwrapped if env and isinstance(env.unwrapped, SimlabVecEnv) else None
    if native_only and native is None:
        raise BadInput(
            "the model's environment must be a SimlabVecEnv, inside any VecNormalize that it trained with; "
            "give it one with set_env or load it with env=, or call simlab.pack, which takes any"
        )
    if _trained_with_scaling(model) and model.get_vec_normalize_env() is None:
        raise BadInput("the model trained with a VecNormalize that its environment lacks; wrap it in VecNormalize.load")
    network, scaling, own = read_network(model.policy), read_scaling(env), read_environment(env)
    if (task := task or own.task) is None:
        raise BadInput("the model has no registered environment that says which task it is for; name one")

    algorithm, library = type(model).__name__, f"Stable-Baselines3 {stable_baselines3.__version__}"
    history = SearchHistory(  # learning scores no candidates on the training seeds, so there is one candidate: this
        optimiser=f"{algorithm} of {library}, {model.num_timesteps:,} steps{', unseeded' * (model.seed is None)}",
        seed=UNSEEDED if model.seed is None else int(model.seed),
        candidates=1,
        rounds=[],
        origin={"kind": "model", "method": algorithm, "loaded_in": library, "environment": own.task or UNKNOWN}
        | _scaling(model),
    )
    values: dict[str, Any] = network.weights | scaling
    return ForeignPolicy(
        StoredPolicy(own.task, network.controller, values, "", f"the {algorithm} model"),
        task,
        history,
        own.config if task == own.task else {},
        own.assets,
        sorted(native.seeds_used) if native else (),
        native is not None and 0 < model.num_timesteps <= native.steps_taken,
        lambda problem: check_spaces(model.policy, problem.task),
    )


def _scaling(model: BaseAlgorithm) -> dict[str, str]:
    if (wrapper := model.get_vec_normalize_env()) and wrapper.norm_obs:
        return {"observation_scaling": "VecNormalize"}
    was_loaded = isinstance(model, OffPolicyAlgorithm) and not (model.replay_buffer and model.replay_buffer.size())
    return {"observation_scaling": f"{UNKNOWN} in training, and none here" if was_loaded else "none"}


def _trained_with_scaling(model: BaseAlgorithm) -> bool:
    """Off-policy algorithms keep an unscaled observation in any case, so they do not tell."""
    return model._last_original_obs is not None and not isinstance(model, OffPolicyAlgorithm)
