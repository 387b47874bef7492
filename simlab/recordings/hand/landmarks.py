"""Timed landmarks: what every kind of hand recording becomes."""

from typing import NamedTuple

import numpy as np

from simlab.arrays import Bools, Floats
from simlab.errors import BadInput
from simlab.recordings.hand.anatomy import CHAINS, LANDMARKS, PALM, RELAXED_LANDMARKS, palm_axes
from simlab.recordings.hand.markers import CARRIED
from simlab.recordings.hand.pictures import check_in_space

MAX_FRAMES = 150_000
MAX_GAP = 0.25
"""The longest loss of the whole hand that playback bridges, s."""
MAX_FINGER_GAP = 1.0
"""The longest loss of a finger's landmark that is bridged, s. The palm carries it meanwhile."""
RATES = (5, 2000)
"""Frames a second."""
UNITS = {"metres": 1.0, "inches": 0.0254, "centimetres": 0.01, "millimetres": 0.001}
SIZES = (0.6, 1.5)
"""A hand's size over the default hand's. No two units fit the same hand."""
MAX_DISTANCE = 1e4
"""From the origin, m."""
MAX_REACH = 10.0
"""From the object to where the hand comes nearest, m."""
BALL_MASS, BALL_MASSES = 0.2022, (0.001, 100.0)


class Ball(NamedTuple):
    position: Floats
    mass: float = BALL_MASS


class HandRepairs(NamedTuple):
    """Counts of what reading and fitting a recording left out or changed."""

    cut_off: int = 0
    untimed: int = 0
    untracked: int = 0
    in_gaps: int = 0
    bridged: int = 0
    ignored: int = 0
    placed: int = 0
    smoothed: int = 0

    def notes(self) -> list[str]:
        notes = (
            "last rows that are cut off were dropped",
            "frames with no time were dropped",
            "frames in which the hand is lost were dropped",
            f"frames in which a finger is lost for over {MAX_FINGER_GAP:g} s were dropped",
            "frames in which a finger is lost briefly were filled in",
            "landmarks that are lost in most frames were ignored",
            "the wrist and knuckles have no markers, and were placed from the others",
            "its landmarks jitter, so its frames were smoothed",
        )
        return [f"Repaired the recording: {note} ({count:,})" for note, count in zip(notes, self, strict=True) if count]


class Landmarks(NamedTuple):
    time: Floats
    """(frames,), s"""
    points: Floats
    """(frames, 21, 3), NaN where unknown."""
    ball: Ball | None = None
    repairs: HandRepairs = HandRepairs()

    @property
    def inferred(self) -> tuple[int, ...]:
        """The landmarks that a reader placed, as opposed to those that were measured."""
        return CARRIED if self.repairs.placed else ()


