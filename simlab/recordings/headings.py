"""What a column's name says: its words, the quantity that they name, and its unit."""

import math
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from simlab.errors import BadInput, unknown

Quantity: TypeAlias = Literal["time", "position", "velocity", "torque", "command"]
"""A command is a commanded position."""
SIGNALS: tuple[Quantity, ...] = ("position", "velocity", "torque")


def _each(spellings: str, scale: float) -> dict[str, float]:
    return dict.fromkeys(spellings.split(), scale)


_SECONDS = (
    _each("s sec secs second seconds", 1)
    | _each("ms msec millis millisecond milliseconds", 1e-3)
    | _each("us μs usec micros microsecond microseconds", 1e-6)
    | _each("ns nsec nsecs nanos nanosec nanosecond nanoseconds", 1e-9)
)
_LONG_TIMES = (
    _each("min mins minute minutes", 60) | _each("h hr hrs hour hours", 3600) | _each("day days", 86400)
)  # no suffix of these is a unit by itself: q1_min is a limit
_POSITIONS = (
    _each("rad rads radian radians m", 1)
    | _each("deg degs degree degrees °", math.pi / 180)
    | _each("rev turns", math.tau)
    | _each("mm mrad", 1e-3)
    | _each("cm", 1e-2)
)
_SPEEDS = {f"{unit}{per}": scale for unit, scale in _POSITIONS.items() for per in ("", "/s", "/sec", "ps")}

UNITS: dict[Quantity, dict[str, float]] = {
    "time": _SECONDS | _LONG_TIMES,
    "position": _POSITIONS,
    "command": _POSITIONS,
    "velocity": _SPEEDS | _each("rpm", math.tau / 60) | _each("dps", math.pi / 180),
    "torque": _each("nm n", 1) | _each("mnm nmm", 1e-3) | _each("ncm", 1e-2),
}
"""What one of each unit is in SI."""
AMPERES = ("A", "mA")
"""A current in these may stand for a torque, at a gain that its name cannot give."""

_USUAL_UNITS = {
    "time": "s ms us ns min h days",
    "position": "rad deg m mm",
    "command": "rad deg m mm",
    "velocity": "rad/s deg/s rpm m/s",
    "torque": "Nm N",
}
_SPELLINGS: dict[Quantity, str] = {
    "time": "t ts time times timestamp timestamps stamp stamps clock elapsed datetime",
    "position": "q qs qpos pos position positions posn jpos jointpos ang angle angles theta",
    "velocity": "dq qd qdot qvel v vel velo velocity velocities jvel jointvel spd speed speeds omega dtheta",
    "torque": "tau taus torq torque torques tq trq effort efforts eff qfrc",
}
QUANTITIES = {word: quantity for quantity, words in _SPELLINGS.items() for word in words.split()}

_BRACKETED = re.compile(r"\s*[\[(]\s*(?:in )?([^\d\s\])][^\])]*)[\])]$")
_ANY_UNIT = "|".join(map(re.escape, sorted(set().union(*UNITS.values()) - _LONG_TIMES.keys(), key=len, reverse=True)))
_SUFFIX = re.compile(rf"(?:[_ ]in)?[_ /.]+({_ANY_UNIT})((?:_per)?_s(?:ec)?)?$", re.IGNORECASE)
_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")


class Column(NamedTuple):
    place: int
    scale: float | None
    """What one of the column's unit is in SI, if its name states one."""


@dataclass(frozen=True, order=True)
class Heading:
    text: str
    stem: str
    """The text without its unit."""
    unit: str | None

    def scale(self, quantity: Quantity) -> float | None:
        """What one of the stated unit is in SI."""
        if self.unit is None or (quantity == "torque" and self.unit in AMPERES):
            return None
        try:
            return scale_of(self.unit, quantity)
        except BadInput as error:
            raise BadInput(f"column {self.text!r:.60} has an {error}") from None


def scale_of(unit: str, quantity: Quantity) -> float:
    """What one of this unit is in SI."""
    if (scale := UNITS[quantity].get(re.sub(r"[\s·*.-]", "", unit.casefold()))) is None:
        raise unknown(f"unit of {quantity}", unit, _USUAL_UNITS[quantity].split())
    return scale


def read_heading(text: str) -> Heading:
    if found := _BRACKETED.search(text):
        return Heading(text, text[: found.start()], found[1])
    if found := _SUFFIX.search(text):
        return Heading(text, text[: found.start()], found[1] + ("/s" if found[2] else ""))
    return Heading(text, text, None)


def words_of(name: str) -> list[str]:
    """In lower case, with numbers apart: "JointPos_01" gives joint, pos and 1."""
    return [word.lstrip("0") or "0" if word.isdecimal() else word.lower() for word in _WORD.findall(name)]
