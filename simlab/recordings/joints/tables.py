"""A joint log from the columns of a table or of named arrays: those described, or else those with usual names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput, unknown
from simlab.recordings.headings import AMPERES, Column, Quantity, read_heading, words_of
from simlab.recordings.joints.arrays import named_columns
from simlab.recordings.joints.columns import (
    DESCRIBE,
    GIVE_GAINS,
    MAX_NAME_LENGTH,
    find_currents,
    find_signals,
    is_current,
)
from simlab.recordings.joints.description import Choice, Description
from simlab.recordings.joints.samples import LogClock, Samples
from simlab.recordings.limits import check_values
from simlab.recordings.reading import Progress, listed
from simlab.recordings.tables import read_table
from simlab.recordings.tables.arrays import holds_arrays, read_arrays
from simlab.recordings.tables.layout import TableLayout
from simlab.recordings.tables.named import Arrays
from simlab.recordings.timing import episodes_of, find_clocks, find_episodes, names_episodes, stamps_of


@dataclass(frozen=True)
class _Match:
    """What a log's columns hold."""

    names: list[str]
    signals: dict[Quantity, list[Column]]
    """One column a joint, in the model's order."""
    clocks: list[list[Column]]
    episodes: list[int]

    @property
    def places(self) -> list[int]:
        """Of the columns to read. The signals come first, so that each is one block."""
        return [one.place for columns in (*self.signals.values(), *self.clocks) for one in columns] + self.episodes

    def samples(self, values: Floats, joints: Sequence[str]) -> Samples:
        """`values` has a column for each of `places`."""
        columns = dict(zip(self.places, values.T, strict=False))
        starts = {quantity: index * len(joints) for index, quantity in enumerate(self.signals)}
        clocks = [
            LogClock(
                self.names[clock[0].place], stamps_of(clock, [columns[one.place] for one in clock]), clock[0].scale
            )
            for clock in self.clocks
        ]
        labels = [self.names[place] for place in self.episodes], [columns[place] for place in self.episodes]
        return Samples(
            clocks,
            {quantity: values[:, start : start + len(joints)] for quantity, start in starts.items()},
            {quantity: [one.scale for one in columns] for quantity, columns in self.signals.items()},
            episodes_of(*labels) if self.episodes else None,
            () if "torque" in self.signals else tuple(find_currents(self.names, joints)),
        )


def read_columns(
    path: Path, joints: Sequence[str], description: Description, wanted: list[Quantity], progress: Progress | None
) -> Samples:
    """The `wanted` quantities that the file has."""
    if holds_arrays(path):
        return from_arrays(read_arrays(path), joints, description, wanted)
    return _from_table(path, joints, description, wanted, progress)


def _from_table(
    path: Path, joints: Sequence[str], description: Description, wanted: list[Quantity], progress: Progress | None
) -> Samples:
    matches: list[_Match] = []

    def pick(layout: TableLayout) -> list[int]:
        match = _match(_column_names(layout), joints, description, wanted)
        others = [clock for clock in match.clocks[1:] if clock[0].place not in layout.words]
        episodes = [place for place in match.episodes if place not in layout.words or _is_label(layout.names[place])]
        matches.append(replace(match, clocks=match.clocks[:1] + others, episodes=episodes))
        naming = {place for place in layout.words if _joint_number(layout.names[place])}
        return matches[0].places + sorted(naming - set(matches[0].places))

    table = read_table(path, progress, pick, _is_label)
    samples = matches[0].samples(table.values, joints)
    # A row of `rostopic echo -p` that names other joints than the first one does lacks the model's.
    naming = table.values[:, len(matches[0].places) :]
    table.values[(naming != naming[:1]).any(axis=1), : len(joints)] = np.nan
    if not any(table.names):
        _check_assumed_clock(samples, description)
    return replace(samples, dropped=Counter({"last rows that are cut off": int(table.cut_off)}))


def from_arrays(arrays: Arrays, joints: Sequence[str], description: Description, wanted: list[Quantity]) -> Samples:
    names, columns = named_columns(arrays)
    match = _match(names, joints, description, wanted)
    rows = len(columns[match.places[0]])
    clocks = [clock for clock in match.clocks if len(columns[clock[0].place]) == rows] or match.clocks[:1]
    match = replace(match, clocks=clocks, episodes=[place for place in match.episodes if len(columns[place]) > 1])
    *others, last = [*match.places, *(clock[0].place for clock in clocks[:1])]
    for place in others:
        if len(columns[place]) != len(columns[last]):
            raise BadInput(
                f"{names[place]} has {len(columns[place])} samples and {names[last]} has {len(columns[last])}; "
                "give one row a sample"
            )
    check_values(8 * rows * len(match.places))
    samples = match.samples(np.stack([columns[place] for place in match.places], axis=1, dtype=np.float64), joints)
    if not any(names):
        _check_assumed_clock(samples, description)
    return samples


def _check_assumed_clock(samples: Samples, description: Description) -> None:
    if samples.clocks and description.time_column is None and (np.diff(samples.clocks[0].stamps) < 0).any():
        raise BadInput("it has no header, and its first column is not a rising clock; add a header such as time,q1,q2")


