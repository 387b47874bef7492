"""The visible shapes of a user's model, in terms that both engines share."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import warp as wp

from simlab.arrays import Floats, Ints
from simlab.physics.camera.casting import THINNEST
from simlab.physics.camera.meshes import Mesh
from simlab.physics.camera.solids import CAPSULE, CONE, CYLINDER, FARTHEST, PLANE, Solids
from simlab.physics.camera.textures import Texture

ENDLESS = 1e4
"""m. The half-length at which a plane with no bounds is drawn."""


class ModelShapes(NamedTuple):
    ids: Ints
    """The engine's index of each solid."""
    solids: Solids
    meshes: list[wp.Mesh | None]
    textures: list[Texture | None]
    colours: Floats
    """(shapes, 4): red, green, blue and opacity, from 0 to 1."""
    not_drawn: list[str]
    """What the engine's viewer would show besides."""

    @classmethod
    def posed(
        cls,
        ids: Ints,
        kinds: Ints,
        *,
        positions: Floats,
        rotations: Floats,
        sizes: Floats,
        colours: Floats,
        meshes: Mapping[int, Mesh],
        textures: Mapping[int, Texture],
        not_drawn: list[str],
    ) -> Self:
        """Each array has a row for each of `ids`; mappings are by id. Shapes that are not finite are left out.

        A size is three half-lengths, a mesh's scale, or a radius and a half-length along z. A plane's is 0 if endless.
        """
        centres, half = positions.astype(float), sizes.astype(float)
        is_slim, is_cylinder, is_plane = np.isin(kinds, [CAPSULE, CONE]), kinds == CYLINDER, kinds == PLANE
        radii = np.where(is_slim, np.abs(half[:, 0]), 0)
        half[is_cylinder] = half[is_cylinder][:, [0, 0, 1]]
        half[is_plane] = np.where(half[is_plane] > 0, np.minimum(half[is_plane], ENDLESS), ENDLESS)
        half[is_plane, 2] = THINNEST
        for row, shape in enumerate(ids.tolist()):
            if mesh := meshes.get(shape):
                centres[row] += rotations[row] @ (half[row] * mesh.centre)
                half[row] *= mesh.half
        half_edges = rotations.mT * half[..., None]
        half_edges[is_slim] = 0
        half_edges[is_slim, 0] = rotations[is_slim, :, 2] * half[is_slim, 1:2]

        is_finite = (np.abs(np.column_stack([centres, half_edges.reshape(-1, 9), radii])) < FARTHEST).all(axis=1)
        if not is_finite.all():
            not_drawn = [*not_drawn, f"shapes that are not finite or lie beyond {FARTHEST:g} m: {(~is_finite).sum()}"]
        ids, colours = ids[is_finite], np.nan_to_num(colours[is_finite]).clip(0, 1)
        trees = [meshes[shape].tree if shape in meshes else None for shape in ids.tolist()]
        solids = Solids(kinds, centres, half_edges, radii).where(is_finite)
        return cls(ids, solids, trees, [textures.get(shape) for shape in ids.tolist()], colours, not_drawn)
