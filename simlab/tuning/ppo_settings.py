"""What can be chosen about a training with PPO."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, field_validator, model_validator

from simlab.validation import StrictModel

MAX_STEPS = 10**11
MAX_SAMPLES = 2**22
FEWEST_ROUNDS = 128


class PpoSettings(StrictModel):
    steps: int = Field(2_000_000, ge=1, le=MAX_STEPS, description="Actions to learn from, in all worlds together")
    worlds: int = Field(256, ge=1, le=65_536, description="How many run side by side")
    rollout: int = Field(32, ge=1, description="Actions in each world between two updates")
    epochs: int = Field(4, ge=1, le=1000, description="Passes over a rollout in an update")
    minibatch: int = Field(1024, ge=2, description="Samples for each step of Adam")
    learning_rate: float = Field(1e-3, gt=0, le=100, description="At the start; it falls evenly to zero")
    discount: float = Field(0.99, ge=0, le=1, description="γ")
    gae_lambda: float = Field(0.95, ge=0, le=1, description="λ of the generalised advantage estimate")
    clip: float = Field(0.2, gt=0, le=10, description="How far an update may change an action's probability")
    noise: float = Field(0.6, ge=1e-4, le=10, description="The first σ of exploration; an action's range is 2")
    entropy: float = Field(0.0, ge=-1, le=1, description="The weight of a bonus for exploring")

    @classmethod
    def chosen(cls, defaults: Mapping[str, object], given: Mapping[str, object]) -> Self:
        """From a task's defaults and a user's settings. A short training gets smaller batches, and so more updates."""
        settings = cls.check({**defaults, **given}, "settings of PPO")
        worlds, minibatch = settings.worlds, settings.minibatch
        while settings.steps < FEWEST_ROUNDS * worlds * settings.rollout and worlds >= 32 and minibatch >= 128:
            worlds, minibatch = worlds // 2, minibatch // 2
        is_free = not given.keys() & {"worlds", "rollout", "minibatch"}
        return settings.model_copy(update={"worlds": worlds, "minibatch": minibatch}) if is_free else settings

    @field_validator("steps", mode="before")
    @classmethod
    def _allow_exponent(cls, steps: object) -> object:
        return int(steps) if isinstance(steps, float) and steps.is_integer() else steps

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        if self.worlds * self.rollout > MAX_SAMPLES:
            raise ValueError(f"worlds × rollout must be at most {MAX_SAMPLES:,}")
        return self
