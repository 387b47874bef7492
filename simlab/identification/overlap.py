"""Finds a stretch that two logs share, however each was cut, stamped or resampled.

Two runs of one trajectory share their motion too. Only copies of one recording also share the noise in their torques.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from simlab.arrays import Floats, Ints
from simlab.identification.signals import Recording

WINDOW, STEP = 1.0, 0.1
"""s. Windows of this length are compared, at this step once they are filtered."""
MISMATCH = 0.05
"""Two windows have the same motion if their positions differ by less than this share of its range."""
MOST_ROWS = 200
"""Of a window, as logged."""
SAME_LOGGED, SAME_FILTERED = 0.5, 0.1
"""Torques are copies if their difference is this much smoother than they are. That of independent noise is 1.4."""


class Signal(NamedTuple):
    times: Floats
    values: Floats
    """(samples, joints)"""

    def at(self, times: Floats) -> Floats:
        first, last = np.searchsorted(self.times, times[[0, -1]])
        near = slice(max(first - 1, 0), last + 1)
        return np.column_stack([np.interp(times, self.times[near], column) for column in self.values[near].T])


class Take(NamedTuple):
    """A recording, with its torques as they were logged."""

    recording: Recording
    torques: Signal


def shared_moment(one: Take, other: Take) -> tuple[float, float] | None:
    """The times in each at which the first shared stretch begins."""
    ours, theirs = one.recording, other.recording
    starts, candidates = _window_starts(ours), _window_starts(theirs)
    if not (len(starts) and len(candidates)):
        return None
    starts = starts[np.diff(ours.times[starts] // (WINDOW / 2), prepend=-1) > 0]
    nearest = KDTree(_outline(theirs, candidates)).query(_outline(ours, starts))[1]
    for start, match in zip(ours.times[starts], theirs.times[candidates[nearest]], strict=True):
        times = start + np.arange(0, WINDOW + STEP / 2, STEP)
        shift = _shift(ours, theirs, times, match - start)
        if shift is not None and _same_noise(one, other, times, shift):
            return start, start + shift
    return None


def _window_starts(recording: Recording) -> Ints:
    """The samples that a whole window of usable ones follows."""
    ends = np.searchsorted(recording.times, recording.times + WINDOW)
    unusable = np.concatenate([[0], np.cumsum(~recording.usable), [np.inf]])
    return np.flatnonzero(unusable[ends + 1] == unusable[: len(ends)])


def _outline(recording: Recording, starts: Ints) -> Floats:
    position = Signal(recording.times, recording.states.position)
    return np.hstack([position.at(recording.times[starts] + delay) for delay in (0, WINDOW / 2, WINDOW)])


def _shift(ours: Recording, theirs: Recording, times: Floats, shift: float) -> float | None:
    """What to add to our times to find the same motion in theirs, if it is near this guess."""
    position, velocity = (Signal(ours.times, signal).at(times) for signal in ours.states[:2])
    for _ in range(3):
        gap = position - Signal(theirs.times, theirs.states.position).at(times + shift)
        shift += np.sum(gap * velocity) / (np.sum(velocity**2) or 1)
    return shift if np.abs(gap).max() < MISMATCH * np.ptp(position, axis=0).max() else None


def _same_noise(one: Take, other: Take, times: Floats, shift: float) -> bool:
    """A copy that was thinned or interpolated agrees as logged, and one that was smoothed agrees once filtered."""
    ours, theirs = (Signal(take.recording.times, take.recording.states.torque) for take in (one, other))
    return (
        _roughness_left(ours.at(times), theirs.at(times + shift)) < SAME_FILTERED
        or _is_drawn_from(one.torques, other.torques, times[0], shift)
        or _is_drawn_from(other.torques, one.torques, times[0] + shift, -shift)
    )


def _is_drawn_from(copy: Signal, source: Signal, start: float, shift: float) -> bool:
    first, last = np.searchsorted(copy.times, [start, start + WINDOW])
    times, values = (array[first:last][:MOST_ROWS] for array in copy)
    if len(times) < 8:
        return False
    after = np.searchsorted(source.times, times[0] + shift)
    onto_rows = source.times[max(after - 2, 0) : after + 2] - times[0]
    return any(_roughness_left(values, source.at(times + one)) < SAME_LOGGED for one in (shift, *onto_rows))


def _roughness_left(ours: Floats, theirs: Floats) -> float:
    """The fourth differences of their difference over those of ours, on a middling joint."""
    left, whole = (np.median(np.abs(np.diff(each, 4, axis=0)), axis=0) for each in (ours - theirs, ours))
    return float(np.median(left[whole > 0] / whole[whole > 0])) if whole.any() else np.inf
