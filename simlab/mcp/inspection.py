"""What an agent can learn of a result for free: a picture of an episode, and a frozen skill's failures and limits."""

import math
import secrets
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from simlab.envs.assets import file_fields
from simlab.errors import BadInput
from simlab.interruption import holding
from simlab.mcp import replies
from simlab.mcp.folders import Folders
from simlab.packs.skill import Skill
from simlab.tuning.assessment import evidence_of
from simlab.tuning.control import ControlProblem
from simlab.tuning.evidence import Episode
from simlab.tuning.problem import Problem
from simlab.tuning.traces import Trace
from simlab.workflows.brief import short
from simlab.workflows.moment import worst_moment
from simlab.workflows.result import REPORT
from simlab.workflows.sealed.run import SealedRun
from simlab.workflows.sweep import sweep

MAX_POINTS = 16
"""Of a sweep, so that its reply stays short."""
MAX_FAILURES = 1000
SWEEP_FIGURES = "Each point counts its successes, and its failures by reason. Intervals are 95%"
MOMENT_FIGURES = "Signals at this moment, each at its worst joint or axis. An episode's metrics may differ from them"

Look = tuple[NDArray[Any], dict[str, Any]]


def look_at_training(run: SealedRun, number: int | None, seed: int | None) -> Look:
    """Only at a candidate that was paid for, and only on the training cases."""
    problem, candidate = run.problem, run.candidate(number)[None]
    if seed is not None and not (isinstance(problem, ControlProblem) and seed in problem.spec.training_seeds):
        raise BadInput("before submit, `seed` must be one of a control task's training seeds, or left out")
    with holding(run.busy):
        found = problem.evaluate_training(candidate, traced=not isinstance(problem, ControlProblem))
        evidence = evidence_of(problem, {}, {"result": found})
        place = evidence.worst_first()[0] if seed is None else list(found.cases).index(seed)
        episode = evidence.episodes[place]
        if isinstance(problem, ControlProblem):
            [trace] = problem.in_training.evaluate(candidate, [episode.seed], traced=True).traces
        else:
            trace = found.traces[place]
        picture, facts = _look(problem, episode, trace)
    return picture, facts | ({"seed": None} if problem.hides_truth else {})


def look_at_skill(skill: Skill, seed: int | None) -> Look:
    """By default, at its worst held-out episode."""
    problem, evidence = skill.problem, skill.evidence
    seed = evidence.episodes[evidence.worst_first()[0]].seed if seed is None else seed
    if not isinstance(problem, ControlProblem) and seed not in problem.cases(skill.spec.held_out_seeds):
        raise BadInput(f"{seed} is not one of the pack's cases")
    found = problem.evaluate(problem.parameters.vector(skill.parameters)[None], [seed], traced=True)
    return _look(problem, found.episodes()[0], found.traces[0])


def failures(skill: Skill) -> dict[str, Any]:
    failed = replies.first_seeds(replies.failed_seeds(skill.problem, skill.evidence.episodes), MAX_FAILURES)
    return {"failed": failed, "figures": f"Held-out seeds, up to {MAX_FAILURES:,}"}


def sweep_skill(skill: Skill, vary: Mapping[str, list[Any]], folders: Folders) -> dict[str, Any]:
    if files := vary.keys() & file_fields(skill.spec.task).keys():
        raise BadInput(f"{min(files)} names a file, which cannot be varied here")
    if math.prod(map(len, vary.values())) > MAX_POINTS:
        raise BadInput(f"a sweep may have {MAX_POINTS} points here; give fewer values")
    swept = sweep(skill, vary, output=folders.inside(folders.output / "sweeps" / secrets.token_hex(6)))
    rows = [
        row["values"] | {"passed": row["passed"], **replies.brief_summary(row["summary"]), **row["failures"]}
        for row in swept.rows
    ]
    return {"sweep": rows, "figures": SWEEP_FIGURES, "path": swept.report()["files"][REPORT]}


def _look(problem: Problem[Any], episode: Episode, trace: Trace) -> Look:
    picture, time, signals = worst_moment(problem, episode, trace)
    facts = {"seed": episode.seed, "reason": episode.reason, "seconds_into_episode": short(time)}
    return picture, facts | {name: short(value, 3) for name, value in signals.items()}
