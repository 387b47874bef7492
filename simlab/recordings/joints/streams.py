"""Rows of two sources in one log, as when two nodes publish on one topic."""

import math

import numpy as np

from simlab.arrays import Bools, Floats, Ints
from simlab.errors import BadInput
from simlab.recordings.joints.clock import SLOW_STEP

FIXED_POSE = "rows from a second source that always sends one pose"
SMALLEST_LEAP = 0.02
"""rad or m. Less may be an encoder's last digit."""
DETOUR = 5
"""A leap away and back is this many times as long as the way between its ends."""
FEWEST_LEAPS = 10
"""Fewer are stray values, which a repair replaces."""
MOST_STRAYS, STRAY_WINDOW = 0.01, 100
"""So are those in up to this share of a joint's rows, unless `FEWEST_LEAPS` of them lie within this many rows."""


def fixed_pose_rows(positions: Floats) -> Bools:
    """The rows of a source that always sends one pose, if they are woven into a motion. Otherwise none."""
    none = np.zeros(len(positions), bool)
    if len(positions) < 3 * FEWEST_LEAPS:
        return none
    steps = np.nan_to_num(np.abs(np.diff(positions @ np.sqrt(np.arange(positions.shape[1]) + 2))), copy=False)
    leaps = np.flatnonzero(steps > SMALLEST_LEAP)
    if len(leaps) < FEWEST_LEAPS:
        return none
    longest = leaps[np.argsort(steps[leaps])[-4 * FEWEST_LEAPS :]]
    poses, counts = np.unique(positions[np.concatenate([longest, longest + 1])], axis=0, return_counts=True)
    fixed = (positions == poses[counts.argmax()]).all(axis=1)
    others = np.flatnonzero(~fixed & np.isfinite(positions).all(axis=1))
    visits = np.flatnonzero(np.diff(np.cumsum(fixed)[others]))
    before, after = positions[others[visits]], positions[others[visits + 1]]
    away, across = (np.abs(before - there).max(axis=1) for there in (poses[counts.argmax()], after))
    # Of two steady sources, the slower has one row at a time. A motion that returns to a pose dwells on both sides.
    brief = (np.diff(others)[visits] <= 3) | (np.diff(visits, prepend=-3) <= 2)
    woven = np.count_nonzero(brief & (away > np.maximum(DETOUR * across, SMALLEST_LEAP)))
    return fixed if woven >= max(FEWEST_LEAPS, len(visits) / 2) and across.any() else none


def check_one_source(times: Floats, positions: Floats, joints: list[str]) -> None:
    """Refuse a log in which a joint leaps away and back too often for a recorder's slips."""
    if np.median(np.diff(times[:: 1 + len(times) // 10_000])) >= SLOW_STEP * (1 + len(times) // 10_000):
        return  # waypoints may well go to and fro
    for joint, column in zip(joints, positions.T, strict=True):
        rows = _detours(np.ascontiguousarray(column))
        crowded = (rows[FEWEST_LEAPS - 1 :] - rows[: max(len(rows) - FEWEST_LEAPS + 1, 0)] < STRAY_WINDOW).any()
        if crowded or len(rows) >= max(FEWEST_LEAPS, MOST_STRAYS * len(column)):
            raise BadInput(
                f"{joint} leaps away and back {len(rows):,} times, first at {times[rows[0]]:.4g} s, so the rows of two "
                "sources are woven together, as when two nodes publish on one topic; stop the stray publisher and "
                "record again, or keep the rows of one source"
            )


def _detours(values: Floats) -> Ints:
    """The rows at which a joint leaps away, to be back one or two rows later."""
    steps = np.abs(np.diff(values))
    leaps = np.flatnonzero((steps[:-2] > SMALLEST_LEAP) & (np.abs(steps[:-2] - math.tau) > 0.25 * math.pi))  # no wrap
    if len(leaps) < FEWEST_LEAPS:
        return leaps[:0]
    across = np.minimum(np.abs(values[2:-1] - values[:-3]), np.abs(values[3:] - values[:-3]))
    usual = np.quantile(np.minimum(across, steps[:-2]), 0.75)  # the step within one source, or its noise
    return leaps[steps[leaps] > DETOUR * np.maximum(across[leaps], 3 * usual)] + 1
