"""A flat list of posed shapes, which is all that the ray caster knows of a world."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from simlab.arrays import Bools, Floats, Ints

CAPSULE, CONE, BOX, ELLIPSOID, CYLINDER, PLANE, MESH = range(7)
FARTHEST = 1e6
"""m. A shape beyond this has been thrown there by a blow-up."""


class Solids(NamedTuple):
    kinds: Ints
    centres: Floats
    """(shapes, 3)"""
    half_edges: Floats
    """(shapes, 3, 3), a row each. A capsule or cone has only the first, which a cone points along.

    Any other kind fills the box that they span. The third is a cylinder's axis, and the side that a plane faces.
    """
    radii: Floats

    @classmethod
    def of(cls, kind: str, numbers: Floats) -> Self:
        """From one world's shapes of a kind in `simlab.physics.scene`, or "cones", which are written like capsules.

        A line is a capsule with no radius. Shapes that are not finite are left out.
        """
        numbers = numbers[(np.abs(numbers) < FARTHEST).all(axis=1)]
        count = len(numbers)
        if kind == "boxes":
            return cls(np.full(count, BOX), numbers[:, :3], numbers[:, 3:].reshape(-1, 3, 3), np.zeros(count))
        starts, ends = numbers[:, :3], numbers[:, :3] if kind == "spheres" else numbers[:, 3:6]
        half_edges = np.zeros((count, 3, 3))
        half_edges[:, 0] = (ends - starts) / 2
        radii = np.zeros(count) if kind == "lines" else np.abs(numbers[:, -1])
        return cls(np.full(count, CONE if kind == "cones" else CAPSULE), (starts + ends) / 2, half_edges, radii)

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(cls.of("spheres", np.empty((0, 4))), *parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.kinds)

    def where(self, chosen: Bools) -> Self:
        return type(self)(self.kinds[chosen], self.centres[chosen], self.half_edges[chosen], self.radii[chosen])

    def bounds(self) -> tuple[Floats, Floats]:
        """The low and high corner of a box around each shape."""
        half = np.abs(self.half_edges).sum(axis=1) + self.radii[:, None]
        return self.centres - half, self.centres + half

    def reach(self) -> Floats:
        """The radius of a sphere around each shape."""
        return np.linalg.norm(self.half_edges, axis=(1, 2)) + self.radii
