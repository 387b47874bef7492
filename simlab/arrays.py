"""Names for the kinds of array that simlab passes around, the one way to limit a vector, and an array's address."""

import ctypes
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[Any]
"""Of float32, which NumPy's stubs lose track of in arithmetic."""
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

Rows: TypeAlias = slice | Ints
"""Some worlds of a batch. A slice costs no copy."""


def within_unit_ball(vectors: Floats) -> Floats:
    """v / max(1, ‖v‖), for any finite v."""
    halves = vectors * 0.5  # whose norm cannot overflow
    return halves / np.maximum(np.hypot.reduce(halves, axis=-1, keepdims=True), 0.5)


def address_of(array: NDArray[Any]) -> int:
    if array.flags.carray and array.size:  # the quick way
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data
