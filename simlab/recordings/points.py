"""Tracked points, such as a hand's landmarks or a cable's markers, from the columns of a table or of named arrays.

There are three columns for each point, or a row for each point of each frame, which is called the long form.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.headings import words_of
from simlab.recordings.tables import Table, read_table
from simlab.recordings.tables.cells import is_number
from simlab.recordings.tables.layout import TableLayout
from simlab.recordings.tables.named import Arrays, numbered
from simlab.recordings.timing import episodes_of, find_clocks, find_episodes, names_episodes, stamps_of

Words: TypeAlias = tuple[str, ...]
Columns: TypeAlias = dict[str, Floats]

AXES = ("x", "y", "z")
COUNTERS = ("frame", *(f"frame_{word}" for word in ("index", "idx", "id", "number", "num", "no", "nr")), "index")
SPARSEST = 8
"""A long form must have at least one in this many of the rows that its frames and points call for."""

_POINT_LABEL = re.compile(r"(?:landmark|lm|keypoint|kp|joint|marker|point)(?:_(?:name|id|index|idx|number))?|name|id")
_JOINED_AXIS = re.compile(r"(?<![a-z])(p|pos)(?=[xyz](?![a-z]))", re.IGNORECASE)


class PointTable(NamedTuple):
    columns: Columns
    texts: dict[str, list[str]]
    """For each column of labels, the texts that its numbers stand for."""
    fps: float | None = None
    """The frames a second that the file states."""
    cut_off: bool = False
    """Whether a last row that stops early was left out."""
    title: str = ""
    """The first cell above the header, in lower case."""


def read_point_table(path: Path, unnamed: Sequence[str] = ()) -> PointTable:
    """Lines above the table may give its FREQUENCY and its MARKER_NAMES, as Qualisys writes them.

    `unnamed` are the points of a table that names none.
    """
    table = read_table(path, pick=_wanted, is_label=_is_label)
    above = {cells[0].lower(): cells[1:] for cells in table.preamble}
    names = table.names if find_coordinates(table.names) else _assumed_names(table, above.get("marker_names", unnamed))
    rate = next(filter(is_number, above.get("frequency", [])), None)
    return PointTable(
        dict(zip(names, table.values.T, strict=False)),
        {table.names[column]: table.words for column in table.labels},
        None if rate is None else float(rate.replace(",", ".").replace("−", "-")),
        table.cut_off,
        next(iter(above), ""),
    )


def as_point_table(arrays: Arrays) -> PointTable:
    """Of the one-dimensional arrays that are as long as the longest."""
    rows, table = max((len(array) for array in arrays.values() if array.ndim == 1), default=0), PointTable({}, {})
    for name, array in arrays.items():
        if array.shape == (rows,):
            if array.dtype.kind in "US":
                array, table.texts[name] = numbered(array)
            table.columns[name] = array.astype(float)
    return table


def find_coordinates(names: Collection[str]) -> dict[Words, dict[str, str]]:
    """The name of each point's column for each axis that it has. A point goes by its words but the axis and unit."""
    has_axes = any(set(words_of(name)) & set(AXES) for name in names)
    points: dict[Words, dict[str, str]] = {}
    for name in names:
        words = words_of(name if has_axes else _JOINED_AXIS.sub(r"\1 ", name))
        if len(axes := [word for word in words if word in AXES]) == 1:
            own = points.setdefault(tuple(word for word in words if word not in (*AXES, "m", "cm", "mm")), {})
            if axes[0] in own:
                raise BadInput(f"two columns are named {name!r:.60}; give each its own name")
            own[axes[0]] = name
    return points


def by_frame(table: PointTable) -> tuple[dict[Words, Floats], Columns]:
    """Each point that has all three axes as (frames, 3), and the other columns with a value for each frame."""
    coordinates = find_coordinates(table.columns)
    taken = {name for axes in coordinates.values() for name in axes.values()}
    others = {name: column for name, column in table.columns.items() if name not in taken}
    points = {
        point: np.column_stack([table.columns[axes[axis]] for axis in AXES])
        for point, axes in coordinates.items()
        if len(axes) == 3
    }
    if len(points) == 1 and (labels := [name for name in others if _labels_points(name) and len(others[name])]):
        label = min(labels, key=lambda name: (name.lower() in ("name", "id"), name not in table.texts))
        return _from_long_form(next(iter(points.values())), others, label, table.texts.get(label))
    return points, others


def by_number(points: Iterable[Words]) -> list[Words]:
    """In the order of the numbers in their names."""
    return sorted(points, key=lambda point: [(len(word), word) for word in point if word.isdecimal()])


def frame_times(columns: Columns, frames: int, fps: float | None) -> Floats:
    """(frames,), s: by the likeliest clock, or else by `fps` and the frames' numbers."""
    if clocks := _clock_names(columns):
        [parts, *_] = find_clocks(clocks)
        return stamps_of(parts, [sized(columns[name], frames, name) for name in clocks]) * (parts[0].scale or 1)
    counters = [sized(columns[name], frames, name) for name in _counter_names(columns)]
    return at_rate(counters[0] if counters else np.arange(frames, dtype=float), fps)


