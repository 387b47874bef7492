"""Gathers a model's geoms, each as its source gives it, into plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.physics.drawing.geoms import FIRST_MESH, MAX_FACES, MAX_GEOMS, ROLES, UNIT, Geoms, Triangles
from simlab.physics.drawing.thinning import thinned
from simlab.physics.poses import rotated
from simlab.physics.scene import Role


class Visual(NamedTuple):
    """One geom, in the terms of `Geoms`."""

    body: int
    role: Role
    shape: int | Triangles
    """Geoms that have the very same triangles share a mesh."""
    pose: Floats
    size: ArrayLike
    """For a mesh, its scale."""
    colour: ArrayLike | None
    """From 0 to 1."""


def assemble(visuals: Sequence[Visual], ground: Sequence[float] = ()) -> Geoms:
    """Of too many geoms, the largest stay."""
    meshes: dict[int, tuple[int, Triangles]] = {}
    placed = [one for one in map(_sized, visuals) if np.abs([*one.pose, *np.ravel(one.size)]).max() < 1e30]
    kept = np.sort(np.argsort([-np.linalg.norm(one.size) for one in placed], kind="stable")[:MAX_GEOMS])
    rows: dict[str, list[object]] = {name: [] for name in Geoms._fields}
    for one in (placed[index] for index in kept):
        shape = one.shape
        if not isinstance(shape, int):
            shape = FIRST_MESH + meshes.setdefault(id(shape), (len(meshes), shape))[0]
        colour = np.zeros(4) if one.colour is None else np.ceil(255 * np.nan_to_num(one.colour).clip(0, 1))
        for name, value in (one._asdict() | {"role": ROLES.index(one.role), "shape": shape, "colour": colour}).items():
            rows[name].append(value)
    return thinned(Geoms.of(**rows | {"ground": ground}), [_in_cube(*mesh) for _, mesh in meshes.values()], MAX_FACES)


def box_around(vertices: Floats) -> tuple[Floats, Floats]:
    """Its centre and half-lengths. A flat mesh gets some thickness, so that it can be stretched to fill a cube."""
    low, high = vertices.min(axis=0).astype(float), vertices.max(axis=0).astype(float)
    return (low + high) / 2, np.maximum((high - low) / 2, max(1e-3 * (high - low).max(), 1e-9))


def _sized(visual: Visual) -> Visual:
    """A mesh takes the place and the size of the box around it."""
    if isinstance(visual.shape, int):
        return visual
    centre, half = np.multiply(box_around(visual.shape[0]), visual.size)
    position, turn = np.split(visual.pose, [3])
    return visual._replace(pose=np.r_[position + rotated(turn, centre), turn], size=half)


def _in_cube(vertices: Floats, faces: Floats) -> Triangles:
    centre, half = box_around(vertices)
    return (vertices - centre) / half * UNIT, faces
