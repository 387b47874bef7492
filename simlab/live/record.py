"""Records pictures of a running simulation as numbered PNG files, with a manifest of their times."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from simlab.errors import BadInput
from simlab.files import PathLike, check_writable, write_new
from simlab.validation import whole_number

VERSION = 1
MAX_FRAMES = 1000
MAX_EVERY_STEPS = 10**9
MAX_BYTES = 256 * 2**20


class FrameRecorder:
    """Takes a frame now, at simulation time `time`, and another after every `every_steps` steps.

    Once it is made it never raises, so that physics goes on. The manifest is written when the recording ends.
    """

    def __init__(
        self, folder: PathLike, capture: Callable[[], bytes], every_steps: int, max_frames: int, time: float
    ) -> None:
        self._every_steps = whole_number(every_steps, "every_steps", MAX_EVERY_STEPS)
        self._max_frames = whole_number(max_frames, "max_frames", MAX_FRAMES)
        self._folder, self._capture = Path(folder).absolute(), capture
        check_writable([self._folder / "manifest.json", *sorted(self._folder.glob("frame-*.png"))])
        self._frames: list[dict[str, Any]] = []
        self._steps = self._bytes = 0
        self._stop_reason: str | None = None
        self._error: str | None = None
        self._take_frame(time)

    def after_step(self, time: float) -> None:
        if self._stop_reason is None:
            self._steps += 1
            if self._steps % self._every_steps == 0:
                self._take_frame(time)

    def stop(self) -> None:
        if self._stop_reason is None:
            self._end("stopped")

    def status(self) -> dict[str, Any]:
        """`stop_reason` is None while it records."""
        return {
            "directory": str(self._folder),
            "frame_count": len(self._frames),
            "stop_reason": self._stop_reason,
            "error": self._error,
        }

    def _take_frame(self, time: float) -> None:
        try:
            png = self._capture()
        except Exception as error:
            return self._end("capture_error", error)
        if self._bytes + len(png) > MAX_BYTES:
            return self._end("max_bytes")
        name = f"frame-{len(self._frames):04d}.png"
        try:
            write_new({self._folder / name: png})
        except (OSError, BadInput) as error:
            return self._end("write_error", error)
        self._bytes += len(png)
        self._frames.append({"file": name, "step": self._steps, "time": float(time)})
        if len(self._frames) == self._max_frames:
            self._end("max_frames")

    def _end(self, reason: str, cause: Exception | None = None) -> None:
        self._stop_reason, self._error = reason, None if cause is None else f"{type(cause).__name__}: {cause}"
        manifest = {
            "version": VERSION,
            "every_steps": self._every_steps,
            "stop_reason": reason,
            "error": self._error,
            "frames": self._frames,
        }
        try:
            write_new({self._folder / "manifest.json": json.dumps(manifest, indent=1).encode() + b"\n"})
        except (OSError, BadInput) as error:
            self._error = "; ".join(filter(None, [self._error, f"the manifest was not written: {error}"]))
