"""What a page draws with besides the traces: a model's geoms, or a clip. A pack holds them as plain arrays."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simlab.envs.gym_task import GymTask
from simlab.errors import BadPack
from simlab.npz import read_npz, write_npz
from simlab.physics.drawing.geoms import SCENE_FILE, Geoms
from simlab.replay.room import Json
from simlab.replay.tracks import encode
from simlab.tuning.problem import Problem
from simlab.tuning.traces import Traces

MAX_CLIP_BYTES = 600_000


class Clip(NamedTuple):
    seed: NDArray[np.uint8]
    """As text."""
    time: NDArray[np.float32]
    """Of each picture."""
    jpeg: NDArray[np.uint8]
    """The pictures in a column."""


class Scenery(NamedTuple):
    geoms: Geoms | None = None
    clip: Clip | None = None

    @classmethod
    def of(cls, problem: Problem[Any], traces: Traces) -> Self:
        """The clip is of the first traced episode, which is the worst."""
        seed, trace = next(iter(traces.get("result", {}).items()), (0, {}))
        if any(name.startswith("scene/") and name.endswith("/poses") for name in trace):
            return cls(problem.figure.geoms if problem.figure else None)
        if isinstance(task := getattr(problem, "task", None), GymTask) and trace and "frame" not in trace:
            from simlab.envs.filming import film

            if (found := film(task, seed, trace["action"], trace["observation"])) and len(found[0]) <= MAX_CLIP_BYTES:
                text, jpeg = (np.frombuffer(content, np.uint8) for content in (str(seed).encode(), found[0]))
                return cls(clip=Clip(text, trace["time"][found[1]].astype(np.float32), jpeg))
        return cls()

    @classmethod
    def read(cls, content: bytes | None) -> Self:
        """The bytes may be a stranger's."""
        arrays = {} if content is None else read_npz(content, SCENE_FILE)
        if not any(name.startswith("clip/") for name in arrays):
            return cls(Geoms.read(arrays))
        for name, kind in zip(Clip._fields, (np.uint8, np.float32, np.uint8), strict=True):
            array = arrays.get(f"clip/{name}", np.zeros(0))
            if array.dtype != kind or array.ndim != 1 or not 0 < array.nbytes <= MAX_CLIP_BYTES:
                raise BadPack(f"{SCENE_FILE}: clip/{name} is missing, too large, or not a row of {kind.__name__}")
        return cls(Geoms.read(arrays), Clip(*(arrays[f"clip/{name}"] for name in Clip._fields)))

    def members(self) -> dict[str, bytes]:
        """For a pack."""
        arrays = self.geoms.stored() if self.geoms else {}
        arrays |= {f"clip/{name}": array for name, array in self.clip._asdict().items()} if self.clip else {}
        return {SCENE_FILE: write_npz(arrays)} if arrays else {}

    def plain(self) -> Json:
        """For a page."""
        return {
            name: part and {field: encode(array) for field, array in part._asdict().items()}
            for name, part in self._asdict().items()
        }
