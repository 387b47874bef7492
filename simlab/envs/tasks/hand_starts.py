"""Where in a recording an episode may start, and its cut into a training part and a held-out part."""

from typing import NamedTuple

import numpy as np

from simlab.arrays import Bools, Floats
from simlab.errors import BadInput
from simlab.recordings.hand.landmarks import MAX_GAP

TRAINING_SHARE = 0.7
SLACK = 1e-6
"""s: how far rounding may move a time."""


class StartTimes(NamedTuple):
    """The times at which each part's episodes may start. No episode crosses the cut, or a long gap."""

    training: Floats
    held_out: Floats
    cut: float | None
    """None if the recording is too short to cut. Both parts are then the whole."""


def find_start_times(time: Floats, duration: float, clear: Bools) -> StartTimes:
    """Episodes start at frames that are `clear`, unless none is."""
    lasts = np.append(np.flatnonzero(np.diff(time) > MAX_GAP + SLACK), len(time) - 1)
    left = time[lasts[np.searchsorted(lasts, np.arange(len(time)))]] - time
    fits = left >= duration - SLACK
    if not fits.any():
        cause = "it is too short" if len(lasts) == 1 else "it has long gaps, where the hand or a finger is lost"
        raise BadInput(
            f"the recording cannot fill an episode of {duration:g} s: {cause}. Its longest unbroken stretch lasts "
            f"{left.max():.3f} s; set `horizon` to less than that, or record for longer"
        )
    starts = time[fits & clear if (fits & clear).any() else fits]
    earliest, latest = starts[0] + duration, starts[-1]
    if earliest > latest + SLACK:
        return StartTimes(starts, starts, None)
    cut = float(np.clip(np.quantile(time, TRAINING_SHARE), earliest, latest))
    return StartTimes(starts[starts + duration <= cut + SLACK], starts[starts >= cut - SLACK], cut)
