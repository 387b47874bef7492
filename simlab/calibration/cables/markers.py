"""Recordings of markers as clips in metres with z up, checked for being those of one cable."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.cables.config import LengthUnit, RecordedCableConfig
from simlab.calibration.cables.glitches import astray
from simlab.calibration.cables.setup import dot, held_markers, some_frames, unit, usual
from simlab.calibration.clips import RecordedClip
from simlab.calibration.recordings import Recordings, split
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.recordings.headings import scale_of
from simlab.recordings.markers import MarkerRecording, read_markers

MOST_SECONDS = 600.0
"""Of training motion, and of held-out motion."""
SHORTEST_PERIOD = 0.004
"""s. A faster recording keeps only some of its frames."""
SHORTEST, LONGEST = 0.05, 10.0
"""A cable's length, m."""
HEAVY, LEAD = 1.0, 11_340
"""kg/m and kg/m³. A cable that is both this heavy and denser than lead has its mass in another unit."""
TO_Z_UP = {"x": [1, 2, 0], "y": [2, 0, 1], "z": [0, 1, 2]}


def read_recordings(
    paths: Sequence[PathLike], tests: Sequence[PathLike], config: RecordedCableConfig
) -> tuple[Recordings, list[int]]:
    """With the held markers."""
    files = [_in_si(read_markers(path, config.fps), config) for path in (*paths, *tests)]
    first, markers = files[0], files[0].clips[0].shape[1]
    if (given := first.held if config.held is None else config.held) is None:
        raise BadInput(
            f"{first.name} does not say which markers are held; set held to their numbers from 0, "
            "such as --set held=[0,1,-2,-1] for two in each gripper"
        )
    held = held_markers(given, markers)
    gaps, every, lost = _checked_gaps(first, held, config), max(1, int(SHORTEST_PERIOD / first.period)), 0
    motions: list[list[RecordedClip]] = []
    for file in files:
        if file is not first:
            _check_alike(file, first, held, gaps, config)
        motions.append([])
        for number, points in enumerate(file.clips):
            points = points[::every]
            points[astray(points, gaps)] = np.nan
            lost += int(np.isnan(points[..., 0]).sum())
            name = f"{file.name}, clip {number}" if len(file.clips) > 1 else file.name
            motions[-1] += _stretches(name, points, held, first.period * every)
    parts = [[clip for own in part for clip in own] for part in (motions[: len(paths)], motions[len(paths) :])]
    if not parts[0] or (tests and not parts[1]):
        raise BadInput("no frames in a row show the held markers and most of the others; track them better")
    training, held_out, labels = split(parts[0], parts[1], MOST_SECONDS)
    total = sum(points[::every, :, 0].size for file in files for points in file.clips)
    labels += [f"{lost:,} of {total:,} marker positions are lost or impossible, and do not count"] * bool(lost)
    if made_up := [file.name for file in files if file.is_synthetic]:
        labels.append(f"Synthetic data, going by the name or title of {made_up[0]}")
    return Recordings(training, held_out, [(file.name, file.sha256) for file in files], labels), held


def _in_si(file: MarkerRecording, config: RecordedCableConfig) -> MarkerRecording:
    scale = 1 if file.unit_stated else scale_of(config.unit, "position")
    return file._replace(clips=[scale * clip[..., TO_Z_UP[config.up or "z"]] for clip in file.clips])


def _stretches(name: str, points: Floats, held: list[int], period: float) -> list[RecordedClip]:
    """Those in which the grippers' paths are known, but for a quarter of a second at a time."""
    seen = np.isfinite(points[..., 0])
    known = np.flatnonzero(seen[:, held].all(axis=1) & (2 * seen.sum(axis=1) > seen.shape[1]))
    runs = [run for run in np.split(known, np.flatnonzero(np.diff(known) > max(0.25 / period, 2)) + 1) if len(run) > 1]
    whole = RecordedClip(
        name,
        np.arange(len(points), dtype=float) * period,
        points[:, held].reshape(len(points), -1),
        points.reshape(len(points), -1),
    )
    return [
        whole.part(run[0], run[-1] + 1, f"{name} from {run[0] * period:.4g} s" if len(runs) > 1 else name)
        for run in runs
    ]


