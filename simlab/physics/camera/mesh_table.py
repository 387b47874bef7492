"""A model's meshes as the camera's kernel takes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats, Ints
from simlab.physics.drawing.geoms import FIRST_MESH, UNIT, Geoms
from simlab.physics.drawing.thinning import thinned

CREASE = 0.8
"""Faces are smoothed together if the cosine of their angle is above this."""
NEIGHBOURS = 7
"""A corner is smoothed with up to so many others of its vertex, before it and after it."""


def mesh_table(geoms: Geoms | None, most_faces: int) -> dict[str, NDArray[Any]]:
    geoms = geoms or Geoms.of(**dict.fromkeys(Geoms._fields, ()))
    if len(geoms.faces) > most_faces:
        geoms = thinned(geoms, geoms.meshes(), most_faces)
    starts, sizes = np.vstack([[0, 0], geoms.counts]).cumsum(axis=0), np.ones((len(geoms.counts), 3))
    is_mesh = geoms.shape >= FIRST_MESH
    sizes[geoms.shape[is_mesh] - FIRST_MESH] = np.abs(geoms.size[is_mesh])
    vertices, faces = geoms.vertices / UNIT, geoms.faces + np.repeat(starts[:-1, :1], geoms.counts[:, 1], axis=0)
    normals = _corner_normals(vertices * np.repeat(sizes, geoms.counts[:, 0], axis=0), faces)
    return {
        "mesh_starts": starts.astype(np.int32),
        "vertices": vertices.astype(np.float32),
        "faces": faces.astype(np.int32),
        "corner_normals": normals.astype(np.float32),
    }


def _corner_normals(vertices: Floats, faces: Ints) -> Floats:
    """(faces, 3, 3)"""
    a, b, c = vertices[faces.T]
    order = np.argsort(faces.ravel(), kind="stable")
    owners, areas = faces.ravel()[order], np.cross(b - a, c - a)[order // 3]
    flat, sums = _unit(areas), areas.copy()
    for step in range(1, NEIGHBOURS + 1):
        smooth = ((owners[step:] == owners[:-step]) & (np.vecdot(flat[step:], flat[:-step]) > CREASE))[:, None]
        sums[step:] += smooth * areas[:-step]
        sums[:-step] += smooth * areas[step:]
    return _unit(sums)[np.argsort(order)].reshape(-1, 3, 3)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
