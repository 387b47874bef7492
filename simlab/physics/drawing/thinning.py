"""Brings a model's meshes down to a number of faces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats, Ints
from simlab.physics.drawing.geoms import FIRST_MESH, MAX_DRAWN_FACES, UNIT, Geoms, Triangles

FEWEST_FACES = 8
FIRST_CELL = 1 / 64
"""How near vertices are that merge, as a share of half a mesh's length."""


def thinned(geoms: Geoms, meshes: list[Triangles], most_faces: int) -> Geoms:
    """The geoms with these meshes, which fill the cube from -UNIT to UNIT. Large and detailed ones keep the most."""
    meshes, numbers = [_welded(*mesh) for mesh in meshes], geoms.shape - FIRST_MESH
    sizes, uses = np.full((len(meshes), 3), 1e-6), np.bincount(numbers[numbers >= 0], minlength=len(meshes))
    np.maximum.at(sizes, numbers[numbers >= 0], np.abs(geoms.size[numbers >= 0]))
    counts = np.array([len(faces) for _, faces in meshes], int)
    shares = _shares(counts, np.sqrt(counts) * np.linalg.norm(sizes, axis=1), most_faces)
    shares = shares * MAX_DRAWN_FACES // max(int(shares @ uses), MAX_DRAWN_FACES)
    return geoms.with_meshes([_simplified(*each) for each in zip(meshes, sizes, shares.tolist(), strict=True)])


def _shares(counts: Ints, weights: Floats, total: int) -> Ints:
    """In proportion to the weights, but none above its count. What one does not need goes to the others."""
    shares = np.minimum(counts, min(FEWEST_FACES, total // max(len(counts), 1)))
    left, weight = total - shares.sum(), weights.sum()
    for mesh in np.argsort(counts / np.maximum(weights, 1e-30), kind="stable"):
        more = min(counts[mesh] - shares[mesh], int(left * weights[mesh] / max(weight, weights[mesh], 1e-30)))
        shares[mesh], left, weight = shares[mesh] + more, left - more, weight - weights[mesh]
    return shares


def _simplified(mesh: Triangles, size: Floats, most: int) -> Triangles:
    """Collapsing edges stalls on a CAD export's slivers, and on loose triangles. So near vertices are merged first."""
    (vertices, faces), scale, cell = mesh, size / (size.max() * UNIT), FIRST_CELL
    while len(faces) > most or len(vertices) > 2**16:
        from fast_simplification import simplify

        (vertices, faces), cell = _welded(vertices, faces, cell / scale), 1.5 * cell
        if len(faces) > most > 0:
            points, faces, *_ = simplify(vertices * scale, faces, target_count=most, agg=4)
            vertices, faces = _welded(points / scale, faces)
    return vertices, faces


def _welded(points: NDArray[Any], faces: NDArray[Any], cell: Floats | float = 1) -> Triangles:
    """With whole coordinates, one vertex for each cell that is used, and no face that is repeated or has no area."""
    whole = np.rint(points).clip(-UNIT, UNIT).astype(np.int64)
    cells = np.rint(whole / cell).astype(np.int64) @ [2**32, 2**16, 1]
    _, first, merged = np.unique(cells, return_index=True, return_inverse=True)
    faces = merged[faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    faces = faces[np.sort(np.unique(np.sort(faces, axis=1) @ [2**42, 2**21, 1], return_index=True)[1])]
    used, faces = np.unique(faces, return_inverse=True)
    return whole[first[used]], faces.reshape(-1, 3)
