"""A table with a row for each point of each frame, turned into one with a row for each frame."""

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.hand.landmarks import MAX_FRAMES

MAX_POINTS = 128


def by_frame(frames: Floats, points: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """The distinct `points`, and `columns` (rows, n) as (frames, points, n), with NaN where a frame lacks a point.

    `frames` (rows, keys) tell the frames apart, which keep the order of their keys.
    """
    if (blank := np.isnan(frames).any(axis=1) | np.isnan(points)).any():
        raise BadInput(f"row {blank.argmax() + 1} does not say which frame or landmark it is of; fill that in")
    (_, frame), (labels, point) = np.unique(frames, axis=0, return_inverse=True), np.unique(points, return_inverse=True)
    count = int(frame.max(initial=0)) + 1
    if count > MAX_FRAMES or len(labels) > MAX_POINTS:
        raise BadInput(
            f"it has {count:,} frames of {len(labels):,} points, and the limits are {MAX_FRAMES:,} and {MAX_POINTS}"
        )
    cells, firsts = np.unique(frame * len(labels) + point, return_index=True)
    if len(cells) < len(points):
        row = np.setdiff1d(np.arange(len(points)), firsts)[0]
        raise BadInput(f"row {row + 1} gives a landmark of its frame again; keep the rows of one hand and one take")
    wide = np.full((count, len(labels), columns.shape[1]), np.nan)
    wide[frame, point] = columns
    return labels, wide
