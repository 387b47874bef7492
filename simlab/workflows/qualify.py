"""The whole qualification of a task: training, its baselines, the numerics, and what each took."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import get_args

import numpy as np

from simlab.arrays import Floats
from simlab.envs.gym_task import GymTask
from simlab.envs.parts import TrainingDefaults, part
from simlab.envs.seeds import Seeds
from simlab.envs.task import Gate
from simlab.errors import BadInput
from simlab.files import PathLike, check_writable
from simlab.packs.manifest import REPLAY
from simlab.packs.skill import Skill
from simlab.physics.drawing.figure import Figure
from simlab.registry import DEFAULT_TASK, task_class
from simlab.replay import embedded_data, render_replay
from simlab.tuning.evaluation import verdict
from simlab.tuning.evidence import Verdict
from simlab.tuning.trainer import TrainingProgress
from simlab.workflows.evaluate import evaluate
from simlab.workflows.result import Result
from simlab.workflows.train import FILES, train

POSES, CAPSULES = "scene/body/poses", "scene/body/capsules"
HALF_STEP_SHARE = 0.01
"""Halving the time step may move the body by this share of its length."""
LENGTH_SHARE = 1e-5
"""The body's length may change by this share, which is near what the traces' single precision shows."""
FIXED_ACTION, FIXED_ACTIONS = 0.1, 12

EPISODES = "the frozen controller on the held-out seeds, with settling and traces"
SCOPES = {
    "search": "loading the engine, then every candidate on every training seed, with settling",
    "freeze": "the result, the baseline and the controls on the held-out seeds, then the replay and the pack",
    "numerics": "every run that the checks compare, with loading the other engines",
}


def qualify(
    task: str = DEFAULT_TASK,
    *,
    seeds: Seeds | None = None,
    eval_seeds: Seeds | None = None,
    controller: str | None = None,
    output: PathLike | None = None,
    threads: int | None = None,
    progress: Callable[[TrainingProgress], None] | None = None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Result:
    """Train as `train` does, then check the controls and the numerics. The result's `facts` hold those checks."""
    if task_class(task) is GymTask:
        raise BadInput(
            f"simlab knows neither the engine nor the time step of {task}, so it cannot qualify it; use train"
        )
    if output is not None:
        check_writable(Path(output, name) for name in FILES)
    result = train(
        task,
        seeds=seeds,
        eval_seeds=eval_seeds,
        controller=controller,
        threads=threads,
        progress=progress,
        config={**(config or {}), **fields},
    )
    skill, evidence = result.skill, result.evidence
    tolerance = part(TrainingDefaults, task_class(task)).engine_tolerance
    successes = {name: evidence.summary[name].successes for name in evidence.controls}
    checks = [verdict(Gate(f"successes of {name}", 0), count) for name, count in successes.items() if count is not None]
    with result.stopwatch.timing("numerics"):
        runs = _on_each_engine(skill, threads)
        checks += _check_time_step(skill, result, threads)
    for engine, run in runs.items():
        if engine != evidence.engine:
            checks += _compare(f"on {engine}", result, run, tolerance, skill.problem.figure)

    timings = [(stage, result.stopwatch.seconds[stage], scope) for stage, scope in SCOPES.items()]
    timings += [(f"episodes on {name}", run.stopwatch.seconds["episodes"], EPISODES) for name, run in runs.items()]
    result.command = "qualify"
    result.facts |= {
        "passed": evidence.passed and all(check.passed for check in checks),
        "checks": [check.plain() for check in checks],
        "engines": {name: run.evidence.summary["result"].plain() for name, run in runs.items()},
        "timings": [dict(zip(("stage", "seconds", "scope"), timing, strict=True)) for timing in timings],
    }
    page = embedded_data(result.files[REPLAY].decode()) | {"checks": result.facts["checks"]}
    result.files[REPLAY] = render_replay(page).encode()  # the pack's own page knows nothing of the checks
    if output is not None:
        result.save(output)
    return result


