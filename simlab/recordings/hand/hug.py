"""HUG recordings: a folder with `aria_data.pkl`, and `properties.json` for the object."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ConfigDict, Field

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import read_bytes, read_text
from simlab.recordings.hand.anatomy import LANDMARKS
from simlab.recordings.hand.landmarks import BALL_MASS, BALL_MASSES, MAX_FRAMES, Ball, Landmarks
from simlab.recordings.hand.plain_pickle import PickledArray, load_plain
from simlab.recordings.points import at_rate
from simlab.validation import StrictModel

MOTION, PROPERTIES = "aria_data.pkl", "properties.json"
MAX_BYTES = 256 * 2**20


class Properties(StrictModel):
    model_config = ConfigDict(extra="ignore")

    world_position: tuple[float, float, float] | None = None
    mass_kg: float = Field(BALL_MASS, ge=BALL_MASSES[0], le=BALL_MASSES[1])


def read_hug(motion: Path, fps: float | None) -> Landmarks:
    """The right hand in the world's axes. `motion` is the pickle."""
    data = load_plain(read_bytes(motion, MAX_BYTES))
    frames = _entry(data, "frame_data", "the pickle")
    if not isinstance(frames, list | tuple) or len(frames) > MAX_FRAMES:
        raise BadInput(f"`frame_data` must be a list of at most {MAX_FRAMES:,} frames")
    index, points = np.zeros(len(frames)), np.full((len(frames), LANDMARKS, 3), np.nan)
    for row, frame in enumerate(frames):
        where = f"frame_data[{row}]"
        index[row] = _numbers(frame, "index", (), where)
        hands = frame.get("mano_hand_tracking")
        if isinstance(hands, dict) and hands.get("right") is not None and frame.get("T_world_device", 0) is not None:
            device = _numbers(frame, "T_world_device", (4, 4), where)
            points[row] = (
                _numbers(hands["right"], "landmarks", (LANDMARKS, 3), where) @ device[:3, :3].T + device[:3, 3]
            )
    if len(frames) and np.isnan(points).all():
        raise BadInput("no frame has a `right` entry in its `mano_hand_tracking`")
    if isinstance(data, dict) and data.get("fps") is not None:
        fps = float(_numbers(data, "fps", (), "the pickle"))
    return Landmarks(at_rate(index, fps), points, _ball(motion.with_name(PROPERTIES)))


def _ball(path: Path) -> Ball | None:
    properties = Properties.parse(read_text(path) if path.exists() else "{}", path.name)
    return properties.world_position and Ball(np.array(properties.world_position), properties.mass_kg)


def _entry(holder: object, key: str, where: str) -> Any:
    if not isinstance(holder, dict) or key not in holder:
        raise BadInput(f"{where} has no `{key}`")
    return holder[key]


def _numbers(holder: object, key: str, shape: tuple[int, ...], where: str) -> Floats:
    """An array or nested lists of this shape. Lists are measured first, since a tiny pickle can nest them endlessly."""

    def convert(value: object, shape: tuple[int, ...]) -> Floats:
        if isinstance(value, list | tuple) and shape and len(value) == shape[0]:
            return np.array([convert(item, shape[1:]) for item in value])
        if isinstance(value, PickledArray | int | float):
            array = np.asarray(value).squeeze()
            if array.shape == shape and array.dtype.kind in "fiu":
                return array.astype(np.float64)
        raise BadInput(f"`{key}` of {where} must be {expected}")

    expected = f"{' × '.join(map(str, shape))} numbers" if shape else "a number"
    return convert(_entry(holder, key, where), shape)
