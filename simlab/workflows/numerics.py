"""Whether a skill's results hold at half the time step, and on every engine."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, get_args

import numpy as np

from simlab.arrays import Floats
from simlab.envs.parts import TrainingDefaults, part
from simlab.envs.task import Gate
from simlab.errors import BadInput
from simlab.packs.skill import Skill
from simlab.tuning.assessment import evidence_of, traces_of
from simlab.tuning.control import ControlProblem
from simlab.tuning.evaluation import verdict
from simlab.tuning.evidence import Evidence, Verdict
from simlab.tuning.problem import Baseline, Problem
from simlab.tuning.traces import Trace
from simlab.workflows.result import Stopwatch
from simlab.workflows.stored_policy import StoredPolicy

HALF_STEP_SHARE = 0.01
"""Halving the time step may move the body by this share of its length."""
LENGTH_SHARE = 1e-5
"""The body's length may change by this share."""
FIXED_ACTION, FIXED_ACTIONS = 0.1, 12
MEASURED_EPISODES, MEASURED_FRAMES = 100, 100_000
"""Outcomes are compared on every held-out seed, and the body in as many of the first as these limits allow."""
CENTRE_LINE, POSES, CAPSULES = "signal/centre_line", "scene/body/poses", "scene/body/capsules"


class Rerun(NamedTuple):
    evidence: Evidence
    bodies: list[Floats]
    """The ends of the body's links in each measured episode, (frames, links, 2, 3), in m. Empty if it has no body."""
    is_rigid: bool
    """Whether the links are a model's geoms, whose lengths no error can change."""
    seconds: float


def on_each_engine(skill: Skill, threads: int | None) -> dict[str, Rerun]:
    """Its own engine comes first. One that cannot run the config is left out."""
    if not (own := skill.evidence.engine):
        return {}
    runs = {own: _rerun(skill, threads, {})}
    for engine in get_args(type(skill.problem.config).model_fields["engine"].annotation):
        if engine not in (own, "auto"):
            with suppress(BadInput):
                runs[engine] = _rerun(skill, threads, {"engine": engine})
    return runs


def check_engines(runs: Mapping[str, Rerun], tolerance: float) -> list[Verdict]:
    """Holds each engine to the first, within `tolerance` metres."""
    engines = list(runs)
    return [check for name in engines[1:] for check in _compare(f"on {name}", runs[engines[0]], runs[name], tolerance)]


def check_time_step(skill: Skill, threads: int | None) -> list[Verdict]:
    """Once under the skill, and once under fixed actions, where no feedback can hide an error.

    Sensor noise is turned off, since it is drawn by the physics step and so would differ between the two.
    """
    if not isinstance(skill.problem, ControlProblem):
        return []  # a problem's recordings are tied to their own time step
    config = skill.problem.config
    whole: dict[str, object] = {name: 0 for name, value in config if name.endswith("_noise") and type(value) is float}
    half = whole | {"timestep": config.timestep / 2}
    run = _rerun(skill, threads, whole)
    lengths = [np.linalg.norm(ends[:, :, 1] - ends[:, :, 0], axis=-1).sum(axis=-1) for ends in run.bodies]
    length = lengths[0][0] if lengths else 0
    checks = _compare("at half the time step", run, _rerun(skill, threads, half), HALF_STEP_SHARE * length)
    if not lengths:
        return checks

    def push(observations: Floats) -> Floats:
        return np.full((len(observations), skill.task.action_size), FIXED_ACTION)

    briefly = {"horizon": FIXED_ACTIONS * config.control_period, "dwell": 0}
    shift = _shift(*(_rerun(skill, threads, changes | briefly, push) for changes in (whole, half)))
    checks.append(
        verdict(Gate("shift at half the time step, under fixed actions", HALF_STEP_SHARE * length, "m"), shift)
    )
    if not run.is_rigid:
        checks.append(verdict(Gate("change in length", LENGTH_SHARE * length, "m"), max(map(np.ptp, lengths))))
    return checks


def _rerun(
    skill: Skill, threads: int | None, changes: Mapping[str, object], policy: Callable[[Floats], Floats] | None = None
) -> Rerun:
    """The held-out episodes with `changes` to the config. A `policy` takes the skill's place, in the measured ones."""
    stored, spec, stopwatch = StoredPolicy.read(skill), skill.spec, Stopwatch()
    options = {"training_seeds": spec.training_seeds, "held_out_seeds": spec.held_out_seeds, "threads": threads}
    problem = stored.problem(spec.task, {**spec.config, **changes}, {}, **options)
    if isinstance(problem, ControlProblem) and (centre_line := part(TrainingDefaults, problem.task).centre_line):
        problem.task.plotted = lambda worlds: {"centre_line": np.array(centre_line(worlds))}  # type: ignore[attr-defined]
    entrant, cases = Baseline(problem, stored.candidate_in(problem)), problem.cases(spec.held_out_seeds)
    measured = cases[: np.clip(MEASURED_FRAMES // skill.problem.frames, 1, MEASURED_EPISODES)]
    with stopwatch.timing("episodes"):
        if policy and isinstance(problem, ControlProblem):
            evaluation = problem.evaluate_callable(policy, measured, batched=True)
        else:
            evaluation = problem.evaluate(entrant.candidate[None], cases, traced=len(measured) == len(cases))
        traces = list(traces_of(evaluation, measured, entrant).values())
    return Rerun(
        evidence_of(problem, {}, {"result": evaluation}),
        [ends for trace in traces if (ends := _link_ends(trace, problem)).size],
        is_rigid=all(POSES in trace and CENTRE_LINE not in trace for trace in traces),
        seconds=stopwatch.seconds["episodes"],
    )


def _link_ends(trace: Trace, problem: Problem[Any]) -> Floats:
    """From the task's centre line, or else its model. Only a task with neither is measured by what it draws."""
    if (points := trace.get(CENTRE_LINE)) is not None:
        return np.stack([points[:, :-1], points[:, 1:]], axis=2)
    if POSES in trace and problem.figure:
        return problem.figure.link_ends(trace[POSES].astype(float))
    if (capsules := trace.get(CAPSULES)) is not None:
        return capsules[..., :6].reshape(len(capsules), -1, 2, 3).astype(float)
    return np.zeros(0)


def _compare(how: str, one: Rerun, other: Rerun, limit: float) -> list[Verdict]:
    pairs = zip(one.evidence.episodes, other.evidence.episodes, strict=True)
    checks = [verdict(Gate(f"outcomes that change {how}", 0), sum(a.reason != b.reason for a, b in pairs))]
    if one.bodies:
        checks.append(verdict(Gate(f"shift {how}", limit, "m"), _shift(one, other)))
    return checks


def _shift(one: Rerun, other: Rerun) -> float:
    """The farthest apart that any point is, over the frames that both runs have."""
    pairs = zip(one.bodies, other.bodies, strict=True)
    return max(np.linalg.norm(a[: len(b)] - b[: len(a)], axis=-1).max() for a, b in pairs)
