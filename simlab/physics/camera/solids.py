"""A flat list of posed shapes, which is all that the ray caster knows of a world."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from simlab.arrays import Bools, Floats, Ints
from simlab.physics.drawing import geoms as shapes
from simlab.physics.poses import Poses, axes_of, normalised

CAPSULE, CONE, BOX, ELLIPSOID, CYLINDER, PLANE, MESH = range(7)
FARTHEST = 1e6
"""m. A shape beyond this has been thrown there by a blow-up."""


class Solids(NamedTuple):
    """Those of a batch have an axis of worlds before the shapes', but for `kinds`, which all worlds share."""

    kinds: Ints
    """From MESH on, in a model's geoms, the number of a mesh."""
    centres: Floats
    """(shapes, 3)"""
    half_edges: Floats
    """(shapes, 3, 3), a row each. A capsule or cone has only the first, which a cone points along.

    Any other kind fills the box that they span. The third is a cylinder's axis, and the side that a plane faces.
    """
    radii: Floats

    @classmethod
    def of(cls, kind: str, numbers: Floats) -> Self:
        """From shapes of a kind in `simlab.physics.scene`, or "cones", which are written like capsules.

        A line is a capsule with no radius.
        """
        count, none = numbers.shape[-2], np.zeros(numbers.shape[:-1])
        if kind == "boxes":
            return cls(np.full(count, BOX), numbers[..., :3], numbers[..., 3:].reshape(*none.shape, 3, 3), none)
        starts, ends = numbers[..., :3], numbers[..., :3] if kind == "spheres" else numbers[..., 3:6]
        half_edges = np.zeros((*none.shape, 3, 3))
        half_edges[..., 0, :] = (ends - starts) / 2
        radii = none if kind == "lines" else np.abs(numbers[..., -1])
        return cls(np.full(count, CONE if kind == "cones" else CAPSULE), (starts + ends) / 2, half_edges, radii)

    @classmethod
    def posed(cls, geoms: shapes.Geoms, chosen: Bools, poses: Floats) -> Self:
        """Some of a model's geoms in a batch, whose bodies have poses of shape (worlds, bodies, 7)."""
        shape, size, local = geoms.shape[chosen], geoms.size[chosen].astype(float), geoms.pose[chosen].astype(float)
        placed = (
            Poses(poses[..., :3], poses[..., 3:])
            .of(geoms.body[chosen].astype(int))
            .then(Poses(local[:, :3], local[:, 3:]))
        )
        half_edges, is_capsule = axes_of(normalised(placed.turn)) * size[..., None], shape == shapes.CAPSULE
        half_edges[:, is_capsule] = half_edges[:, is_capsule, ::-1] * [[1], [0], [0]]
        primitives = np.array([ELLIPSOID, CAPSULE, CYLINDER, BOX]).take(shape, mode="clip")
        kinds = np.where(shape < shapes.FIRST_MESH, primitives, shape - shapes.FIRST_MESH + MESH)
        return cls(kinds, placed.origin, half_edges, np.tile(np.abs(size[:, 0]) * is_capsule, (len(poses), 1)))

    @classmethod
    def join(cls, parts: Iterable[Self], worlds: tuple[int, ...] = ()) -> Self:
        kinds, *rest = zip(cls.of("spheres", np.empty((*worlds, 0, 4))), *parts, strict=True)
        return cls(np.concatenate(kinds), *(np.concatenate(field, axis=len(worlds)) for field in rest))

    def in_world(self, world: int) -> Self:
        """One of a batch, without what a blow-up threw away."""
        solids = type(self)(self.kinds, *(field[world] for field in self[1:]))
        return solids.where(solids.are_sound())

    def are_sound(self) -> Bools:
        sizes = np.abs(self.centres).max(axis=-1) + np.abs(self.half_edges).max(axis=(-2, -1)) + self.radii
        return sizes < FARTHEST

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
