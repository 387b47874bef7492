"""A TOML file that says how to read a joint log: its files, columns, clock, units and gearing."""

from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, model_validator

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.files import read_text
from simlab.recordings.headings import SIGNALS, Quantity, scale_of
from simlab.toml import parse_toml
from simlab.validation import StrictModel

MAX_BYTES = 2**14  # tomllib takes quadratic time and memory for a key of many parts
WORST_CONDITION = 1e8
WITH_COMMANDS: tuple[Quantity, ...] = (*SIGNALS, "command")

FileName: TypeAlias = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=1024)]
Choice: TypeAlias = str | list[str | int]
"""A pattern such as "tau_*", or one column a joint, by its name or its number from 1."""
Unit: TypeAlias = str | float | list[float]
"""A unit's name, or what one logged unit is in SI, for all joints or for each."""


class Description(StrictModel):
    """Lists have one entry a joint, in the model's order. What is left out is found as in any log."""

    version: Literal[1] = 1
    file: FileName | None = None
    position_file: FileName | None = None
    velocity_file: FileName | None = None
    torque_file: FileName | None = None
    command_file: FileName | None = None
    topic: str | None = None
    command_topic: str | None = None
    episode: int | None = None
    """The one episode to read, by the log's number for it."""
    joints: list[str] | None = None
    """The log's names for the model's joints."""
    time_column: str | int | None = None
    position_columns: Choice | None = None
    velocity_columns: Choice | None = None
    torque_columns: Choice | None = None
    command_columns: Choice | None = None
    time_step: float | None = Field(None, ge=1e-9, le=60)
    """s, for a log with no clock."""
    time_unit: str | None = None
    position_unit: Unit | None = None
    velocity_unit: Unit | None = None
    torque_unit: Unit | None = None
    command_unit: Unit | None = None
    """By default, that of the positions."""
    offsets: list[float] | None = None
    """rad or m: each joint's position where the log reads zero."""
    gear: list[float | list[float]] | None = None
    """G, where logged position = G @ (q - offsets). A number stands for a row with only its diagonal entry."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.file or self.position_file):
            raise ValueError('it names no log; add file = "run.csv", or position_file and torque_file')
        if self.time_step and (self.time_column is not None or self.time_unit is not None):
            raise ValueError("time_step is in seconds and replaces the log's clock; remove time_column and time_unit")
        if self.joints and len(set(self.joints)) < len(self.joints):
            raise ValueError("joints has a name twice; give each joint its own")
        if self.time_unit is not None:
            scale_of(self.time_unit, "time")
        for quantity in WITH_COMMANDS:
            if isinstance(unit := self.unit(quantity), str):
                scale_of(unit, quantity)
            elif unit is not None and not np.all(unit):
                raise ValueError(f"{quantity}_unit cannot be zero; give what one logged unit is in SI")
            if (getattr(self, f"{quantity}_unit") is not None or self.columns(quantity)) and not (
                self.file or self.own_file(quantity)
            ):
                raise ValueError(f"no file holds the {quantity}; add {quantity}_file, or name one file with file")
        return self

    def own_file(self, quantity: Quantity) -> str | None:
        return getattr(self, f"{quantity}_file")

    def columns(self, quantity: Quantity) -> Choice | None:
        return getattr(self, f"{quantity}_columns")

    def unit(self, quantity: Quantity) -> Unit | None:
        unit = getattr(self, f"{quantity}_unit")
        return self.position_unit if unit is None and quantity == "command" else unit

    def sources(self, commands: bool = False) -> dict[str, list[Quantity]]:
        """What each file is read for. That of the positions comes first."""
        sources: dict[str, list[Quantity]] = {}
        for quantity in WITH_COMMANDS if commands else SIGNALS:
            if name := self.own_file(quantity) or self.file:
                sources.setdefault(name, []).append(quantity)
        return sources

    def check_sizes(self, joints: int) -> None:
        lists = {name: value for name, value in self if isinstance(value, list)}
        lists |= {
            f"row {number} of gear": row for number, row in enumerate(self.gear or [], 1) if isinstance(row, list)
        }
        for name, entries in lists.items():
            if len(entries) != joints and (entries or name not in ("velocity_columns", "torque_columns")):
                raise BadInput(
                    f"{name} has {len(entries)} entries, and the model has {joints} joints; give one a joint"
                )

    def gear_matrix(self) -> Floats | None:
        if self.gear is None:
            return None
        rows = zip(self.gear, np.eye(len(self.gear)), strict=True)
        matrix = np.array([row if isinstance(row, list) else row * diagonal for row, diagonal in rows])
        if not np.linalg.cond(matrix) < WORST_CONDITION:
            raise BadInput("gear has no inverse, so the motors do not determine the joints; check its rows")
        return matrix


def read_description(path: Path) -> Description:
    values = parse_toml(read_text(path, MAX_BYTES), "it")
    return Description.check(values, f"cannot read {path}")
