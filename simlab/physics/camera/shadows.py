"""Soft shadows: a small, blurred map of what the sun sees."""

from functools import cache

import numpy as np
import warp as wp

from simlab.arrays import Floats
from simlab.physics.camera.casting import MISS, Caster, upload
from simlab.physics.camera.solids import Solids

CELLS = 96
BLUR = 1.5
"""The blur's standard deviation, in cells."""
MARGIN = 6
SLANT = wp.vec2(0.22, 0.12)
"""How far a shadow moves across the ground for each metre of height."""


@wp.struct
class Shadow:
    corner: wp.vec2  # where the map starts, on the plane z = 0
    cells_per_metre: float
    cells: wp.array2d[wp.vec2]  # the share of the sun that is hidden, and that times the height of what hides it


def shadow_of(solids: Solids) -> Shadow:
    shadow, slant = Shadow(), np.array(SLANT)
    shadow.cells = wp.zeros((CELLS, CELLS), dtype=wp.vec2, device="cpu")
    if not solids.size:
        return shadow
    low, high = solids.bounds()
    start, end = (low[:, :2] + low[:, 2:] * slant).min(axis=0), (high[:, :2] + high[:, 2:] * slant).max(axis=0)
    cell = max((end - start).max(), 1e-3) / (CELLS - 2 * MARGIN)
    corner, top, sunlight = (
        start - MARGIN * cell,
        high[:, 2].max() + cell,
        np.r_[slant, -1] / np.hypot(1, np.hypot(*slant)),
    )
    origins = np.full((CELLS, CELLS, 3), top)
    origins[..., :2] = corner - top * slant + cell * np.moveaxis(np.indices((CELLS, CELLS)), 0, -1)
    # A shape thinner than a cell would cast a dotted shadow.
    hits = Caster(solids._replace(radii=np.where(solids.radii > 0, np.maximum(solids.radii, cell), 0))).cast(
        origins, sunlight
    )
    hidden = hits.shape != MISS
    layers = np.stack([hidden, np.where(hidden, top + sunlight[2] * hits.distance, 0)])
    shadow.corner, shadow.cells_per_metre = wp.vec2(corner), 1 / cell
    shadow.cells = upload(np.moveaxis(_blur() @ layers @ _blur(), 0, -1), wp.vec2)
    return shadow


@cache
def _blur() -> Floats:
    cells = np.arange(CELLS)
    apart = np.abs(cells - cells[:, None])
    weights = np.exp(-0.5 * (apart / BLUR) ** 2) * (apart < MARGIN)
    return weights / weights[CELLS // 2].sum()


@wp.func
def darkness(shadow: Shadow, point: wp.vec3) -> float:
    """The share of the sun that is hidden from a point."""
    place = (wp.vec2(point[0], point[1]) + point[2] * SLANT - shadow.corner) * shadow.cells_per_metre
    if wp.min(place) <= 0.0 or wp.max(place) >= float(CELLS - 1):
        return 0.0
    i, j = int(place[0]), int(place[1])
    near = wp.lerp(shadow.cells[i, j], shadow.cells[i, j + 1], place[1] - float(j))
    far = wp.lerp(shadow.cells[i + 1, j], shadow.cells[i + 1, j + 1], place[1] - float(j))
    cell = wp.lerp(near, far, place[0] - float(i))
    return wp.where(cell[1] > cell[0] * point[2], cell[0], 0.0)
