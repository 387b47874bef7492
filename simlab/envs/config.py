"""What the config of every task has, and that of every other problem."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from simlab.envs.range_table import RangeTable
from simlab.validation import StrictModel

Defaults: TypeAlias = Mapping[str, object]

Revision: TypeAlias = Annotated[int, Field(ge=1, description="Which edition of the rules applies")]
"""Rules that give other results are a new revision: raise the field's default and its bound, and keep the old rules."""
FIRST_REVISION = {"revision": 1}
"""What a stored config that names no revision has."""

MinReturn: TypeAlias = Annotated[
    float | None, Field(exclude_if=lambda gate: gate is None, description="A gate: the least mean return that passes")
]

DeviceName: TypeAlias = Annotated[
    Literal["cpu", "cuda"], Field(exclude_if=lambda device: device == "cpu", description="Where the warp engine runs")
]

MAX_STEPS_PER_ACTION = 10_000
MAX_STEPS_PER_EPISODE = 10_000_000


class Config(StrictModel):
    """What everything that is registered has."""

    defaults: ClassVar[Defaults] = {}
    """Other defaults for inherited fields, which keep their ranges and descriptions."""

    def renamed_assets(self) -> set[str]:
        """Fields whose file now gives the same values in other bytes, so that a snapshot names it by another hash."""
        return set()

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        for name, default in vars(cls).get("defaults", {}).items():
            cls.model_fields[name].default = default  # a subclass has its own copy, and is built on first use


class ProblemConfig(Config):
    """The config of a problem that is not a task's subclasses this."""

    budget: int = Field(12, ge=1, le=1_000_000, description="How many candidates may be tried")
    revision: Revision = Field(1, le=1)


class TaskConfig(Config):
    """A task's config subclasses this."""

    engine: str = Field("auto", description="The physics engine; auto is the quickest that supports the model")
    timestep: float = Field(0.002, ge=1e-6, le=0.1, description="One physics step, s")
    control_period: float = Field(0.02, gt=0, le=1, description="How long an action lasts, s")
    horizon: float = Field(3.0, gt=0, le=3600, description="The longest episode, s")
    dwell: float = Field(0.2, ge=0, le=3600, description="How long the success condition must hold, s")
    success_reward: float = Field(1.0, ge=0, le=1e6, description="Added on success")
    failure_penalty: float = Field(1.0, ge=0, le=1e6, description="Subtracted at any other end but a timeout")
    gain_margin: float = Field(
        1.0, ge=1, le=10, description="In training, a controller must also succeed this much stronger"
    )
    allowed_failures: float = Field(0.0, ge=0, lt=1, description="The share of held-out episodes that may fail")
    min_return: MinReturn = None
    revision: Revision = Field(1, le=1)
    device: DeviceName = "cpu"
    ranges: RangeTable = Field({})

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def steps_in(self, seconds: float) -> int:
        """The fewest physics steps that last this long."""
        return math.ceil(seconds / self.timestep - 1e-6)

    @model_validator(mode="after")
    def _check_clock(self) -> Self:
        steps = self.steps_in(self.control_period)
        if not math.isclose(steps * self.timestep, self.control_period, rel_tol=1e-9):
            raise ValueError(f"control_period {self.control_period:g} is not a multiple of timestep {self.timestep:g}")
        if steps > MAX_STEPS_PER_ACTION or self.steps_in(self.horizon) > MAX_STEPS_PER_EPISODE:
            raise ValueError(
                f"timestep {self.timestep:g} is too short: an action may take {MAX_STEPS_PER_ACTION:,} steps, "
                f"and an episode {MAX_STEPS_PER_EPISODE:,}"
            )
        if self.dwell > self.horizon:
            raise ValueError(f"dwell {self.dwell:g} is longer than horizon {self.horizon:g}, so nothing can succeed")
        return self


def with_engine(values: dict[str, Any], engine: str | None) -> dict[str, Any]:
    """What is stored names the engine that ran, since a later release may choose another for "auto"."""
    return values | {"engine": engine} if values.get("engine") == "auto" else values
