"""The tracked markers of a cable, from named arrays or a table."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simlab.arrays import Bools, Floats
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.recordings.headings import read_heading, words_of
from simlab.recordings.joints.columns import listed
from simlab.recordings.limits import check_values
from simlab.recordings.reading import naming
from simlab.recordings.tables import read_arrays, read_table
from simlab.recordings.tables.arrays import holds_arrays
from simlab.recordings.tables.named import Arrays
from simlab.recordings.timing import episodes_of, find_clocks, names_episodes, stamps_of

MOST_MARKERS, MOST_CLIPS = 64, 10_000
SHORTEST_PERIOD, LONGEST_PERIOD = 1e-4, 0.25
"""s."""
LONGEST_DROPOUT = 0.5
"""s. After a longer gap in the clock, a new clip begins."""
_NO_CLOCK = "or set fps to its frames a second"


class MarkerRecording(NamedTuple):
    clips: list[Floats]
    """Each (frames, markers, 3), in m if the file states its unit. NaN where a marker was lost."""
    period: float
    """Between frames, s."""
    held: list[int] | None
    """The markers that the file says are held, counted from 0."""
    unit_stated: bool
    name: str
    sha256: str


def read_markers(path: PathLike, fps: float | None = None) -> MarkerRecording:
    """`fps` is for a file with no clock. Markers come in the order of their numbers, or else of their columns."""
    file, held = Path(path), None
    with naming(path), np.errstate(all="ignore"):
        arrays = read_arrays(file) if holds_arrays(file) else {}
        if blocks := [name for name, array in arrays.items() if array.ndim > 2 and array.dtype.kind in "fiu"]:
            name = "positions" if "positions" in blocks else blocks[0]
            if len(blocks) > 1 and name != "positions":
                raise BadInput(f"several arrays could hold the markers ({listed(blocks)}); name one of them positions")
            (clips, period), stated, held = _from_block(name, arrays, fps), bool(read_heading(name).unit), _held(arrays)
        elif arrays:
            columns = {name: array for name, array in arrays.items() if array.ndim == 1 and array.dtype.kind in "fiu"}
            if len({len(column) for column in columns.values()}) != 1:
                raise BadInput("it has no array positions, of the shape (clips, frames, markers, 3); add one")
            clips, period, stated = _from_columns(list(columns), np.array(list(columns.values()), float).T, fps)
        else:
            table = read_table(file, is_label=lambda name: _names_clips(name) or _names_markers(name))
            clips, period, stated = _from_columns(table.names, table.values, fps)
        if not SHORTEST_PERIOD <= period <= LONGEST_PERIOD:
            raise BadInput(f"its frames are {period:.4g} s apart; give its clock in seconds, or name it like time_ms")
        for clip in clips:  # trackers write zeros for a marker that they cannot see
            at_origin = (clip == 0).all(axis=2)
            clip[~np.isfinite(clip).all(axis=2) | at_origin & _leaps_to_origin(clip, at_origin)] = np.nan
        with file.open("rb") as content:
            return MarkerRecording(
                clips, period, held, stated, file.name, hashlib.file_digest(content, "sha256").hexdigest()
            )


def _leaps_to_origin(clip: Floats, at_origin: Bools) -> Bools:
    """(markers,): whether each is far from the origin when not at it, unlike one that rests or starts there."""
    distances = np.where(at_origin, np.inf, np.nan_to_num(np.linalg.norm(clip, axis=2), nan=np.inf)).min(axis=0)
    spacing = np.median(np.nan_to_num(np.linalg.norm(np.diff(clip, axis=1), axis=2)))
    inner = np.arange(clip.shape[1]) % (clip.shape[1] - 1) > 0
    return (distances > spacing / 4) & (np.isfinite(distances) | inner)


def _from_block(name: str, arrays: Arrays, fps: float | None) -> tuple[list[Floats], float]:
    block = arrays[name][None] if arrays[name].ndim == 3 else arrays[name]
    if block.ndim != 4 or block.shape[3] != 3 or not block.size:
        raise BadInput(f"{name or 'its array'} has the shape {arrays[name].shape}; give it (clips, frames, markers, 3)")
    _check_counts(len(block), block.shape[2])
    block = block.astype(float) * (read_heading(name).scale("position") or 1)
    numbers = {
        key.lower(): float(one.item()) for key, one in arrays.items() if one.size == 1 and one.dtype.kind in "fiu"
    }
    names = [key for key, one in arrays.items() if one.size == block.shape[1] and one.dtype.kind in "fiu"]
    if "dt" in numbers or "fps" in numbers:
        return list(block), numbers["dt"] if "dt" in numbers else float(np.divide(1, numbers["fps"]))
    if clocks := find_clocks(names):
        times = arrays[names[clocks[0][0].place]].ravel() * (clocks[0][0].scale or 1.0)
        return _on_a_grid([(times, clip) for clip in block])
    if fps is None:
        raise BadInput(f"it has no clock; add the seconds between frames as dt, {_NO_CLOCK}")
    return list(block), 1 / fps


def _held(arrays: Arrays) -> list[int] | None:
    for name in sorted(arrays.keys() & {"clamped", "held"}):
        if (given := arrays[name].ravel()).dtype.kind == "b":
            return np.flatnonzero(given).tolist()
        if given.dtype.kind not in "fiu" or len(given) > MOST_MARKERS or not np.all(given % 1 == 0):
            raise BadInput(f"{name} must list the held markers by their numbers, from 0")
        return given.astype(int).tolist()
    return None


def _from_columns(names: list[str], values: Floats, fps: float | None) -> tuple[list[Floats], float, bool]:
    """A row for each frame, or one for each marker in each frame."""
    markers: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for place, name in enumerate(names):
        words = [
            part
            for word in words_of(read_heading(name).stem)
            for part in re.sub(r"^(p|pos)([xyz])$", r"\1 \2", word).split()
        ]
        if len(axes := [word for word in words if word in ("x", "y", "z")]) == 1:
            markers[tuple(word for word in words if word != axes[0])][axes[0]] = place
    if not markers or any(len(axes) < 3 for axes in markers.values()):
        raise BadInput(f"it lacks an x, y and z column for each marker, such as m0_x or x0; it has {listed(names)}")
    places = [markers[marker][axis] for marker in _in_order(list(markers)) for axis in "xyz"]
    scales = [read_heading(names[place]).scale("position") for place in places]
    points = (values[:, places] * [scale or 1 for scale in scales]).reshape(len(values), -1, 3)

    labels = [place for place, name in enumerate(names) if _names_clips(name)]
    clips = episodes_of(["episode"], [values[:, labels[0]]]) if labels else np.zeros(len(values))
    frames = [place for place, name in enumerate(names) if words_of(name)[:1] == ["frame"]]
    if clocks := find_clocks(names):
        times = stamps_of(clocks[0], [values[:, one.place] for one in clocks[0]]) * (clocks[0][0].scale or 1)
    elif fps is None:
        raise BadInput(f"it has no time column; add one, in seconds, {_NO_CLOCK}")
    else:
        times = (values[:, frames[0]] if frames else np.arange(len(values))) / fps
    if len(markers) == 1 and (which := [place for place, name in enumerate(names) if _names_markers(name)]):
        kept = np.isfinite(times + values[:, which[0]])
        rows, row = np.unique(np.column_stack([clips, times])[kept], axis=0, return_inverse=True)
        found, marker = np.unique(values[kept, which[0]], return_inverse=True)
        _check_counts(1, len(found))
        check_values(24 * len(rows) * len(found))
        spread = np.full((len(rows), len(found), 3), np.nan)
        spread[row, marker] = points[kept, 0]
        (clips, times), points = rows.T, spread
    _check_counts(len(numbers := np.unique(clips)), points.shape[1])
    return *_on_a_grid([(times[clips == number], points[clips == number]) for number in numbers]), all(scales)


def _in_order(markers: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """By their numbers, if their names differ in nothing else."""
    if len({tuple(word for word in marker if not word.isdecimal()) for marker in markers}) > 1:
        return markers
    return sorted(markers, key=lambda marker: [int(word) for word in marker if word.isdecimal()])


def _on_a_grid(stamped: list[tuple[Floats, Floats]]) -> tuple[list[Floats], float]:
    """Clips of evenly spaced frames, and their period. A frame that is missing is lost."""
    stretches = []
    for times, points in stamped:
        times, points = times[np.isfinite(times)], points[np.isfinite(times)]
        steps = np.diff(times)
        longest = max(LONGEST_DROPOUT, 3 * np.median(steps)) if len(steps) else 0
        cuts = np.flatnonzero((steps < 0) | (steps > longest)) + 1
        stretches += [
            pair for pair in zip(np.split(times, cuts), np.split(points, cuts), strict=True) if len(pair[0]) > 2
        ]
    steps = np.concatenate([[], *(np.diff(times) for times, _ in stretches)])
    if not len(steps) or not (usual := np.median(steps)) > 0:
        raise BadInput("its clock does not rise from frame to frame; give each frame its time, in order")
    period, clips = float(f"{steps[steps < 1.6 * usual].mean():.4g}"), []
    check_values(int(steps.sum() / period) * stretches[0][1][0].nbytes)
    for times, points in stretches:
        grid = times[0] + period * np.arange(round((times[-1] - times[0]) / period) + 1)
        after = np.searchsorted(times, grid).clip(1, len(times) - 1)
        gaps = times[after] - times[after - 1]
        share = np.nan_to_num((grid - times[after - 1]) / gaps).clip(0, 1)
        nearest = after - (share < 0.5)
        between = points[after - 1] + share[:, None, None] * (points[after] - points[after - 1])
        between[gaps > 1.6 * period] = np.nan
        clips.append(np.where((np.abs(times[nearest] - grid) < period / 20)[:, None, None], points[nearest], between))
    return clips, period


def _names_clips(name: str) -> bool:
    return names_episodes(re.sub("clip", "episode", name, flags=re.IGNORECASE))


def _names_markers(name: str) -> bool:
    return (
        bool(words := set(words_of(name)))
        and words <= {"marker", "id", "name", "index", "number"}
        and words != {"index"}
    )


def _check_counts(clips: int, markers: int) -> None:
    if markers > MOST_MARKERS:
        raise BadInput(
            f"it has {markers:,} markers, over the limit of {MOST_MARKERS}; leave some out, or check its axes' order"
        )
    if markers < 2:
        raise BadInput("it has too few markers, only one; track at least four along the cable")
    if clips > MOST_CLIPS:
        raise BadInput(f"it has more clips than the limit of {MOST_CLIPS:,}; use some of them")
