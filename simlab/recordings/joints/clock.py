"""Which of a joint log's clocks is true, and the time of each row by it."""

from typing import NamedTuple

import numpy as np

from simlab.arrays import Bools, Floats, Ints
from simlab.errors import BadInput
from simlab.recordings.joints.samples import LogClock

TICKS = (1, 1e-3, 1e-6, 1e-9, 60, 3600, 86400)  # s
EPOCH = (0.9e9, 4e9)  # s since 1970: the years 1998 to 2096
SHORTEST_STEP, LONGEST_STEP = 2e-5, 0.75  # s, of a sampled log
SLOW_STEP = 0.1  # s: rows this far apart may be waypoints, between which velocities say little
MOST_WAYPOINTS, LONGEST_WAYPOINT_STEP = 100, 5  # of a reference that was typed; s
SLOWEST_PEAK = 0.02  # rad/s. No joint that travels stays under this, unless its clock's unit is misread.
LONGEST_GAP = 3600  # s
PACE_TOLERANCE = 1.1
"""The factor by which a clock may run faster or slower than the velocities say."""
LIKENESS = 0.9
"""A joint's velocity says something of the clock only if it correlates this well with its motion."""
COARSE_SHARE = 0.05
"""A clock is coarse if it stands still in this share of the steps in which the robot moves."""
STAMP_ERROR = 0.03
"""s: the most by which a row's time may be in doubt."""
COMPARED_STEPS = 20_000


class Timing(NamedTuple):
    clock: LogClock
    """The true one, with its unit."""
    rows: Ints
    """The rows that are kept, in the order of their times."""
    times: Floats
    """s, from zero and strictly increasing."""
    untimed: int
    """How many whole rows have no stamp."""
    note: str | None
    """How the times differ from the first clock's stamps."""


class LoggedMotion(NamedTuple):
    """What a clock is held against. The arrays cover the whole log."""

    positions: Floats
    velocities: Floats | None
    whole: Bools
    """The rows that lack no value."""


class _WrongClock(BadInput):
    """A fault that another of the log's clocks may be free of."""


def find_timing(clocks: list[LogClock], rows: Ints, motion: LoggedMotion) -> Timing:
    """By the first of the clocks that the motion in these rows, which are one episode, does not contradict."""
    faults: list[BadInput] = []
    for index, clock in enumerate(clocks):
        try:
            timing = _timing(clock, clocks[index + 1 :], rows, motion)
        except _WrongClock as fault:
            faults.append(fault)
        else:
            note = f"{clocks[0].name:.40} does not keep time, so {clock.name:.40} is the clock"
            return timing._replace(note=note) if faults else timing
    raise BadInput(str(faults[0]))


def _timing(clock: LogClock, others: list[LogClock], rows: Ints, motion: LoggedMotion) -> Timing:
    stamps, offered = clock.stamps, np.count_nonzero(motion.whole[rows])
    rows = _where(rows, np.isfinite(stamps[rows]))
    whole = _where(rows, motion.whole[rows])
    if 2 * len(whole) < offered or len(whole) < 2:
        raise _WrongClock("most rows lack their time; fill them in, or choose the time_column in a TOML description")
    if others and 3 * np.count_nonzero(np.diff(stamps[whole]) * np.diff(others[0].stamps[whole]) < 0) > len(whole):
        raise _WrongClock("its clock runs backwards; give each row its time in seconds")
    kept = _in_order(stamps, motion.positions, whole)
    times, note = stamps[kept], None
    if len(kept) < len(whole) and _is_coarse(stamps, motion.positions, whole):
        tick = clock.tick or _coarse_tick(stamps, whole, motion)
        if (finer := _refined(stamps[rows] - stamps[rows[0]], tick, rows, others, motion)) is not None:
            kept, times = whole, finer[motion.whole[rows]]
            note = f"{clock.name:.40} is too coarse to tell the rows apart, so they were timed between its ticks"
        clock = clock._replace(tick=tick)
    pace = _implied_ticks(times, kept, motion)
    tick = clock.tick or _find_tick(times, pace, kept, motion.positions)
    _check(times, tick, pace)
    times -= times[0]
    times *= tick
    return Timing(clock._replace(tick=tick), kept, times, int(offered) - len(whole), note)


def _where(rows: Ints, kept: Bools) -> Ints:
    """With no copy if all are kept, which spares a long log's memory."""
    return rows if kept.all() else rows[kept]