def _assumed_names(width: int, joints: Sequence[str], description: Description, wanted: list[Quantity]) -> list[str]:
    """For a table with no header."""
    if description.columns(wanted[0]):
        return [f"column {number}" for number in range(1, width + 1)]
    if width == len(joints) and (description.time_step or "position" not in wanted):
        return list(joints)
    if width != 1 + len(joints):
        raise BadInput(
            f"it has no header, and its {width} columns are not a time and {len(joints)} positions; "
            f"add a header such as time,q1,q2, or number the {wanted[0]}_columns {DESCRIBE}"
        )
    return ["time", *joints]


def _is_label(name: str) -> bool:
    return names_episodes(name) or _joint_number(name) is not None


def _joint_number(name: str) -> str | None:
    """`rostopic echo -p` numbers its columns, and puts the joints' names in every row, under name0, name1 and so on."""
    words = words_of(name)
    return words[-1] if words[-2:-1] == ["name"] and words[-1].isdecimal() else None


def _column_names(layout: TableLayout) -> list[str]:
    """With the joint's name for its number, where the rows give one."""
    named = {_joint_number(name): cell for name, cell in zip(layout.names, layout.first_row, strict=False)}
    return [
        " ".join([*words[:-1], named[words[-1]]]) if (words := words_of(name)) and words[-1] in named else name
        for name in layout.headings
    ]


def _match(names: list[str], joints: Sequence[str], description: Description, wanted: list[Quantity]) -> _Match:
    names = (
        [name[:MAX_NAME_LENGTH] for name in names]
        if any(names)
        else _assumed_names(len(names), joints, description, wanted)
    )
    choices = {quantity: choice for quantity in wanted if (choice := description.columns(quantity)) is not None}
    signals = {quantity: _chosen(names, joints, quantity, choice) for quantity, choice in choices.items() if choice}
    currents = [names[column.place] for column in signals.get("torque", []) if is_current(names[column.place])]
    if currents and description.torque_unit is None:
        raise BadInput(f"{listed(currents)} are motor currents; {GIVE_GAINS}")
    taken = {column.place for columns in signals.values() for column in columns}
    free = ["" if place in taken or read_heading(name).unit in AMPERES else name for place, name in enumerate(names)]
    alone = len(wanted) == 1 and description.own_file(wanted[0])
    sought = [quantity for quantity in wanted if quantity not in choices]
    signals |= find_signals(free, joints, sought, unnamed=wanted[0] if alone else "position")
    for quantity in wanted:
        if quantity == "position" and quantity not in signals and "command" in signals:
            raise BadInput(
                f"it has commands, but no measured positions; log those too, or list the position_columns {DESCRIBE}"
            )
        if quantity not in signals and (quantity == "position" or description.own_file(quantity)):
            raise BadInput(
                f"no columns hold the {'positions' if quantity == 'position' else quantity} of the model's joints "
                f"({listed(joints)}); it has {listed(names)}. Name them after the joints, or q1 to q{len(joints)}, "
                f"or list the {quantity}_columns {DESCRIBE}"
            )
    if not signals:
        raise BadInput(f"it has no {' or '.join(wanted)} columns; list them, or remove file from the description")
    signals = {quantity: signals[quantity] for quantity in wanted if quantity in signals}
    match = _Match(names, signals, _clocks(free, description, needed="position" in wanted), find_episodes(free))
    if twice := [names[place] for place in sorted(set(match.places)) if match.places.count(place) > 1]:
        raise BadInput(f"a column would be read twice ({listed(twice)}); give each joint and quantity its own")
    return match


def _clocks(names: list[str], description: Description, needed: bool) -> list[list[Column]]:
    if description.time_step:
        return []
    key = description.time_column
    if key is not None and (needed or key in names):
        return [[_column(names, key, "time")]]
    clocks = find_clocks(names)
    if needed and not clocks:
        raise BadInput(
            f"it has no time column; add one named time, in seconds, or give a time_column or time_step {DESCRIBE}"
        )
    return clocks


def _chosen(names: list[str], joints: Sequence[str], quantity: Quantity, choice: Choice) -> list[Column]:
    if isinstance(choice, list):
        return [_column(names, key, quantity) for key in choice]
    before, _, after = choice.casefold().partition("*")
    renamed = []
    for heading in map(read_heading, names):
        stem = heading.stem.casefold()
        fits = stem.startswith(before) and stem[len(before) :].endswith(after)
        joint = stem[len(before) :].removesuffix(after)
        renamed.append(f"{quantity} {joint}{heading.text[len(heading.stem) :]}" if fits else "")
    if columns := find_signals(renamed, joints, [quantity]).get(quantity):
        return columns
    raise BadInput(
        f"{quantity}_columns = {choice!r:.60} does not give one column a joint; it has {listed(names, 40)}. "
        "Put * where the joint's name or number stands, or list the columns"
    )


def _column(names: list[str], key: str | int, quantity: Quantity) -> Column:
    """By its number from 1, or by its name, with or without its unit."""
    headings = [read_heading(name) for name in names]
    if isinstance(key, int):
        if not 1 <= key <= len(names):
            raise BadInput(f"it has no column {key}; its columns count from 1 to {len(names)}")
        places = [key - 1]
    else:
        places = [place for place, name in enumerate(names) if name == key] or [
            place for place, one in enumerate(headings) if key.casefold() in (one.text.casefold(), one.stem.casefold())
        ]
    if not places:
        raise unknown(f"{quantity} column", key, filter(None, names))
    if len(places) > 1:
        raise BadInput(f"{len(places)} columns are named {key!r:.60}; give the column's number, from 1")
    return Column(places[0], headings[places[0]].scale(quantity))
