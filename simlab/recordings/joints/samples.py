"""A joint log's numbers as they were read, before they are ordered and converted."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from simlab.arrays import Floats
from simlab.recordings.headings import Quantity


class LogClock(NamedTuple):
    name: str
    stamps: Floats
    """(rows,), NaN where a row has none."""
    tick: float | None
    """The stamps' unit in seconds, if it is stated."""


@dataclass(frozen=True)
class Samples:
    clocks: list[LogClock]
    """The likeliest first."""
    signals: dict[Quantity, Floats]
    """(rows, joints), in the model's order."""
    scales: dict[Quantity, list[float | None]]
    """What one of each column's unit is in SI, if it is stated."""
    episodes: Floats | None = None
    """(rows,): each row's episode, if the log says."""
    currents: tuple[str, ...] = ()
    """The names of the columns that hold each joint's motor current, if there are no torques."""
    dropped: Counter[str] = field(default_factory=Counter)
    """How many rows are not among the above, for each kind. A kind is a plural, such as "incomplete rows"."""
