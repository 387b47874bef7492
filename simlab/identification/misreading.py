"""Signs that one joint of a log was misread, which show in its signals with no fit."""

import numpy as np
from scipy.integrate import cumulative_trapezoid

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.identification.dataset import STILL_RANGE
from simlab.recordings.joints import JointLog
from simlab.recordings.joints.columns import DESCRIBE

LEAP, LEAP_SPEED = 0.5, 50.0
"""No joint moves this many rad or m in one sample, at this speed."""
COMPARED_TIME, MISMATCH = 0.25, 0.35
"""Over this many seconds, velocities must add up to the change in position, to within this share."""


def check_signals(log: JointLog, joints: list[str]) -> None:
    steps = np.diff(log.times)
    farthest = np.maximum(LEAP, LEAP_SPEED * steps)
    for index, (joint, position) in enumerate(zip(joints, log.positions.T, strict=True)):
        if (leaps := np.flatnonzero(np.abs(np.diff(position)) > farthest)).size:
            before, after = position[leaps[0] :][:2]
            raise BadInput(
                f"in {log.name}, {joint} leaps from {before:.4g} to {after:.4g} at {log.times[leaps[0]]:.4g} s; "
                "unwrap its encoder, or put each run in a file of its own"
            )
        if np.ptp(position) < STILL_RANGE:
            continue
        if log.torques is not None and not np.ptp(log.torques[:, index]):
            raise BadInput(f"in {log.name}, {joint} moves but its torque never changes; log its measured torque")
        if log.velocities is not None and _disagree(log.times, position, log.velocities[:, index]):
            raise BadInput(
                f"in {log.name}, the velocities of {joint} do not add up to its positions; check their order, signs "
                f"and units, and the clock's, or set velocity_columns = [] {DESCRIBE}"
            )


def _disagree(times: Floats, position: Floats, velocity: Floats) -> bool:
    marks = np.flatnonzero(np.diff(times // COMPARED_TIME, prepend=-1))
    moved, expected = np.diff(position[marks]), np.diff(cumulative_trapezoid(velocity, times, initial=0)[marks])
    judged = np.diff(times[marks]) < 2 * COMPARED_TIME
    judged &= np.abs(moved) > max(0.1 * np.abs(moved[judged]).max(initial=0), STILL_RANGE / 10)
    return bool(np.linalg.norm((moved - expected)[judged]) > MISMATCH * np.linalg.norm(moved[judged]))
