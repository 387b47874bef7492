"""What the config of every cable manipulation task has."""

import math
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from simlab.envs.config import Defaults, TaskConfig
from simlab.envs.material import MaterialFile
from simlab.validation import StrictModel

DRIVE_LAG = 0.02
"""How far a gripper's velocity lags behind its command, s."""


class CableMaterial(StrictModel):
    """What a cable is made of. The defaults are a rough fit to a real one."""

    stiffness: float = Field(0.002, ge=1e-5, le=0.1, description="In bending and in twisting, N·m²")
    density: float = Field(0.03, ge=0.003, le=1, description="Mass for each metre, kg/m")
    radius: float = Field(0.003, ge=5e-4, le=0.02, description="m")
    damping: float = Field(0.05, ge=1e-3, le=1, description="As a share of the stiffness, s")
    curvature: tuple[float, float] = Field((0.0, 0.0), description="At rest, downward and to the left, 1/m")
    drag: float = Field(0.0, ge=0, le=10, description="Of the air, on each metre, N·s/m²")


class CableTaskConfig(CableMaterial, TaskConfig):
    """The config of a `CableTask` subclasses this."""

    defaults: ClassVar[Defaults] = {
        "timestep": 0.0025,
        "control_period": 0.05,
        "horizon": 6.0,
        "allowed_failures": 0.1,
    }

    engine: Literal["auto", "warp", "mujoco"] = Field("auto", description="Our kernel, or the reference")
    material: str | None = Field(None, description="A calibrated cable's material.json, or its pack")
    length: float = Field(0.6, ge=0.1, le=5, description="Of the cable, m")
    links: int = Field(24, ge=12, le=64, description="How many rigid links make the cable")

    speed_limit: float = Field(0.25, ge=0.01, le=5, description="Of each axis of a gripper, m/s")
    acceleration_limit: float = Field(2.5, ge=0.01, le=100, description="Of each axis of a gripper, m/s²")
    force_limit: float = Field(20.0, ge=0.1, le=100, description="Of each axis of a gripper, N")
    gripper_mass: float = Field(1.0, ge=0.1, le=10, description="kg")

    stiffness_spread: float = Field(2.0, ge=1, le=4, description="An episode's stiffness is within this factor")
    density_spread: float = Field(0.3, ge=0, le=0.5, description="An episode's density is within this share")
    curvature_spread: float = Field(1.0, ge=0, le=5, description="An episode adds up to this to each curvature, 1/m")
    min_friction: float = Field(0.3, ge=0.05, le=1.5, description="Between the cable and a fixture")
    max_friction: float = Field(0.8, ge=0.05, le=1.5, description="Between the cable and a fixture")
    position_noise: float = Field(0.001, ge=0, le=0.1, description="Standard deviation of an observed point, m")

    rest_speed: float = Field(0.02, gt=0, le=1000, description="The cable is at rest if no point is faster, m/s")
    tension_limit: float = Field(10.0, gt=0, le=1000, description="A stronger pull on the gripper fails, N")

    def made_of(self, material: MaterialFile) -> Self:
        """With the material's numbers in place of its name. Those of them that were given too stay as they are,
        unless all were, as in a stored config: the material would then count for nothing.
        """
        names = CableMaterial.model_fields.keys()
        taken = material.model_dump(include=set(names - self.model_fields_set or names))
        return self.check(self.plain() | taken | {"material": None}, "with this material")

    @model_validator(mode="after")
    def _check_physics(self) -> Self:
        link = self.length / self.links
        if self.min_friction > self.max_friction:
            raise ValueError(f"min_friction {self.min_friction:g} is more than max_friction {self.max_friction:g}")
        if link < 2 * self.radius:
            raise ValueError(f"links of {link:.3g} m are shorter than the cable is thick; use fewer links")
        if max(map(abs, self.curvature)) * self.length > 4:
            raise ValueError(
                "the curvature coils the cable by over 4 rad, and a cable does not touch itself here; "
                "give a smaller curvature or length"
            )
        lightest, softest = self.density * (1 - self.density_spread), self.stiffness / self.stiffness_spread
        # Under tension T, the links' zigzag is stable while T·step² < inertia + resistance·step.
        inertia, resistance = lightest * link**2 / 3, 16 * self.damping * softest / link**2
        taut = (resistance + math.sqrt(resistance**2 + 4 * self.tension_limit * inertia)) / (2 * self.tension_limit)
        longest = {
            "the drives are": DRIVE_LAG / 2,
            "the drag is": lightest / (4 * self.drag) if self.drag else math.inf,
            "so soft a cable, at tension_limit, is": taut,
        }
        what = min(longest, key=longest.__getitem__)
        if self.timestep > longest[what]:
            raise ValueError(f"timestep must be at most {longest[what]:.3g} s, or {what} unstable")
        return self
