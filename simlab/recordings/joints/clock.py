"""A joint log's time stamps: their order, their unit, and their agreement with the logged velocities."""

import math

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput

TICKS = (1, 1e-3, 1e-6, 1e-9)  # s
EPOCH = (0.9e9, 4e9)  # s since 1970: the years 1998 to 2096
LONGEST_STEP = 0.75  # s, of a sampled log
MOST_WAYPOINTS, LONGEST_WAYPOINT_STEP = 100, 5  # of a reference that was typed; s
LONGEST_GAP = 3600  # s
COMPARED_STEPS = 20_000


def in_order(stamps: Floats, positions: Floats, rows: Ints) -> Ints:
    """These rows by rising stamp, with the first of those that share one."""
    steps = np.diff(stamps[rows])
    if (steps < 0).any():
        ordered = rows[np.argsort(stamps[rows], kind="stable")]
        if _path_length(positions, ordered) > 3 * _path_length(positions, rows):
            before, after = stamps[rows[steps.argmin() :][:2]]
            raise BadInput(
                f"its clock goes back from {before:.15g} to {after:.15g}, and sorting would mix different motions; "
                "put each run in a file of its own"
            )
        rows = ordered
    rows = rows[np.diff(stamps[rows], prepend=-np.inf) > 0]
    if len(rows) < 2:
        raise BadInput("its clock never advances; give each row its time in seconds")
    return rows


def to_seconds(stamps: Floats, tick: float | None, positions: Floats, velocities: Floats | None) -> Floats:
    """Seconds from zero, for rising stamps. `tick` is their unit in seconds, if the log states it."""
    if velocities is not None and _repeats(positions, velocities):
        raise BadInput(
            "its velocities repeat its positions, as when qd means desired q; "
            "rename those columns, or set velocity_columns = [] in a TOML description"
        )
    implied = None if velocities is None else _implied_tick(stamps, positions, velocities)
    tick = tick or _find_tick(stamps, implied)
    if implied and not 0.2 < implied / tick < 5:
        raise BadInput(
            f"its positions change {implied / tick:.3g} times as fast as its velocities say, so their signs or units "
            "differ; state each unit in the header, as in time [ms], q1 [deg] and dq1 [deg/s]"
        )
    times = (stamps - stamps[0]) * tick
    gaps = np.diff(times)
    if gaps.max() > LONGEST_GAP:
        before, after = stamps[gaps.argmax() :][:2]
        raise BadInput(f"its clock jumps from {before:.15g} to {after:.15g}; remove the stray rows or split the log")
    return times


def _find_tick(stamps: Floats, implied: float | None) -> float:
    step = float(np.median(np.diff(stamps)))
    for tick in TICKS:
        if EPOCH[0] < np.median(stamps) * tick < EPOCH[1] and step * tick < LONGEST_STEP:
            return tick
    for tick in TICKS:
        if implied and math.isclose(implied, tick, rel_tol=0.3) and step * tick > 2e-5:
            return tick
    if step < LONGEST_STEP or (len(stamps) <= MOST_WAYPOINTS and step <= LONGEST_WAYPOINT_STEP):
        return 1
    raise BadInput(
        f"its clock advances by {step:g} a row, which is too much for seconds; "
        "state the unit in its name: time_s, time_ms, time_us or time_ns"
    )


def _implied_tick(stamps: Floats, positions: Floats, velocities: Floats) -> float | None:
    """The unit of the stamps, in seconds, at which the velocities add up to the positions. None if none does."""
    rows = np.arange(0, len(stamps) - 1, 1 + len(stamps) // COMPARED_STEPS)
    moved = (positions[rows + 1] - positions[rows]).ravel()
    expected = ((velocities[rows + 1] + velocities[rows]) / 2 * (stamps[rows + 1] - stamps[rows])[:, None]).ravel()
    agreement = moved @ expected
    if abs(agreement) <= 0.9 * np.linalg.norm(moved) * np.linalg.norm(expected):
        return None
    return float(agreement / (expected @ expected))


def _repeats(positions: Floats, velocities: Floats) -> bool:
    rows = slice(None, None, 1 + len(positions) // COMPARED_STEPS)
    return bool(np.linalg.norm(velocities[rows] - positions[rows]) < 0.2 * np.linalg.norm(positions[rows]))


def _path_length(positions: Floats, rows: Ints) -> float:
    return sum(float(np.abs(np.diff(joint[rows])).sum()) for joint in positions.T)
