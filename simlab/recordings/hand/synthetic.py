"""A synthetic recording: a hand reaches for a ball from several sides, grasps it, lets go and draws back."""

import numpy as np
from scipy.spatial.transform import Rotation

from simlab.arrays import Floats
from simlab.recordings.hand.anatomy import BONE_RADIUS, DEFAULT_HAND, RELAXED, flexed
from simlab.recordings.hand.landmarks import Ball, Landmarks

BALL_RADIUS = 0.0505
BALL = np.array([0.0, 0.0, 0.75 + BALL_RADIUS])
HELD = np.array([0.078, 0.002, -BALL_RADIUS - BONE_RADIUS - 0.002])
"""The ball's centre in the axes of the palm that holds it, m."""
OPEN = np.array([[-0.45, 0.0, 0.0], *[[-0.1, 0.15, 0.1]] * 4])
"""Each joint's flexion just before the grasp, rad."""
FACING = Rotation.from_euler("z", -140, degrees=True).as_matrix()
"""Turns the whole motion about the ball, so that a replay shows the thumb."""
GRASPS, PERIOD, RATE = 6, 4.0, 50


def reach_and_grasp() -> Landmarks:
    time = np.arange(round(GRASPS * PERIOD * RATE) + 1) / RATE
    grasp, phase = np.divmod(time, PERIOD)
    near = _ramp(phase, 0.0, 1.3) - _ramp(phase, 2.8, 4.0)
    opened = _ramp(phase, 0.1, 0.8) - _ramp(phase, 3.3, 4.0)
    closed = _ramp(phase, 1.1, 1.8) - _ramp(phase, 2.4, 2.95)
    flexion = RELAXED + np.multiply.outer(opened, OPEN - RELAXED) + np.multiply.outer(closed, _wrapped() - OPEN)

    # The place of rest and the side of approach drift, so that no two grasps are alike.
    heading, pitch = 0.5 * np.sin(1.9 * grasp + 0.5) * near, -0.1 - 0.2 * near
    palm = Rotation.from_euler("ZY", np.column_stack([heading, pitch]))
    rest = np.column_stack([-0.27 + 0.03 * np.sin(0.5 * time), 0.1 * np.sin(0.9 * time), np.full_like(time, 0.08)])
    wrist = rest + near[:, None] * (-palm.apply(HELD) - rest)
    wrist[:, 2] += 0.2 * near * (1 - near)  # an arc, which brings the hand down on the ball from above
    points = DEFAULT_HAND.landmarks(flexed(flexion)) @ palm.as_matrix().mT + wrist[:, None]
    return Landmarks(time, BALL + points @ FACING.T, Ball(BALL))


def _ramp(time: Floats, start: float, end: float) -> Floats:
    """From 0 to 1 with the least jerk."""
    share = np.clip((time - start) / (end - start), 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def _wrapped() -> Floats:
    """Each joint's flexion (5, 3) when, from the base outward, it has closed until its finger touches the ball."""
    flexion, closing = OPEN.copy(), np.linspace(0, 1.3, 131)
    for joint in range(3):
        tried = flexion + np.multiply.outer(closing, np.eye(3)[[joint] * 5])
        points = DEFAULT_HAND.fingers(flexed(tried))[0][..., joint:, :]
        along = np.linspace(points[..., :-1, :], points[..., 1:, :], 9)
        clear = np.linalg.norm(along - HELD, axis=-1).min(axis=(0, -1)) > BALL_RADIUS + BONE_RADIUS
        flexion[:, joint] += closing[clear.argmin(axis=0)]
    return flexion
