"""Poses in NumPy, with only operations whose bits are the same on every processor. Quaternions have w first."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats, Ints

NO_TURN = np.array([1.0, 0, 0, 0])
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def _cross(a: Floats, b: Floats) -> Floats:
    """`np.cross`, at a quarter of its cost for the few worlds of a reset."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def composed(a: Floats, b: Floats) -> Floats:
    w = a[..., :1] * b[..., :1] - (a[..., 1:] * b[..., 1:]).sum(axis=-1, keepdims=True)
    v = a[..., :1] * b[..., 1:] + b[..., :1] * a[..., 1:] + _cross(a[..., 1:], b[..., 1:])
    return np.concatenate([w, v], axis=-1)


def rotated(turn: Floats, vector: Floats) -> Floats:
    across = 2 * _cross(turn[..., 1:], vector)
    return vector + turn[..., :1] * across + _cross(turn[..., 1:], across)


def axes_of(turn: Floats) -> Floats:
    """(..., 3, 3), with an axis in each row."""
    return rotated(turn[..., None, :], np.eye(3))


def normalised(turn: Floats) -> Floats:
    size = np.sqrt((turn * turn).sum(axis=-1, keepdims=True))
    return np.where(size < 1e-15, NO_TURN, turn / np.maximum(size, 1e-15))


def side_by_side(arrays: Sequence[Floats]) -> Floats:
    """Join arrays of (worlds or 1, items, ...) along their items."""
    worlds = max(len(array) for array in arrays)
    return np.concatenate([np.broadcast_to(array, (worlds, *array.shape[1:])) for array in arrays], axis=1)


class Poses(NamedTuple):
    origin: Floats
    """(worlds or 1, items, 3)"""
    turn: Floats
    """(worlds or 1, items, 4)"""

    def of(self, items: Ints) -> "Poses":
        return Poses(self.origin[:, items], self.turn[:, items])

    def point(self, local: Floats) -> Floats:
        return self.origin + rotated(self.turn, local)

    def then(self, local: "Poses") -> "Poses":
        return Poses(self.point(local.origin), composed(self.turn, local.turn))
