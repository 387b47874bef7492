"""Tables with three columns for each point or a row for each, and the same as named arrays."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.hand.anatomy import CHAINS, FINGERS, LANDMARKS
from simlab.recordings.hand.landmarks import Ball, HandRepairs, Landmarks, clock
from simlab.recordings.hand.long_form import by_frame
from simlab.recordings.hand.markers import CARRIED, place_markers
from simlab.recordings.tables import Table, read_arrays, read_table
from simlab.recordings.tables.cells import is_number
from simlab.recordings.tables.layout import TableLayout
from simlab.recordings.tables.named import Arrays
from simlab.recordings.timing import (
    EPISODE_GAP,
    episodes_of,
    find_clocks,
    find_episodes,
    names_episodes,
    stamps_of,
)

Words: TypeAlias = tuple[str, ...]
Columns: TypeAlias = dict[str, Floats]

AXES = ("x", "y", "z")
COUNTERS = ("frame", "frame_index", "frame_idx", "frame_id", "frame_number", "index")
POINT_LABEL = re.compile(r"(?:landmark|lm|keypoint|kp|joint|marker|point)(?:_(?:name|id|index|idx|number))?|name|id")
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
    table = read_table(path, pick=_wanted, is_label=_is_label)
    above = {cells[0].lower(): cells[1:] for cells in table.preamble}
    columns = dict(zip(_headers(table, above.get("marker_names")), table.values.T, strict=False))
    if rate := next(filter(is_number, above.get("frequency", [])), None):
        fps = float(rate.replace(",", ".").replace("−", "-"))
    texts = {table.names[column]: table.words for column in table.labels}
    landmarks = _from_columns(columns, texts, fps)
    return landmarks._replace(repairs=landmarks.repairs._replace(cut_off=int(table.cut_off)))


def read_landmark_arrays(path: Path, fps: float | None) -> Landmarks:
    arrays = read_arrays(path)
    numbers = {name: array.astype(float) for name, array in arrays.items() if array.dtype.kind in "fiu"}
    by_words = {_words(name.rpartition("/")[2]): array for name, array in numbers.items()}
    if ("fps",) in by_words:
        fps = float(_sized(by_words["fps",], 1, "fps")[0])
    ball = (
        Ball(_sized(by_words["object", "position"], 3, "object_position"))
        if ("object", "position") in by_words
        else None
    )
    found = {name: points for name, array in numbers.items() if (points := _as_landmarks(array)) is not None}
    found = {name: found[name] for name in found if _words(name)[-1:] == ("landmarks",)} or found
    if len(found) == 1:
        [points] = found.values()
        columns = {name: array.ravel() for name, array in numbers.items() if name not in found and array.ndim}
        return Landmarks(_time(columns, len(points), fps), points, ball)
    if not found and any(array.ndim == 1 and set(_words(name)) & set(AXES) for name, array in numbers.items()):
        return _from_columns(*_as_columns(arrays), fps)._replace(ball=ball)
    raise BadInput(f"it needs one array `landmarks` of shape (frames, 21, 3), and has {len(found)} of that shape")


def _wanted(layout: TableLayout) -> list[int]:
    """Every column but those of mere text. Text in a point's column is thus an error, and not a lost landmark."""
    return [
        column
        for column, name in enumerate(layout.names)
        if column not in layout.words or not any(layout.names) or _is_label(name) or set(_words(name)) & set(AXES)
    ]


def _is_label(name: str) -> bool:
    return _labels_points(name) or names_episodes(name)


def _as_landmarks(array: Floats) -> Floats | None:
    """(frames, 21, 3), if the array has the shape of that. MATLAB's users put the frames last."""
    if array.shape[1:] in ((LANDMARKS, 3), (LANDMARKS * 3,)):
        return array.reshape(-1, LANDMARKS, 3)
    return np.moveaxis(array, 2, 0) if array.ndim == 3 and array.shape[:2] == (LANDMARKS, 3) else None


def _as_columns(arrays: Arrays) -> tuple[Columns, dict[str, list[str]]]:
    """The arrays that are as long as the longest, with numbers for texts; and the texts that those stand for."""
    rows = max(len(array) for array in arrays.values() if array.ndim == 1)
    columns, texts = {}, {}
    for name, array in arrays.items():
        if array.shape == (rows,) and array.dtype.kind in "US":
            words, array = np.unique(array, return_inverse=True)
            texts[name] = [
                word.decode(errors="replace") if isinstance(word, bytes) else word for word in words.tolist()
            ]
        if array.shape == (rows,):
            columns[name] = array.astype(float)
    return columns, texts


def _from_columns(columns: Columns, texts: dict[str, list[str]], fps: float | None) -> Landmarks:
    points = _points(columns)
    if len(points) == 1 and (labels := list(filter(_labels_points, columns))):
        [only] = points.values()
        label = min(labels, key=lambda name: (_words(name) in (("name",), ("id",)), name not in texts))
        points, columns = _from_long_form(only, columns, label, texts.get(label))
    time = _time(columns, len(next(iter(columns.values()))), fps)
    back = [points[name] for name in sorted(points) if name[:1] == ("hand",)]
    if len(back) == 3:
        fingers = {MARKERS[name]: _without_zeros(marker) for name, marker in points.items() if name in MARKERS}
        placed = place_markers(_without_zeros(np.stack(back, axis=1)), fingers)
        return Landmarks(time, placed, repairs=HandRepairs(placed=len(CARRIED)))
    return Landmarks(time, np.stack([points[name] for name in _landmark_order(list(points))], axis=1))


