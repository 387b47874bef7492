"""The arguments of each operation."""

from typing import Annotated, Any, Literal

from pydantic import Field

from simlab.validation import StrictModel

MAX_STEPS = 10_000
MAX_ROWS = 256
MAX_VALUES = 4096
MAX_PATCHES = 32

Recovery = Literal["inspect", "acknowledge"]
Ids = int | Annotated[list[int], Field(max_length=MAX_VALUES)] | None


class Nothing(StrictModel):
    pass


class Timestep(StrictModel):
    dt: float | None = Field(None, gt=0, le=1)


class Step(Timestep):
    count: int = Field(1, ge=1, le=MAX_STEPS)


class Slot(StrictModel):
    name: str = Field("default", min_length=1, max_length=64)


class Execute(StrictModel):
    code: str
    reset_namespace: bool = False
    recovery: Recovery | None = None


class Rebuild(StrictModel):
    arguments: dict[str, Any] = {}


class Page(StrictModel):
    world: Ids = None
    body: Ids = None
    shape: Ids = None
    offset: int = Field(0, ge=0)
    limit: int = Field(MAX_ROWS, ge=1, le=MAX_ROWS)


class Query(Page):
    root: Literal["model", "state", "control", "solver", "collision"] = "state"
    field: str | None = None
    joint: Ids = None


class Contacts(Page):
    refresh: bool = True


class Patch(StrictModel):
    root: Literal["model", "control"] = "model"
    field: str
    indices: list[int] | None = Field(None, min_length=1, max_length=MAX_VALUES)
    values: Any


class Edit(StrictModel):
    patches: list[Patch] = Field(min_length=1, max_length=MAX_PATCHES)


class RecordArguments(StrictModel):
    action: Literal["start", "stop", "status"] = "status"
    every_steps: int = Field(1, ge=1, le=MAX_STEPS)
    max_frames: int = Field(300, ge=1, le=1000)
