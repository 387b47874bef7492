"""The cells of one line of a text table, and the numbers in them."""

import csv
import re
from datetime import UTC, datetime

COMMENT = "#"
MISSING = frozenset({"", "-", "--", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"})
_NUMBER = re.compile(r"[-+]?(?:(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_ERROR = re.compile(r"#(?:(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|NAME\?|N/A\b)")  # of a spreadsheet's formula
_DATE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
_TIME_OF_DAY = re.compile(
    r"(?:\d+[-./ ]\w+[-./ ]\d+,? +|\d+ days?,? )?"  # any date
    r"(?:(\d+):|(?=.*:\d\d[.,]))"  # hours, which a spreadsheet leaves out when it shows a fraction
    r"(\d\d?):(\d\d(?:[.,]\d+)?)(?: ?[AaPp][Mm]|Z)?"
)
_SPACED_CELL = re.compile(r'"[^"]*"|\S+(?: [\[(][^\s\])]+[\])])?')  # a unit in brackets stays with its name


def split(line: str, separator: str | None) -> list[str]:
    """Stripped and unquoted cells. A separator of None is any run of whitespace."""
    if separator is None:
        return [cell.strip('"') for cell in _SPACED_CELL.findall(line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENT) and not is_error(line.lstrip())


def is_error(cell: str) -> bool:
    return _ERROR.match(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return _NUMBER.fullmatch(cell.replace("−", "-")) is not None


def is_date(cell: str) -> bool:
    """An ISO date and time, or a time of day."""
    return _DATE.match(cell) is not None or _TIME_OF_DAY.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return not (is_missing(cell) or is_number(cell) or is_date(cell) or is_error(cell))


def to_seconds(cell: str) -> float:
    """Since 1970 for an ISO date and time, and since midnight for a time of day. Anything else is a ValueError."""
    if _DATE.match(cell):
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not (found := _TIME_OF_DAY.fullmatch(cell)):
        raise ValueError(cell)
    return 3600 * float(found[1] or 0) + 60 * float(found[2]) + float(found[3].replace(",", "."))