def tidy(raw: Landmarks) -> Landmarks:
    """The same in metres and from time 0, with short gaps in the fingers filled, and frames in other gaps left out.

    Each landmark is then known in every frame or in none.
    """
    timed = np.isfinite(raw.time)
    if 2 * timed.sum() < len(timed):
        raise BadInput("most frames have no time; fill them in, or remove the clock and set the config field `fps`")
    raw = raw._replace(time=raw.time[timed], points=raw.points[timed])
    _check_clock(raw.time)
    points = np.where(np.abs(raw.points).max(axis=-1, keepdims=True) < 1e12, raw.points, np.nan)
    axes = palm_axes(points)
    tracked = np.isfinite(axes).all(axis=(1, 2)) & np.isfinite(points[:, PALM]).all(axis=(1, 2))
    if np.count_nonzero(tracked) < 2:
        raise BadInput("the hand's wrist and knuckles are tracked in fewer than 2 frames")
    time, points, axes = raw.time[tracked] - raw.time[0], points[tracked], axes[tracked]
    local = (points - points[:, :1]) @ axes
    check_in_space(points)
    seen = np.isfinite(local).all(axis=2)
    whole = _bridge(time, local)
    kept = np.isfinite(local[0, :, 0])
    repairs = raw.repairs._replace(
        untimed=int(np.sum(~timed)),
        untracked=int(np.sum(~tracked)),
        in_gaps=int(np.sum(~whole)),
        bridged=int(np.sum(whole & ~seen[:, kept].all(axis=1))),
        ignored=int(np.sum(~kept & (seen.any(axis=0) | (not raw.inferred)))),  # markers give only some
    )
    if np.count_nonzero(whole) < 2:
        raise BadInput(f"in nearly every frame, some finger is in a gap longer than {MAX_FINGER_GAP:g} s")
    unit = _unit(local[whole])
    points = (local @ axes.mT + points[:, :1])[whole] * unit
    if np.nanmax(np.abs(points)) > MAX_DISTANCE:
        raise BadInput(f"the hand is more than {MAX_DISTANCE:g} m from the origin; move the origin nearer")
    ball = raw.ball and raw.ball._replace(position=raw.ball.position * unit)
    if ball and not np.abs(points[:, 0] - ball.position).max(axis=1).min() <= MAX_REACH:
        raise BadInput(f"the hand never comes within {MAX_REACH:g} m of the object; give both in one unit and frame")
    return Landmarks(time[whole], points, ball, repairs)


def _check_clock(time: Floats) -> None:
    if not 2 <= len(time) <= MAX_FRAMES:
        raise BadInput(f"a recording needs from 2 to {MAX_FRAMES:,} frames, and this has {len(time):,}")
    if not (rising := np.diff(time) > 0).all():
        raise BadInput(
            f"time must rise from frame to frame, but does not at frame {rising.argmin() + 2}; "
            "put each take in a file of its own, or remove a coarse clock and set the config field `fps`"
        )
    rate = 1 / np.median(np.diff(time))
    if not RATES[0] * 0.999 <= rate <= RATES[1] * 1.001:
        raise BadInput(
            f"its clock gives {rate:.3g} frames a second, outside {RATES[0]} to {RATES[1]}; "
            "give times in seconds, or name their unit in the header, as in `time_ms`"
        )


def _bridge(time: Floats, local: Floats) -> Bools:
    """Fill gaps in place, and say which frames lie in no long one. A landmark that is mostly lost is dropped."""
    whole = np.ones(len(time), bool)
    for landmark in range(LANDMARKS):
        seen = np.isfinite(local[:, landmark]).all(axis=1)
        if seen.mean() < 0.5:
            local[:, landmark] = np.nan
        elif not seen.all():
            edges, last = np.concatenate([[-np.inf], time[seen], [np.inf]]), seen.cumsum()
            whole &= seen | (edges[last + 1] - edges[last] <= MAX_FINGER_GAP)
            local[:, landmark] = np.transpose(
                [np.interp(time, time[seen], axis[seen]) for axis in local[:, landmark].T]
            )
    return whole


def _unit(local: Floats) -> float:
    """Metres for each unit of the recording, going by the size of the hand."""
    known, size, default = np.isfinite(local[0, :, 0]), np.zeros(len(local)), 0.0
    if not known[CHAINS[:, 1:]].any():
        raise BadInput("no finger is tracked in half of the frames")
    for finger in CHAINS:
        path = [0, *finger[known[finger]]]
        size += np.linalg.norm(np.diff(local[:, path], axis=1), axis=-1).sum(axis=1)
        default += np.linalg.norm(np.diff(RELAXED_LANDMARKS[path], axis=0), axis=-1).sum()
    ratio = np.median(size) / default
    for unit in UNITS.values():
        if SIZES[0] <= ratio * unit <= SIZES[1]:
            return unit
    length = ratio * np.linalg.norm(RELAXED_LANDMARKS[CHAINS[2, -1]])
    raise BadInput(
        f"the hand is about {length:.3g} units long, which fits none of {', '.join(UNITS)}; "
        "give positions in space in one of those units, not in pixels or image coordinates"
    )
