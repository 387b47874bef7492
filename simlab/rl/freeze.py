"""Freezes a trained policy into an ordinary pack."""

from pathlib import Path

import stable_baselines3
from stable_baselines3.common.base_class import BaseAlgorithm

from simlab.envs.parts import TrainingDefaults, part
from simlab.envs.seeds import Seeds, parse_seeds
from simlab.envs.task_batch import TaskBatch
from simlab.errors import BadInput
from simlab.files import PathLike, check_writable
from simlab.packs.signing import read_private_key
from simlab.rl.network import read_network, read_scaling
from simlab.rl.vec_env import SimlabVecEnv
from simlab.tuning.catalogue import make_problem
from simlab.tuning.evidence import SearchHistory
from simlab.workflows.result import Result, Stopwatch
from simlab.workflows.train import FILES, build_result

UNSEEDED = -1


def freeze_policy(
    model: BaseAlgorithm,
    *,
    seeds: Seeds | None = None,
    eval_seeds: Seeds | None = None,
    sign: PathLike | None = None,
    output: PathLike | None = None,
) -> Result:
    """Freeze a model's "MlpPolicy" with its observation scaling, and only then try it on `eval_seeds`.

    The task, its config and the training seeds come from the model's `SimlabVecEnv`. `seeds` adds those that the
    model learned from elsewhere, as before it was saved and loaded. The rest is as in `simlab.train`.
    """
    if not isinstance(model, BaseAlgorithm):
        raise BadInput(f"give a Stable-Baselines3 model, such as a PPO, not a {type(model).__name__}")
    if (env := model.get_env()) is None or not isinstance(native := env.unwrapped, SimlabVecEnv):
        raise BadInput(
            "the model's environment must be a SimlabVecEnv, inside any VecNormalize that it trained with; "
            "give it one with set_env, or load it with env="
        )
    if model._last_original_obs is not None and model.get_vec_normalize_env() is None:
        raise BadInput("the model trained with a VecNormalize that its environment lacks; wrap it in VecNormalize.load")
    if not isinstance(native.batch, TaskBatch):
        raise BadInput(f"{native.batch.name} is a search for parameters, and takes no controller")
    network, scaling, task = read_network(model.policy), read_scaling(env), native.task
    config, forced = native.batch.config.plain(), part(TrainingDefaults, task).training_config
    if any(config[field] != value for field, value in forced.items()):
        raise BadInput(f"the model may have seen the held-out part of {task.name}; train with {forced}")
    training_seeds = _training_seeds(model, native, seeds)
    problem = make_problem(task.name, config, network.controller, training_seeds, eval_seeds, assets=task.assets)
    start = problem.parameters.values(problem.parameters.start)  # model parameters that the task tunes stay as set
    parameters = problem.parameters.vector(start | network.weights | scaling)
    key = None if sign is None else read_private_key(sign)
    if output is not None:
        check_writable(Path(output, name) for name in FILES)

    result = build_result("train", problem, parameters, _record(model), Stopwatch(), key)
    if output is not None:
        result.save(output)
    return result


def _training_seeds(model: BaseAlgorithm, env: SimlabVecEnv, others: Seeds | None) -> list[int]:
    if others is not None:
        return sorted(env.seeds_used.union(parse_seeds(others, "training seeds")))
    if not model.num_timesteps:
        raise BadInput("the model has not learned yet; call its learn first, or give the seeds that it learned from")
    if env.steps_taken < model.num_timesteps:
        raise BadInput(
            f"the model learned from {model.num_timesteps:,} steps, but its environment took {env.steps_taken:,}; "
            'give the seeds of the rest, such as seeds="0-63" for a model that had seed=0 and 64 worlds'
        )
    return sorted(env.seeds_used)


def _record(model: BaseAlgorithm) -> SearchHistory:
    """Learning scores no candidates on the training seeds, so there are no rounds, and one candidate: this."""
    method = f"{type(model).__name__} of Stable-Baselines3 {stable_baselines3.__version__}"
    return SearchHistory(
        optimiser=f"{method}, {model.num_timesteps:,} steps{', unseeded' if model.seed is None else ''}",
        seed=UNSEEDED if model.seed is None else int(model.seed),
        candidates=1,
        rounds=[],
    )
