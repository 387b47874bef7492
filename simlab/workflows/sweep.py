"""A frozen skill over a grid of conditions."""

import json
import math
from collections.abc import Iterable, Mapping
from itertools import islice, product
from typing import Any

import numpy as np

from simlab.envs.range_table import read_ranges
from simlab.envs.seeds import Seeds
from simlab.errors import BadInput
from simlab.files import Output, PathLike
from simlab.interruption import StageProgress
from simlab.packs.skill import Skill
from simlab.physics.engine import RANGE_FIELDS
from simlab.tuning.problem import Baseline
from simlab.validation import json_default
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

MAX_POINTS = 400


def sweep(
    pack: Skill | PathLike,
    vary: Mapping[str, Iterable[object]],
    *,
    seeds: Seeds | None = None,
    output: Output | None = None,
    threads: int | None = None,
    ray: str | None = None,
    progress: StageProgress = lambda stage, share: None,
    config: Mapping[str, object] | None = None,
    **fields: object,
) -> Retest:
    """Run a skill on the same seeds at every point of a grid of conditions.

    Args:
        pack: A skill, or the path of a pack.
        vary: The values along each axis, for up to 400 points in all. A key is a config field, a model parameter,
            the range of one as "ranges.NAME", or one of the skill's own parameters.
        seeds: By default, 100 from 10,000 on that the skill was neither trained nor tested on.
        output: A folder for report.html and run.json, or a function that makes one. Otherwise, call `save`.
        threads: How many to use; by default all cores. No result depends on it.
        ray: The HOST:PORT of a Ray cluster to run the episodes on.
        progress: Is called with the name of each stage, and the share of the work that is done.
        config: Config fields that change at every point.
        **fields: More config fields, over those in `config`.

    Returns:
        A result with one of its `rows` for each point.
    """
    fixed, axes = {**(config or {}), **fields}, _axes(vary)
    if both := fixed.keys() & axes.keys():
        raise BadInput(f"{min(both)} is both set and varied; do one or the other")
    check_output(output)
    skill = driving_skill(pack)
    cases = fresh_seeds([skill], seeds)
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    entrants = [_at(skill, fixed | point, threads) for point in points]
    judged_by = entrants[0].problem.judged_by
    within = [_within_limits(skill, one) for one in entrants]

    stopwatch = Stopwatch()
    with stopwatch.timing("episodes"):
        found = [row_of(evidence) for _, evidence in run_each(entrants, cases, ray, progress)]
    data = {
        "task": skill.spec.task,
        "controller": skill.spec.controller,
        "digest": skill.pack.digest,
        "config": skill.spec.config | {key: _plain(value) for key, value in fixed.items()},
        "vary": axes,
        "seeds": cases,
        "judged_by": judged_by,
        "rows": [
            {"values": point, "within_tested_limits": tested, **row}
            for point, tested, row in zip(points, within, found, strict=True)
        ],
        "labels": shared_labels(found) + seed_cautions(skill, cases),
    }
    return Retest("sweep", data, stopwatch).saved(output)


def _axes(vary: Mapping[str, Iterable[object]]) -> dict[str, list[Any]]:
    if not (isinstance(vary, Mapping) and vary):
        raise BadInput('say what to vary, as in --vary length=0.3,0.4 or vary={"length": [0.3, 0.4]}')
    axes = {}
    for key, given in vary.items():
        listed = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        axes[key] = values = [_plain(value) for value in islice(given, MAX_POINTS + 1)] if listed else []
        if not values or any(value in values[:index] for index, value in enumerate(values)):
            raise BadInput(f"give a list of values for {key!s:.80}, with none twice")
    if math.prod(map(len, axes.values())) > MAX_POINTS:
        raise BadInput(f"the sweep has more than the limit of {MAX_POINTS} points; give fewer values")
    return axes


def _plain(value: object) -> Any:
    """As JSON holds it."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=json_default))
    except (TypeError, ValueError):
        raise BadInput(f"{value!r:.80} is not a finite number, a text, or a list of those") from None


def _at(skill: Skill, point: Mapping[str, Any], threads: int | None) -> Baseline:
    """A model parameter gets a range of one value, unless a config field sets it."""
    config: dict[str, Any] = dict(skill.spec.config)
    fields = {*config, *type(skill.problem.config).model_fields} - set(skill.problem.in_config)
    drawable = {one.name for one in getattr(skill.task, "model_parameters", ())} | RANGE_FIELDS.keys()
    own, ranges = {}, {}
    try:
        drawn = read_ranges(point.get("ranges", config.get("ranges", {})))
        for key, value in point.items():
            if key.startswith("ranges."):
                ranges[key.removeprefix("ranges.")] = value
            elif key in skill.parameters and key not in fields:
                own[key] = value
            elif key in drawn or (key not in fields and key.partition(".")[0] in drawable):
                ranges[key] = [value, value]
            else:
                config[key] = value
        config |= {"ranges": _plain(drawn) | ranges} if ranges else {}
        return skill_in(skill, skill.spec.task, config, {}, threads, own)
    except BadInput as error:
        raise BadInput(f"at {', '.join(f'{key}={value!r:.60}' for key, value in point.items())}: {error}") from None


def _within_limits(skill: Skill, tried: Baseline) -> bool:
    frozen = skill.problem.parameters.vector(skill.parameters)
    return not skill.cautions(tried.problem) and np.array_equal(tried.candidate, frozen)
