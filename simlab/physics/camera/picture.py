"""Draws the scenes of a batch of worlds."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.physics.camera import shading
from simlab.physics.camera.mesh_table import mesh_table
from simlab.physics.camera.props import Prop, as_batch, props_of
from simlab.physics.camera.solids import Solids
from simlab.physics.camera.view import Camera, rays_of
from simlab.physics.drawing.geoms import Geoms
from simlab.physics.scene import Scene
from simlab.physics.world_kernel import WorldJob, WorldKernel

LAYERS = {"goal": shading.GLASS, "reference": shading.GLASS, "force": shading.MARK, "contact": shading.MARK}
SHAFT, HEAD, HEAD_LENGTH = 0.004, 0.012, 0.034
"""An arrow's radii, and the length of its head, as shares of the picture's height."""
SMOOTH_PIXELS = 100**2, 1024**2
"""A picture of more pixels than the first, up to the second, takes four samples in each."""
FEWEST_FACES = 2000
"""A picture's meshes have a face for every third pixel, but no fewer than this."""
SHOOT = WorldKernel("simlab.physics.camera.shading:shoot", "the camera")


class Frames(NamedTuple):
    rgb: NDArray[np.uint8]
    """(worlds, height, width, 3)"""
    depth: NDArray[np.float32]
    """(worlds, height, width): metres along the camera's axis, to a solid shape or else the ground."""


def render(scene: Scene, camera: Camera, geoms: Geoms | None = None) -> NDArray[np.uint8]:
    """An RGB picture of shape (height, width, 3). The scene's arrays have the shape (shapes, numbers)."""
    return Painter(geoms, camera.width, camera.height).paint(as_batch(scene), [camera]).rgb[0]


class Painter:
    """Keeps its meshes and buffers from one batch of pictures to the next. It serves one calling thread at a time."""

    def __init__(self, geoms: Geoms | None, width: int, height: int, threads: int = 1) -> None:
        self._geoms, self._size, self._threads = geoms, (height, width), threads
        self._meshes = mesh_table(geoms, max(width * height // 3, FEWEST_FACES))
        self._samples = 2 if SMOOTH_PIXELS[0] < width * height <= SMOOTH_PIXELS[1] else 1
        self._shadow_cells = int(np.clip(0.6 * max(width, height), 32, 384))
        self._buffers, self._job = lru_cache(1)(self._new_buffers), WorldJob(SHOOT)

    @np.errstate(all="ignore")
    def paint(self, scene: Scene, cameras: Sequence[Camera], shifts: Floats | float = 0.0) -> Frames:
        """A camera for each world, whose own size is ignored. `shifts`, (worlds, 3), moves them."""
        (height, width), count = self._size, len(cameras)
        table = np.array([(*one.eye, *one.target, *one.up, one.fov_y, one.ground) for one in cameras])
        eyes, targets, ups, angles, grounds = np.split(table, [3, 6, 9, 10], axis=1)
        eyes, targets, slopes = eyes - targets, targets + shifts, 2 * np.tan(np.radians(angles) / 2)
        views = slopes * np.linalg.norm(eyes, axis=1, keepdims=True)
        spacing = _round_steps(views / min(16, height / 10))

        props = [one for prop in props_of(scene, self._geoms) for one in _with_arrows(prop, views)]
        solids, threads = Solids.join((prop.solids for prop in props), (count,)), min(self._threads, count)
        layers = [np.full(prop.solids.size, LAYERS.get(prop.role, shading.SOLID)) for prop in props]
        numbers = {
            "eyes": eyes,
            "rays": rays_of(-eyes, ups, slopes / height, width, height),
            "grounds": np.hstack([-targets[:, :2] % spacing, grounds - targets[:, 2:], spacing]),
            "colours": np.vstack([np.zeros((0, 3)), *(prop.colours for prop in props)]),
            "centres": np.where(solids.are_sound()[..., None], solids.centres - targets[:, None], np.nan),
            "half_edges": solids.half_edges,
            "radii": solids.radii,
        }
        pictures = Frames(np.empty((count, height, width, 3), np.uint8), np.empty((count, height, width), np.float32))
        job = {name: np.ascontiguousarray(array, np.float32) for name, array in numbers.items()} | {
            "threads": threads,
            "samples": self._samples,
            "shadow_cells": self._shadow_cells,
            "kinds": solids.kinds.astype(np.int32),
            "layers": np.concatenate([[], *layers]).astype(np.int32),
            "pictures": pictures.rgb,
            "depths": pictures.depth,
        }
        self._job.give(job | self._meshes | self._buffers(threads))
        self._job.run(threads, 100 * pictures.depth.size, threads)
        return pictures

    def _new_buffers(self, threads: int) -> dict[str, NDArray[Any]]:
        cells = max(self._size[0] * self._size[1] * self._samples**2, self._shadow_cells**2)
        return {
            "seen_buffer": np.empty((threads, *self._meshes["vertices"].shape), np.float32),
            "depth_buffers": np.empty((threads, 3, cells), np.float32),
            "normal_buffers": np.empty((threads, 2, cells, 4), np.float32),
            "no_normals": np.empty((0, 4), np.float32),
        }


def _with_arrows(prop: Prop, views: Floats) -> list[Prop]:
    """Forces become shafts and heads. `views` is each picture's height in metres. Short arrows shrink as a whole."""
    if (prop.role, prop.kind) != ("force", "lines"):
        return [prop]
    half = prop.solids.half_edges[..., 0, :]
    length, views = 2 * np.linalg.norm(half, axis=-1, keepdims=True), views[..., None]
    scale = np.where(length > 2e-3 * views, np.minimum(views, 0.6 * length / HEAD_LENGTH), np.nan)
    tails, tips = prop.solids.centres - half, prop.solids.centres + half
    necks = tips - half * (2 * HEAD_LENGTH * scale / length)
    parts = {"capsules": [tails, necks, SHAFT * scale], "cones": [necks, tips, HEAD * scale]}
    return [prop._replace(solids=Solids.of(kind, np.concatenate(part, axis=-1))) for kind, part in parts.items()]


def _round_steps(least: Floats) -> Floats:
    """For each, the first of 1, 2, 5, 10, … times a power of ten that is at least this."""
    power, steps = 10 ** np.floor(np.log10(least)), np.array([1, 2, 5, 10])
    return power * steps.take(np.searchsorted(steps, least / power), mode="clip")
