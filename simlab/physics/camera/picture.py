"""Draws one world's scene, with the look that each role has in a replay."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.errors import unknown
from simlab.physics.camera import shading
from simlab.physics.camera.casting import Caster, upload
from simlab.physics.camera.shadows import shadow_of
from simlab.physics.camera.solids import BOX, Solids
from simlab.physics.camera.view import Camera, entries
from simlab.physics.scene import Role, Scene
from simlab.physics.warp_runtime import load_kernel, outside_captures

COLOURS: dict[Role, str] = {
    "body": "#3478f0",
    "fixture": "#b4bdca",
    "object": "#f2a516",
    "goal": "#12a56c",
    "reference": "#a55cf0",
    "force": "#ef5a2a",
}
SOLID: tuple[Role, ...] = ("fixture", "body", "object", "force")
GLASS: tuple[Role, ...] = ("goal", "reference")
THINNEST = 1.0
"""The least radius, in pixels, so that no shape fades from sight."""
SHAFT, HEAD, HEAD_LENGTH = 0.004, 0.012, 0.034
"""An arrow's radii, and the length of its head, as shares of the picture's height."""


@outside_captures()
def render(scene: Scene, camera: Camera) -> NDArray[np.uint8]:
    """An RGB picture of shape (height, width, 3). The scene's arrays have the shape (shapes, numbers)."""
    roles = _by_role(scene, camera)
    load_kernel(shading.sketch, "the camera")
    stage, rays = shading.Stage(), camera.rays()
    stage.eye, stage.rays, stage.pixel_size = wp.vec3(camera.eye), wp.mat33(rays), camera.pixel_size
    stage.pixels, stage.light = wp.vec2(camera.width, camera.height), wp.vec3(_light(camera))

    solid, glass = (Caster(Solids.join(roles[role] for role in group)) for group in (SOLID, GLASS))
    stage.solid, stage.solid_colours = solid.geometry, upload(_colours(roles, SOLID), wp.vec3)
    stage.glass, stage.glass_colours = glass.geometry, upload(_colours(roles, GLASS), wp.vec3)
    stage.fixtures = roles["fixture"].size
    stage.on_ground = shadow_of(Solids.join([roles["fixture"], roles["body"], roles["object"]]))
    stage.on_fixtures = shadow_of(Solids.join([roles["body"], roles["object"]] if stage.fixtures else []))

    view = camera.distance * camera.pixel_size * camera.height
    stage.ground, stage.ground_radius = wp.vec3(*camera.target[:2], camera.ground), 1.1 * view
    stage.grid_cell = _round_step(view / 16)

    shape = (camera.height, camera.width)
    draft, picture = wp.empty(shape, dtype=wp.vec4, device="cpu"), np.empty((*shape, 3), np.uint8)
    wp.launch(shading.sketch, camera.height, [stage, draft], device="cpu")
    pixels = wp.array(picture, dtype=wp.vec3ub, device="cpu", copy=False)
    wp.launch(shading.finish, camera.height, [stage, draft, pixels], device="cpu")
    return picture


def _by_role(scene: Scene, camera: Camera) -> dict[Role, Solids]:
    parts: dict[Role, list[Solids]] = {role: [] for role in COLOURS}
    for role, kind, numbers in entries(scene):
        if role not in parts:
            raise unknown("role", role, parts)
        solids = Solids.of(kind, numbers)
        pixel = camera.pixel_size * np.linalg.norm(solids.centres - camera.eye, axis=1)
        if (role, kind) == ("force", "lines"):
            parts[role] += _arrows(solids, pixel * camera.height)
        else:
            radii = np.where(solids.kinds == BOX, 0, np.maximum(solids.radii, THINNEST * pixel))
            parts[role].append(solids._replace(radii=radii))
    return {role: Solids.join(solids) for role, solids in parts.items()}


def _arrows(lines: Solids, view: Floats) -> list[Solids]:
    """Shafts and heads. `view` is the picture's height at each line, in metres. Short arrows shrink as a whole."""
    shown = lines.reach() > 1e-3 * view
    lines, view = lines.where(shown), view[shown]
    half, length = lines.half_edges[:, 0], 2 * lines.reach()
    scale = np.minimum(view, 0.6 * length / HEAD_LENGTH)
    tails, tips = lines.centres - half, lines.centres + half
    necks = tips - half * (2 * HEAD_LENGTH * scale / length)[:, None]
    return [
        Solids.of("capsules", np.column_stack([tails, necks, SHAFT * scale])),
        Solids.of("cones", np.column_stack([necks, tips, HEAD * scale])),
    ]


def _colours(roles: dict[Role, Solids], group: tuple[Role, ...]) -> Floats:
    colours = np.array([list(bytes.fromhex(COLOURS[role][1:])) for role in group]) / 255
    return np.repeat(colours, [roles[role].size for role in group], axis=0)


def _light(camera: Camera) -> Floats:
    """Toward a light over the camera's left shoulder."""
    right, down, _ = camera.rays().T / camera.pixel_size
    light = -0.6 * right - 1.1 * down - 0.8 * np.cross(right, down)
    return light / np.linalg.norm(light)


def _round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, … times a power of ten that is at least this."""
    power = 10 ** np.floor(np.log10(least))
    return float(next(step * power for step in (1, 2, 5, 10) if step * power >= least))
