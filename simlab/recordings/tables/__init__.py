"""Tables of numbers from text files as people save them."""

import os
import re
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.recordings.limits import check_values
from simlab.recordings.reading import Progress, naming
from simlab.recordings.tables.arrays import read_arrays
from simlab.recordings.tables.cells import is_comment, is_number, split
from simlab.recordings.tables.layout import JUDGED_ROWS, TableLayout, find_layout

__all__ = ["Table", "read_arrays", "read_table"]

MAX_LINE_LENGTH = 2**16
BLOCK_LENGTH = 2**20
HALF_DAY = 43_200  # s


@dataclass(frozen=True)
class Table:
    names: list[str]
    """The header's cells, each with any unit from a row of units in brackets. Empty strings with no header."""
    values: Floats
    """(rows, columns). NaN for an empty cell and in a column of text; seconds for a date or a time of day."""
    preamble: list[list[str]]
    """The cells of the lines above the header."""
    words: list[str]
    """The texts in the columns of labels, whose values are indices into this list."""
    labels: list[int]
    """Which of the columns hold such indices."""
    cut_off: bool
    """Whether a last row that stops early was left out."""


def read_table(
    path: PathLike,
    progress: Progress | None = None,
    pick: Callable[[TableLayout], Sequence[int]] | None = None,
    is_label: Callable[[str], bool] = lambda name: False,
) -> Table:
    """A table separated by commas, semicolons, tabs or spaces. Blank lines and comments are left out.

    `pick` gets the layout before the rows are read, and gives the columns to keep, in order. The rest are not read.
    `is_label` says by its name whether a column of text is wanted.
    """
    from simlab.recordings.tables.rows import RowReader  # imports Arrow

    with naming(path), Path(path).open(encoding="utf-8-sig") as file:
        lines = _read_block(file).split("\n")
        layout = find_layout(lines)
        kept = list(pick(layout) if pick else range(len(layout.names)))
        labels = {column for column in layout.words.intersection(kept) if is_label(layout.names[column])}
        skipped = set() if pick else layout.words - labels
        reader = RowReader(layout, [None if column in skipped else column for column in kept], labels)
        size = os.fstat(file.fileno()).st_size
        values = array("d")  # grows in place, where joining blocks would hold the table twice
        block, cut_off = "\n".join(lines[layout.start :]), False
        while block:
            if not (following := _read_block(file)) and _is_cut_off(block, layout):
                block, _, last = block.rstrip("\n").rpartition("\n")
                cut_off = any(map(str.isdecimal, last))  # and not a closing word
            values.frombytes(reader.read(block).tobytes())
            check_values(len(values) * values.itemsize)
            if progress and size:
                progress(os.lseek(file.fileno(), 0, os.SEEK_CUR) / size)
            block = following
    table = np.frombuffer(values).reshape(-1, len(kept))
    for column in layout.dates.intersection(kept):
        _carry_on(table[:, kept.index(column)])
    names = list(map(layout.headings.__getitem__, kept))
    return Table(names, table, layout.preamble, list(reader.words), [*map(kept.index, labels)], cut_off)


def _read_block(file: TextIO) -> str:
    """Whole lines; nothing at the file's end."""
    block, rest = file.read(BLOCK_LENGTH), file.readline(MAX_LINE_LENGTH)
    if len(rest) == MAX_LINE_LENGTH:
        raise BadInput(f"a line is longer than the limit of {MAX_LINE_LENGTH} characters; write one row a sample")
    return block + rest


def _is_cut_off(block: str, layout: TableLayout) -> bool:
    """Whether the last row stops early, or inside its last number, as when a logger is killed."""
    *above, last = block.rstrip("\n").rsplit("\n", JUDGED_ROWS)
    cells = split(last, layout.separator)
    if not any(cells) or is_comment(last):
        return False
    if len(cells) < len(layout.names):
        return True
    if block.endswith("\n") or len(cells) - 1 in layout.words:
        return False
    forms = {_form(split(line, layout.separator)[-1]) for line in above[1:] if line.strip()}
    is_short = len(above) == JUDGED_ROWS and len(forms) == 1 and len(_form(cells[-1])) < len(forms.pop())
    return is_short or (cells[-1].lower().endswith(("-", "+", "e")) and is_number(f"{cells[-1]}0"))


def _form(cell: str) -> str:
    """What is the same in all numbers of one fixed format: -12.50 and 3.25 both give .00"""
    return re.sub(r"[\d+-]", "0", cell).lstrip("0")


def _carry_on(times: Floats) -> None:
    """Let a time of day run on past midnight, and past one o'clock on a clock of twelve hours."""
    known = np.flatnonzero(np.isfinite(times))
    steps = np.diff(times[known])
    half_days = np.round(-steps / HALF_DAY)
    wraps = np.isin(half_days, (1, 2)) & (np.abs(steps + half_days * HALF_DAY) < 60)
    times[known[1:]] += HALF_DAY * np.cumsum(half_days * wraps)
