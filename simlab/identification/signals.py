"""From a log as it was recorded to smooth, evenly spaced states."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import Akima1DInterpolator, CubicSpline
from scipy.ndimage import binary_dilation, binary_opening, maximum_filter1d, minimum_filter1d
from scipy.signal import butter, sosfiltfilt

from simlab.arrays import Bools, Floats
from simlab.errors import BadInput
from simlab.identification.regressor import States
from simlab.recordings.joints import JointLog

FILTER_ORDER = 4
EDGE_SAMPLES = 30
"""Left out at each end of a stretch, where the filter has too little to go on."""
LONGEST_BRIDGE = 0.1
"""s. A longer dropout, if also of more than five samples, cuts the log into stretches that are filtered apart."""
SAMPLES_PER_CYCLE = 25
"""At the cutoff. A filtered log needs no more, so a faster one is thinned."""
FINE_STEP = 0.0025
"""s. Between samples this close, a straight line is as good as a curve."""
STILL_SHARE, STILL_SPEED, IDLE_TIME = 0.005, 1e-3, 0.5
"""A motor is still below this share of its top speed, or this many rad/s. All being still this long is idling."""


class Recording(NamedTuple):
    name: str
    times: Floats
    states: States
    usable: Bools
    """Neither at an edge nor idle."""


def smooth(log: JointLog, coupling: Floats, cutoff: float) -> Recording:
    """A zero-phase low-pass at `cutoff` Hz, or none at 0, on positions, velocities, directions and torques alike."""
    if not np.ptp(log.required_torques(), axis=0).any():
        raise BadInput(f"the torques in {log.name} never change; log the measured torques")
    gaps = np.diff(log.times)
    step = float(np.median(gaps))
    cuts = np.flatnonzero(gaps > max(LONGEST_BRIDGE, 5.5 * step)) + 1
    if 2 * cutoff * step >= 0.99:
        raise BadInput(
            f"{log.name} has {1 / step:.3g} samples a second, too few for a cutoff of {cutoff:g} Hz; lower it"
        )
    stretches = [slice(first, stop) for first, stop in zip([0, *cuts], [*cuts, len(log.times)], strict=True)]
    pieces = [
        _smooth_stretch(log, one, coupling, cutoff) for one in stretches if one.stop - one.start > 2 * EDGE_SAMPLES + 4
    ]
    if not pieces:
        raise BadInput(f"{log.name} is too short: it needs well over {2 * EDGE_SAMPLES} samples without a dropout")
    times, inner, *signals = (np.concatenate(parts) for parts in zip(*pieces, strict=True))
    states = States(*signals)
    return Recording(log.name, times, states, inner & ~_idle(times, states))


def _idle(times: Floats, states: States) -> Bools:
    """By the velocities, or by the positions, since the noise in either may look like motion."""
    window = np.ones(int(IDLE_TIME / np.median(np.diff(times))) + 1, bool)
    highest, lowest = (edge(states.position, len(window), axis=0) for edge in (maximum_filter1d, minimum_filter1d))
    speeds = states.velocity, (highest - lowest) / IDLE_TIME
    still, parked = (np.count_nonzero(_moving(speed), axis=1) == 0 for speed in speeds)
    return binary_opening(still, window) | binary_dilation(parked, window)


def _smooth_stretch(log: JointLog, rows: slice, coupling: Floats, cutoff: float) -> tuple[Floats, ...]:
    """Its times, which of them lie inside the edges, and the fields of `States`."""
    stamps = log.times[rows]
    usual = np.quantile(np.diff(stamps), 0.25)  # dropped samples lengthen some steps; bursts shorten others
    count = np.clip(round((stamps[-1] - stamps[0]) / usual) + 1, len(stamps), 2 * len(stamps))
    grid, step = np.linspace(stamps[0], stamps[-1], len(stamps) if count < 1.1 * len(stamps) else count, retstep=True)
    every = max(1, int(1 / (SAMPLES_PER_CYCLE * cutoff * step) + 1e-6)) if cutoff else 1
    every = min(every, len(grid) // 8)
    times, low_pass = grid[::every], _low_pass(cutoff, float(step))

    def resampled(column: Floats) -> Floats:
        return np.interp(grid, stamps, column) if step <= FINE_STEP else Akima1DInterpolator(stamps, column)(grid)

    def filtered(signal: Floats) -> Floats:  # a column at a time, to spare memory
        return np.column_stack([low_pass(resampled(column[rows]))[::every].copy() for column in signal.T])

    assert log.torques is not None
    position = filtered(log.positions)
    velocity = _derivative(times, position) if log.velocities is None else filtered(log.velocities)
    speed = velocity @ coupling.T
    direction = _low_pass(cutoff, float(step) * every)(np.sign(speed) * _moving(speed))
    inner = (times >= stamps[EDGE_SAMPLES]) & (times <= stamps[-1 - EDGE_SAMPLES])
    return times, inner, position, velocity, _derivative(times, velocity), direction, filtered(log.torques)


def _low_pass(cutoff: float, step: float) -> Callable[[Floats], Floats]:
    if not cutoff:
        return lambda signal: signal
    sections = butter(FILTER_ORDER, min(2 * cutoff * step, 0.99), output="sos")
    padding = int(3 / (cutoff * step))
    return lambda signal: np.asarray(sosfiltfilt(sections, signal, axis=0, padlen=min(len(signal) - 1, padding)), float)


def _derivative(times: Floats, signal: Floats) -> Floats:
    return np.column_stack([CubicSpline(times, column)(times, 1) for column in signal.T])


def _moving(speed: Floats) -> Bools:
    return np.abs(speed) > np.maximum(STILL_SHARE * np.abs(speed).max(axis=0), STILL_SPEED)
