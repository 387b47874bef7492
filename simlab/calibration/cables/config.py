"""The config of a cable's calibration."""

from typing import Literal

from pydantic import Field, field_validator

from simlab.calibration.recorded import RecordedConfig

LengthUnit = Literal["m", "cm", "mm"]


class RecordedCableConfig(RecordedConfig):
    mass: float = Field(ge=1e-4, le=100, description="Of the cable between its end markers, with the markers, kg")
    held: tuple[int, ...] | None = Field(
        None, max_length=64, description="The held markers, from 0; by default the file's"
    )
    radius: float = Field(0.003, ge=5e-4, le=0.02, description="Which markers cannot show, m")
    unit: LengthUnit = Field("m", description="Of a file that states none")
    up: Literal["x", "y", "z"] | None = Field(None, description="The files' vertical axis; by default z")
    fps: float | None = Field(None, gt=0, description="Frames a second, for a file with no clock")
    links: int = Field(
        20, ge=2, le=128, description="About how many rigid links make the cable; each gap has one or more"
    )
    timestep: float = Field(0.005, ge=2e-4, le=0.02, description="The longest physics step, s")
    hidden: int = Field(128, ge=0, le=512, description="The width of the correction's two layers; 0 learns none")

    @field_validator("unit", "up", mode="before")
    @classmethod
    def _in_lower_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value
