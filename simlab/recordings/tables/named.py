"""What the readers of named arrays share."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Ints
from simlab.recordings.headings import read_heading

Arrays: TypeAlias = dict[str, NDArray[Any]]

MAX_SAMPLE_SIZE = 1024
"""Values a sample. Larger arrays, such as pictures, are left unread."""


def plain_name(name: str) -> str:
    """In lower case, without its groups and its unit: "take/Positions [mm]" gives positions."""
    return read_heading(name).stem.rpartition("/")[2].lower()


def is_signal(name: str, shape: tuple[int, ...]) -> bool:
    """Four axes are those of a film, unless they are a cable's (clips, frames, markers, 3)."""
    if len(shape) == 4:
        return plain_name(name) == "positions"
    return len(shape) <= 3 and math.prod(sorted(shape)[:-1]) <= MAX_SAMPLE_SIZE


def by_field(name: str, array: NDArray[Any]) -> Arrays:
    """The array, or each field of an array of records, if it holds numbers or text."""
    if not array.dtype.names:
        return {name: array} if array.dtype.kind in "fiubUS" else {}
    fields = (by_field(f"{name}/{field}".lstrip("/"), array[field]) for field in array.dtype.names)
    return {name: array for field in fields for name, array in field.items()}


def texts_of(array: NDArray[Any]) -> list[str]:
    return [one.decode(errors="replace") if isinstance(one, bytes) else one for one in array.ravel().tolist()]


def numbered(labels: NDArray[Any]) -> tuple[Ints, list[str]]:
    """A number for each label, from 0 in the order of their first appearance, and the text of each number."""
    distinct, firsts, which = np.unique(labels.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return np.argsort(order)[which], texts_of(distinct[order])
