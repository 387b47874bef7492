"""Signs that one joint of a log was misread. The gates pool the joints, so a light one could hide behind the rest."""

import numpy as np
from scipy.integrate import cumulative_trapezoid

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput
from simlab.recordings.joints import JointLog
from simlab.recordings.joints.columns import DESCRIBE

STILL_RANGE = 0.01
"""rad or m."""
LEAP, LEAP_SPEED = 0.5, 50.0
"""No joint moves this many rad or m in one sample, at this speed."""
COMPARED_TIME, MISMATCH = 0.25, 0.35
"""Over this many seconds, velocities must add up to the change in position, to within this share."""
UNEXPLAINED = 0.5
"""Of a torque's standard deviation."""
FRICTION_GAIN, FRICTION_SHARE = 2, 0.03
"""Friction is plain to see if the residual is this many times larger without it, and this share of the deviation."""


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


def torque_doubts(gram: Floats, joints: list[str]) -> list[str]:
    """Fit each joint's training torque alone, with no bounds. Refuse reversed ones, and label unexplained ones.

    `gram` is that of `Sums`, whose last columns are the viscous and Coulomb frictions, biases, armatures and torque.
    """
    unexplained, columns = [], np.arange(gram.shape[1] - 1)
    of_joints = columns[-4 * len(joints) :].reshape(4, -1).T
    for joint, sums, (viscous, coulomb, bias, _) in zip(joints, gram, of_joints, strict=True):
        friction = [viscous, coulomb]
        coefficients, residual = _least_squares(sums, columns)
        frictionless, deviation = (_least_squares(sums, some)[1] for some in (np.delete(columns, friction), [bias]))
        absorbed = sums[viscous, friction] @ coefficients[friction]
        if absorbed < 0 and frictionless > max(FRICTION_GAIN * residual, FRICTION_SHARE * deviation):
            raise BadInput(
                f"by the log, friction drives {joint} and does not brake it, so its torque has the opposite sign to "
                f"its position; give torque_unit as a list, with -1 for each reversed joint, {DESCRIBE}"
            )
        if sums[coulomb, coulomb] and residual > UNEXPLAINED * deviation:
            unexplained.append(joint)
    remedy = "check that it is this joint's and in step with the positions, and that the cutoff filters their noise"
    return [f"Suspect torque: the motion explains little of that of {joint}; {remedy}" for joint in unexplained]


def _disagree(times: Floats, position: Floats, velocity: Floats) -> bool:
    marks = np.flatnonzero(np.diff(times // COMPARED_TIME, prepend=-1))
    moved, expected = np.diff(position[marks]), np.diff(cumulative_trapezoid(velocity, times, initial=0)[marks])
    judged = np.diff(times[marks]) < 2 * COMPARED_TIME
    judged &= np.abs(moved) > max(0.1 * np.abs(moved[judged]).max(initial=0), STILL_RANGE / 10)
    return bool(np.linalg.norm((moved - expected)[judged]) > MISMATCH * np.linalg.norm(moved[judged]))


def _least_squares(sums: Floats, columns: Ints | list[int]) -> tuple[Floats, float]:
    """The coefficients of these columns, and the root mean square of what they leave of the last."""
    normal, pull = sums[columns][:, columns], sums[columns, -1]
    scale = np.sqrt(np.maximum(np.diag(normal), 1e-12 * normal.max()))
    coefficients = np.linalg.lstsq(normal / np.outer(scale, scale), pull / scale, rcond=1e-12)[0] / scale
    return coefficients, float(np.sqrt(max(sums[-1, -1] - coefficients @ pull, 0)))
