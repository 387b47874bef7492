"""A joint log's numbers as they were read, before they are ordered and converted."""

from dataclasses import dataclass

from simlab.arrays import Floats
from simlab.recordings.joints.headings import Quantity


@dataclass(frozen=True)
class Samples:
    stamps: Floats | None
    """(rows,), if there is a clock."""
    tick: float | None
    """The stamps' unit in seconds, if it is stated."""
    signals: dict[Quantity, Floats]
    """(rows, joints), in the model's order."""
    scales: dict[Quantity, list[float | None]]
    """What one of each column's unit is in SI, if it is stated."""
