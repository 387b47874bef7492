"""How a recorded cable was set up: where its markers lie along it, and which of them are held."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.clips import RecordedClip
from simlab.errors import BadInput

FEWEST_MARKERS, FEWEST_FREE = 4, 2
SAMPLED_FRAMES = 4000
X, Y = np.eye(3)[:2]


class Grip(NamedTuple):
    """A held end. With one marker it is a pivot, and with more it is a clamp."""

    inner: int
    """The held marker that is next to the free ones."""
    outer: int | None
    """Its held neighbour."""
    direction: Floats
    """In which the cable usually runs there, towards its last marker."""
    side: Floats
    """Across that. No recording has a clamp's roll, so it counts as turning from here by the shortest way."""


class CableSetup:
    """Measured on the training clips."""

    def __init__(self, clips: Sequence[RecordedClip], held: Sequence[int]) -> None:
        points = some_frames([clip.measured.reshape(len(clip.times), -1, 3) for clip in clips])
        self.markers, self.period = points.shape[1], float(clips[0].times[1])
        self.held = held_markers(held, self.markers)
        self.free = [marker for marker in range(self.markers) if marker not in self.held]
        self.gaps = usual(np.linalg.norm(np.diff(points, axis=1), axis=2))
        """(markers - 1,), m."""
        if not np.all(self.gaps > 1e-4):
            first = int(np.argmin(self.gaps > 1e-4))
            raise BadInput(f"markers {first} and {first + 1} are never both seen, or lie in one place; leave one out")
        self.length = float(self.gaps.sum())

        directions = unit(usual(unit(np.diff(points, axis=1))) + 1e-9)
        sides = [carried(Y, X, directions[0])]
        for before, after in itertools.pairwise(directions):
            sides.append(carried(sides[-1], before, after))
        self.grips = []
        for inner, outer in ((self.free[0] - 1, self.free[0] - 2), (self.free[-1] + 1, self.free[-1] + 2)):
            if inner in self.held:
                gap = int(np.clip(min(inner, outer), 0, self.markers - 2))
                side = sides[gap] if 0 in self.held else carried(Y, X, directions[gap])
                self.grips.append(Grip(inner, outer if outer in self.held else None, directions[gap], side))
        self.clamps = [grip for grip in self.grips if grip.outer is not None]

    def jaws(self, clamp: Grip, held: Floats) -> tuple[Floats, Floats]:
        """A clamp's direction and side, each (..., 3), from the held markers, (..., held, 3)."""
        assert clamp.outer is not None
        first, second = sorted(map(self.held.index, (clamp.inner, clamp.outer)))
        direction = unit(held[..., second, :] - held[..., first, :])
        return direction, carried(clamp.side, clamp.direction, direction)


def held_markers(given: Sequence[int], markers: int) -> list[int]:
    """In order, and counted from 0. Negative numbers count from the end."""
    if wrong := [marker for marker in given if not -markers <= marker < markers]:
        raise BadInput(f"there is no marker {wrong[0]} to hold; the markers count from 0 to {markers - 1}")
    held = sorted({marker % markers for marker in given})
    free = [marker for marker in range(markers) if marker not in held]
    if markers < FEWEST_MARKERS or len(free) < FEWEST_FREE:
        raise BadInput(
            f"there are too few markers: {markers}, of which {len(free)} are free. "
            f"Track at least {FEWEST_MARKERS}, with {FEWEST_FREE} or more that no gripper holds"
        )
    if not held or free[-1] - free[0] >= len(free):
        raise BadInput(
            f"the held markers must be at one end of the cable or at both, such as [0, 1, -2, -1], not {held}"
        )
    return held


def some_frames(clips: Sequence[Floats]) -> Floats:
    every = 1 + sum(map(len, clips)) // SAMPLED_FRAMES
    return np.concatenate([clip[::every] for clip in clips])


def usual(values: Floats) -> Floats:
    """The median over the first axis, of what is not NaN. NaN if all is."""
    ordered, counts = np.sort(values, axis=0), np.isfinite(values).sum(axis=0, keepdims=True)
    return np.take_along_axis(ordered, counts // 2, axis=0)[0]


def unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.maximum(dot(vectors, vectors), 1e-30))


def dot(first: Floats, second: Floats) -> Floats:
    """Of (..., 3) and (..., 3), as (..., 1)."""
    product = first * second
    return product[..., :1] + product[..., 1:2] + product[..., 2:]


def carried(vector: Floats, start: Floats, end: Floats) -> Floats:
    """A vector across the direction `start`, after the shortest turn from that to the direction `end`."""
    turned = vector - (start + end) * dot(vector, end) / np.maximum(1 + dot(start, end), 1e-9)
    return unit(turned - end * dot(turned, end))