def _labels_points(name: str) -> bool:
    return POINT_LABEL.fullmatch("_".join(_words(name))) is not None


def _from_long_form(
    places: Floats, columns: Columns, label: str, texts: list[str] | None
) -> tuple[dict[Words, Floats], Columns]:
    """Each point's (frames, 3) by its name, and each frame's clock and episode, from rows of one point each."""
    clocks, episodes = _clock_names(columns), list(filter(names_episodes, columns))[:1]
    counters = [name for name in _counter_names(columns) if _words(name) != ("index",)]
    if not (counters or clocks):
        raise BadInput("it has a row for each landmark, but no column `frame` or `time` to say which belong together")
    frames = np.column_stack([columns[name] for name in [*episodes, *(counters or clocks)]])
    names = [*episodes, *counters, *clocks]
    labels, wide = by_frame(frames, columns[label], np.column_stack([places, *(columns[name] for name in names)]))
    points = {_words(texts[int(one)] if texts else f"{one:.0f}"): wide[:, slot, :3] for slot, one in enumerate(labels)}
    return points, dict(zip(names, np.fmin.reduce(wide[..., 3:], axis=1).T, strict=True))


def _words(name: str) -> Words:
    """`IndexTip_X [mm]` gives index, tip, x, mm."""
    words = re.findall(r"[a-z]+|[0-9]{1,9}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower().replace("µ", "u"))
    return tuple("little" if word == "pinky" else word for word in words)


def _headers(table: Table, markers: Sequence[str] | None) -> list[str]:
    """Where the file has no header, the columns' count says whether a frame number and a time come first."""
    if any(set(_words(name)) & set(AXES) for name in table.names):
        headers = Counter(words for words in map(_words, table.names) if set(words) & set(AXES))
        if repeated := [name for name, count in headers.items() if count > 1]:
            raise BadInput(f"two columns are named {'_'.join(repeated[0])!r:.60}; give each its own name")
        return table.names
    names = markers or list(map(str, range(LANDMARKS)))
    leading = {0: [], 1: ["time"], 2: ["frame", "time"]}.get(table.values.shape[1] - 3 * len(names))
    if leading is None:
        raise BadInput(
            f"its {table.values.shape[1]} columns are not 21 landmarks or named markers; "
            "give one row a frame, under a header such as time, x0, y0, z0, …, z20"
        )
    if _clock_names(table.names[: len(leading)]) or _counter_names(table.names[: len(leading)]):
        leading = table.names[: len(leading)]
    return [*leading, *(f"{name} {axis}" for name in names for axis in AXES)]


def _points(columns: Columns) -> dict[Words, Floats]:
    """Each point's (frames, 3), by its name without the axis and the unit."""
    by_axis: dict[Words, dict[str, Floats]] = {}
    for header, values in zip(map(_words, columns), columns.values(), strict=True):
        if len(axes := [word for word in header if word in AXES]) == 1:
            name = tuple(word for word in header if word not in (*AXES, "m", "cm", "mm"))
            by_axis.setdefault(name, {})[axes[0]] = values
    whole = {name: np.column_stack([axes[axis] for axis in AXES]) for name, axes in by_axis.items() if len(axes) == 3}
    if by_axis and not whole:
        raise BadInput(
            "no point has all of x, y and z; the hand must be tracked in three dimensions, not in image coordinates"
        )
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


def _time(columns: Columns, frames: int, fps: float | None) -> Floats:
    """With a gap before each episode but the first, so that no playback runs from one into the next."""
    names = list(columns)
    if clocks := _clock_names(names):
        [parts, *_] = find_clocks(clocks)
        time = stamps_of(parts, [_sized(columns[name], frames, name) for name in clocks]) * (parts[0].scale or 1)
    else:
        counters = [_sized(columns[name], frames, name) for name in _counter_names(names)]
        time = clock(counters[0] if counters else np.arange(frames, dtype=float), fps)
    if labels := [names[place] for place in find_episodes(names)]:
        episodes = episodes_of(labels, [_sized(columns[name], frames, name) for name in labels])
        timed = np.flatnonzero(np.isfinite(time))
        shifts = np.where(np.diff(episodes[timed]) != 0, EPISODE_GAP - np.diff(time[timed]), 0)
        time[timed[1:]] += np.cumsum(shifts)
    return time


def _clock_names(names: Iterable[str]) -> list[str]:
    """Of the likeliest clock's column, or of its two."""
    others = [name for name in names if not set(_words(name)) & set(AXES)]
    return [others[part.place] for clock in find_clocks(others)[:1] for part in clock]


def _counter_names(names: Iterable[str]) -> list[str]:
    """Of the likeliest column of frame numbers, if there is one."""
    spelled = {"_".join(_words(name)): name for name in names}
    return [spelled[counter] for counter in COUNTERS if counter in spelled][:1]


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
