"""Pictures of a user's MuJoCo or Newton model, with no display and no OpenGL."""

import io
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.live.engines import engine_of
from simlab.live.observe.request import ObserveRequest
from simlab.npz import write_npz

if TYPE_CHECKING:
    from simlab.physics.camera import Camera
    from simlab.physics.camera.mujoco_shapes import MujocoShapes
    from simlab.physics.camera.newton_shapes import NewtonShapes

__all__ = ["Observation", "ObserveRequest", "Observer"]

MARKER = "#ff00c8"
DARKEST = 40
"""The grey level of the farthest depth, which sets it apart from a miss."""


class Observation(NamedTuple):
    png: bytes
    metadata: dict[str, Any]
    raw: bytes | None
    """An NPZ file, if it was asked for."""


class Observer:
    """Looks at one model. It only reads the model and the state, and loads Warp at its first picture."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._source: MujocoShapes | NewtonShapes | None = None

    def observe(self, state: Any, request: ObserveRequest, contact_points: Floats | None = None) -> Observation:
        """`state` is an MjData or a newton.State. `contact_points` (contacts, 3) are those of the requested world."""
        from simlab.live.observe.camera import camera_for
        from simlab.physics.camera.model_picture import photograph

        source = self._source = self._source or _shapes_of(self._model)
        if request.world_id >= source.world_count:
            raise BadInput(f"world_id must be below {source.world_count}, the count of worlds, not {request.world_id}")
        if request.contacts and contact_points is None:
            raise BadInput("contacts cannot be marked, since this session has none; leave contacts out")
        is_colour = request.channel == "color"
        with np.errstate(all="ignore"):  # a state that has blown up is worth a look too
            shapes = source.at(state, request.world_id, request.textures and is_colour)
            camera = camera_for(request, shapes.solids, source.is_fixed(shapes.ids), source.up_axis)
        colour, hits = photograph(shapes, camera, np.eye(3)[source.up_axis], request.shadows and is_colour)
        ids = np.append(shapes.ids, -1).astype(np.int32)[hits.shape]
        seen = hits.distance[ids >= 0]
        metadata: dict[str, Any] = {
            "camera": camera.model_dump(mode="json", include={"eye", "target", "up", "fov_y"}),
            **request.model_dump(include={"width", "height", "channel", "world_id"}),
            "depth": {name: float(getattr(seen, name)()) if seen.size else None for name in ("min", "max", "mean")},
            "picks": [_pick(source, x, y, int(ids[y, x]), float(hits.distance[y, x])) for x, y in request.pick],
            "not_drawn": shapes.not_drawn,
        }
        if request.channel == "depth":
            metadata["depth_range"] = list(request.depth_range or _usual_range(seen))
            pixels = _greys(hits.distance, *metadata["depth_range"])
        elif request.channel == "normal":
            pixels = ((hits.normal * 127.5 + 128) * (ids >= 0)[..., None]).clip(0, 255).astype(np.uint8)
        else:
            pixels = colour if is_colour else _palette(ids)
        image = Image.fromarray(pixels).convert("RGB")
        if request.contacts and contact_points is not None:
            metadata["contacts_marked"] = _mark(image, camera, contact_points)
        png = io.BytesIO()
        image.save(png, "PNG", compress_level=1)
        arrays: dict[str, NDArray[Any]] = {"depth": hits.distance, "normal": hits.normal, "shape_index": ids}
        arrays |= {"color": colour} if is_colour else {}
        raw = write_npz({"version": np.array(1), **arrays}, compressed=True) if request.raw else None
        return Observation(png.getvalue(), metadata, raw)

    def held_still(self, state: Any, request: ObserveRequest) -> ObserveRequest:
        """The request with the camera that it gives now, so that a recording's view does not follow the scene."""
        camera = self.observe(state, request, np.empty((0, 3))).metadata["camera"]
        return ObserveRequest.check(request.plain() | camera | {"pose": None}, "camera")


def _shapes_of(model: Any) -> "MujocoShapes | NewtonShapes":
    if engine_of(model) == "mujoco":
        from simlab.physics.camera.mujoco_shapes import MujocoShapes

        return MujocoShapes(model)
    from simlab.physics.camera.newton_shapes import NewtonShapes

    return NewtonShapes(model)


def _pick(source: "MujocoShapes | NewtonShapes", x: int, y: int, shape: int, depth: float) -> dict[str, Any]:
    names = ("shape_id", "body_id", "label", "body_label", "depth")
    if shape < 0:
        return {"pixel": [x, y], **dict.fromkeys(names)}
    body, label, body_label = source.identify(shape)
    return {"pixel": [x, y], **dict(zip(names, (shape, body, label or body_label, body_label, depth), strict=True))}


def _usual_range(depths: NDArray[np.float32]) -> tuple[float, float]:
    """From the nearest to the farthest, unless a ground that runs to the horizon would leave no contrast."""
    if not depths.size:
        return 0.0, 1.0
    near, far = float(depths.min()), float(min(depths.max(), 2 * np.median(depths)))
    return near, max(far, near * 1.001)


def _greys(depths: NDArray[np.float32], near: float, far: float) -> NDArray[np.uint8]:
    return np.where(np.isfinite(depths), np.interp(depths, [near, far], [255, DARKEST]).round(), 0).astype(np.uint8)


def _palette(ids: NDArray[np.int32]) -> NDArray[np.uint8]:
    """A colour that depends only on the shape's id, and black for a miss."""
    colours = 56 + 199 * (np.arange(1, ids.max() + 2)[:, None] * [0.819173, 0.671044, 0.549700] % 1)
    return np.vstack([colours, [0, 0, 0]]).astype(np.uint8)[ids]


def _mark(image: Image.Image, camera: "Camera", points: Floats) -> int:
    """Draws a dot over whatever hides each point, since a contact lies between two shapes. Gives their count."""
    rays = np.linalg.solve(camera.rays(), (np.reshape(points, (-1, 3)) - camera.eye).T).T
    rays = rays[np.isfinite(rays).all(axis=1) & (rays[:, 2] > 0)]
    pixels = rays[:, :2] / rays[:, 2:]
    pixels = pixels[((pixels >= 0) & (pixels < image.size)).all(axis=1)]
    pen = ImageDraw.Draw(image)
    for x, y in pixels.astype(int).tolist():
        pen.circle((x, y), max(2, camera.height // 120), fill=MARKER, outline="white")
    return len(pixels)
