"""What an agent can learn of a result for free: a picture of an episode, and a sweep of a frozen skill."""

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
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.problem import Problem
from simlab.workflows.brief import short
from simlab.workflows.moment import worst_moment
from simlab.workflows.sealed.run import SealedRun
from simlab.workflows.sweep import sweep

MAX_POINTS = 16
"""Of a sweep, so that its reply stays short."""

Look = tuple[NDArray[Any], dict[str, Any]]


def look_at_training(run: SealedRun, number: int | None, seed: int | None) -> Look:
    """Only at a candidate that was paid for, and only on the training cases."""
    with holding(run.busy):
        found = run.problem.evaluate_training(run.candidate(number)[None], traced=True)
        if seed is not None and not (isinstance(run.problem, ControlProblem) and seed in found.cases):
            raise BadInput("before submit, `seed` must be one of a control task's training seeds, or left out")
        picture, facts = _look(run.problem, found, seed)
    return picture, facts | ({"seed": None} if run.problem.hides_truth else {})


def look_at_skill(skill: Skill, seed: int | None) -> Look:
    """By default, at its worst held-out episode."""
    problem, evidence = skill.problem, skill.evidence
    seed = evidence.episodes[evidence.worst_first()[0]].seed if seed is None else seed
    if not isinstance(problem, ControlProblem) and seed not in problem.cases(skill.spec.held_out_seeds):
        raise BadInput(f"{seed} is not one of the pack's cases")
    return _look(
        problem, problem.evaluate(problem.parameters.vector(skill.parameters)[None], [seed], traced=True), seed
    )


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
    return {"sweep": rows, "path": swept.report()["files"]["report.html"]}


def _look(problem: Problem[Any], found: Evaluation, seed: int | None) -> Look:
    evidence = evidence_of(problem, {}, {"result": found})
    place = evidence.worst_first()[0] if seed is None else list(found.cases).index(seed)
    episode = evidence.episodes[place]
    picture, time, signals = worst_moment(problem, episode, found.traces[place])
    facts = {"seed": episode.seed, "reason": episode.reason, "seconds_into_episode": short(time)}
    return picture, facts | {name: short(value, 3) for name, value in signals.items()}
