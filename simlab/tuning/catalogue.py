"""Sets up the problem of a registered task."""

from collections.abc import Mapping
from itertools import count, islice
from typing import Any

from simlab.envs.assets import Assets
from simlab.envs.seeds import Seeds, format_seeds, parse_seeds
from simlab.envs.task import Task, make_task
from simlab.errors import BadInput, BadPack
from simlab.registry import TASKS
from simlab.tuning.control import Batches, ControlProblem
from simlab.tuning.problem import Problem, ProblemSpec
from simlab.tuning.trials import Trials

FIRST_HELD_OUT_SEED = 200


def make_problem(
    task: str,
    config: Mapping[str, object] | None = None,
    controller: str | None = None,
    training_seeds: Seeds | None = None,
    held_out_seeds: Seeds | None = None,
    threads: int | None = None,
    assets: Assets | None = None,
) -> Problem:
    """By default seeds from 0 train and seeds from 200 are held out, passing over any that the other set has."""
    rules = make_task(task, {**(config or {}), **TASKS[task].held_out_config}, assets)
    return problem_of(rules, controller, training_seeds, held_out_seeds, threads)


def problem_of(
    task: Task[Any],
    controller: str | None = None,
    training_seeds: Seeds | None = None,
    held_out_seeds: Seeds | None = None,
    threads: int | None = None,
) -> Problem:
    """Like `make_problem`, but `evaluate` runs in the task just as it is configured."""
    training = [] if training_seeds is None else parse_seeds(training_seeds, "training seeds")
    held_out = [] if held_out_seeds is None else parse_seeds(held_out_seeds, "held-out seeds")
    held_out = held_out or _unused_seeds(FIRST_HELD_OUT_SEED, task.held_out_seeds, set(training))
    training = training or _unused_seeds(0, task.training_seeds, set(held_out))
    if shared := sorted(set(training) & set(held_out)):
        raise BadInput(f"seeds {format_seeds(shared)} are both training and held-out seeds; the two must not overlap")
    spec = ProblemSpec(
        task=task.name,
        config=task.config.plain(),
        controller=task.baseline if controller == "baseline" else controller or task.controller or task.baseline,
        training_seeds=training,
        held_out_seeds=held_out,
    )
    if not isinstance(task, Trials):
        return ControlProblem(spec, Batches(task, threads))
    if spec.controller != task.baseline:
        raise BadInput(f"{task.name} is a search for parameters, and takes no controller")
    return task.make_problem(spec, threads)


def problem_from(spec: ProblemSpec, assets: Assets, threads: int | None = None) -> Problem:
    """For a spec that was stored. It may be a stranger's, so it may name no file."""
    for field, file in TASKS[spec.task].files.items():
        if file.is_path(spec.config.get(field)):
            raise BadPack(f"its config names a file outside it as its {field}")
    return make_problem(
        spec.task, spec.config, spec.controller, spec.training_seeds, spec.held_out_seeds, threads, assets
    )


def _unused_seeds(first: int, how_many: int, used: set[int]) -> list[int]:
    return list(islice((seed for seed in count(first) if seed not in used), how_many))
