"""Pictures of a batch, and Gymnasium's render modes."""

import os
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats, Rows
from simlab.errors import BadInput, unknown
from simlab.physics.drawing.geoms import ROLES
from simlab.physics.scene import Scene
from simlab.validation import whole_number

if TYPE_CHECKING:
    from simlab.physics.camera import Camera
    from simlab.physics.camera.picture import Frames, Painter
    from simlab.physics.drawing.figure import Figure

RENDER_MODES = ["rgb_array", "depth_array", "rgbd_tuple", "human"]
MAX_SIDE, MAX_PIXELS = 2048, 2**30
SLACK_ALONE, SLACK_AMONG_OTHERS = 0.15, 0.45
"""How far a model that roams gets from the camera's target before it follows, in heights of the view."""


class Drawn(Protocol):
    name: str
    size: int
    control_period: float
    scene: Callable[[Rows], Scene] | None

    @property
    def figure(self) -> "Figure | None": ...

    def require_episodes(self) -> None: ...


class Renderer:
    """Each world's camera stays where it first framed that world, but follows a model that can run away."""

    def __init__(self, batch: Drawn, mode: str | None, width: object, height: object, threads: int) -> None:
        modes = RENDER_MODES if batch.scene else []
        if mode is not None and mode not in modes:
            raise unknown(f"render mode for {batch.name}", mode, modes)
        self.modes = [one for one in modes if one != "human" or one == mode or _has_screen()]
        """Those that work on this machine, since Gymnasium's checker tries each."""
        self.mode, self._threads, self._size = mode, threads, _checked_size(width, height, (640, 480))
        self._cameras: dict[int, Camera] = {}
        self._painter: tuple[object, Painter] | None = None
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_painter": None, "_window": None}

    def pictures(
        self, batch: Drawn, worlds: range, width: object = None, height: object = None, camera: "Camera | None" = None
    ) -> "Frames":
        from simlab.physics.camera.picture import Painter

        batch.require_episodes()
        if batch.scene is None:
            raise BadInput(f"{batch.name} has no scene to look at")
        size = _checked_size(width, height, self._size)
        if len(worlds) * size[0] * size[1] > MAX_PIXELS:
            raise BadInput(f"{len(worlds):,} such pictures have more than {MAX_PIXELS:,} pixels; make them smaller")
        scene = batch.scene(slice(worlds.start, worlds.stop))
        figure = batch.figure if any(kind == "poses" for _, kind in scene) else None
        if self._painter is None or self._painter[0] != (figure, size):
            self._painter = (figure, size), Painter(figure.geoms if figure else None, *size, self._threads)
        if camera is not None:
            return self._painter[1].paint(scene, [camera] * len(worlds))
        cameras = [self._camera(world, scene, row, figure, size) for row, world in enumerate(worlds)]
        return self._painter[1].paint(scene, cameras, _following(cameras, scene, figure))

    def frames(self, batch: Drawn, worlds: range) -> tuple[Any, ...] | None:
        """What `render` gives for each of the worlds. A window shows the first."""
        if self.mode == "human":
            self.show(batch)
        if self.mode in (None, "human"):
            return None
        rgb, depth = self.pictures(batch, worlds)
        if self.mode == "rgbd_tuple":
            return tuple(zip(rgb, depth, strict=True))
        return tuple(rgb if self.mode == "rgb_array" else depth)

    def frame(self, batch: Drawn, world: int = 0) -> Any:
        return (self.frames(batch, range(world, world + 1)) or [None])[0]

    def show(self, batch: Drawn) -> None:
        """In the mode "human", which shows every reset and step."""
        if self.mode == "human":
            self._window = self._window or Window(batch.name)
            self._window.show(self.pictures(batch, range(1)).rgb[0], batch.control_period)

    def close(self) -> None:
        if self._window:
            self._window.close()
        self._window = None

    def _camera(self, world: int, scene: Scene, row: int, figure: "Figure | None", size: tuple[int, int]) -> "Camera":
        from simlab.physics.camera import framing

        if world not in self._cameras:
            self._cameras[world] = framing(
                {key: each[row] for key, each in scene.items()}, figure.geoms if figure else None
            )
        camera = self._cameras[world]
        if size[0] >= size[1]:
            return camera
        upright = 2 * np.degrees(np.arctan(np.tan(np.radians(camera.fov_y) / 2) * size[1] / size[0]))
        return camera.model_copy(update={"fov_y": upright})


