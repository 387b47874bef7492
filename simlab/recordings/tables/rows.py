"""The numbers in a block of a text table's lines."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.tables.cells import COMMENT, MISSING, is_comment, split, to_number
from simlab.recordings.tables.layout import TableLayout

_GAPS = sorted({case(gap) for gap in MISSING - {"", "nan", "-nan"} for case in (str.lower, str.upper, str.title)})


def read_rows(text: str, first_line: int, layout: TableLayout, columns: Sequence[int], *, last: bool) -> Floats:
    """(rows, columns) from whole lines, the first of which has this number. `last` if the file ends with them."""
    with suppress(ValueError):
        return _read_regular(text, layout, columns)
    with suppress(ValueError):
        return _read_regular(_with_gaps_spelled(text, layout.separator), layout, columns)
    return np.array(list(_read_each(text, first_line, layout, columns, last))).reshape(-1, len(columns))


def _read_regular(text: str, layout: TableLayout, columns: Sequence[int]) -> Floats:
    """The fast way, for rows of one length. A ValueError leaves the verdict to `_read_each`."""
    separator, width = layout.separator, len(layout.names)
    if layout.marks and separator == ",":
        raise ValueError("only quotes tell a decimal comma from a separator")
    lines = (text.translate(layout.marks) if layout.marks else text).split("\n")
    if COMMENT in text:
        lines = [line for line in lines if not is_comment(line)]
    cells = max(width, len(split(text.partition("\n")[0], separator)))
    fields = [(str(column), "f8" if column in columns or column >= width else "U1") for column in range(cells)]
    dates = dict.fromkeys(layout.dates.intersection(columns), to_number)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a block with no rows
        options: dict[str, Any] = {"delimiter": separator, "converters": dates, "quotechar": '"', "comments": None}
        rows = np.loadtxt(lines, np.dtype(fields), ndmin=1, **options)
    if not all(np.isnan(rows[str(column)]).all() for column in range(width, cells)):
        raise ValueError("a row is longer than the header")
    return np.stack([rows[str(column)] for column in columns], axis=1)


def _with_gaps_spelled(text: str, separator: str | None) -> str:
    """With nan, the one spelling that NumPy knows, for each missing value."""
    inside = rf"[^\s{separator or ''}]"
    for word in map(re.escape, filter(text.__contains__, _GAPS)):
        text = re.sub(rf"{word}(?!{inside})(?<!{inside}{word})", "nan", text)  # a leading literal is searched fast
    if separator is None:
        return text
    gap, spelled = 2 * separator, f"{separator}nan{separator}"
    text = f"\n{text}\n".replace(gap, spelled).replace(gap, spelled)
    return text.replace(f"{separator}\n", f"{separator}nan\n").replace(f"\n{separator}", f"\nnan{separator}")[1:]


def _read_each(
    text: str, first_line: int, layout: TableLayout, columns: Sequence[int], last: bool
) -> Iterator[list[float]]:
    lines = text.rstrip("\n").split("\n")
    final_line = first_line + len(lines) - 1 if last else None
    for number, line in enumerate(lines, first_line):
        cells = split(line, layout.separator)
        if not any(cells) or is_comment(line) or cells[: len(layout.names)] == layout.names:
            continue
        if number == final_line and _is_cut_off(cells, layout, ended=text.endswith("\n")):
            continue
        if len(cells) < len(layout.names) or any(cells[len(layout.names) :]):
            raise BadInput(
                f"line {number} has {len(cells)} cells, but the table has {len(layout.names)} columns; "
                "give every row one cell a column"
            )
        yield [_read_cell(cells[column], number, column, layout) for column in columns]


def _is_cut_off(cells: list[str], layout: TableLayout, ended: bool) -> bool:
    """Whether a last row stops early, or inside its last number, as when a logger is killed."""
    return len(cells) < len(layout.names) or (not ended and cells[-1].lower().endswith(("-", "+", "e")))


def _read_cell(cell: str, line: int, column: int, layout: TableLayout) -> float:
    try:
        return to_number(cell if column in layout.dates else cell.translate(layout.marks))
    except ValueError:
        name = f" ({layout.names[column]:.40})" if layout.names[column] else ""
        remedy = "correct it or leave the cell empty"
        if "," in cell or ("." in cell and layout.marks):
            remedy = "use one decimal mark throughout, and no thousands separators"
        raise BadInput(f"line {line}, column {column + 1}{name}: {cell!r:.40} is not a number; {remedy}") from None
