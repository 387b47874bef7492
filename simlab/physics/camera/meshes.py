"""Triangle meshes made ready for rays, and kept from one picture to the next."""

from collections.abc import Callable
from typing import Any, NamedTuple

import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.physics.camera.casting import upload
from simlab.physics.drawing.assembly import box_around
from simlab.physics.drawing.geoms import Triangles


class Mesh(NamedTuple):
    tree: wp.Mesh
    """The triangles, moved and stretched to fill the cube from -1 to 1."""
    centre: Floats
    half: Floats
    """With `centre`, the box that they filled."""


class Meshes:
    """Finds a mesh by its content, so an edited one is built again. Keeps those of the latest picture."""

    def __init__(self) -> None:
        self._before: dict[object, Mesh] = {}
        self._now: dict[object, Mesh] = {}

    def next_picture(self) -> None:
        self._before, self._now = self._now, {}

    def get(self, triangulate: Callable[..., Triangles], *arrays: NDArray[Any]) -> Mesh:
        key = (triangulate, *((array.shape, hash(array.tobytes())) for array in arrays))
        if key not in self._now:
            self._now[key] = self._before.get(key) or _build(*triangulate(*arrays))
        return self._now[key]


def as_given(vertices: NDArray[Any], faces: NDArray[Any]) -> Triangles:
    return vertices, faces


def _build(vertices: NDArray[Any], faces: NDArray[Any]) -> Mesh:
    centre, half = box_around(vertices)
    return Mesh(wp.Mesh(upload((vertices - centre) / half, wp.vec3), upload(faces.ravel(), wp.int32)), centre, half)
