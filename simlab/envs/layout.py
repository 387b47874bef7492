"""Named arrays laid end to end in one flat vector."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.errors import BadInput


class Layout:
    """Named arrays that lie end to end in one flat vector, such as the parts of an observation.

    Args:
        **shapes: Each part's length or shape, in order. A single number has the shape `()`.
    """

    def __init__(self, **shapes: int | tuple[int, ...]) -> None:
        self.shapes = {name: (shape,) if isinstance(shape, int) else shape for name, shape in shapes.items()}
        self.size = 0
        self.slices = {}
        for name, shape in self.shapes.items():
            self.slices[name] = slice(self.size, self.size + math.prod(shape))
            self.size += math.prod(shape)

    def split(self, flat: ArrayLike) -> dict[str, Floats]:
        """Views of the parts of a vector, or of a batch of vectors."""
        array = np.asarray(flat)
        if array.shape[-1:] != (self.size,):
            raise BadInput(f"expected {self.size} numbers along the last axis, not shape {array.shape}")
        batch = array.shape[:-1]
        return {name: array[..., self.slices[name]].reshape(batch + shape) for name, shape in self.shapes.items()}

    def join(self, parts: Mapping[str, ArrayLike], batch: tuple[int, ...] = ()) -> Floats:
        """The reverse of `split`. Each part broadcasts to its shape."""
        flat = np.empty((*batch, self.size))
        for name, view in self.split(flat).items():
            view[...] = parts[name]
        return flat
