"""How a text table is laid out, judged from its first lines."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_high

from simlab.errors import BadInput
from simlab.recordings.tables.cells import COMMENT, is_comment, is_date, is_error, is_missing, is_number, is_word, split

SEPARATORS = ("\t", ";", ",", None)  # the earlier wins a tie
JUDGED_ROWS = 40

_UNIT = re.compile(
    r"[\[(].*[\])]|(?:[mnuµ]?s(?:ec(?:ond)?s?)?|rad(?:ians?)?|deg(?:rees?)?|°|[mc]?m|n[·*. ]?m|n)(?:/.+)?"
)


@dataclass(frozen=True)
class TableLayout:
    separator: str | None
    """None is any run of whitespace."""
    marks: dict[int, str]
    """For `str.translate`: makes the decimal mark a point, and a number with the other mark unreadable."""
    preamble: list[list[str]]
    names: list[str]
    """One a column; all empty if there is no header."""
    first_row: list[str]
    start: int
    """The index of the first line under the header."""
    words: frozenset[int]
    """The columns that hold text."""
    dates: frozenset[int]


def find_layout(lines: list[str]) -> TableLayout:
    filled = [line for line in lines if re.search(r"\d", line) and not is_comment(line)]
    tail = filled[len(filled) // 2 :][-JUDGED_ROWS:]
    separator = max(SEPARATORS, key=lambda one: sum(_count(is_number, split(line, one)) for line in tail))
    sample = [cells for line in tail if _count(is_number, cells := split(line, separator))]
    if not sample:
        raise BadInput("it has no rows of numbers; give a table with a header and one row a sample")
    numbers = median_high(_count(is_number, cells) for cells in sample)
    words = _columns_of(is_word, sample)

    rows: list[list[str]] = []
    for line in lines:
        cells = split(line.lstrip().lstrip(COMMENT) if is_comment(line) else line, separator)
        outside_text = [cell for column, cell in enumerate(cells) if column not in words]
        filled_cells = _count(is_number, outside_text) + _count(is_error, outside_text)
        if filled_cells >= numbers / 2 and _count(is_word, outside_text) < filled_cells:
            if not is_comment(line):
                break
            cells = []
        rows.append(cells)
    first_row = cells
    width = max(len(_trimmed(cells)) for cells in [first_row, *sample])
    header, start, names = _find_header(lines, rows, numbers, width)
    preamble = [_trimmed(cells) for cells in rows[:header] if any(cells)]
    marks, dates = _marks(sample, separator), _columns_of(is_date, sample)
    return TableLayout(separator, marks, preamble, names, first_row, start, words, dates)


def _find_header(lines: list[str], above: list[list[str]], numbers: int, width: int) -> tuple[int, int, list[str]]:
    """The index of the header, that of the line after it and its row of units, and the columns' names."""
    wordy = [
        index
        for index, cells in enumerate(above)
        if _count(is_word, cells) > numbers / 2 and (len(_trimmed(cells)) == width or not is_comment(lines[index]))
    ]
    if not wordy:
        return len(above), len(above), [""] * width
    last = wordy[-1]
    if len(wordy) == 1 or not _is_units(above[last]):
        return last, last + 1, _trimmed(above[last])
    names, units = _trimmed(above[wordy[-2]]), above[last] + [""] * len(above[wordy[-2]])
    named = [
        name if is_missing(unit := cell.strip("[]()")) else f"{name} [{unit}]"
        for name, cell in zip(names, units, strict=False)
    ]
    return wordy[-2], last + 1, named


def _marks(sample: list[list[str]], separator: str | None) -> dict[int, str]:
    numbers = "".join(cell for cells in sample for cell in cells if is_number(cell))
    if numbers.count(",") > numbers.count("."):
        return {ord(","): ".", ord("."): ","}
    return {} if "." in numbers or separator == "," else {ord(","): "."}


def _columns_of(kind: Callable[[str], bool], sample: list[list[str]]) -> frozenset[int]:
    """The columns in which cells of this kind outnumber numbers."""
    columns = ([cells[index] for cells in sample if index < len(cells)] for index in range(max(map(len, sample))))
    return frozenset(index for index, cells in enumerate(columns) if _count(kind, cells) > _count(is_number, cells))


def _is_units(cells: list[str]) -> bool:
    return 2 * sum(_UNIT.fullmatch(cell.lower()) is not None for cell in cells) > _count(is_word, cells)


def _count(kind: Callable[[str], bool], cells: list[str]) -> int:
    return sum(map(kind, cells))


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
