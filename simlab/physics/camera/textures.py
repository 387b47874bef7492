"""Images on shapes. A texture's colour multiplies its shape's own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.physics.camera.casting import Hit, upload
from simlab.physics.drawing.mujoco_visuals import mean_colour

PLAIN, CORNERS, FLAT, CUBE, GLOBE, PILL, CAN, SIDES = range(8)
"""How an image is laid on. The last four wrap an ellipsoid, a capsule, a cylinder and a box as MuJoCo does."""


class Texture(NamedTuple):
    image: NDArray[np.uint8]
    """(rows, columns, 3), which spans 0 to 1 and repeats. A cube's is one square, or six in a column."""
    mode: int
    mapping: NDArray[Any]
    """For CORNERS, (u, v) at each corner of each face. Otherwise a (3, 4) matrix that takes a point of the world
    to (u, v) for FLAT, or else into the shape, whose sizes are 1."""
    repeat: tuple[float, float] = (1, 1)


@wp.struct
class Atlas:
    modes: wp.array[int]
    places: wp.array[wp.vec4i]  # the first texel, the rows, the columns, and the first corner
    means: wp.array[wp.vec3]
    repeats: wp.array[wp.vec2]
    matrices: wp.array[wp.mat44]
    corners: wp.array[wp.vec2]
    texels: wp.array[wp.vec3ub]


def atlas_of(textures: Sequence[Texture | None]) -> Atlas:
    """Shapes that have the same image object share its texels."""
    count = len(textures)
    modes, places = np.full(count, PLAIN), np.zeros((count, 4), np.int32)
    means, repeats, matrices = np.ones((count, 3)), np.ones((count, 2)), np.zeros((count, 4, 4))
    texels, corners = [np.empty((0, 3), np.uint8)], [np.empty((0, 2), np.float32)]
    stored: dict[int, tuple[int, Floats]] = {}
    texel_count = corner_count = 0
    for shape, texture in enumerate(textures):
        if texture is None:
            continue
        image, modes[shape], mapping, repeats[shape] = texture
        if id(image) not in stored:
            stored[id(image)] = texel_count, mean_colour(image)
            texels.append(image.reshape(-1, 3))
            texel_count += len(texels[-1])
        start, means[shape] = stored[id(image)]
        places[shape] = start, *image.shape[:2], corner_count
        if texture.mode == CORNERS:
            corners.append(mapping)
            corner_count += len(mapping)
        else:
            matrices[shape, :3] = mapping
    atlas = Atlas()
    atlas.repeats = upload(repeats, wp.vec2)
    atlas.modes, atlas.places = upload(modes, wp.int32), upload(places, wp.vec4i)
    atlas.means, atlas.matrices = upload(means, wp.vec3), upload(matrices, wp.mat44)
    atlas.corners, atlas.texels = upload(np.concatenate(corners), wp.vec2), upload(np.concatenate(texels), wp.vec3ub)
    return atlas


@wp.func
def _on_cube(way: wp.vec3, squares: int) -> wp.vec2:
    """OpenGL's layout: the faces +x, -x, +y, -y, +z, -z."""
    axis = wp.int32(wp.argmax(wp.abs(way)))
    side, at = wp.sign(way[axis]), way / wp.max(wp.abs(way[axis]), 1e-20)
    uv = wp.vec2(side * at[0], -at[1])
    if axis == 0:
        uv = wp.vec2(-side * at[2], -at[1])
    elif axis == 1:
        uv = wp.vec2(at[0], side * at[2])
    uv = 0.4999 * uv + wp.vec2(0.5)
    return wp.vec2(uv[0], (uv[1] + float(2 * axis) + 0.5 * (1.0 - side)) / float(squares))


@wp.func
def _on_box(at: wp.vec3) -> wp.vec2:
    axis = wp.int32(wp.argmax(wp.abs(at)))
    side = wp.sign(at[axis])
    uv = wp.vec2(at[0], -side * at[1])
    if axis == 0:
        uv = wp.vec2(side * at[1], -at[2])
    elif axis == 1:
        uv = wp.vec2(-side * at[0], -at[2])
    return 0.5 * uv + wp.vec2(0.5)


@wp.func
def _around(at: wp.vec3, mode: int) -> wp.vec2:
    turn, radius = wp.atan2(-at[1], -at[0]) / wp.tau + 0.5, wp.length(wp.vec2(at[0], at[1]))
    if mode == GLOBE:
        return wp.vec2(turn, wp.acos(at[2]) / wp.pi)
    if mode == PILL and wp.abs(at[2]) > 1.0:
        return wp.vec2(turn, wp.where(at[2] > 0.0, wp.asin(radius), wp.acos(radius)) / wp.half_pi)
    if mode == CAN and wp.abs(at[2]) > radius:
        return 0.5 * wp.vec2(1.0 + at[0], 1.0 + at[1])
    return wp.vec2(turn, 0.5 - 0.5 * at[2])


@wp.func
def tint(atlas: Atlas, hit: Hit, point: wp.vec3, span: float) -> wp.vec3:
    """The texture's colour at a hit, where a pixel covers `span` metres of the surface."""
    mode, place, matrix = atlas.modes[hit.shape], atlas.places[hit.shape], atlas.matrices[hit.shape]
    if mode == PLAIN:
        return wp.vec3(1.0)
    mapped, blur = wp.transform_point(matrix, point), 0.0
    uv = wp.vec2(mapped[0], mapped[1])
    if mode == CORNERS:
        first = place[3] + 3 * hit.face
        last = atlas.corners[first + 2]
        uv = last + hit.weights[0] * (atlas.corners[first] - last) + hit.weights[1] * (atlas.corners[first + 1] - last)
    elif mode == CUBE:
        uv = _on_cube(mapped, place[1] // place[2])
    elif mode == SIDES:
        uv = _on_box(mapped)
    elif mode != FLAT:
        uv = _around(mapped, mode)
    else:  # a floor's pattern fades to its mean before it gets finer than the pixels
        blur = wp.smoothstep(0.05, 0.5, span * wp.length(wp.vec3(matrix[0, 0], matrix[0, 1], matrix[0, 2])))
    uv = wp.cw_mul(uv, atlas.repeats[hit.shape])
    row = wp.clamp(int((uv[1] - wp.floor(uv[1])) * float(place[1])), 0, place[1] - 1)
    column = wp.clamp(int((uv[0] - wp.floor(uv[0])) * float(place[2])), 0, place[2] - 1)
    return wp.lerp(wp.vec3(atlas.texels[place[0] + row * place[2] + column]) / 255.0, atlas.means[hit.shape], blur)
