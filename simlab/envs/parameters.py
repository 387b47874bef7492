"""Named, bounded arrays: what a controller, a model or a problem lets you set."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.envs.layout import Layout
from simlab.errors import BadInput, unknown
from simlab.validation import finite_array


@dataclass(frozen=True)
class Parameter:
    """A number or an array with a `name`, which may vary from `low` to `high`, in its `unit`."""

    name: str
    start: Floats | float
    """Its shape is the parameter's. The bounds broadcast to it."""
    low: Floats | float
    high: Floats | float
    unit: str = ""
    logarithmic: bool = False
    """Whether a search should move by ratios, as suits a gain whose bounds span decades."""
    spread: float = 0.15
    """How far from the start a search first looks, as a share of the range. At 0 it stays there."""
    optional: bool = False
    """Whether a file may leave it out. It then has its start value."""

    def check(self, value: object, batch: tuple[int, ...] = ()) -> Floats:
        array, shape = finite_array(value, self.name), batch + np.shape(self.start)
        if batch > (1,) and array.shape == batch != shape:  # one number for each world
            if batch == shape[1:]:
                raise BadInput(f"{self.name} could be for each world or each entry; reshape it to (-1, 1) or (1, -1)")
            array = array.reshape(batch + (1,) * (len(shape) - 1))
        try:
            array = np.broadcast_to(array, shape)
        except ValueError:
            raise BadInput(f"{self.name} has shape {array.shape}, which does not broadcast to {shape}") from None
        low, high = np.broadcast_to(self.low, array.shape), np.broadcast_to(self.high, array.shape)
        outside = (array < low) | (array > high)
        if outside.any():
            bounds = f"{low[outside][0]:g} to {high[outside][0]:g} {self.unit}".strip()
            raise BadInput(f"{self.name} must be from {bounds}, not {array[outside][0]:g}")
        return array


class Parameters:
    """Several `parameters` as one flat vector, in the order given. Each needs a name of its own."""

    def __init__(self, *parameters: Parameter) -> None:
        self._by_name = {parameter.name: parameter for parameter in parameters}
        if len(self._by_name) < len(parameters):
            raise BadInput(f"parameters share a name: {', '.join(parameter.name for parameter in parameters)}")
        self.layout = Layout(**{parameter.name: np.shape(parameter.start) for parameter in parameters})
        self.start, self.low, self.high, self.logarithmic = (
            self.layout.join({parameter.name: getattr(parameter, field) for parameter in parameters})
            for field in ("start", "low", "high", "logarithmic")
        )

    def __iter__(self) -> Iterator[Parameter]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def __getitem__(self, name: str) -> Parameter:
        if name not in self._by_name:
            raise unknown("parameter", name, self._by_name)
        return self._by_name[name]

    def check(self, values: object, batch: tuple[int, ...] = ()) -> dict[str, Floats]:
        """Some of the parameters, by name, each in its bounds and broadcast to its shape."""
        if not isinstance(values, Mapping):
            raise BadInput(f"parameters must map names to values, not {values!r:.60}")
        return {name: self[name].check(value, batch) for name, value in values.items()}

    def vector(self, values: object) -> Floats:
        """The flat vector for a value of every parameter."""
        checked = {one.name: one.start for one in self if one.optional} | self.check(values)
        if missing := [name for name in self._by_name if name not in checked]:
            raise BadInput(f"parameters are missing: {', '.join(missing)}")
        return self.layout.join(checked)

    def values(self, vector: Floats) -> dict[str, Any]:
        """A flat vector as plain numbers and lists, by name."""
        return {name: array.tolist() for name, array in self.layout.split(vector).items()}
