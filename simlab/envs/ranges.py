"""Model parameters that each episode draws from ranges."""

import zlib
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.envs.noise import uniform
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.parts import TrainingDefaults, part
from simlab.envs.range_table import Range, is_range, read_ranges
from simlab.envs.task import Task
from simlab.errors import BadInput, unknown
from simlab.physics.engine import LARGEST_FIELD, RANGE_FIELDS

RANGE_STREAM = 4
MAX_CORNERS = 4096


class Ranges:
    """Ranges that have been checked against an engine, and against its task if it has one."""

    def __init__(self, table: Mapping[str, Range], model: Mapping[str, Floats], task: Task[Any] | None = None) -> None:
        """`model` has the engine's parameters as they were at first, with one row."""
        self.table, self._model, self._task = dict(sorted(table.items())), model, task
        own = {one.name: one for one in task.model_parameters} if task else {}
        self.known = {name: _field(name, rows[0]) for name, rows in model.items()} | own
        """Each parameter that may have a range, with its own value and its bounds."""
        try:
            for name in table.keys() - self.known.keys():
                if name.partition(".")[0] in RANGE_FIELDS:
                    raise BadInput(
                        f"{name} can vary only on the warp or mujoco engine of a MuJoCo model, "
                        "and only if the config had a range for it when the environment was made"
                    )
                raise unknown("model parameter", name, dict.fromkeys([*self.known, *RANGE_FIELDS]))
            self._drawn = Parameters(*(_narrowed(self.known[name], *ends) for name, ends in table.items()))
            if task and table.keys() & own.keys():
                task.check_model(self._corners(task))
        except BadInput as error:
            raise BadInput(f"ranges: {error}") from None

    def changed(self, ranges: object) -> "Ranges":
        """With these in place of those of their names."""
        return Ranges(self.table | read_ranges(ranges), self._model, self._task)

    def draw(self, keys: Floats) -> dict[str, Floats]:
        """A row for each of these `noise_keys`. Each name has its own stream, so one range changes no other draw."""
        drawn = {}
        for one in self._drawn:
            shares = uniform(keys, zlib.crc32(one.name.encode()), np.size(one.start)).reshape(-1, *np.shape(one.start))
            drawn[one.name] = np.minimum(one.low + shares * (one.high - one.low), one.high)
        return drawn

    def _corners(self, task: Task[Any]) -> dict[str, Floats]:
        """The task's parameters at each mix of the ends of their ranges, those that the task draws itself included."""
        limits = part(TrainingDefaults, task).limits(task.config.plain())
        ends = {one.name: [one.start] for one in task.model_parameters}
        for name, (start,) in list(ends.items()):
            if name in self.table:
                ends[name] = [self._drawn[name].low, self._drawn[name].high]
            elif is_range(limits.get(name)):
                ends[name] = [np.broadcast_to(end, np.shape(start)) for end in limits[name].values()]
        counts = [len(each) for each in ends.values()]
        if np.prod(counts, dtype=float) <= MAX_CORNERS:
            picks = np.array(list(product(*map(range, counts))))
        else:
            picks = np.random.default_rng(0).integers(counts, size=(MAX_CORNERS, len(counts)))
        return {name: np.array(ends[name], float)[column] for name, column in zip(ends, picks.T, strict=True)}


def _field(name: str, start: Floats) -> Parameter:
    return Parameter(name, start, RANGE_FIELDS.get(name.partition(".")[0], -LARGEST_FIELD), LARGEST_FIELD)


def _narrowed(parameter: Parameter, least: object, most: object) -> Parameter:
    low, high = parameter.check(least), parameter.check(most)
    if np.any(low > high):
        raise BadInput(f"{parameter.name} runs backwards; give [low, high]")
    return Parameter(parameter.name, parameter.start, low, high, parameter.unit)
