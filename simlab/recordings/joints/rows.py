"""Which of a joint log's rows are its motion, and when each was."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simlab.arrays import Bools, Floats, Ints
from simlab.errors import BadInput, unknown
from simlab.recordings.headings import Quantity
from simlab.recordings.joints.clock import COMPARED_STEPS, LoggedMotion, Timing, find_timing
from simlab.recordings.joints.columns import DESCRIBE
from simlab.recordings.joints.samples import LogClock, Samples
from simlab.recordings.joints.streams import FIXED_POSE, check_one_source, fixed_pose_rows
from simlab.recordings.timing import EPISODE_GAP

MAX_EPISODES = 100_000


class KeptRows(NamedTuple):
    times: Floats
    signals: dict[Quantity, Floats]
    episode_starts: tuple[int, ...]
    notes: list[str]
    """A count of each kind of row that was dropped, and what was done to the clock."""


def keep_rows(samples: Samples, joints: Sequence[str], episode: int | None) -> KeptRows:
    """Of every episode, or of this one. Takes over the arrays of `samples`, so that a long log is held once."""
    count = len(samples.signals["position"])
    stray = fixed_pose_rows(samples.signals["position"])
    signals = {  # a driver that lacks a signal leaves it empty, or fills it with zeros
        quantity: block
        for quantity, block in samples.signals.items()
        if quantity == "position" or any(_has_values(block[::every], ~stray[::every]) for every in (1000, 1))
    }
    motion = LoggedMotion(signals["position"], signals.get("velocity"), _whole(signals, ~stray))
    _check_velocities(motion)
    episodes = _episodes(samples.episodes, count, episode)
    dropped, incomplete = samples.dropped.copy(), ~stray & ~motion.whole
    dropped[FIXED_POSE] += sum(int(stray[rows].sum()) for rows in episodes)
    dropped["incomplete rows"] = sum(int(incomplete[rows].sum()) for rows in episodes)
    total = sum(map(len, episodes)) + samples.dropped.total()
    episodes = [rows[~stray[rows]] for rows in episodes] if stray.any() else episodes
    sizes = [int(np.count_nonzero(motion.whole[rows])) for rows in episodes]
    dropped["rows that are alone in their episode"] = sizes.count(1)
    if max(sizes) < 2:
        each = " in each episode" * (len(sizes) > 1)
        raise BadInput(f"it is too short, with fewer than 2 whole rows{each}; record a longer motion")

    timings = _timings(samples.clocks, [rows for rows, size in zip(episodes, sizes, strict=True) if size > 1], motion)
    del episodes
    kept, times, starts = _joined(timings)
    dropped["rows with no time"] = sum(timing.untimed for timing in timings)
    dropped["rows that repeat a time stamp"] = total - dropped.total() - len(kept)
    notes = [f"{kind} were dropped ({number:,} of {total:,})" for kind, number in dropped.items() if number]
    notes += dict.fromkeys(timing.note for timing in timings if timing.note)

    if len(kept) < count or (np.diff(kept) < 0).any():
        for block in signals.values():
            for column in block.T:
                column[: len(kept)] = column[kept]
        signals = {quantity: block[: len(kept)] for quantity, block in signals.items()}
    del kept, timings
    check_one_source(times, signals["position"], list(joints))
    return KeptRows(times, signals, starts, notes)


def _has_values(block: Floats, rows: Bools) -> bool:
    return bool(block.any(where=np.isfinite(block) & rows[:, None]))


def _whole(signals: dict[Quantity, Floats], rows: Bools) -> Bools:
    """Those of these rows that lack nothing."""
    whole = rows.copy()
    for quantity, block in signals.items():
        whole &= np.isfinite(block @ np.ones(block.shape[1]))
        if 2 * whole.sum() < len(rows) and 2 * whole.sum() < np.isfinite(signals["position"][rows]).any(axis=1).sum():
            raise BadInput(
                f"most rows lack a joint's {quantity}; fill them in, remove unused columns, "
                f"or choose the {quantity}_columns {DESCRIBE}"
            )
    return whole


def _check_velocities(motion: LoggedMotion) -> None:
    rows = np.flatnonzero(motion.whole[:: (every := 1 + len(motion.whole) // COMPARED_STEPS)]) * every
    if motion.velocities is not None:
        positions = motion.positions[rows]
        if np.linalg.norm(motion.velocities[rows] - positions) < 0.2 * np.linalg.norm(positions):
            raise BadInput(
                "its velocities repeat its positions, as when qd means desired q; "
                "rename those columns, or set velocity_columns = [] in a TOML description"
            )


def _episodes(labels: Floats | None, count: int, chosen: int | None) -> list[Ints]:
    """Each episode's rows."""
    if labels is None and chosen is not None:
        raise BadInput(
            "it has no column that numbers episodes; name one episode, or remove episode from the description"
        )
    if labels is None or not count:
        return [np.arange(count)]
    if len(np.unique(labels)) > MAX_EPISODES:
        raise BadInput(f"it has more than the limit of {MAX_EPISODES:,} episodes; split it")
    episodes = {f"{labels[rows[0]]:.15g}": rows for rows in _by_label(labels)}
    if chosen is not None and str(chosen) not in episodes:
        raise unknown("episode", chosen, list(episodes)[:20])
    return list(episodes.values()) if chosen is None else [episodes[str(chosen)]]


def _by_label(labels: Floats) -> list[Ints]:
    """In the order in which the labels first appear."""
    rows = np.argsort(labels, kind="stable")
    return sorted(np.split(rows, np.flatnonzero(np.diff(labels[rows])) + 1), key=lambda part: int(part[0]))


def _timings(clocks: list[LogClock], episodes: list[Ints], motion: LoggedMotion) -> list[Timing]:
    """The longest episode says which clock is true, and in what unit."""
    longest = max(episodes, key=len)
    first = find_timing(clocks, longest, motion)
    clocks = [first.clock, *clocks[[clock.name for clock in clocks].index(first.clock.name) + 1 :]]
    return [first if rows is longest else find_timing(clocks, rows, motion) for rows in episodes]


def _joined(timings: list[Timing]) -> tuple[Ints, Floats, tuple[int, ...]]:
    """The episodes' rows and times on one clock, with a long gap before each, and the index at which each starts."""
    if len(timings) == 1:
        return timings[0].rows, timings[0].times, (0,)
    durations, sizes = np.array([(timing.times[-1], len(timing.rows)) for timing in timings]).T
    gap = max(EPISODE_GAP, 20 * durations.sum() / (sizes - 1).sum())
    offsets = np.cumsum(durations + gap) - durations - gap
    times = np.concatenate(
        [timing.times + offset for timing, offset in zip(timings, offsets - offsets[0], strict=True)]
    )
    return np.concatenate([timing.rows for timing in timings]), times, tuple(map(int, np.cumsum(sizes) - sizes))
