"""Tables of numbers from text files as people save them, and named arrays from NPZ files."""

import os
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.npz import load_arrays
from simlab.recordings.reading import Progress, naming
from simlab.recordings.tables.layout import TableLayout, find_layout
from simlab.recordings.tables.rows import read_rows

MAX_VALUE_BYTES = 4 * 2**30
MAX_LINE_LENGTH = 2**16
BLOCK_LENGTH = 2**20


@dataclass(frozen=True)
class Table:
    names: list[str]
    """The header's cells, each with its unit in brackets if a row of units follows. Empty strings with no header."""
    values: Floats
    """(rows, columns). NaN for an empty cell and in a column of text; seconds since 1970 for a date and time."""
    preamble: list[list[str]]
    """The cells of the lines above the header."""


def read_table(
    path: PathLike, progress: Progress | None = None, pick: Callable[[TableLayout], Sequence[int]] | None = None
) -> Table:
    """A table separated by commas, semicolons, tabs or spaces. Rows with no value are left out.

    `pick` gets the layout before the rows are read, and gives the columns to keep, in order. The rest are not read.
    """
    with naming(path), Path(path).open(encoding="utf-8-sig") as file:
        lines = _read_block(file).split("\n")
        layout = find_layout(lines)
        kept = list(pick(layout) if pick else range(len(layout.names)))
        slots = [slot for slot, column in enumerate(kept) if pick or column not in layout.words]
        size = os.fstat(file.fileno()).st_size
        values = array("d")  # grows in place, where joining blocks would hold the table twice
        block, line = "\n".join(lines[layout.start :]), layout.start + 1
        while block:
            following = _read_block(file)
            numbers = read_rows(block, line, layout, [kept[slot] for slot in slots], last=not following)
            rows = np.full((len(numbers), len(kept)), np.nan)
            rows[:, slots] = numbers
            values.frombytes(rows[~np.isnan(numbers).all(axis=1)].tobytes())
            _check_size(len(values) * values.itemsize)
            if progress and size:
                progress(os.lseek(file.fileno(), 0, os.SEEK_CUR) / size)
            block, line = following, line + block.count("\n")
    names = [layout.names[column] for column in kept]
    return Table(names, np.frombuffer(values).reshape(-1, len(kept)), layout.preamble)


def read_arrays(path: PathLike) -> dict[str, NDArray[Any]]:
    """The arrays of numbers or text in an NPZ file. Nothing is unpickled, and no header is taken on trust."""
    with naming(path), Path(path).open("rb") as file:
        if not (arrays := load_arrays(file, MAX_VALUE_BYTES)):
            raise BadInput("it holds 0 arrays; save some with numpy.savez")
        return arrays


def _read_block(file: TextIO) -> str:
    """Whole lines; nothing at the file's end."""
    block, rest = file.read(BLOCK_LENGTH), file.readline(MAX_LINE_LENGTH)
    if len(rest) == MAX_LINE_LENGTH:
        raise BadInput(f"a line is longer than the limit of {MAX_LINE_LENGTH} characters; write one row a sample")
    return block + rest


def _check_size(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise BadInput(f"its values take more than the limit of {MAX_VALUE_BYTES / 2**30:g} GiB; split the recording")
