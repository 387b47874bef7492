"""Sets up the problem of a registered task."""

from collections.abc import Mapping
from itertools import count, islice

from simlab.envs.seeds import Seeds, format_seeds, parse_seeds
from simlab.envs.task import make_task
from simlab.errors import BadInput
from simlab.tuning.control import Batches, ControlProblem
from simlab.tuning.problem import ProblemSpec

FIRST_HELD_OUT_SEED, HELD_OUT_SEEDS = 200, 10


def make_problem(
    task: str,
    config: Mapping[str, object] | None = None,
    controller: str | None = None,
    training_seeds: Seeds | None = None,
    held_out_seeds: Seeds | None = None,
    threads: int | None = None,
) -> ControlProblem:
    """By default seeds from 0 train and ten from 200 are held out, passing over any that the caller gave the other."""
    rules = make_task(task, config)
    training = [] if training_seeds is None else parse_seeds(training_seeds, "training seeds")
    held_out = [] if held_out_seeds is None else parse_seeds(held_out_seeds, "held-out seeds")
    held_out = held_out or _unused_seeds(FIRST_HELD_OUT_SEED, HELD_OUT_SEEDS, set(training))
    training = training or _unused_seeds(0, rules.training_seeds, set(held_out))
    if shared := sorted(set(training) & set(held_out)):
        raise BadInput(f"seeds {format_seeds(shared)} are both training and held-out seeds; the two must not overlap")
    spec = ProblemSpec(
        task=task,
        config=rules.config.plain(),
        controller=rules.baseline if controller in (None, "baseline") else controller,
        training_seeds=training,
        held_out_seeds=held_out,
    )
    return ControlProblem(spec, Batches(rules, threads))


def problem_from(spec: ProblemSpec, threads: int | None = None) -> ControlProblem:
    return make_problem(spec.task, spec.config, spec.controller, spec.training_seeds, spec.held_out_seeds, threads)


def _unused_seeds(first: int, how_many: int, used: set[int]) -> list[int]:
    return list(islice((seed for seed in count(first) if seed not in used), how_many))
