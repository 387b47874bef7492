"""Which frames a thinned plot keeps, so that no line loses its highest or its lowest value."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.replay.room import evenly


def telling_frames(signals: Iterable[NDArray[Any]], count: int, most: int) -> list[int]:
    """About `most` of `count` frames. Half go to each line's extremes in long stretches, and half to each plot's."""
    tables = [array.reshape(count, -1) for array in signals if array.size]
    if count <= most or not tables:
        return evenly(count, most)
    lines, frames = np.hstack(tables), {0, count - 1}
    lines = lines[:, :: -(-4 * lines.shape[1] // max(most, 4))]  # of more lines than there is room for, a few
    for stretch in _stretches(count, most // (4 * lines.shape[1])):
        frames.update(stretch[lines[stretch].argmax(axis=0)], stretch[lines[stretch].argmin(axis=0)])
    outlines = np.column_stack([edge for table in tables for edge in (table.max(axis=1), -1.0 * table.min(axis=1))])
    for stretch in _stretches(count, (most - len(frames)) // outlines.shape[1]):
        frames.update(stretch[outlines[stretch].argmax(axis=0)])
    return sorted(map(int, frames))


def peak_frames(signals: Iterable[NDArray[Any]]) -> list[int]:
    """The frame at which each plot is farthest from zero."""
    return [int(magnitudes(array).argmax()) for array in signals if array.size]


def magnitudes(signal: NDArray[Any]) -> NDArray[Any]:
    """In each frame, how far the plot's farthest line is from zero."""
    return np.abs(1.0 * signal).reshape(len(signal), -1).max(axis=1)


def _stretches(count: int, how_many: int) -> list[NDArray[np.int64]]:
    return np.array_split(np.arange(count), max(how_many, 1))
