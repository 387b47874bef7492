"""Which of a recording's named columns hold its clocks, and what parts it into episodes and stretches."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.recordings.headings import QUANTITIES, UNITS, Column, Heading, read_heading, words_of

EPISODE_GAP = 1.0
"""s. Episodes are laid on one clock this far apart, which nothing that uses a recording bridges."""
LONGEST_DROPOUT = 0.5
"""s. No clip runs across a longer gap in the clock, unless the recording is as slow as that."""
MOST_CLOCKS = 3

_FILLER = frozenset({"joint", "joints", "j", "field", "data", "state", "states", "in", "next", "is"})
_OWN = frozenset({"header", "sim", "simulation", "simulated"})
_RECORDERS = frozenset({"wall", "host", "system", "pc", "real", "receive", "received", "recv", "log", "bag", "ros"})
_NOT_CLOCKS = frozenset({"step", "delta", "cycle"})
_EPISODES = frozenset({"episode", "episodes", "demo", "trial", "rollout"})
_NUMBERS = frozenset({"index", "idx", "id", "number", "num", "no"})
_ENDS = frozenset({"done", "dones", "terminal", "terminals", "terminated", "truncated", "timeouts"})


class _Rank(IntEnum):
    """How likely a column is to be the motion's clock, from the likeliest."""

    OWN = 1  # sim_time, header.stamp
    PLAIN = 2  # time
    UNIT = 3  # seconds
    OTHER = 4  # robot_time, but also solve_time
    RECORDER = 5  # wall_time


def find_clocks(names: Sequence[str]) -> list[list[Column]]:
    """The likeliest clock, then any that may stand in for it. Each is a column, or whole seconds and nanoseconds."""
    headings = [_with_unit(read_heading(name)) for name in names]
    ranked = sorted((rank, place) for place, heading in enumerate(headings) if (rank := _rank(heading)))
    seconds = {headings[place].stem for _, place in ranked if (headings[place].unit or "").lower() in ("sec", "secs")}
    fractions = {  # a ROS stamp has two parts
        headings[place].stem: Column(place, 1e-9)
        for _, place in ranked
        if headings[place].stem in seconds and headings[place].unit in ("nanosec", "nsec", "nsecs")
    }
    clocks: list[list[Column]] = []
    for rank, place in ranked:
        heading, fraction = headings[place], fractions.get(headings[place].stem)
        stands_in = rank not in (_Rank.UNIT, _Rank.OTHER) and (heading.unit or "s").lower() in UNITS["time"]
        if (stands_in or not clocks) and not (fraction and fraction.place == place):
            clock = Column(place, heading.scale("time"))
            clocks.append([clock, fraction] if fraction and clock.scale == 1 else [clock])
    return clocks[:MOST_CLOCKS]


def _rank(heading: Heading) -> _Rank | None:
    words = set(words_of(heading.stem)) - _FILLER
    others = {word for word in words if QUANTITIES.get(word) != "time"}
    if not words and UNITS["time"].get(heading.unit or "", 60) <= 1:  # a column named min or day is seldom a clock
        return _Rank.UNIT
    if others == words or others & _NOT_CLOCKS or any(map(str.isdecimal, others)):
        return None
    if not others:
        return _Rank.PLAIN
    return _Rank.OWN if others <= _OWN else _Rank.RECORDER if others <= _RECORDERS else _Rank.OTHER


def stamps_of(clock: list[Column], columns: Sequence[Floats]) -> Floats:
    """A clock's readings, in the unit of its first column. `columns` are its values."""
    return columns[0] if len(clock) == 1 else columns[0] + columns[1] * (clock[1].scale or 1)


def names_episodes(name: str) -> bool:
    """Whether a column of this name says which episode each row is of."""
    words = set(words_of(name)) - _FILLER
    return len(rest := words - _NUMBERS) == 1 and rest <= _EPISODES


def find_episodes(names: Sequence[str]) -> list[int]:
    """The column that names the episodes, or else those that flag an episode's last row."""
    named = [place for place, name in enumerate(names) if names_episodes(name)]
    flags = [
        place for place, name in enumerate(names) if len(words := set(words_of(name)) - _FILLER) == 1 and words <= _ENDS
    ]
    return named[:1] or flags


def episodes_of(names: Sequence[str], columns: Sequence[Floats]) -> Floats:
    """Each row's episode, from the columns that `find_episodes` gave. An empty cell repeats the one above it."""
    if names_episodes(names[0]):
        filled = np.where(np.isnan(columns[0]), 0, np.arange(len(columns[0])))
        return np.nan_to_num(columns[0][np.maximum.accumulate(filled)])
    last = np.any([column > 0 for column in columns], axis=0)
    if 4 * np.sum(last[:-1] & last[1:]) > last.sum():  # a flag that stays up is a state, such as being at rest
        return np.zeros(len(last))
    return np.cumsum(last, dtype=float) - last


def stretch_starts(times: Floats) -> Ints:
    """The rows that follow a dropout, or a step back in time."""
    steps = np.diff(times)
    longest = max(LONGEST_DROPOUT, 3 * float(np.median(steps))) if len(steps) else 0
    return np.flatnonzero((steps < 0) | (steps > longest)) + 1


def _with_unit(heading: Heading) -> Heading:
    """Any word of a clock's name may be its unit, as in timeMs or elapsed_minutes."""
    if heading.text == "field.header.stamp":  # of `rostopic echo -p`
        return Heading(heading.text, heading.stem, "ns")
    words = words_of(heading.stem)
    units = [word for word in words if word in UNITS["time"]]
    if heading.unit is not None or len(units) != 1:
        return heading
    return Heading(heading.text, " ".join(word for word in words if word not in units), units[0])
