"""Checks what an engine is given. `auto` may give either engine, so both take and refuse the same calls."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats, Ints, Rows
from simlab.errors import BadInput, unknown
from simlab.validation import whole_number

MAX_STEPS = 1_000_000_000
"""In one call."""


def distinct(worlds: Ints) -> Ints:
    if np.bincount(worlds).max(initial=0) > 1:
        raise BadInput("a world can be advanced only once in a call, but one is listed twice")
    return worlds


def padded_controls(controls: Floats, worlds: int, steps: int, width: int) -> Floats:
    """(worlds, steps or 1, width). Actuators past those that are given get zeros: a model may use them as springs."""
    if whole_number(steps, "steps", MAX_STEPS, least=0) == 0:
        return np.zeros((worlds, 1, width))
    shape = np.shape(controls)
    if len(shape) != 3 or shape[0] not in (1, worlds) or shape[1] not in (1, steps) or shape[2] > width:
        raise BadInput(
            f"controls must have the shape ({worlds}, {steps} or 1, {width}), not {shape}: "
            "`advance` takes, and a task's `act` gives, (worlds, physics steps or 1, actuators)"
        )
    if shape[0] == worlds and shape[2] == width:
        return np.asarray(controls)
    padded = np.zeros((worlds, shape[1], width))
    padded[..., : shape[2]] = controls
    return padded


class WorldParameters:
    """Each world's own value of each named parameter."""

    def __init__(self, first: Mapping[str, ArrayLike], size: int) -> None:
        self._values = {name: np.full((size, *np.shape(value)), value, np.float64) for name, value in first.items()}

    def get(self, worlds: Rows) -> dict[str, Floats]:
        return {name: values[worlds].copy() for name, values in self._values.items()}

    def put(self, worlds: Rows, parameters: Mapping[str, Floats]) -> None:
        for name, values in parameters.items():
            self._values[name][worlds] = values

    def with_changes(self, worlds: Rows, changes: Mapping[str, Floats]) -> dict[str, Floats]:
        """All of these worlds' parameters as the changes would leave them. Nothing is stored."""
        wanted = self.get(worlds)
        for name, values in changes.items():
            if name not in wanted:
                raise unknown("parameter", name, wanted)
            try:
                wanted[name][:] = np.broadcast_to(np.asarray(values, np.float64), wanted[name].shape)
            except (ValueError, TypeError):
                raise BadInput(f"the parameter {name!r} must be numbers of the shape {wanted[name].shape}") from None
            if np.isnan(wanted[name]).any():
                raise BadInput(f"the parameter {name!r} holds NaN")
        return wanted
