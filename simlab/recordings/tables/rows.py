"""The values in a text table's lines, which Arrow parses."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import csv

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.recordings.tables.cells import MISSING, is_comment, split, to_seconds
from simlab.recordings.tables.layout import TableLayout

_GAPS = sorted({case(gap) for gap in MISSING for case in (str.lower, str.upper, str.title)})
_TEXT = pa.dictionary(pa.int32(), pa.string())
_BAD_CELL = re.compile(r"column #(\d+): Row #(\d+): .*?invalid value '(.*)'", re.DOTALL)  # in Arrow's error


class _BadRow(Exception):
    """Its arguments are the row's index, and what follows the words "line 7" in a message."""


class RowReader:
    """Reads some columns of a table, a block of lines at a time. Those in `labels` hold text, and None gives NaN."""

    def __init__(self, layout: TableLayout, columns: Sequence[int | None], labels: Collection[int]) -> None:
        self.layout, self.columns, self.labels = layout, columns, labels
        self.separator = layout.separator or " "
        self.line = layout.start + 1
        """The number of the next line, from 1."""
        self.words: dict[str, int] = {}
        """The number that stands for each text in the labels."""

    def read(self, text: str) -> Floats:
        """(rows, columns) from the next whole lines."""
        lines = [
            line if line[-1:].isdecimal() and line[0] in "0123456789-" else self._as_row(line)
            for line in self._unpadded(text).split("\n")
        ]
        first_line, self.line = self.line, self.line + len(lines) - 1
        try:
            return self._parse(list(filter(None, lines))) if any(lines) else np.empty((0, len(self.columns)))
        except _BadRow as bad:
            numbers = [number for number, line in enumerate(lines, first_line) if line]
            raise BadInput(f"line {numbers[bad.args[0]]}{bad.args[1]}") from None

    def _unpadded(self, text: str) -> str:
        """With no blanks beside a separator, and with plain minus signs."""
        text = text.replace("−", "-").replace("\xa0", " ")
        if self.separator != "\t":
            text = text.replace("\t", " ")
        if " " not in text:
            return text
        text = re.sub("  +", " ", text)
        return text.replace(f"{self.separator} ", self.separator).replace(f" {self.separator}", self.separator)

    def _as_row(self, line: str) -> str:
        """Without empty cells beyond the table's last column. Nothing for a blank line, a comment or the header."""
        line, separator, names = line.strip(" "), self.separator, self.layout.names
        if not line.strip(f'{separator} "') or is_comment(line):
            return ""
        if any(names) and names[-1][:3] in line and split(line, self.layout.separator)[: len(names)] == names:
            return ""
        if not line.endswith((separator, '""')):
            return line
        cells = re.sub('"[^"]*"', "", line).count(separator) + 1
        row, *beyond = line.rsplit(separator, max(cells - len(names), 0))
        return line if "".join(beyond).strip('"') else row

    def _parse(self, rows: list[str]) -> Floats:
        width, content = len(self.layout.names), "\n".join([*rows, ""]).encode()
        mark = self.layout.decimal_mark or ("," if re.search(rb"\d,\d", content) else ".")
        texts = {*self.labels, *self.layout.dates}
        kinds = {
            str(column): _TEXT if column in texts else pa.float64() for column in self.columns if column is not None
        }
        ragged: list[csv.InvalidRow] = []

        def refuse(row: csv.InvalidRow) -> str:
            ragged.append(row)
            return "error"

        try:
            table = csv.read_csv(
                pa.py_buffer(content),
                csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=len(content)),
                csv.ParseOptions(delimiter=self.separator, invalid_row_handler=refuse),
                csv.ConvertOptions(
                    include_columns=list(kinds),
                    column_types=kinds,
                    null_values=_GAPS,
                    strings_can_be_null=True,
                    decimal_point=mark,
                ),
            )
        except pa.ArrowInvalid as error:
            if ragged:
                counts = f" has {ragged[0].actual_columns} cells, but the table has {width} columns"
                raise _BadRow(ragged[0].number - 1, f"{counts}; give every row one cell a column") from None
            if found := _BAD_CELL.search(str(error)):
                raise self._bad_cell(int(found[2]) - 1, int(found[1]), found[3]) from None
            raise BadInput(f"it is not a table ({error!s:.120}); save it as CSV") from None
        if len(table) < len(rows) and len(table) < sum(row.count(self.separator) >= width - 1 for row in rows):
            first = next(index for index, row in enumerate(rows) if row.count('"') % 2)
            raise _BadRow(first, " opens a quote that takes in the rows below it; close or remove it")
        values = np.full((len(table), len(self.columns)), np.nan)
        for slot, column in enumerate(self.columns):
            if column is not None:
                values[:, slot] = self._values(table[str(column)], column)
        return values

    def _values(self, cells: pa.ChunkedArray, column: int) -> Floats:
        """NaN where a cell is missing."""
        if cells.type != _TEXT:
            return cells.to_numpy()
        coded = cells.combine_chunks()
        codes = np.nan_to_num(coded.indices.to_numpy(zero_copy_only=False), nan=-1).astype(int)
        values = []
        for code, cell in enumerate(coded.dictionary.to_pylist()):
            try:
                values.append(
                    self.words.setdefault(cell, len(self.words)) if column in self.labels else to_seconds(cell)
                )
            except ValueError:
                raise self._bad_cell(int(np.argmax(codes == code)), column, cell) from None
        return np.array([*values, np.nan])[codes]

    def _bad_cell(self, row: int, column: int, cell: str) -> _BadRow:
        name = f" ({self.layout.names[column]:.40})" if self.layout.names[column] else ""
        kind, remedy = "number", "correct it or leave the cell empty"
        if column in self.layout.dates:
            kind = "time like those around it"
        elif "," in cell or ("." in cell and self.layout.decimal_mark != "."):
            remedy = "use one decimal mark throughout, and no thousands separators"
        return _BadRow(row, f", column {column + 1}{name}: {cell!r:.40} is not a {kind}; {remedy}")
