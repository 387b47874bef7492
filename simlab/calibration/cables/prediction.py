"""A calibrated cable, which predicts how its markers move."""

import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.calibration.cables.problem import CableCalibration
from simlab.calibration.clips import RecordedClip
from simlab.errors import BadInput

FRAMES_AT_ONCE = 50_000


class CalibratedCable:
    """Positions are in metres with z up, and markers are in the recordings' order.

    Attributes:
        period: The time between frames, s.
        markers: How many there are.
        held: The numbers of the held ones, from 0.
        parameters: The physics', by name.
    """

    def __init__(self, problem: CableCalibration, candidate: Floats) -> None:
        self._problem, self._candidate, setup, own = problem, candidate, problem.setup, problem.rig.parameters
        self.period, self.markers, self.held = setup.period, setup.markers, list(setup.held)
        self.parameters = own.values(candidate[: own.layout.size])

    def predict(self, start: ArrayLike, held: ArrayLike, corrected: bool = True) -> Floats:
        """Every marker in every frame, as (clips, frames, markers, 3). What was given comes back as it was.

        Args:
            start: The first two frames of all markers, (clips, 2, markers, 3). NaN marks a lost one.
            held: The held markers in every frame, those two included, (clips, frames, held markers, 3).
            corrected: Whether to add the learned correction to the physics.

        Raises:
            BadInput: If the shapes do not fit, or the grippers move as no cable of this length could follow.
        """
        start, held = _points(start, "start", 2, self.markers), _points(held, "held", None, len(self.held))
        if len(start) != len(held) or held.shape[1] < 2:
            raise BadInput(f"held must have the {len(start)} clips of start, and two frames or more, not {held.shape}")
        problem, times = self._problem, np.arange(held.shape[1], dtype=float) * self.period
        points, together = np.empty((*held.shape[:2], self.markers, 3)), max(1, FRAMES_AT_ONCE // len(times))
        for first in range(0, len(held), together):
            some = slice(first, first + together)
            measured = start[some].reshape(-1, 2, 3 * self.markers)
            commands = problem.held_paths(measured[:, 0], held[some].reshape(len(measured), len(times), -1))
            clips = [RecordedClip("", times, *pair) for pair in zip(commands, measured, strict=True)]
            free = problem.physics(self._candidate, clips)
            if len(failed := np.flatnonzero(np.isnan(free[:, -1, 0]))):
                raise BadInput(
                    f"the cable cannot follow the held markers of clip {first + failed[0]}; check their order and unit"
                )
            free = problem.corrected(self._candidate, free, clips) if corrected else free
            points[some, :, problem.setup.free] = free.reshape(len(clips), len(times), -1, 3)
            points[some, :, self.held] = np.where(np.isnan(held[some]), commands.reshape(held[some].shape), held[some])
        np.copyto(points[:, :2], start, where=~np.isnan(start))
        return points


def _points(given: ArrayLike, name: str, frames: int | None, markers: int) -> Floats:
    wanted = f"{name} must be numbers of the shape (clips, {frames or 'frames'}, {markers}, 3)"
    try:
        points = np.asarray(given, float)
    except (TypeError, ValueError):
        raise BadInput(wanted) from None
    if points.ndim != 4 or points.shape[1:] != (frames or points.shape[1], markers, 3):
        raise BadInput(f"{wanted}, not {points.shape}")
    return np.where(np.isfinite(points).all(axis=3, keepdims=True), points, np.nan)