class Window:
    """Shows pictures no faster than real time. Once the user closes it, it shows none."""

    def __init__(self, title: str) -> None:
        try:
            import tkinter

            self._root = tkinter.Tk()
        except Exception as error:  # Python may lack Tk, and Tk a screen
            raise BadInput(f'render_mode="human" cannot open a window ({error}); use "rgb_array"') from None
        self._root.title(title)
        self._root.protocol("WM_DELETE_WINDOW", self.close)
        self._image, self._due, self._is_open = tkinter.PhotoImage(master=self._root), 0.0, True
        tkinter.Label(self._root, image=self._image, borderwidth=0).pack()

    def show(self, picture: NDArray[np.uint8], period: float) -> None:
        if self._is_open:
            time.sleep(max(self._due - time.monotonic(), 0))
            self._due = time.monotonic() + period
            self._image.configure(data=b"P6 %d %d 255 " % picture.shape[1::-1] + picture.tobytes(), format="ppm")
            self._root.update()

    def close(self) -> None:
        if self._is_open:
            self._root.destroy()
        self._is_open = False


def _has_screen() -> bool:
    has_display = sys.platform in ("darwin", "win32") or bool(os.environ.get("DISPLAY"))
    return has_display and find_spec("_tkinter") is not None


def _checked_size(width: object, height: object, default: tuple[int, int]) -> tuple[int, int]:
    return (
        default[0] if width is None else whole_number(width, "width", MAX_SIDE),
        default[1] if height is None else whole_number(height, "height", MAX_SIDE),
    )


def _following(cameras: "list[Camera]", scene: Scene, figure: "Figure | None") -> Floats | float:
    """How far each camera moves over the ground: (worlds, 3)."""
    if figure is None or not figure.roams or ("body", "poses") not in scene:
        return 0.0
    bodies, roles = figure.geoms.body, np.take(ROLES, figure.geoms.role)
    if "body" not in roles:
        return 0.0
    eyes, targets = np.array([(one.eye, one.target) for one in cameras]).swapaxes(0, 1)
    away = np.nan_to_num(scene["body", "poses"][:, bodies[roles == "body"], :3].mean(axis=1) - targets) * [1, 1, 0]
    views = np.linalg.norm(eyes - targets, axis=1, keepdims=True) * 2 * np.tan(np.radians(cameras[0].fov_y) / 2)
    slack = views * (SLACK_AMONG_OTHERS if "fixture" in roles or len(scene) > 1 else SLACK_ALONE)
    return away - away.clip(-slack, slack)


class Rendering:
    """What environments that draw share. They have a `batch`."""

    batch: Any
    renderer: Renderer

    def picture(
        self,
        world: int = 0,
        *,
        width: int | None = None,
        height: int | None = None,
        depth: bool = False,
        camera: "Camera | None" = None,
    ) -> NDArray[Any]:
        """One world's. See `pictures`."""
        world = whole_number(world, "world", self.batch.size - 1, least=0)
        return self._drawn(range(world, world + 1), width, height, camera)[depth][0]

    def pictures(
        self,
        *,
        width: int | None = None,
        height: int | None = None,
        depth: bool = False,
        camera: "Camera | None" = None,
    ) -> NDArray[Any]:
        """Every world's, drawn with no display and no OpenGL: RGB of shape (worlds, height, width, 3).

        Args:
            width: In pixels. By default the environment's, or 640.
            height: Likewise, or 480.
            depth: Whether to give float32 metres along the camera's axis instead: (worlds, height, width).
            camera: One for all worlds. By default each has its own, which stays where it first framed that world.
        """
        return self._drawn(range(self.batch.size), width, height, camera)[depth]

    def _drawn(self, worlds: range, width: int | None, height: int | None, camera: "Camera | None") -> "Frames":
        return self.renderer.pictures(self.batch, worlds, width, height, camera)
