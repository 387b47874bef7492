"""How a text table is laid out, judged from its first lines."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_high

from simlab.errors import BadInput
from simlab.recordings.headings import read_heading
from simlab.recordings.tables.cells import COMMENT, is_comment, is_date, is_error, is_missing, is_number, is_word, split

SEPARATORS = ("\t", ";", ",", None)  # the earlier wins a tie
JUDGED_ROWS = 40

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_UNIT = re.compile(
    r"[\[(].*[\])]|(?:[mnuµ]?s(?:ec(?:ond)?s?)?|min(?:utes?)?|rad(?:ians?)?|deg(?:rees?)?|°|[mc]?m|n[·*. ]?m|n)(?:/.+)?"
)


@dataclass(frozen=True)
class TableLayout:
    separator: str | None
    """None is any run of whitespace."""
    decimal_mark: str | None
    """None if the first rows have only whole numbers."""
    preamble: list[list[str]]
    names: list[str]
    """One a column; all empty if there is no header."""
    first_row: list[str]
    start: int
    """The index of the first line under the header."""
    words: frozenset[int]
    """The columns that hold text."""
    dates: frozenset[int]
    """The columns that hold dates or times of day."""

    @property
    def headings(self) -> list[str]:
        """The names, with seconds as the unit of each column of dates or times of day, since they are read as that."""
        return [
            f"{read_heading(name).stem} [s]" if name and column in self.dates else name
            for column, name in enumerate(self.names)
        ]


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
    _check_commas([split(line, separator) for line in filled[len(rows) :][:JUDGED_ROWS]] + sample)
    mark, dates = _decimal_mark(sample, separator), _columns_of(is_date, sample)
    return TableLayout(separator, mark, preamble, names, first_row, start, words, dates)


def _find_header(lines: list[str], above: list[list[str]], numbers: int, width: int) -> tuple[int, int, list[str]]:
    """The index of the header, that of the line after it and its row of units, and the columns' names."""
    wordy = [
        index
        for index, cells in enumerate(above)
        if _count(_is_name, cells) > numbers / 2 and (len(_trimmed(cells)) == width or not is_comment(lines[index]))
    ]
    if not wordy:
        return len(above), len(above), [""] * width
    header, last = wordy[-1], wordy[-1] + 1
    if len(wordy) > 1 and _is_units(above[header]):
        header, last = wordy[-2:]
    elif last == len(above) or not (_is_units(above[last]) or set(above[last]) - {""} == {"-"}):
        return header, last, _trimmed(above[header])
    names, units = _trimmed(above[header]), above[last] + [""] * len(above[header])
    named = [
        name if is_missing(unit := cell.strip("[]()")) else f"{name} [{unit}]"
        for name, cell in zip(names, units, strict=False)
    ]
    return header, last + 1, named


def _check_commas(rows: list[list[str]]) -> None:
    """Refuse a table of whole numbers in which every comma could as well mark thousands as decimals."""
    numbers = [cell for cells in rows for cell in cells if is_number(cell)]
    marked = [cell for cell in numbers if "," in cell or "." in cell]
    if 0 < len(marked) < len(numbers) and all(map(_THOUSANDS.fullmatch, marked)):
        raise BadInput(
            f"the comma in {marked[0]} could mark thousands or decimals; "
            "save it with no thousands separators, and with decimal points"
        )


def _decimal_mark(sample: list[list[str]], separator: str | None) -> str | None:
    numbers = "".join(cell for cells in sample for cell in cells if is_number(cell))
    if numbers.count(",") > numbers.count("."):
        return ","
    return "." if "." in numbers or separator == "," else None


def _columns_of(kind: Callable[[str], bool], sample: list[list[str]]) -> frozenset[int]:
    """The columns in which cells of this kind outnumber numbers."""
    columns = ([cells[index] for cells in sample if index < len(cells)] for index in range(max(map(len, sample))))
    return frozenset(index for index, cells in enumerate(columns) if _count(kind, cells) > _count(is_number, cells))


def _is_name(cell: str) -> bool:
    """A number in a form that is not read, such as (1.5) or 1.5-, is a word but no name."""
    return is_word(cell) and any(map(str.isalpha, cell))


def _is_units(cells: list[str]) -> bool:
    return not _count(is_number, cells) and 2 * sum(
        _UNIT.fullmatch(cell.lower()) is not None for cell in cells
    ) > _count(is_word, cells)


def _count(kind: Callable[[str], bool], cells: list[str]) -> int:
    return sum(map(kind, cells))


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
