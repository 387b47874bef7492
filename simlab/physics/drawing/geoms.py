"""A model's geometry as plain arrays, which name no file. They may come from a stranger's pack."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simlab.errors import BadPack
from simlab.physics.scene import Role

ELLIPSOID, CAPSULE, CYLINDER, BOX, FIRST_MESH = range(5)
ROLES: tuple[Role, ...] = ("body", "object", "fixture")
UNIT = 2**15 - 1
"""A mesh fills the cube from -UNIT to UNIT."""
MAX_GEOMS, MAX_FACES = 4000, 40_000
MAX_DRAWN_FACES = 1_000_000
"""With a mesh counted for each geom that it shapes."""
SCENE_FILE = "scene.npz"
"""The member of a pack that holds them."""

Triangles: TypeAlias = tuple[NDArray[Any], NDArray[Any]]
"""Vertices (vertices, 3), and three indices for each face."""

_FORMS: dict[str, tuple[Any, tuple[int, ...], int]] = {
    # the type, the shape of a row, and the most rows
    "body": (np.int32, (), MAX_GEOMS),
    "role": (np.uint8, (), MAX_GEOMS),
    "shape": (np.int32, (), MAX_GEOMS),
    "pose": (np.float32, (7,), MAX_GEOMS),
    "size": (np.float32, (3,), MAX_GEOMS),
    "colour": (np.uint8, (4,), MAX_GEOMS),
    "counts": (np.int32, (2,), MAX_GEOMS),
    "vertices": (np.int16, (3,), 3 * MAX_FACES),
    "faces": (np.uint16, (3,), MAX_FACES),
    "ground": (np.float32, (), 1),
}


class Geoms(NamedTuple):
    """The first six arrays have a row for each geom. Lengths are in metres."""

    body: NDArray[np.int32]
    """Which of a scene's poses carries it."""
    role: NDArray[np.uint8]
    """An index into `ROLES`."""
    shape: NDArray[np.int32]
    """ELLIPSOID, CAPSULE, CYLINDER, BOX, or FIRST_MESH plus a mesh's number."""
    pose: NDArray[np.float32]
    """In its body: a position, then a quaternion with w first."""
    size: NDArray[np.float32]
    """Half-lengths. A capsule or cylinder lies along z, and a capsule's caps come on top of its length."""
    colour: NDArray[np.uint8]
    """Red, green, blue and opacity. With no opacity, it takes its role's colour."""
    counts: NDArray[np.int32]
    """How many vertices and faces each mesh has."""
    vertices: NDArray[np.int16]
    faces: NDArray[np.uint16]
    """Each mesh counts its own vertices from zero."""
    ground: NDArray[np.float32]
    """The height of the model's floor, or nothing."""

    @classmethod
    def of(cls, **rows: Any) -> Self:
        return cls(**{name: np.array(rows[name], kind).reshape(-1, *row) for name, (kind, row, _) in _FORMS.items()})

    @classmethod
    def read(cls, arrays: Mapping[str, NDArray[Any]]) -> Self | None:
        """From what `stored` gave, if it is among these arrays."""
        if not any(name.startswith("geoms/") for name in arrays):
            return None
        for name, (kind, row, most) in _FORMS.items():
            array = arrays.get(f"geoms/{name}")
            if array is None or (array.dtype, array.ndim, array.shape[1:]) != (kind, 1 + len(row), row):
                raise BadPack(f"{SCENE_FILE}: geoms/{name} is missing, or is not {kind.__name__} with rows of {row}")
            if len(array) > most or not np.isfinite(array).all():
                raise BadPack(f"{SCENE_FILE}: geoms/{name} has more than {most:,} rows, or is not finite")
        geoms = cls(*(arrays[f"geoms/{name}"] for name in cls._fields))
        if fault := geoms._fault():
            raise BadPack(f"{SCENE_FILE}: {fault}")
        return geoms

    def stored(self) -> dict[str, NDArray[Any]]:
        return {f"geoms/{name}": array for name, array in self._asdict().items()}

    def meshes(self) -> list[Triangles]:
        cuts = self.counts.cumsum(axis=0).T
        return list(zip(np.split(self.vertices, cuts[0]), np.split(self.faces, cuts[1]), strict=True))[:-1]

    def with_meshes(self, meshes: list[Triangles]) -> Self:
        vertices, faces = (np.concatenate([np.zeros((0, 3)), *(mesh[part] for mesh in meshes)]) for part in (0, 1))
        counts = [[len(part) for part in mesh] for mesh in meshes]
        return self.of(**self._asdict() | {"counts": counts, "vertices": vertices, "faces": faces})

    def _fault(self) -> str | None:
        if len({len(array) for array in self[:6]}) > 1:
            return "its geoms' arrays differ in length"
        if np.any(self.counts < 0) or self.counts.sum(axis=0).tolist() != [len(self.vertices), len(self.faces)]:
            return "its meshes' counts are not those of their vertices and faces"
        if np.any(self.faces >= np.repeat(self.counts[:, :1], self.counts[:, 1], axis=0)):
            return "a face names a vertex that its mesh lacks"
        unknown = (self.shape < 0) | (self.shape >= FIRST_MESH + len(self.counts)) | (self.role >= len(ROLES))
        if np.any(unknown | (self.body < 0)):
            return "a geom names a shape, a role or a body that there is not"
        if self.counts[self.shape[self.shape >= FIRST_MESH] - FIRST_MESH, 1].sum() > MAX_DRAWN_FACES:
            return f"its geoms have more than {MAX_DRAWN_FACES:,} faces together"
        return None
