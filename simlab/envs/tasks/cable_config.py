"""The config of CableEndReach, and the harder one that is closer to a lab."""

import itertools
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from simlab.arrays import Floats
from simlab.envs.config import Defaults, TaskConfig
from simlab.physics.cable.model import Material, check_cable

VARIED = ("length", "radius", "density", "bend", "twist")
MAX_VARIATION = 0.2

Share = Annotated[float, Field(gt=0, le=1)]
Offset = Annotated[float, Field(ge=-100, le=100)]


class CableConfig(TaskConfig):
    defaults: ClassVar[Defaults] = {"timestep": 0.001, "horizon": 6.0, "gain_margin": 1.3}

    engine: Literal["warp", "mujoco"] = Field("warp", description="Our kernel, or the reference")
    device: Literal["cpu", "cuda"] = Field("cpu", description="Where our kernel runs")  # always stored
    length: float = Field(0.5, ge=0.01, le=100, description="m")
    radius: float = Field(0.004, ge=1e-4, le=1, description="m")
    points: int = Field(21, ge=5, le=65, description="Along the centre line: one more than the capsules")
    density: float = Field(1000.0, ge=10, le=1e5, description="kg/m³")
    bend: float = Field(1e5, ge=0, le=1e13, description="Young's modulus, Pa")
    twist: float = Field(1e5, ge=0, le=1e13, description="Shear modulus, Pa")
    damping: float = Field(0.03, ge=0, le=1000, description="Of each joint, N·m·s/rad")
    self_contact: Literal["end", "simulate"] = Field("end", description="Only MuJoCo can simulate it")

    variation: float = Field(0.08, ge=0, le=MAX_VARIATION, description="Each seed scales the cable by 1 ± this")
    settle: float = Field(1.0, ge=0, le=10, description="Time with no force before the episode, s")
    goal: Literal["near", "anywhere"] = Field("near", description="By goal_offset, or in any forward direction")
    goal_forward: float = Field(0.3, ge=-1, le=0.95, description="The least x component of that direction")
    goal_range: tuple[Share, Share] = Field((0.6, 0.9), description="How far along it, in free lengths")
    goal_offset: tuple[Offset, Offset, Offset] = Field((0.06, 0.05, 0.04), description="From the settled tip, m")
    goal_jitter: float = Field(0.005, ge=0, le=100, description="Each seed moves the goal by ± this on each axis, m")
    goal_reach: float = Field(0.98, gt=0, le=1, description="A goal lies within this share of the free length")
    tolerance: float = Field(0.025, gt=0, le=100, description="The goal's radius, m")
    workspace: float = Field(1.1, gt=0, description="The tip stays within this many lengths of the anchor")
    force_limit: float = Field(2.0, gt=0, le=1e4, description="N")
    delay: int = Field(0, ge=0, le=50, description="How many control steps late an action takes effect")
    position_noise: float = Field(0.0, ge=0, le=1, description="On each observed position, m")
    velocity_noise: float = Field(0.0, ge=0, le=100, description="On the observed velocity, m/s")

    progress_weight: float = Field(1.0, ge=0, le=1e6, description="Reward for coming closer, 1/m")
    effort_weight: float = Field(0.001, ge=0, le=1e6, description="Penalty on force, 1/(N²·s)")

    @property
    def material(self) -> Material:
        return Material(*(getattr(self, name) for name in Material._fields))

    @model_validator(mode="after")
    def _check_cable(self) -> Self:
        if self.self_contact == "simulate" and self.engine != "mujoco":
            raise ValueError('self_contact="simulate" needs engine="mujoco"')
        if self.device == "cuda" and self.engine != "warp":
            raise ValueError('device="cuda" needs engine="warp"')
        if self.goal == "anywhere" and not self.goal_range[0] <= self.goal_range[1] <= self.goal_reach:
            raise ValueError("goal_range must rise, and stay within goal_reach")
        if (
            self.goal == "near"
            and np.linalg.norm(np.maximum(np.abs(self.goal_offset) - self.goal_jitter, 0)) <= self.tolerance
        ):
            raise ValueError("goal_offset, less goal_jitter, must put the goal farther from the tip than tolerance")
        extremes = np.array(list(itertools.product([1 - self.variation, 1 + self.variation], repeat=len(VARIED))))
        check_cable(scaled(self.material, extremes), self.points, self.force_limit, self.timestep, self.control_period)
        return self


class HardCableConfig(CableConfig):
    defaults = {
        "variation": 0.2,
        "tolerance": 0.01,
        "horizon": 3.0,
        "delay": 1,
        "goal": "anywhere",
        "position_noise": 0.001,
        "velocity_noise": 0.02,
        "gain_margin": 1.15,
        "allowed_failures": 0.05,
    }


def scaled(material: Material, scales: Floats) -> Material:
    """A material for each row of `scales`, which has a column for each varied field."""
    return Material(*(np.column_stack([scales, np.ones(len(scales))]) * material).T)
