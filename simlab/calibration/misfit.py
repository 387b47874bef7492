"""The errors of candidates on some clips, as the residuals of a fit, and how much they say."""

from collections.abc import Sequence

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.clips import RecordedClip, padded
from simlab.calibration.rig import SimulatedRig

BLOCKS = 40
"""About how many stretches of motion count as independent, unless there are more clips."""


class Misfit:
    """Only a frame in each `interval`, s, is compared.

    Each residual has a `clip`, a `block` of time within that, and a `column` of the errors. A `rough` rig is a
    cheaper one, which is near enough to give the slopes.
    """

    def __init__(
        self, rig: SimulatedRig, clips: Sequence[RecordedClip], interval: float, rough: SimulatedRig | None = None
    ) -> None:
        self.rig, self.rough, self._clips = rig, rough, clips
        strides = [max(1, int(interval * len(clip.times) / clip.times[-1])) for clip in clips]
        rows = [
            slice(min(max(stride, 2), len(clip.times) - 1), None, stride)
            for clip, stride in zip(clips, strides, strict=True)
        ]
        self._times = [clip.times[own] for clip, own in zip(clips, rows, strict=True)]
        self._measured = padded([clip.measured[own] for clip, own in zip(clips, rows, strict=True)], fill=np.nan)
        self._known = np.isfinite(rig.errors(np.zeros((1, 1, rig.width)), self._measured))
        clip, frame, self.column = np.nonzero(self._known)
        lengths = np.array([len(times) for times in self._times])
        cuts = np.maximum(np.round(BLOCKS * lengths / lengths.sum()), 1).astype(int)
        self.clip = clip
        self.block = (np.cumsum(cuts) - cuts)[clip] + frame * cuts[clip] // lengths[clip]

    def __call__(self, candidates: Floats, rig: SimulatedRig | None = None) -> Floats:
        """(candidates, residuals), on its own rig or another. NaN for a clip whose rollout fails."""
        outputs = (rig or self.rig).simulate(candidates, self._clips, self._times)
        errors = self.rig.errors(outputs, self._measured)
        return errors.reshape(len(errors), -1).compress(self._known.ravel(), axis=1)

    def size(self, candidate: Floats) -> float:
        """The mean absolute error, or infinity if a rollout fails."""
        return float(np.nan_to_num(np.abs(self(candidate[None])).mean(), nan=np.inf))

    def redundancy(self, residuals: Floats) -> float:
        """How many of these say as much as one independent one, since errors last."""
        sums = np.bincount(self.block * (self.column.max() + 1) + self.column, residuals)
        return max(float(sums @ sums) / max(float(residuals @ residuals), 1e-300), 1.0)