def _checked_gaps(file: MarkerRecording, held: list[int], config: RecordedCableConfig) -> Floats:
    """The usual distance between neighbours, m, if the markers are in order, in metres, and have z up."""
    points = some_frames(file.clips)
    if len(unseen := np.flatnonzero(np.isnan(points[..., 0]).all(axis=0))):
        raise BadInput(f"{file.name} never shows marker {unseen[0]}; leave it out")
    links = np.diff(points, axis=1)
    lengths = np.linalg.norm(links, axis=2)
    gaps = usual(lengths)
    turns_back = np.append(usual(dot(unit(links[:, 1:]), unit(links[:, :-1])))[:, 0] < -0.4, False)
    if (wrong := turns_back | (usual(np.abs(lengths - gaps)) > 0.05 * np.maximum(gaps, np.median(gaps)))).any():
        order = _shortest_order(points)
        guess = "" if order == sorted(order) else f" They seem to lie in the order {', '.join(map(str, order))}."
        raise BadInput(
            f"the markers of {file.name} are out of order: near marker {wrong.argmax() + 1}, the line through them "
            f"doubles back or keeps no length.{guess} Give them in their order along the cable"
        )
    if not SHORTEST <= gaps.sum() <= LONGEST:
        raise BadInput(
            f"the cable in {file.name} would be {gaps.sum():.4g} m long; {_unit_advice(gaps.sum(), file, config)}"
        )
    if config.mass / gaps.sum() > max(HEAVY, LEAD * np.pi * config.radius**2):
        raise BadInput(
            f"at {config.mass:g} kg, {gaps.sum():.3g} m of cable with a radius of {config.radius:g} m would be denser "
            f"than lead; give mass in kg ({config.mass:g} g is {config.mass / 1000:g}), or set the true radius"
        )
    sag = usual(np.delete(points, held, axis=1).mean(axis=1) - points[:, held].mean(axis=1))
    if config.up is None and -sag[1] > max(0.9 * np.linalg.norm(sag), 0.1 * gaps.sum()) and -sag[2] < 0.02 * gaps.sum():
        raise BadInput(
            f"the cable in {file.name} hangs along -y, and not -z; say which axis is up, with --set up=y or up=z"
        )
    return gaps


def _check_alike(
    file: MarkerRecording, first: MarkerRecording, held: list[int], gaps: Floats, config: RecordedCableConfig
) -> None:
    markers = file.clips[0].shape[1]
    if markers != len(gaps) + 1:
        raise BadInput(
            f"{file.name} has {markers} markers, and {first.name} has {len(gaps) + 1}; give recordings of one cable"
        )
    if config.held is None and file.held is not None and held_markers(file.held, markers) != held:
        raise BadInput(f"{file.name} and {first.name} hold different markers; calibrate them one at a time")
    if not math.isclose(file.period, first.period, rel_tol=2e-3):
        raise BadInput(
            f"{file.name} has frames {file.period:.4g} s apart, and {first.name} {first.period:.4g} s; "
            "give them one rate"
        )
    if np.abs(_checked_gaps(file, held, config) - gaps).max() > 0.2 * np.median(gaps):
        raise BadInput(
            f"the markers of {file.name} are not spaced like those of {first.name}; "
            "give both the same cable, order and unit"
        )


def _shortest_order(points: Floats) -> list[int]:
    """The shortest of the paths that go from each marker on to the nearest one left."""
    points = points[:: 1 + len(points) // 200]
    distances, paths = np.nan_to_num(usual(np.linalg.norm(points[:, :, None] - points[:, None], axis=3)), nan=1e9), []
    for first in range(len(distances)):
        path = [first]
        while len(path) < len(distances):
            path.append(next(int(marker) for marker in np.argsort(distances[path[-1]]) if marker not in path))
        paths.append(min(path, path[::-1]))
    return min(paths, key=lambda path: distances[path[:-1], path[1:]].sum())


def _unit_advice(length: float, file: MarkerRecording, config: RecordedCableConfig) -> str:
    if file.unit_stated:
        return "correct the unit that the file states"
    as_written = length / scale_of(config.unit, "position")
    lengths = {name: as_written * scale_of(name, "position") for name in get_args(LengthUnit)}
    choices = [f"--set unit={name} if it is {own:.3g} m" for name, own in lengths.items() if SHORTEST <= own <= LONGEST]
    return f"set its unit: {', or '.join(choices)}" if choices else f"it must be {SHORTEST:g} to {LONGEST:g} m"
