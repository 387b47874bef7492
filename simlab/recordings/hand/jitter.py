"""A tracker's noise, which is told from motion by the bones: they keep their lengths however the hand moves."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from simlab.arrays import Floats
from simlab.recordings.hand.anatomy import CHAINS
from simlab.recordings.hand.landmarks import MAX_GAP

STEADY = 0.0005
"""m: the most jitter that is left as it is."""
SMOOTHING = 0.05
"""s: the standard deviation of the filter. Applied twice as below, it keeps 97% of a motion at 2 Hz."""


def jitter(points: Floats) -> float:
    """The standard deviation of the noise in landmarks (frames, 21, 3), m."""
    lengths = np.linalg.norm(np.diff(points[:, CHAINS], axis=2), axis=-1)
    changes = np.abs(np.diff(lengths, axis=0))
    changes = changes[np.isfinite(changes)]
    return float(np.median(changes) / 0.6745 / 2) if changes.size else 0  # a change has the noise of four points


def smoothed(time: Floats, points: Floats) -> Floats:
    """With no delay, and never across a gap."""
    result = points.reshape(len(points), -1).copy()
    for frames in np.split(np.arange(len(time)), np.flatnonzero(np.diff(time) > MAX_GAP) + 1):
        if len(frames) < 3:
            continue
        stamps = time[frames]
        count = min(round(np.ptp(stamps) / np.median(np.diff(stamps))) + 1, 4 * len(frames))
        grid, step = np.linspace(stamps[0], stamps[-1], max(count, 3), retstep=True)
        for column in result.T:
            even = np.interp(grid, stamps, column[frames])
            smooth = gaussian_filter1d(even, SMOOTHING / step, mode="nearest")
            smooth += gaussian_filter1d(even - smooth, SMOOTHING / step, mode="nearest")  # gives back what was motion
            column[frames] = np.interp(stamps, grid, smooth)
    return result.reshape(points.shape)
