"""A joint log from the columns of a text table or an NPZ file: those described, or else those with usual names."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput, unknown
from simlab.recordings.joints.arrays import named_columns
from simlab.recordings.joints.columns import (
    DESCRIBE,
    MAX_NAME_LENGTH,
    Column,
    Columns,
    find_clock,
    find_signals,
    listed,
)
from simlab.recordings.joints.description import Choice, Description
from simlab.recordings.joints.headings import Quantity, read_heading, words_of
from simlab.recordings.joints.samples import Samples
from simlab.recordings.reading import Progress
from simlab.recordings.tables import read_arrays, read_table
from simlab.recordings.tables.layout import TableLayout


def read_columns(
    path: Path, joints: Sequence[str], description: Description, wanted: list[Quantity], progress: Progress | None
) -> Samples:
    """The `wanted` quantities that the file has."""
    if path.suffix.lower() == ".npz":
        columns, values = _from_arrays(path, joints, description, wanted)
    else:
        columns, values = _from_table(path, joints, description, wanted, progress)
    clock, first = columns.clock, len(columns.clock)
    stamps = values[:, :first] @ [part.scale or 1 for part in clock] if first > 1 else values[:, 0]
    starts = zip(columns.signals, range(first, values.shape[1], len(joints)), strict=True)
    signals = {quantity: values[:, start : start + len(joints)] for quantity, start in starts}
    scales = {quantity: [part.scale for part in parts] for quantity, parts in columns.signals.items()}
    return Samples(stamps if clock else None, clock[0].scale if clock else None, signals, scales)


def _from_table(
    path: Path, joints: Sequence[str], description: Description, wanted: list[Quantity], progress: Progress | None
) -> tuple[Columns, Floats]:
    matched: list[Columns] = []

    def pick(layout: TableLayout) -> list[int]:
        if any(layout.names):
            names = _column_names(layout)
        else:
            names = _assumed_names(len(layout.names), joints, description, wanted)
        matched.append(_match(names, joints, description, wanted))
        return matched[0].places

    table = read_table(path, progress, pick)
    assumed_clock = not any(table.names) and matched[0].clock and description.time_column is None
    if assumed_clock and (np.diff(table.values[:, 0]) < 0).any():
        raise BadInput("it has no header, and its first column is not a rising clock; add a header such as time,q1,q2")
    return matched[0], table.values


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


def _column_names(layout: TableLayout) -> list[str]:
    # `rostopic echo -p` numbers its columns, and puts the joints' names in every row, under name0, name1 and so on.
    headings = [words_of(name) for name in layout.names]
    cells = zip(headings, layout.first_row, strict=False)
    named = {words[-1]: cell for words, cell in cells if words[-2:-1] == ["name"] and words[-1].isdecimal()}
    return [
        " ".join([*words[:-1], named[words[-1]]]) if words and words[-1] in named else name
        for name, words in zip(layout.names, headings, strict=True)
    ]


def _from_arrays(
    path: Path, joints: Sequence[str], description: Description, wanted: list[Quantity]
) -> tuple[Columns, Floats]:
    offered = named_columns(read_arrays(path))
    columns = _match([name for name, _ in offered], joints, description, wanted)
    (first, rows), *others = picked = [offered[place] for place in columns.places]
    for name, column in others:
        if len(column) != len(rows):
            raise BadInput(f"{name} has {len(column)} samples and {first} has {len(rows)}; give one row a sample")
    return columns, np.stack([column for _, column in picked], axis=1, dtype=np.float64)


def _match(names: list[str], joints: Sequence[str], description: Description, wanted: list[Quantity]) -> Columns:
    names = [name[:MAX_NAME_LENGTH] for name in names]
    choices = {quantity: choice for quantity in wanted if (choice := description.columns(quantity)) is not None}
    signals = {quantity: _chosen(names, joints, quantity, choice) for quantity, choice in choices.items() if choice}
    taken = {column.place for columns in signals.values() for column in columns}
    free = ["" if place in taken else name for place, name in enumerate(names)]
    alone = len(wanted) == 1 and description.own_file(wanted[0])
    sought = [quantity for quantity in wanted if quantity not in choices]
    signals |= find_signals(free, joints, sought, unnamed=wanted[0] if alone else "position")
    for quantity in wanted:
        if quantity not in signals and (quantity == "position" or description.own_file(quantity)):
            raise BadInput(
                f"no columns hold the {'positions' if quantity == 'position' else quantity} of the model's joints "
                f"({listed(joints)}); it has {listed(names)}. Name them after the joints, or q1 to q{len(joints)}, "
                f"or list the {quantity}_columns {DESCRIBE}"
            )
    if not signals:
        raise BadInput(f"it has no {' or '.join(wanted)} columns; list them, or remove file from the description")
    columns = Columns(_clock(free, description, needed="position" in wanted), signals)
    if twice := [names[place] for place in sorted(set(columns.places)) if columns.places.count(place) > 1]:
        raise BadInput(f"a column would be read twice ({listed(twice)}); give each joint and quantity its own")
    return columns


def _clock(names: list[str], description: Description, needed: bool) -> list[Column]:
    if description.time_step:
        return []
    key = description.time_column
    if key is not None and (needed or key in names):
        return [_column(names, key, "time")]
    clock = find_clock(names)
    if needed and not clock:
        raise BadInput(
            f"it has no time column; add one named time, in seconds, or give a time_column or time_step {DESCRIBE}"
        )
    return clock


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
