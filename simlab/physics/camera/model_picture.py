"""Draws a user's model in its own colours."""

from typing import NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.physics.camera.casting import MISS, Caster, Geometry, trace, upload
from simlab.physics.camera.model_shapes import ModelShapes
from simlab.physics.camera.shading import SHADE, surface
from simlab.physics.camera.textures import Atlas, atlas_of, tint
from simlab.physics.camera.view import Camera
from simlab.physics.warp_runtime import load_kernel, outside_captures

wp.set_module_options({"enable_backward": False, "max_unroll": 3})

HORIZON = wp.vec3(0.72, 0.78, 0.86)
ZENITH = wp.vec3(0.45, 0.56, 0.72)
LAYERS = 8
"""How many surfaces a ray may pass through."""
LIFT = 1e-4
"""How far from a surface the next ray starts, as a share of the way there."""


class Hits(NamedTuple):
    distance: NDArray[np.float32]
    """Along each ray; infinite on a miss. Only a mesh is seen from inside."""
    normal: NDArray[np.float32]
    shape: NDArray[np.int32]
    """The index among the solids, or MISS."""


@wp.struct
class Studio:
    eye: wp.vec3
    rays: wp.mat33  # see `Camera.rays`
    pixel_size: float
    up: wp.vec3
    light: wp.vec3
    shadows: bool
    geometry: Geometry
    colours: wp.array[wp.vec4]
    atlas: Atlas


@outside_captures()
def photograph(shapes: ModelShapes, camera: Camera, up: Floats, shadows: bool) -> tuple[NDArray[np.uint8], Hits]:
    """An RGB picture of shape (height, width, 3), and what the ray through each pixel's centre hit first."""
    load_kernel(_expose, "the camera for models")
    studio, caster = Studio(), Caster(shapes.solids, shapes.meshes)
    studio.eye, studio.rays, studio.up = wp.vec3(camera.eye), wp.mat33(camera.rays()), wp.vec3(up)
    studio.light, studio.shadows = wp.vec3(_light(camera, up)), shadows
    studio.geometry, studio.colours = caster.geometry, upload(shapes.colours, wp.vec4)
    studio.atlas, studio.pixel_size = atlas_of(shapes.textures), camera.pixel_size
    size = (camera.height, camera.width)
    found = [wp.empty(size, dtype=dtype, device="cpu") for dtype in (wp.vec3ub, float, wp.vec3, int)]
    wp.launch(_expose, size, [studio, *found], device="cpu")
    picture, *hits = (part.numpy() for part in found)
    return picture, Hits(*hits)


def _light(camera: Camera, up: Floats) -> Floats:
    """Toward a light high over the camera's left shoulder."""
    right, down, _ = camera.rays().T / camera.pixel_size
    light = 1.2 * up - 0.6 * right - 0.5 * np.cross(right, down)
    return light / np.linalg.norm(light)


@wp.kernel
def _expose(
    studio: Studio,
    picture: wp.array2d[wp.vec3ub],
    distances: wp.array2d[float],
    normals: wp.array2d[wp.vec3],
    shapes: wp.array2d[int],
) -> None:
    row, column = wp.tid()
    direction = wp.normalize(studio.rays * wp.vec3(float(column) + 0.5, float(row) + 0.5, 1.0))
    colour, clear, travelled = wp.vec3(), wp.float32(1.0), wp.float32(0.0)
    for layer in range(LAYERS):
        hit = trace(studio.geometry, studio.eye + travelled * direction, direction)
        if layer == 0:
            distances[row, column] = wp.where(hit.shape == MISS, wp.inf, hit.distance)
            normals[row, column] = hit.normal
            shapes[row, column] = hit.shape
        if hit.shape == MISS:
            break
        travelled += hit.distance
        point, paint = studio.eye + travelled * direction, studio.colours[hit.shape]
        span = travelled * studio.pixel_size / wp.max(-wp.dot(hit.normal, direction), 1e-6)
        own = wp.cw_mul(wp.vec3(paint[0], paint[1], paint[2]), tint(studio.atlas, hit, point, span))
        lit = surface(own, hit.normal, direction, studio.light)
        facing = wp.dot(hit.normal, studio.light)
        if studio.shadows and facing > 0.0:
            above = trace(studio.geometry, point + LIFT * travelled * hit.normal, studio.light)
            if above.shape != MISS:
                lit = wp.lerp(lit, wp.cw_mul(lit, SHADE), 0.45 * facing * studio.colours[above.shape][3])
        colour += clear * paint[3] * lit
        clear *= 1.0 - paint[3]
        travelled *= 1.0 + LIFT
        if clear < 0.004:
            break
    colour += clear * wp.lerp(HORIZON, ZENITH, wp.abs(wp.dot(direction, studio.up)))
    levels = wp.min(colour, wp.vec3(1.0)) * 255.0 + wp.vec3(0.5)
    picture[row, column] = wp.vec3ub(wp.uint8(levels[0]), wp.uint8(levels[1]), wp.uint8(levels[2]))