def _on_each_engine(skill: Skill, threads: int | None) -> dict[str, Result]:
    """Of those that can run the problem as it is configured."""
    runs, own = {}, skill.evidence.engine
    choices = get_args(type(skill.problem.config).model_fields["engine"].annotation) if own else ()
    for engine in [own] * bool(own) + [choice for choice in choices if choice not in (own, "auto")]:
        with suppress(BadInput):
            runs[str(engine)] = _rerun(skill, threads, engine=engine)
    return runs


def _rerun(skill: Skill, threads: int | None, **changes: object) -> Result:
    return evaluate(skill, seeds=skill.spec.held_out_seeds, threads=threads, config=changes)


def _check_time_step(skill: Skill, result: Result, threads: int | None) -> list[Verdict]:
    """Once under the skill, and once under fixed actions, where no feedback can hide an error."""
    figure = skill.problem.figure
    config, lengths = skill.problem.config, [_lengths(ends) for ends in _bodies(result, figure).values()]
    if skill.spec.controller is None:
        return []  # a problem's recordings are tied to their own time step
    limit = HALF_STEP_SHARE * lengths[0][0] if lengths else 0
    checks = _compare(
        "at half the time step", result, _rerun(skill, threads, timestep=config.timestep / 2), limit, figure
    )
    if not lengths:
        return checks

    def push(timestep: float) -> Result:
        return evaluate(
            lambda seen: np.full((len(seen), skill.task.action_size), FIXED_ACTION),
            skill.spec.task,
            seeds=list(result.traces["result"]),
            batched=True,
            threads=threads,
            config=skill.config | {"timestep": timestep, "horizon": FIXED_ACTIONS * config.control_period, "dwell": 0},
        )

    shift = _separation(push(config.timestep), push(config.timestep / 2), figure)
    stretch = max(np.ptp(length) for length in lengths)
    return [
        *checks,
        verdict(Gate("shift at half the time step, under fixed actions", limit, "m"), shift),
        verdict(Gate("change in length", LENGTH_SHARE * lengths[0][0], "m"), stretch),
    ]


def _compare(how: str, result: Result, other: Result, limit: float, figure: Figure | None) -> list[Verdict]:
    changed = sum(one.reason != two.reason for one, two in zip(result.episodes, other.episodes, strict=True))
    checks = [verdict(Gate(f"outcomes that change {how}", 0), changed)]
    if _bodies(result, figure):
        checks.append(verdict(Gate(f"shift {how}", limit, "m"), _separation(result, other, figure)))
    return checks


def _bodies(result: Result, figure: Figure | None) -> dict[int, Floats]:
    """The ends of the body's links in each traced episode: (frames, links, 2, 3).

    They are the model's, however it is drawn. Only a task with no model is measured by the capsules that it gives.
    """
    bodies = {}
    for seed, trace in result.traces["result"].items():
        if figure and POSES in trace:
            bodies[seed] = figure.link_ends(trace[POSES].astype(float))
        elif CAPSULES in trace:
            bodies[seed] = trace[CAPSULES][..., :6].reshape(len(trace[CAPSULES]), -1, 2, 3).astype(float)
    return {seed: ends for seed, ends in bodies.items() if ends.size}


def _lengths(ends: Floats) -> Floats:
    return np.linalg.norm(ends[:, :, 1] - ends[:, :, 0], axis=-1).sum(axis=-1)


def _separation(one: Result, other: Result, figure: Figure | None) -> float:
    """The farthest apart that any point is, over the frames that both runs have."""
    ours, theirs = _bodies(one, figure), _bodies(other, figure)
    pairs = [zip(ours[seed], theirs[seed], strict=False) for seed in ours.keys() & theirs.keys()]
    return max((np.linalg.norm(a - b, axis=-1).max() for pair in pairs for a, b in pair), default=np.inf)
