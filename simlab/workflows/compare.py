"""Several packs on the same fresh seeds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from simlab.envs.seeds import Seeds
from simlab.errors import BadInput
from simlab.files import Output, PathLike
from simlab.interruption import StageProgress
from simlab.packs.skill import Skill
from simlab.tuning.evaluation import Evaluation
from simlab.tuning.evidence import Evidence
from simlab.workflows.result import Stopwatch
from simlab.workflows.retest import (
    Retest,
    check_output,
    driving_skill,
    fresh_seeds,
    row_of,
    run_each,
    seed_cautions,
    shared_labels,
    skill_in,
)

MAX_PACKS = 32


def compare(
    *packs: Skill | PathLike | Sequence[Skill | PathLike],
    task: str | None = None,
    seeds: Seeds | None = None,
    output: Output | None = None,
    threads: int | None = None,
    ray: str | None = None,
    progress: StageProgress = lambda stage, share: None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Retest:
    """Run packs on the same seeds in the same conditions, and pair each with the first.

    Args:
        *packs: From 2 to 32 skills or paths of packs, or a list of them.
        task: The task to run them in. It is needed only if they are of different tasks.
        seeds: By default, 100 from 10,000 on that no pack was trained or tested on.
        output: A folder for report.html and run.json, or a function that makes one. Otherwise, call `save`.
        threads: How many to use; by default all cores. No result depends on it.
        ray: The HOST:PORT of a Ray cluster to run the episodes on.
        progress: Is called with the name of each stage, and the share of the work that is done.
        config: Config fields, over those of the first pack.
        **fields: More config fields, over those in `config`.

    Returns:
        A result with one of its `rows` for each pack. A row's `difference` is that pack minus the first.
    """
    given = [one for some in packs for one in ([some] if isinstance(some, Skill | str | os.PathLike) else some)]
    if not 2 <= len(given) <= MAX_PACKS:
        raise BadInput(f"give from 2 to {MAX_PACKS} packs to compare, not {len(given)}")
    check_output(output)
    skills = [driving_skill(one) for one in given]
    names = [f"pack {number}" if isinstance(one, Skill) else str(one) for number, one in enumerate(given, 1)]
    if task is None and len(tasks := dict.fromkeys(skill.spec.task for skill in skills)) > 1:
        raise BadInput(f"the packs are of different tasks, {' and '.join(tasks)}; choose one for all with --task")
    task, cases = task or skills[0].spec.task, fresh_seeds(skills, seeds)
    host = next((skill for skill in skills if skill.spec.task == task), None)
    conditions = {**(host.spec.config if host else {}), **(config or {}), **fields}

    entrants, cautions = [], []
    for name, skill in zip(names, skills, strict=True):
        try:
            entrants.append(skill_in(skill, task, conditions, host.pack.members if host else {}, threads))
        except BadInput as error:
            raise BadInput(f"{name} cannot run in the conditions of the comparison: {error}") from None
        cautions.append(skill.cautions(entrants[-1].problem) + seed_cautions(skill, cases))
    facts = {"task": task, "config": entrants[0].problem.spec.config, "seeds": cases}

    stopwatch = Stopwatch()
    with stopwatch.timing("episodes"):
        runs = list(run_each(entrants, cases, ray, progress))
    rows: list[dict[str, Any]] = [
        {"pack": name, "digest": skill.pack.digest, "controller": skill.spec.controller}
        | row_of(run[1].model_copy(update={"labels": run[1].labels + own}))
        | {"difference": None if run is runs[0] else _difference(run, runs[0]), "episodes": run[1].plain()["episodes"]}
        for name, skill, own, run in zip(names, skills, cautions, runs, strict=True)
    ]
    labels = shared_labels(rows)
    labels += [f"{row['pack']}: {label}" for row in rows for label in row["labels"] if label not in labels]
    facts |= {"judged_by": runs[0][1].judged_by, "rows": rows, "labels": labels}
    return Retest("compare", facts, stopwatch).saved(output)


def _difference(run: tuple[Evaluation, Evidence], first: tuple[Evaluation, Evidence]) -> dict[str, object]:
    """A pair of episodes counts once if it only repeats another pair."""
    pairs = zip(run[1].episodes, first[1].episodes, strict=True)
    same_as = {
        one.seed: one.same_as for one, other in pairs if one.same_as is not None and one.same_as == other.same_as
    }
    return replace(run[0], same_as=same_as).against(first[0]).plain()
