"""The 21 landmarks of a hand, and the skeleton that joins them.

Landmark 0 is the wrist. Each finger then has four, from its base to its tip. In the palm's axes, x points at the
middle finger's knuckle and y toward the thumb's side, so z leaves the back of a right hand and the palm of a left one.
A bone lies along its own x axis.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from simlab.arrays import Floats

FINGERS = ("thumb", "index", "middle", "ring", "little")
LANDMARKS = 21
CHAINS = np.arange(1, LANDMARKS).reshape(5, 4)
"""Each finger's landmarks."""
PALM = np.array([0, 5, 9, 13, 17])
"""The landmarks that move as one: the wrist and four knuckles."""
MIRROR = np.array([1.0, 1.0, -1.0])
"""Turns a right hand's points into a left hand's. Rotation vectors take its negative."""

BONE_RADIUS = 0.008

NEUTRAL = np.zeros((5, 3, 3))
"""Each joint's rotation vector in a right hand whose fingers are straight. Flexion is a further turn about y."""
NEUTRAL[0, 0] = Rotation.from_euler("ZYX", [45, 25, -60], degrees=True).as_rotvec()
RELAXED = np.array([[0.1, 0.2, 0.15], *[[0.3, 0.4, 0.25]] * 4])
"""Each joint's flexion in a hand at rest, rad."""


class Skeleton(NamedTuple):
    bases: Floats
    """(5, 3): where each finger starts, in the palm's axes, m."""
    lengths: Floats
    """(5, 3): each finger's bones, m."""

    def fingers(self, joints: Floats) -> tuple[Floats, Floats]:
        """For joint rotations (..., 5, 3, 3, 3), the landmarks (..., 5, 4, 3) and bones' axes in the palm's axes."""
        return chain(self.bases, self.lengths, joints)

    def landmarks(self, joints: Floats) -> Floats:
        """(..., 21, 3) in the palm's axes."""
        points = self.fingers(joints)[0].reshape(*joints.shape[:-4], LANDMARKS - 1, 3)
        return np.concatenate([np.zeros_like(points[..., :1, :]), points], axis=-2)


DEFAULT_HAND = Skeleton(
    bases=np.array([[25, 24, -12], [88, 23, 0], [91, 0, 0], [85, -20, 0], [76, -38, 0]]) / 1000,
    lengths=np.array([[42, 33, 26], [41, 24, 21], [45, 28, 22], [42, 26, 22], [33, 19, 20]]) / 1000,
)
"""An adult's right hand, in round numbers."""


def chain(base: Floats, lengths: Floats, joints: Floats) -> tuple[Floats, Floats]:
    """A finger's points (..., 4, 3) and its bones' axes (..., 3, 3, 3), from its joints' rotation matrices."""
    axes = joints.copy()
    for bone in (1, 2):
        axes[..., bone, :, :] = axes[..., bone - 1, :, :] @ joints[..., bone, :, :]
    steps = axes[..., 0] * lengths[..., None]
    starts = np.broadcast_to(base[..., None, :], steps[..., :1, :].shape)
    return np.concatenate([starts, steps], axis=-2).cumsum(axis=-2), axes


def matrices(rotation_vectors: Floats) -> Floats:
    return Rotation.from_rotvec(rotation_vectors.reshape(-1, 3)).as_matrix().reshape(*rotation_vectors.shape, 3)


def flexed(flexion: Floats) -> Floats:
    """A right hand's joint rotations (..., 5, 3, 3, 3) for angles (..., 5, 3)."""
    return matrices(NEUTRAL) @ matrices(flexion[..., None] * [0, 1, 0])


def axes_from(forward: Floats, sideways: Floats) -> Floats:
    """Rotation matrices (..., 3, 3) with x along one vector and y toward the other."""
    axes = np.stack([forward, np.cross(up := np.cross(forward, sideways), forward), up], axis=-1)
    with np.errstate(invalid="ignore"):  # vectors in line give NaN, like a gap
        return axes / np.linalg.norm(axes, axis=-2, keepdims=True)


def palm_axes(points: Floats) -> Floats:
    """(frames, 3, 3) for landmarks (frames, 21, 3)."""
    wrist, index, middle, _, little = np.moveaxis(points[:, PALM], 1, 0)
    return axes_from(middle - wrist, index - little)


def align(shape: Floats, points: Floats) -> tuple[Floats, Floats]:
    """The rotations (..., 3, 3) and origins (..., 3) that put `shape` (n, 3) nearest to `points` (..., n, 3)."""
    left, _, right = np.linalg.svd(points.mT @ (shape - shape.mean(axis=0)))
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    turn = left @ right
    return turn, points.mean(axis=-2) - turn @ shape.mean(axis=0)


RELAXED_LANDMARKS = DEFAULT_HAND.landmarks(flexed(RELAXED))
