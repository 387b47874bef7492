"""The tracked markers of a cable, from named arrays or a table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.recordings.headings import read_heading
from simlab.recordings.limits import check_values
from simlab.recordings.points import (
    AXES,
    PointTable,
    as_point_table,
    by_frame,
    by_number,
    find_coordinates,
    frame_episodes,
    frame_times,
    read_point_table,
)
from simlab.recordings.reading import digest_of, listed, naming
from simlab.recordings.tables.arrays import holds_arrays, read_arrays
from simlab.recordings.tables.named import Arrays, plain_name
from simlab.recordings.timing import find_clocks, stretch_starts

MOST_MARKERS, MOST_CLIPS = 64, 10_000
SHORTEST_PERIOD, LONGEST_PERIOD = 1e-4, 0.25
"""s."""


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
    is_synthetic: bool
    """Whether the file's name, or the title above its table, begins with "synthetic"."""


def read_markers(path: PathLike, fps: float | None = None) -> MarkerRecording:
    """`fps` is for a file with no clock. Markers come in the order of their numbers, or else of their columns."""
    file, title = Path(path), ""
    with naming(path), np.errstate(all="ignore"):
        arrays = read_arrays(file) if holds_arrays(file) else {}
        numbers = {name: array for name, array in arrays.items() if array.dtype.kind in "fiu"}
        if blocks := [name for name, array in numbers.items() if array.ndim > 2]:
            clips, period, stated = _from_block(blocks, numbers, fps)
        elif arrays:
            own = _stated_period(numbers)
            clips, period, stated = _from_table(as_point_table(arrays), 1 / own if own else fps)
        else:
            table = read_point_table(file)
            clips, period, stated = _from_table(table, fps if table.fps is None else table.fps)
            title = table.title
        if not SHORTEST_PERIOD <= period <= LONGEST_PERIOD:
            raise BadInput(f"its frames are {period:.4g} s apart; give its clock in seconds, or name it like time_ms")
        is_synthetic = any(text.startswith("synthetic") for text in (file.name.lower(), title))
        return MarkerRecording(clips, period, _held(arrays), stated, file.name, digest_of([file]), is_synthetic)


def _from_block(blocks: list[str], numbers: Arrays, fps: float | None) -> tuple[list[Floats], float, bool]:
    """The clips, their period, and whether their unit is stated. `blocks` are the arrays of three axes or more."""
    name, *others = [name for name in blocks if plain_name(name) == "positions"] or blocks
    if others:
        raise BadInput(f"several arrays could hold the markers ({listed(blocks)}); name one of them positions")
    block = numbers[name][None] if numbers[name].ndim == 3 else numbers[name]
    if block.ndim != 4 or block.shape[3] != 3 or not block.size:
        raise BadInput(
            f"{name or 'its array'} has the shape {numbers[name].shape}; give it (clips, frames, markers, 3)"
        )
    _check_counts(len(block), block.shape[2])
    scale, (count, frames) = read_heading(name).scale("position"), block.shape[:2]
    clips = [_with_losses_marked(clip) for clip in block.astype(float) * (scale or 1)]
    if (period := _stated_period(numbers)) is not None:
        return clips, period, bool(scale)
    names = [key for key, one in numbers.items() if one.size in (frames, count * frames)]
    if clocks := find_clocks(names):
        times = numbers[names[clocks[0][0].place]].reshape(-1, frames) * (clocks[0][0].scale or 1.0)
        return *_on_a_grid(list(zip(np.broadcast_to(times, (count, frames)), clips, strict=True))), bool(scale)
    if fps is None:
        raise BadInput("it has no clock; add the seconds between frames as dt, or set the config field `fps`")
    return clips, 1 / fps, bool(scale)


def _stated_period(numbers: Arrays) -> float | None:
    """s, from a lone number named dt or fps."""
    lone = {plain_name(name): name for name, array in numbers.items() if array.size == 1}
    if "dt" in lone:
        return float(numbers[lone["dt"]].item()) * (read_heading(lone["dt"]).scale("time") or 1)
    return float(np.divide(1, numbers[lone["fps"]].item())) if "fps" in lone else None


