"""Finds a stretch that two logs share, however each was cut, stamped or resampled.

Two runs of one trajectory share their motion too. Only copies of one recording also share the noise in their torques.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from simlab.arrays import Floats, Ints
from simlab.identification.signals import Recording

WINDOW = np.linspace(0, 1, 11)
"""s: the times in a window at which filtered signals are compared."""
MISMATCH = 0.05
"""Two windows have the same motion if their positions differ by less than this share of its range."""
MOST_WINDOWS, MOST_ROWS = 15, 200
"""Those compared for each shift in time, and those of a window as it was logged."""
SAME_LOGGED, SAME_FILTERED = 0.5, 0.33
"""Torques are copies if their difference has less than this share of their roughness. Independent noise gives 1.4."""
SAME_ROW, SHARED_ROWS = 0.002, 0.2
"""So they are if they agree to this share of their roughness, in this share of their rows."""


class ComparedSignal(NamedTuple):
    times: Floats
    values: Floats
    """(samples, joints)"""

    def around(self, start: float, end: float) -> "ComparedSignal":
        first, last = np.searchsorted(self.times, [start, end])
        return ComparedSignal(*(array[max(first - 1, 0) : last + 1] for array in self))

    def at(self, times: Floats) -> Floats:
        near = self.around(times[0], times[-1])
        return np.column_stack([np.interp(times, near.times, column) for column in near.values.T])


class Take(NamedTuple):
    """A recording, with its torques as they were logged."""

    recording: Recording
    torques: ComparedSignal


def shared_moment(one: Take, other: Take) -> tuple[float, float] | None:
    """A time in each, s, at which they are the same recording."""
    ours, theirs = one.recording, other.recording
    starts, candidates = ours.times[_window_starts(ours)], theirs.times[_window_starts(theirs)]
    if not (len(starts) and len(candidates)):
        return None
    starts = starts[np.diff(starts // (WINDOW[-1] / 2), prepend=-1) > 0]
    nearest = candidates[KDTree(_outline(theirs, candidates)).query(_outline(ours, starts))[1]]
    shifts = np.array(
        [_shift(ours, theirs, start, match - start) for start, match in zip(starts, nearest, strict=True)]
    )
    for guess in np.unique(shifts[np.isfinite(shifts)].round(1)):
        inside = starts[(starts + guess > candidates[0] - WINDOW[1]) & (starts + guess < candidates[-1] + WINDOW[1])]
        found = starts[np.argmax(shifts.round(1) == guess)]
        near = inside[np.argsort(np.abs(inside - found))[:MOST_WINDOWS]]
        pairs = [(start, shift) for start in near if np.isfinite(shift := _shift(ours, theirs, start, guess))]
        if 2 * sum(_same_noise(one, other, *pair) for pair in pairs) > len(pairs):
            return found, found + guess
    return None


def _window_starts(recording: Recording) -> Ints:
    """The samples that a whole window of usable ones follows."""
    ends = np.searchsorted(recording.times, recording.times + WINDOW[-1])
    unusable = np.concatenate([[0], np.cumsum(~recording.usable), [np.inf]])
    return np.flatnonzero(unusable[ends + 1] == unusable[: len(ends)])


def _outline(recording: Recording, starts: Floats) -> Floats:
    position = ComparedSignal(recording.times, recording.states.position)
    return np.hstack([position.at(starts + delay) for delay in WINDOW[::5]])


def _shift(ours: Recording, theirs: Recording, start: float, shift: float) -> float:
    """What to add to our times to find this window's motion in theirs. NaN unless it is near the given shift."""
    position, velocity = (ComparedSignal(ours.times, signal).at(start + WINDOW) for signal in ours.states[:2])
    for _ in range(3):
        gap = position - ComparedSignal(theirs.times, theirs.states.position).at(start + shift + WINDOW)
        shift += np.sum(gap * velocity) / (np.sum(velocity**2) or 1)
    return shift if np.abs(gap).max() < MISMATCH * np.ptp(position, axis=0).max() else np.nan


def _same_noise(one: Take, other: Take, start: float, shift: float) -> bool:
    ours, theirs = (ComparedSignal(take.recording.times, take.recording.states.torque) for take in (one, other))
    return (
        _is_alike(ours.at(start + WINDOW), theirs.at(start + shift + WINDOW), SAME_FILTERED)
        or _is_drawn_from(one.torques, other.torques, start, shift)
        or _is_drawn_from(other.torques, one.torques, start + shift, -shift)
    )


def _is_drawn_from(copy: ComparedSignal, source: ComparedSignal, start: float, shift: float) -> bool:
    """By picking rows, by interpolating, or by averaging."""
    times, values = (array[:MOST_ROWS] for array in copy.around(start, start + WINDOW[-1]))
    times, step = times + shift, np.diff(times).mean() if len(times) > 1 else 0
    source = source.around(times[0] - step, times[-1] + step)
    if min(len(times), len(source.times)) < 8:
        return False
    between = (source.times[1:] + source.times[:-1]) / 2
    picked = source.values[np.searchsorted(between, times)]
    integral = ComparedSignal(between, np.cumsum(source.values[:-1], axis=0) * np.diff(between).mean())
    averaged = (integral.at(times + step / 2) - integral.at(times - step / 2)) / step
    shares_rows = np.mean(np.all(np.abs(values - picked) <= SAME_ROW * _roughness(values), axis=1)) > SHARED_ROWS
    resampled = picked, source.at(times), averaged
    return bool(shares_rows) or any(_is_alike(values, each, SAME_LOGGED) for each in resampled)


def _is_alike(ours: Floats, theirs: Floats, share: float) -> bool:
    """On most joints."""
    return bool(np.mean(_roughness(ours - theirs) < share * _roughness(ours)) > 0.5)


def _roughness(values: Floats) -> Floats:
    """Each joint's median fourth difference, in which little is left of a smooth motion."""
    return np.median(np.abs(np.diff(values, 4, axis=0)), axis=0)