def frame_episodes(columns: Columns, frames: int) -> Floats:
    """(frames,): the number of each one's episode or clip."""
    names, renamed = list(columns), list(map(_as_episode, columns))
    if not (places := find_episodes(renamed)):
        return np.zeros(frames)
    return episodes_of([renamed[at] for at in places], [sized(columns[names[at]], frames, names[at]) for at in places])


def at_rate(numbers: Floats, fps: float | None) -> Floats:
    """The times of numbered frames, s."""
    if fps is None:
        raise BadInput("it has no clock; add a `time` column in seconds, or set the config field `fps`")
    if not fps > 0:
        raise BadInput(f"its frame rate must be above 0, not {fps:g}")
    return numbers / fps


def sized(array: Floats, size: int, name: str) -> Floats:
    if array.size != size:
        raise BadInput(f"`{name:.60}` must hold {size} numbers, not {array.size}")
    return array.astype(float).ravel()


def _wanted(layout: TableLayout) -> list[int]:
    """Every column but those of mere text. Text in a point's column is thus an error, and not a lost point."""
    coordinates = {name for axes in find_coordinates(layout.names).values() for name in axes.values()}
    return [
        column
        for column, name in enumerate(layout.names)
        if column not in layout.words or not any(layout.names) or _is_label(name) or name in coordinates
    ]


def _assumed_names(table: Table, points: Sequence[str]) -> list[str]:
    """The columns' count says whether a frame number and a time come first."""
    leading = {0: [], 1: ["time"], 2: ["frame", "time"]}.get(table.values.shape[1] - 3 * len(points))
    if leading is None or not points:
        raise BadInput(
            f"none of its {table.values.shape[1]} columns is named x, y or z; "
            "give one row a frame, under a header such as time, x0, y0, z0, x1, …"
        )
    if _clock_names(table.names[: len(leading)]) or _counter_names(table.names[: len(leading)]):
        leading = table.names[: len(leading)]
    return [*leading, *(f"{point} {axis}" for point in points for axis in AXES)]


def _from_long_form(
    places: Floats, columns: Columns, label: str, texts: list[str] | None
) -> tuple[dict[Words, Floats], Columns]:
    """A point is NaN in a frame that lacks its row. Points that have numbers for labels are named by their rank."""
    clocks, episodes = _clock_names(columns), [name for name in columns if names_episodes(_as_episode(name))][:1]
    counters = [name for name in _counter_names(columns) if words_of(name) != ["index"]]
    if not (counters or clocks):
        raise BadInput("it has a row for each point, but no column `frame` or `time` to say which belong together")
    keys = np.column_stack([columns[name] for name in [*episodes, *(counters or clocks), label]])
    if (blank := ~np.isfinite(keys).all(axis=1)).any():
        raise BadInput(f"row {blank.argmax() + 1} does not say which frame or point it is of; fill that in")
    frames, frame = np.unique(keys[:, :-1], axis=0, return_inverse=True)
    labels, point = np.unique(keys[:, -1], return_inverse=True)
    if len(frames) * len(labels) > SPARSEST * len(places):
        raise BadInput(
            f"its {len(places):,} rows are too few for {len(frames):,} frames of {len(labels):,} points; "
            "number the frames in a column `frame`, and give each point one label throughout"
        )
    if len(firsts := np.unique(frame * len(labels) + point, return_index=True)[1]) < len(places):
        raise BadInput(
            f"row {np.setdiff1d(np.arange(len(places)), firsts)[0] + 1} gives a point of its frame again; "
            "keep the rows of one hand or cable, and number the takes in a column `episode`"
        )
    kept = [*episodes, *counters, *clocks]
    wide = np.full((len(frames), len(labels), 3 + len(kept)), np.nan)
    wide[frame, point] = np.column_stack([places, *(columns[name] for name in kept)])
    names = [tuple(words_of(texts[int(one)] if texts else str(rank))) for rank, one in enumerate(labels)]
    if len(set(names)) < len(names):
        raise BadInput(f"some labels in {label!r:.60} differ only in case or punctuation; give each point its own")
    others = np.fmin.reduce(wide[..., 3:], axis=1, initial=np.nan).T
    return dict(zip(names, wide[..., :3].swapaxes(0, 1), strict=True)), dict(zip(kept, others, strict=True))


def _is_label(name: str) -> bool:
    return _labels_points(name) or names_episodes(_as_episode(name))


def _labels_points(name: str) -> bool:
    return _POINT_LABEL.fullmatch("_".join(words_of(name))) is not None


def _as_episode(name: str) -> str:
    """Among points a clip is an episode. In a joint log, the word may as well flag a limit."""
    return re.sub("clip", "episode", name, flags=re.IGNORECASE)


def _clock_names(names: Iterable[str]) -> list[str]:
    """Of the likeliest clock's column, or of its two."""
    listed = list(names)
    return [listed[part.place] for clock in find_clocks(listed)[:1] for part in clock]


def _counter_names(names: Iterable[str]) -> list[str]:
    """Of the likeliest column of frame numbers, if there is one."""
    spelled = {"_".join(words_of(name)): name for name in names}
    return [spelled[counter] for counter in COUNTERS if counter in spelled][:1]