def _in_order(stamps: Floats, positions: Floats, rows: Ints) -> Ints:
    """These rows by rising stamp, with the first of those that share one."""
    steps = np.diff(stamps[rows])
    if (steps < 0).any():
        ordered = rows[np.argsort(stamps[rows], kind="stable")]
        before, after = stamps[rows[steps.argmin() :][:2]]
        path = _distances(positions, rows).sum()
        merged = _where(ordered, np.diff(stamps[ordered], prepend=-np.inf) > 0)
        loses_motion = 3 * len(merged) < 2 * len(rows) and _is_coarse(stamps, positions, ordered)
        if loses_motion or _distances(positions, ordered).sum() > 3 * path:
            raise BadInput(
                f"its clock goes back from {before:.15g} to {after:.15g}, and sorting would mix different motions; "
                "put each run in a file of its own, or number the runs in a column named episode"
            )
        rows = ordered
    rows = _where(rows, np.diff(stamps[rows], prepend=-np.inf) > 0)
    if len(rows) < 2:
        raise _WrongClock("its clock never advances; give each row its time in seconds")
    return rows


def _distances(positions: Floats, rows: Ints) -> Floats:
    """How far the joints move in all, from each of these rows to the next."""
    total = np.zeros(len(rows) - 1)
    for joint in positions.T:
        total += np.abs(np.diff(joint[rows]))
    return total


def _is_coarse(stamps: Floats, positions: Floats, rows: Ints) -> bool:
    """Whether the robot moves on while the clock stands still, so that rows with one stamp are no mere repeats."""
    steps, moved = np.diff(stamps[rows]), _distances(positions, rows)
    return bool((steps >= 0).all() and moved[steps == 0].sum() > COARSE_SHARE * moved.sum())


def _coarse_tick(stamps: Floats, rows: Ints, motion: LoggedMotion) -> float:
    """The unit of a coarse clock that states none."""
    even = np.linspace(stamps[rows[0]], stamps[rows[-1]], len(rows))
    pace, steps = _implied_ticks(even, rows, motion), np.diff(stamps[rows])
    if tick := _evident_tick(even, pace):
        return tick
    # Whole numbers that two or three rows share are more likely milliseconds than seconds.
    return 1 if even[1] - even[0] <= SLOW_STEP else _find_tick(np.cumsum(steps[steps > 0]), None, rows, None)


def _refined(stamps: Floats, tick: float, rows: Ints, others: list[LogClock], motion: LoggedMotion) -> Floats | None:
    """A stamp of its own for each row of a coarse clock. None if the first row of each tick will do."""
    edges = np.flatnonzero(np.diff(stamps) > 0) + 1
    resolution = np.median(np.diff(stamps)[edges - 1])
    rulers = [np.arange(len(rows), dtype=float)]
    for other in others:
        ruler = other.stamps[rows] - other.stamps[rows[0]]
        if (np.diff(ruler) > 0).all():
            if other.tick and np.ptp(ruler * other.tick / tick - stamps) < 1.2 * resolution:
                return ruler * other.tick / tick
            rulers.append(ruler)
    for ruler in rulers if len(edges) > 1 else ():
        line = np.polynomial.Polynomial.fit(ruler[edges], stamps[edges], 1)(ruler)
        step, misses = (line[-1] - line[0]) / (len(line) - 1), (stamps - line)[edges]
        if np.ptp(misses) < 1.5 * step:  # a tick falls anywhere between two rows
            finer = line
        else:
            reach = int(np.clip(25 * step / resolution, 2, 25))
            drift = np.convolve(np.pad(misses, reach, "edge"), np.ones(2 * reach + 1), "valid") / (2 * reach + 1)
            if np.ptp(misses - drift) > min(STAMP_ERROR / tick, 3 * step + resolution / 10):
                continue
            finer = line + np.interp(ruler, ruler[edges], drift)
        if (np.diff(finer) > 0).all() and np.abs(finer - stamps).max() < 1.5 * resolution + 2 * step:
            return finer
    if resolution * tick > STAMP_ERROR:
        # A recorder's clock may be far from a simulation's, so it stands in only if velocities can check it.
        raise (BadInput if motion.velocities is None else _WrongClock)(
            f"its clock ticks only every {resolution * tick:.3g} s, so {len(rows):,} rows share {len(edges) + 1:,} "
            "stamps, and they come too unevenly to be timed between the ticks; log finer stamps, "
            "or give the time_step in a TOML description if the rows are evenly spaced"
        )
    return None


