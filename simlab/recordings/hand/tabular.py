"""Tables with a row for each frame and three columns for each point, and the same as NPZ arrays."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.hand.anatomy import CHAINS, FINGERS, LANDMARKS
from simlab.recordings.hand.landmarks import Ball, Landmarks, clock
from simlab.recordings.hand.markers import CARRIED, place_markers
from simlab.recordings.tables import Table, read_arrays, read_table
from simlab.recordings.tables.cells import is_number, to_number

Words: TypeAlias = tuple[str, ...]

AXES = ("x", "y", "z")
CLOCKS = {"t", "time", "times", "timestamp", "timestamps", "seconds"}
COUNTERS = {"frame", "frame_index", "frame_idx", "frame_id", "frame_number", "index"}
TIME_UNITS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
JOINTS = {"thumb": ("cmc", "mcp", "ip", "tip")} | dict.fromkeys(FINGERS[1:], ("mcp", "pip", "dip", "tip"))
NAMED = {frozenset(["wrist"]): 0} | {
    frozenset([finger, joint]): int(landmark)
    for finger, chain in zip(FINGERS, CHAINS, strict=True)
    for joint, landmark in zip(JOINTS[finger], chain, strict=True)
}
MARKERS = {(finger, "tip"): int(chain[3]) for finger, chain in zip(FINGERS, CHAINS, strict=True)} | {
    (finger, "middle"): int(chain[2 if finger == "thumb" else 1]) for finger, chain in zip(FINGERS, CHAINS, strict=True)
}


def read_point_table(path: Path, fps: float | None) -> Landmarks:
    table = read_table(path)
    above = {cells[0].lower(): cells[1:] for cells in table.preamble}
    columns = dict(zip(_headers(table, above.get("marker_names")), table.values.T, strict=False))
    if rate := next(filter(is_number, above.get("frequency", [])), None):
        fps = to_number(rate.replace(",", "."))
    points = _points(columns)
    time = _time(columns, len(table.values), fps)
    back = [points[name] for name in sorted(points) if name[:1] == ("hand",)]
    if len(back) == 3:
        fingers = {MARKERS[name]: _without_zeros(marker) for name, marker in points.items() if name in MARKERS}
        return Landmarks(time, place_markers(_without_zeros(np.stack(back, axis=1)), fingers), inferred=CARRIED)
    return Landmarks(time, np.stack([points[name] for name in _landmark_order(list(points))], axis=1))


def read_landmark_arrays(path: Path, fps: float | None) -> Landmarks:
    arrays = {_words(name): array for name, array in read_arrays(path).items() if array.dtype.kind in "fiu"}
    shapes = ((LANDMARKS, 3), (LANDMARKS * 3,))
    found = [name for name, array in arrays.items() if array.shape[1:] in shapes]
    if ("landmarks",) not in found and len(found) != 1:
        raise BadInput(f"it needs one array `landmarks` of shape (frames, 21, 3), and has {len(found)} of that shape")
    points = arrays[("landmarks",) if ("landmarks",) in found else found[0]].astype(float).reshape(-1, LANDMARKS, 3)
    if ("fps",) in arrays:
        fps = float(_sized(arrays["fps",], 1, "fps")[0])
    clocks = {name: _sized(array, len(points), "_".join(name)) for name, array in arrays.items() if _is_clock(name)}
    ball = arrays.get(("object", "position"))
    time = _time(clocks, len(points), fps)
    return Landmarks(time, points, None if ball is None else Ball(_sized(ball, 3, "object_position")))


def _words(name: str) -> Words:
    """`IndexTip_X [mm]` gives index, tip, x, mm."""
    words = re.findall(r"[a-z]+|[0-9]{1,9}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("µ", "u"))
    return tuple("little" if word == "pinky" else word for word in words)


def _headers(table: Table, markers: Sequence[str] | None) -> list[Words]:
    """Where the file has no header, the columns' count says whether a frame number and a time come first."""
    if any(set(_words(name)) & set(AXES) for name in table.names):
        headers = [_words(name) for name in table.names]
        if repeated := [name for name in headers if set(name) & set(AXES) and headers.count(name) > 1]:
            raise BadInput(f"two columns are named {'_'.join(repeated[0])!r:.60}; give each its own name")
        return headers
    names = [_words(name) for name in markers or map(str, range(LANDMARKS))]
    leading = {0: [], 1: [("time",)], 2: [("frame",), ("time",)]}.get(table.values.shape[1] - 3 * len(names))
    if leading is None:
        raise BadInput(
            f"its {table.values.shape[1]} columns are not 21 landmarks or named markers; "
            "give one row a frame, under a header such as time, x0, y0, z0, …, z20"
        )
    return [*leading, *((*name, axis) for name in names for axis in AXES)]


def _points(columns: dict[Words, Floats]) -> dict[Words, Floats]:
    """Each point's (frames, 3), by its name without the axis and the unit."""
    by_axis: dict[Words, dict[str, Floats]] = {}
    for header, values in columns.items():
        if len(axes := [word for word in header if word in AXES]) == 1:
            name = tuple(word for word in header if word not in (*AXES, "m", "cm", "mm"))
            by_axis.setdefault(name, {})[axes[0]] = values
    whole = {name: np.column_stack([axes[axis] for axis in AXES]) for name, axes in by_axis.items() if len(axes) == 3}
    if by_axis and not whole:
        raise BadInput("no point has all of x, y and z; the hand must be tracked in three dimensions")
    return whole


def _landmark_order(names: list[Words]) -> list[Words]:
    """By their anatomical names, else by their numbers, else as they come."""
    named = [(landmark, name) for name in names for words, landmark in NAMED.items() if words <= set(name)]
    if sorted(landmark for landmark, _ in named) == list(range(LANDMARKS)):
        return [name for _, name in sorted(named)]
    if len(names) != LANDMARKS or any(name in MARKERS and "middle" in name[1:] for name in names):
        raise BadInput(
            f"it has {len(names)} points ({_listed(names)}); give one row a frame, with the 21 landmarks of one hand, "
            "or with three `hand_*` markers and others named like `index_middle` and `index_tip`"
        )
    numbers = [[int(word) for word in name if word.isdigit()] for name in names]
    if len({tuple(number) for number in numbers}) == LANDMARKS:
        return [name for _, name in sorted(zip(numbers, names, strict=True))]
    return names


def _time(columns: dict[Words, Floats], frames: int, fps: float | None) -> Floats:
    for name, values in columns.items():
        if _is_clock(name):
            return values * next((TIME_UNITS[word] for word in name if word in TIME_UNITS), 1.0)
    counters = (values for name, values in columns.items() if "_".join(name) in COUNTERS)
    return clock(next(counters, np.arange(frames, dtype=float)), fps)


def _is_clock(name: Words) -> bool:
    return bool(CLOCKS.intersection(name[:2])) and not set(name) & set(AXES)


def _without_zeros(markers: Floats) -> Floats:
    """Qualisys may write a marker that it lost as 0, 0, 0."""
    return np.where(markers.any(axis=-1, keepdims=True), markers, np.nan)


def _sized(array: Floats, size: int, name: str) -> Floats:
    if array.size != size:
        raise BadInput(f"`{name:.60}` must hold {size} numbers, not {array.size}")
    return array.astype(float).ravel()


def _listed(names: Iterable[Words]) -> str:
    text = ", ".join("_".join(name) for name in names)
    return text if len(text) < 100 else text[:100] + "…"
