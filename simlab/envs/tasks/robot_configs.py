"""The config of JointTracking, and the two robots that are configs of it."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from simlab.envs.config import Defaults
from simlab.envs.tasks.tracking import TrackingConfig

Number = Annotated[float, Field(ge=-1e9, le=1e9)]
Gain = Annotated[float, Field(ge=0, le=1e9)]
Positive = Annotated[float, Field(gt=0, le=1e9)]

PANDA_HOME = (0.0, -0.5, 0.0, -1.7, 0.0, 1.3, -0.6)


class JointTrackingConfig(TrackingConfig):
    """A field left as None follows from the model or the reference."""

    defaults: ClassVar[Defaults] = {"objective": "accurate"}

    engine: Literal["auto", "warp", "mujoco", "newton"] = Field("auto", description="The physics engine")

    model: str = Field("panda", description='An MJCF or URDF file, "panda" or "allegro"')
    joints: tuple[str, ...] | None = Field(
        None, min_length=1, description="Those to drive; by default those with actuators"
    )
    torque_limit: Positive | tuple[Positive, ...] | None = Field(None, description="N·m, in place of the model's")

    reference: str | None = Field(None, description="A joint log; without one, the motion below is followed")
    home: tuple[Number, ...] | None = Field(None, description="Where that motion starts, rad")
    amplitude: tuple[Number, ...] | None = Field(None, description="How far it goes, rad")
    rise_time: float = Field(2.0, gt=0, le=3600, description="How long it takes, s")
    variation: float = Field(0.2, ge=0, le=1, description="Each seed scales each joint's motion by 1 ± this")
    variant: int = Field(0, ge=0, le=1, description="1 moves 8% farther, and starts from 0.75 kp and 1.25 kd")
    max_offset: float = Field(0.2, ge=0, le=10, description="What a full action adds to the reference, rad")

    kp: Positive | tuple[Positive, ...] | None = Field(
        None, description="The drives' stiffness, one or one a joint, N·m/rad"
    )
    kd: Gain | tuple[Gain, ...] | None = Field(None, description="The drives' damping, N·m·s/rad")
    start_gains: tuple[Gain, Gain] | None = Field(None, description="kp and kd where those are not given")
    kp_bounds: tuple[Positive, Positive] | None = Field(None, description="The least and the most kp")
    kd_bounds: tuple[Gain, Gain] | None = Field(None, description="The least and the most kd")

    rmse: float = Field(0.045, gt=0, description="Gate on the error over all joints and steps, rad")
    p95: float = Field(0.09, gt=0, description="Gate on its 95th percentile, and on every joint in the dwell, rad")
    max_speed: Positive | None = Field(None, description="Gate on any joint's speed, rad/s")

    @classmethod
    def check(cls, values: Any, what: str) -> Self:
        """With a reference, an episode lasts as long as that does, unless `horizon` says less."""
        longest = {"horizon": cls.bounds("horizon")["<="]} if values.get("reference") else {}
        return super().check({**longest, **values}, what)


class PandaConfig(JointTrackingConfig):
    defaults = {
        "objective": "softest",
        "home": PANDA_HOME,
        "amplitude": (0.18, 0.12, -0.15, 0.1, 0.12, -0.12, 0.15),
        "start_gains": (35.0, 0.2),
        "kp_bounds": (1.0, 5000.0),
        "kd_bounds": (0.0, 300.0),
        "max_speed": 4.0,
    }


class AllegroConfig(JointTrackingConfig):
    defaults = {
        "objective": "softest",
        "model": "allegro",
        "home": (0.0, 0.2, 0.3, 0.25) * 3 + (0.6, 0.1, 0.2, 0.25),
        "amplitude": (0.08, 0.45, 0.4, 0.35) * 3 + (0.2, 0.15, 0.35, 0.35),
        "start_gains": (0.12, 0.002),
        "kp_bounds": (0.02, 40.0),
        "kd_bounds": (0.0, 3.0),
        "rmse": 0.055,
        "p95": 0.11,
        "max_speed": 5.0,
    }