def _held(arrays: Arrays) -> list[int] | None:
    for name in sorted(name for name in arrays if plain_name(name) in ("clamped", "held")):
        if (given := arrays[name].ravel()).dtype.kind == "b":
            return np.flatnonzero(given).tolist()
        if given.dtype.kind not in "fiu" or len(given) > MOST_MARKERS or not np.all(given % 1 == 0):
            raise BadInput(f"{name} must list the held markers by their numbers, from 0")
        return given.astype(int).tolist()
    return None


def _from_table(table: PointTable, fps: float | None) -> tuple[list[Floats], float, bool]:
    """The clips, their period, and whether their unit is stated."""
    coordinates = find_coordinates(table.columns).values()
    if not coordinates or any(len(axes) < 3 for axes in coordinates):
        raise BadInput(
            f"it lacks an x, y and z column for each marker, such as m0_x or x0, and an array positions of the shape "
            f"(clips, frames, markers, 3); its columns are {listed(list(table.columns)) or 'none'}"
        )
    scales = {name: _scale_of(name) for axes in coordinates for name in axes.values()}
    if any(scales.values()) and (bare := [name for name, scale in scales.items() if not scale]):
        raise BadInput(f"some of its columns state a unit, and others do not ({listed(bare)}); state it for all")
    scaled = {name: table.columns[name] * scale for name, scale in scales.items() if scale}
    markers, columns = by_frame(table._replace(columns=table.columns | scaled))
    differ_in_numbers = len({tuple(word for word in marker if not word.isdecimal()) for marker in markers}) == 1
    points = np.stack([markers[name] for name in (by_number(markers) if differ_in_numbers else markers)], axis=1)
    times, clips = frame_times(columns, len(points), fps), frame_episodes(columns, len(points))
    rows = np.argsort(clips, kind="stable")
    starts = np.flatnonzero(np.diff(clips[rows])) + 1
    _check_counts(len(starts) + 1, len(markers))
    return *_on_a_grid([(times[own], _with_losses_marked(points[own])) for own in np.split(rows, starts)]), bool(scaled)


def _scale_of(column: str) -> float | None:
    """Brackets may hold the axis, as in "m0 (x)"."""
    heading = read_heading(column)
    return None if str(heading.unit).lower() in AXES else heading.scale("position")


def _with_losses_marked(clip: Floats) -> Floats:
    """In place, by NaN. Trackers write zeros for a marker that they cannot see.

    Such a marker is otherwise far from the origin, unlike one that rests or starts there.
    """
    if (at_origin := (clip == 0).all(axis=2)).any():
        distances = np.where(at_origin, np.inf, np.nan_to_num(np.linalg.norm(clip, axis=2), nan=np.inf)).min(axis=0)
        spacing = np.median(np.nan_to_num(np.linalg.norm(np.diff(clip, axis=1), axis=2)))
        inner = np.arange(clip.shape[1]) % (clip.shape[1] - 1) > 0
        clip[at_origin & (distances > spacing / 4) & (np.isfinite(distances) | inner)] = np.nan
    clip[~np.isfinite(clip).all(axis=2)] = np.nan
    return clip


def _on_a_grid(stamped: list[tuple[Floats, Floats]]) -> tuple[list[Floats], float]:
    """Clips of evenly spaced frames, and their period. A frame that is missing is lost."""
    stretches = []
    for times, points in stamped:
        times, points = times[np.isfinite(times)], points[np.isfinite(times)]
        cuts = stretch_starts(times)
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


def _check_counts(clips: int, markers: int) -> None:
    if markers > MOST_MARKERS:
        raise BadInput(
            f"it has {markers:,} markers, over the limit of {MOST_MARKERS}; leave some out, or check its axes' order"
        )
    if markers < 2:
        raise BadInput("it has too few markers, only one; track at least four along the cable")
    if clips > MOST_CLIPS:
        raise BadInput(f"it has more clips than the limit of {MOST_CLIPS:,}; use some of them")
