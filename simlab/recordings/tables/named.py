"""What the readers of named arrays share."""

import math
from typing import Any, TypeAlias

from numpy.typing import NDArray

Arrays: TypeAlias = dict[str, NDArray[Any]]

MAX_SAMPLE_SIZE = 1024
"""Values a sample. Larger arrays, such as pictures, are left unread."""


def is_signal_sized(shape: tuple[int, ...]) -> bool:
    return len(shape) <= 3 and math.prod(sorted(shape)[:-1]) <= MAX_SAMPLE_SIZE


def by_field(name: str, array: NDArray[Any]) -> Arrays:
    """The array, or each field of an array of records, if it holds numbers or text."""
    if not array.dtype.names:
        return {name: array} if array.dtype.kind in "fiubUS" else {}
    fields = (by_field(f"{name}/{field}".lstrip("/"), array[field]) for field in array.dtype.names)
    return {name: array for field in fields for name, array in field.items()}
