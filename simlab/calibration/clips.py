"""Recorded motion as clips: what drove a thing, and how it moved."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats


class RecordedClip(NamedTuple):
    """A stretch of a recording that is simulated in one go, from its own start."""

    name: str
    times: Floats
    """(frames,), s, rising from zero."""
    commands: Floats
    """(frames, inputs): a servo's targets, or the places of a cable's held markers."""
    measured: Floats
    """(frames, outputs), rad or m. NaN where a value was lost."""

    def part(self, start: int, stop: int, name: str | None = None) -> "RecordedClip":
        rows = slice(start, stop)
        return RecordedClip(
            name or self.name, self.times[rows] - self.times[start], self.commands[rows], self.measured[rows]
        )


def padded(arrays: Sequence[Floats], fill: float | None = None) -> Floats:
    """(arrays, the most rows, ...). The shorter ones are filled up, by default with their last row."""
    stacked = np.empty((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]))
    for own, array in zip(stacked, arrays, strict=True):
        own[: len(array)], own[len(array) :] = array, array[-1] if fill is None else fill
    return stacked


def resampled(times: Floats, known: Floats, values: Floats) -> Floats:
    """Each column of `values`, (known, columns), at other times. Lines bridge the NaNs; the ends are held."""
    there = np.isfinite(values.T)
    return np.column_stack(
        [np.interp(times, known[rows], one[rows]) for one, rows in zip(values.T, there, strict=True)]
    )
