"""Sets up the problem of a registered task."""

from collections.abc import Mapping
from itertools import count, islice
from typing import Any

from simlab.envs.assets import Assets, file_fields, read_config
from simlab.envs.config import FIRST_REVISION
from simlab.envs.parts import TrainingDefaults, part
from simlab.envs.seeds import Seeds, format_seeds, parse_seeds
from simlab.errors import BadInput, BadPack
from simlab.registry import task_class
from simlab.tuning.control import ControlProblem
from simlab.tuning.problem import Problem, ProblemSpec

FIRST_HELD_OUT_SEED = 200


def make_problem(
    task: str,
    config: Mapping[str, object] | None = None,
    controller: str | None = None,
    training_seeds: Seeds | None = None,
    held_out_seeds: Seeds | None = None,
    threads: int | None = None,
    assets: Assets | None = None,
    *,
    as_configured: bool = False,
) -> Problem[Any]:
    """By default seeds from 0 train and seeds from 200 are held out, passing over any that the other set has.

    `evaluate` runs in the held-out part of a task that has one, unless it is to run `as_configured`.
    """
    kind = task_class(task)
    defaults = part(TrainingDefaults, kind)
    if not as_configured:
        config = {**defaults.tuning_config, **(config or {}), **defaults.held_out_config}
    source = task, *read_config(task, config or {}, assets)
    training = [] if training_seeds is None else parse_seeds(training_seeds, "training seeds")
    held_out = [] if held_out_seeds is None else parse_seeds(held_out_seeds, "held-out seeds")
    held_out = held_out or _unused_seeds(FIRST_HELD_OUT_SEED, defaults.held_out_seeds, set(training))
    training = training or _unused_seeds(0, defaults.training_seeds, set(held_out))
    if shared := sorted(set(training) & set(held_out)):
        raise BadInput(f"seeds {format_seeds(shared)} are both training and held-out seeds; the two must not overlap")
    if issubclass(kind, Problem):
        if controller not in (None, "baseline"):
            raise BadInput(f"{task} is a search for parameters, and takes no controller; try candidates with gym.make")
        return kind.with_seeds(*source, training, held_out, threads)
    rules = kind(*source)
    defaults = part(TrainingDefaults, rules)
    controller = defaults.baseline if controller == "baseline" else controller or _usual_controller(defaults)
    spec = ProblemSpec(
        task=task, config=rules.config.plain(), controller=controller, training_seeds=training, held_out_seeds=held_out
    )
    return ControlProblem(spec, rules, threads)


def stored_problem(spec: ProblemSpec, assets: Assets, threads: int | None = None) -> Problem[Any]:
    """Under the rules that the spec was stored with. It may be a stranger's, so it may name no file."""
    for field, file in file_fields(spec.task).items():
        if file.is_path(spec.config.get(field)):
            raise BadPack(f"its config names a file outside it as its {field}")
    config = FIRST_REVISION | spec.config
    seeds = spec.training_seeds or None, spec.held_out_seeds or None
    problem = make_problem(spec.task, config, spec.controller, *seeds, threads, assets)
    return problem if spec.training_seeds else with_unknown_training(problem)


def with_unknown_training(problem: Problem[Any]) -> Problem[Any]:
    """For a policy that came from elsewhere: it has no training seeds."""
    if not isinstance(problem, ControlProblem):
        raise BadInput(f"{problem.spec.task} is a search for parameters, and needs its training seeds")
    problem.spec = problem.spec.model_copy(update={"training_seeds": []})
    return problem


def _usual_controller(defaults: TrainingDefaults) -> str:
    has_nothing_to_tune = defaults.baseline == "zero" and not defaults.tuned.layout.size
    return defaults.controller or ("mlp" if has_nothing_to_tune else defaults.baseline)


def _unused_seeds(first: int, how_many: int, used: set[int]) -> list[int]:
    return list(islice((seed for seed in count(first) if seed not in used), how_many))