def _evident_tick(stamps: Floats, pace: tuple[float, float] | None) -> float | None:
    """The unit at which the stamps are a time since 1970, or else at which the velocities agree with them."""
    step, middle = _usual_step(stamps), stamps[len(stamps) // 2]
    dated = (tick for tick in TICKS[:4] if EPOCH[0] < middle * tick < EPOCH[1] and step * tick < LONGEST_STEP)
    paced = (tick for tick in TICKS if pace and pace[0] / 1.3 < tick < pace[1] * 1.3 and step * tick > SHORTEST_STEP)
    return next(dated, None) or next(paced, None)


def _find_tick(stamps: Floats, pace: tuple[float, float] | None, rows: Ints, positions: Floats | None) -> float:
    if tick := _evident_tick(stamps, pace):
        return tick
    step = _usual_step(stamps)
    if len(stamps) <= MOST_WAYPOINTS and SHORTEST_STEP < step <= LONGEST_WAYPOINT_STEP and positions is not None:
        return 1
    if SHORTEST_STEP < step < LONGEST_STEP and (step < SLOW_STEP / 2 or not _crawls(stamps, rows, positions)):
        return 1
    raise BadInput(
        f"its clock advances by {step:g} a row, which is too {'much' if step > SHORTEST_STEP else 'little'} for "
        "seconds; state the unit in its name: time_s, time_ms, time_us, time_ns, time_min or time_days"
    )


def _crawls(stamps: Floats, rows: Ints, positions: Floats | None) -> bool:
    """Whether, with the stamps as seconds, the robot would travel and yet never be seen to move."""
    if positions is None:
        return False
    every = max(1, round(10 / _usual_step(stamps)))
    path = positions[rows[::every]]
    speeds = np.abs(np.diff(path, axis=0)).max(axis=1) / np.diff(stamps[::every])
    return len(path) > MOST_WAYPOINTS and np.ptp(path, axis=0).max() > 0.1 and speeds.max() < SLOWEST_PEAK


def _usual_step(stamps: Floats) -> float:
    """Bursts and dropouts leave it alone."""
    every = max(1, min(16, len(stamps) // 16))
    return float(np.median(np.diff(stamps[::every]))) / every if len(stamps) > 1 else 1


def _implied_ticks(stamps: Floats, rows: Ints, motion: LoggedMotion) -> tuple[float, float] | None:
    """The least and the greatest unit of the stamps, in seconds, at which the velocities add up to the positions.

    None if they do at no unit. The two differ by what noise and slow sampling leave open. A clock is the same for all
    joints, so the middle one speaks for them.
    """
    if motion.velocities is None:
        return None
    joints = motion.positions.shape[1]
    best, least, most = np.full(joints, LIKENESS), np.full(joints, np.nan), np.full(joints, np.nan)
    for length in (1, 8, 64):  # longer spans average out noise and uneven stamps
        if length > 1 and len(rows) < 16 * length:
            break
        starts = np.arange(0, len(rows) - length, length * (1 + len(rows) // COMPARED_STEPS))
        spans = starts[:, None] + np.arange(length + 1)
        steps, speeds = np.diff(stamps[spans]), motion.velocities[rows[spans]]
        expected = ((speeds[:, 1:] + speeds[:, :-1]) / 2 * steps[..., None]).sum(axis=1)  # (spans, joints)
        moved = motion.positions[rows[spans[:, -1]]] - motion.positions[rows[starts]]
        usual = steps.max(axis=1) <= 10 * steps.mean()
        for size in (np.abs(moved).max(axis=1), np.abs(expected).max(axis=1)):  # strays and wrapped angles
            usual &= size <= np.quantile(size, 0.97, method="higher")
        moved, expected, speeds = moved[usual], expected[usual], speeds[usual]
        agreement, by_positions, by_velocities = np.sum([moved * expected, moved**2, expected**2], axis=1)
        roughness = np.sum(np.diff(speeds, axis=1) ** 2, axis=(0, 1)) / np.sum(speeds[:, 1:] ** 2, axis=(0, 1))
        likeness = np.abs(agreement) / np.sqrt(by_positions * by_velocities)
        better = likeness > best
        best[better] = likeness[better]
        least[better] = (agreement / by_velocities / (1 + roughness / 2))[better]
        most[better] = (by_positions / agreement)[better]
    if np.isnan(least).all():
        return None
    return float(np.nanquantile(least, 0.5, method="lower")), float(np.nanquantile(most, 0.5, method="higher"))


def _check(stamps: Floats, tick: float, pace: tuple[float, float] | None) -> None:
    gaps = np.diff(stamps)
    if gaps.max() * tick > LONGEST_GAP:
        before, after = stamps[gaps.argmax() :][:2]
        raise _WrongClock(f"its clock jumps from {before:.15g} to {after:.15g}; remove the stray rows or split the log")
    tolerance = PACE_TOLERANCE if _usual_step(stamps) * tick < SLOW_STEP or len(stamps) > MOST_WAYPOINTS else 5
    if pace and not (pace[0] < tick * tolerance and pace[1] > tick / tolerance):
        raise _WrongClock(
            f"its positions change {pace[1] / tick:.3g} times as fast as its velocities say, so its clock is not the "
            "robot's, or their signs or units differ. Log the robot's or the simulation's own time, and state each "
            "unit in the header, as in time [ms], q1 [deg] and dq1 [deg/s]; if only the velocities are wrong, "
            "set velocity_columns = [] in a TOML description"
        )
