"""A camera, and where to put one."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from simlab.arrays import Floats
from simlab.physics.camera.props import as_batch, props_of
from simlab.physics.camera.solids import FARTHEST, Solids
from simlab.physics.drawing.geoms import Geoms
from simlab.physics.scene import Scene
from simlab.validation import StrictModel

YAW = -1.05
PITCHES = (0.65, 0.35)
"""In radians above the horizon: for a flat subject, and for a tall one."""
FOV_Y = 30.0
ROOM = 1.35
"""How much larger than its subject a framed view is."""


class Camera(StrictModel):
    """A pinhole camera. Lengths are in metres, and `fov_y` is in degrees."""

    eye: tuple[float, float, float]
    target: tuple[float, float, float]
    up: tuple[float, float, float] = (0.0, 0.0, 1.0)
    fov_y: float = Field(60.0, ge=1, le=175)
    width: int = Field(640, ge=1, le=2048)
    height: int = Field(480, ge=1, le=2048)
    ground: float = 0.0
    """The height at which the ground is drawn. It is not part of the scene, and hides nothing."""

    @model_validator(mode="after")
    def _has_a_view(self) -> Self:
        if np.abs([*self.eye, *self.target, *self.up, self.ground]).max() > 10 * FARTHEST:
            raise ValueError(f"eye, target, up and ground must lie within ±{10 * FARTHEST:g}")
        if self.distance < 1e-6:
            raise ValueError("eye and target must differ")
        forward = np.subtract(self.target, self.eye) / self.distance
        if np.linalg.norm(np.cross(forward, self.up)) <= 1e-6 * np.linalg.norm(self.up):
            raise ValueError("up must point across the line from eye to target")
        return self

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(np.subtract(self.target, self.eye)))

    @property
    def pixel_size(self) -> float:
        """What a pixel spans at a depth of one metre."""
        return float(2 * np.tan(np.radians(self.fov_y) / 2) / self.height)

    def rays(self) -> Floats:
        """The matrix that takes (x, y, 1), in pixels from the picture's top left corner, to a ray's direction."""
        return rays_of(np.subtract(self.target, self.eye), np.array(self.up), self.pixel_size, self.width, self.height)


def rays_of(sight: Floats, up: Floats, pixel_size: ArrayLike, width: int, height: int) -> Floats:
    """`Camera.rays` for any number of cameras. `sight` is from the eye to the target."""
    forward = sight / np.linalg.norm(sight, axis=-1, keepdims=True)
    right = np.cross(forward, up)
    right *= pixel_size / np.linalg.norm(right, axis=-1, keepdims=True)
    down = np.cross(forward, right)
    return np.stack([right, down, forward - (right * width + down * height) / 2], axis=-1)


def framing(scene: Scene, geoms: Geoms | None = None) -> Camera:
    """A three-quarter view of one world, with room to move. Large fixtures, such as a table, need not fit in it."""
    parts = [(prop.role, prop.solids.in_world(0)) for prop in props_of(as_batch(scene), geoms)]
    fixtures = Solids.join(solids for role, solids in parts if role == "fixture")
    subject = Solids.join(solids for role, solids in parts if role not in ("fixture", "force", "contact"))
    if not subject.size:
        subject = fixtures if fixtures.size else Solids.of("spheres", np.array([[0, 0, 0.5, 0.5]]))
    centre, radius = _sphere_around(subject)
    is_small = fixtures.reach() < radius / 2
    subject = Solids.join([subject, fixtures.where(is_small & (_extents(fixtures, centre) < 1.5 * radius))])
    centre, radius = _sphere_around(subject)

    low, high = subject.bounds()
    lowest = low[:, 2].min()
    pitch = np.interp(high[:, 2].max() - lowest, [0.6 * radius, 1.4 * radius], PITCHES)
    rest = 0 if abs(lowest) < 0.2 * radius else lowest - 0.4 * radius
    if not is_small.all():
        rest = min(lowest, fixtures.bounds()[0][:, 2].min())
    if geoms is not None and len(geoms.ground):
        rest = float(geoms.ground[0])
    back = np.array([np.cos(pitch) * np.cos(YAW), np.cos(pitch) * np.sin(YAW), np.sin(pitch)])
    target = centre - [0, 0, 0.08 * radius]  # which leaves room for the shadow
    eye = target + back * ROOM * radius / np.tan(np.radians(FOV_Y) / 2)
    return Camera.check({"eye": eye, "target": target, "fov_y": FOV_Y, "ground": rest}, "the scene's camera")


def _sphere_around(solids: Solids) -> tuple[Floats, float]:
    low, high = solids.bounds()
    centre = (low.min(axis=0) + high.max(axis=0)) / 2
    return centre, max(float(_extents(solids, centre).max()), 1e-3)


def _extents(solids: Solids, point: Floats) -> Floats:
    """How far from a point the farthest part of each shape lies."""
    offsets = solids.centres - point
    signs = np.where(np.vecdot(solids.half_edges, offsets[:, None]) < 0, -1, 1)
    return np.linalg.norm(offsets + (signs[..., None] * solids.half_edges).sum(axis=1), axis=1) + solids.radii
