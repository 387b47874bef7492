"""A hand's landmarks or markers, from a table or from named arrays."""

from pathlib import Path

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.hand.anatomy import CHAINS, FINGERS, LANDMARKS
from simlab.recordings.hand.landmarks import Ball, HandRepairs, Landmarks
from simlab.recordings.hand.markers import CARRIED, place_markers
from simlab.recordings.headings import words_of
from simlab.recordings.points import (
    Columns,
    PointTable,
    Words,
    as_point_table,
    by_frame,
    by_number,
    find_coordinates,
    frame_episodes,
    frame_times,
    read_point_table,
    sized,
)
from simlab.recordings.reading import listed
from simlab.recordings.tables import read_arrays
from simlab.recordings.timing import EPISODE_GAP

JOINTS = {"thumb": ("cmc", "mcp", "ip", "tip")} | dict.fromkeys(FINGERS[1:], ("mcp", "pip", "dip", "tip"))
NAMED = {frozenset(["wrist"]): 0} | {
    frozenset([finger, joint]): int(landmark)
    for finger, chain in zip(FINGERS, CHAINS, strict=True)
    for joint, landmark in zip(JOINTS[finger], chain, strict=True)
}
MARKERS = {(finger, "tip"): int(chain[3]) for finger, chain in zip(FINGERS, CHAINS, strict=True)} | {
    (finger, "middle"): int(chain[2 if finger == "thumb" else 1]) for finger, chain in zip(FINGERS, CHAINS, strict=True)
}


def read_landmark_table(path: Path, fps: float | None) -> Landmarks:
    table = read_point_table(path, unnamed=list(map(str, range(LANDMARKS))))
    return _from_table(table, fps if table.fps is None else table.fps)


def read_landmark_arrays(path: Path, fps: float | None) -> Landmarks:
    arrays = read_arrays(path)
    numbers = {name: array.astype(float) for name, array in arrays.items() if array.dtype.kind in "fiu"}
    plain = {"_".join(words_of(name.rpartition("/")[2])): array for name, array in numbers.items()}
    if "fps" in plain:
        fps = float(sized(plain["fps"], 1, "fps")[0])
    ball = Ball(sized(plain["object_position"], 3, "object_position")) if "object_position" in plain else None
    found = {name: points for name, array in numbers.items() if (points := _as_landmarks(array)) is not None}
    found = {name: found[name] for name in found if words_of(name)[-1:] == ["landmarks"]} or found
    if len(found) == 1:
        [points] = found.values()
        columns = {name: array.ravel() for name, array in numbers.items() if name not in found and array.ndim}
        return Landmarks(_time(columns, len(points), fps), points, ball)
    if not found and find_coordinates((table := as_point_table(arrays)).columns):
        return _from_table(table, fps)._replace(ball=ball)
    raise BadInput(f"it needs one array `landmarks` of shape (frames, 21, 3), and has {len(found)} of that shape")


def _as_landmarks(array: Floats) -> Floats | None:
    """(frames, 21, 3), if the array has the shape of that. MATLAB's users put the frames last."""
    if array.shape[1:] in ((LANDMARKS, 3), (LANDMARKS * 3,)):
        return array.reshape(-1, LANDMARKS, 3)
    return np.moveaxis(array, 2, 0) if array.ndim == 3 and array.shape[:2] == (LANDMARKS, 3) else None


def _from_table(table: PointTable, fps: float | None) -> Landmarks:
    found, columns = by_frame(table)
    if not found:
        raise BadInput(
            "no point has all of x, y and z; the hand must be tracked in three dimensions, not in image coordinates"
        )
    points = {tuple("little" if word == "pinky" else word for word in name): found[name] for name in found}
    time, repairs = _time(columns, len(next(iter(points.values()))), fps), HandRepairs(cut_off=int(table.cut_off))
    if len(back := [points[name] for name in sorted(points) if name[:1] == ("hand",)]) == 3:
        fingers = {MARKERS[name]: _without_zeros(marker) for name, marker in points.items() if name in MARKERS}
        placed = place_markers(_without_zeros(np.stack(back, axis=1)), fingers)
        return Landmarks(time, placed, repairs=repairs._replace(placed=len(CARRIED)))
    return Landmarks(time, np.stack([points[name] for name in _landmark_order(list(points))], axis=1), repairs=repairs)


def _landmark_order(names: list[Words]) -> list[Words]:
    """By their anatomical names, else by their numbers, else as they come."""
    named = [(landmark, name) for name in names for words, landmark in NAMED.items() if words <= set(name)]
    if sorted(landmark for landmark, _ in named) == list(range(LANDMARKS)):
        return [name for _, name in sorted(named)]
    if len(names) != LANDMARKS or any(name in MARKERS and "middle" in name[1:] for name in names):
        raise BadInput(
            f"it has {len(names)} points ({listed(['_'.join(name) for name in names])}); give one row a frame, with "
            "the 21 landmarks of one hand, or with three `hand_*` markers and others named like `index_middle` and "
            "`index_tip`"
        )
    return by_number(names) if len({tuple(filter(str.isdecimal, name)) for name in names}) == LANDMARKS else names


def _time(columns: Columns, frames: int, fps: float | None) -> Floats:
    """With a gap before each episode but the first, so that no playback runs from one into the next."""
    time, episodes = frame_times(columns, frames, fps), frame_episodes(columns, frames)
    timed = np.flatnonzero(np.isfinite(time))
    time[timed[1:]] += np.cumsum(np.where(np.diff(episodes[timed]) != 0, EPISODE_GAP - np.diff(time[timed]), 0))
    return time


def _without_zeros(markers: Floats) -> Floats:
    """Qualisys may write a marker that it lost as 0, 0, 0."""
    return np.where(markers.any(axis=-1, keepdims=True), markers, np.nan)
