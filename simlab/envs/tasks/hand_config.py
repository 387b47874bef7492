"""The config of HugTracking."""

from typing import Literal

from pydantic import Field

from simlab.envs.tasks.tracking import TrackingConfig
from simlab.recordings.hand.landmarks import RATES
from simlab.recordings.hand.synthetic import BALL_RADIUS

GAINS = {
    "wrist_kp": "N/m",
    "wrist_kd": "N·s/m",
    "finger_kp": "N·m/rad",
    "finger_kd": "N·m·s/rad",
    "finger_effort": "N·m",
}
"""The fields that training tunes, within their ranges, and their units."""


class HandConfig(TrackingConfig):
    engine: Literal["auto", "warp", "mujoco"] = Field("auto", description="The physics engine")

    recording: str | None = Field(
        None, description="A HUG folder, markers or landmarks; without one, a synthetic grasp"
    )
    fps: float | None = Field(None, ge=RATES[0], le=RATES[1], description="For a recording with no clock, frames/s")
    split: Literal["training", "held_out"] = Field("training", description="The part that episodes come from")
    ball_radius: float = Field(BALL_RADIUS, ge=0.005, le=0.15, description="m")
    max_shift: float = Field(0.05, ge=0, le=1, description="What a full action adds to the wrist's position, m")
    max_offset: float = Field(0.2, ge=0, le=1, description="What a full action turns a joint about each axis, rad")

    wrist_kp: float = Field(80.0, ge=20, le=4000, description="The stiffness of the wrist's position, N/m")
    wrist_kd: float = Field(1.0, ge=0, le=150, description="Its damping, N·s/m")
    finger_kp: float = Field(12.0, ge=0.1, le=40, description="The stiffness of a finger's joint, N·m/rad")
    finger_kd: float = Field(0.005, ge=0, le=3, description="Its damping, N·m·s/rad")
    finger_effort: float = Field(0.8, ge=0.02, le=1, description="Its largest torque, N·m")

    wrist_rmse: float = Field(0.03, gt=0, description="Gate on the wrist's distance from its reference, m")
    wrist_p95: float = Field(0.055, gt=0, description="Gate on its 95th percentile, and on it in the dwell, m")
    finger_rmse: float = Field(0.25, gt=0, description="Gate on the angle between finger joints and theirs, rad")
    max_joint_speed: float = Field(40.0, gt=0, description="Gate on any joint's speed, rad/s")
    max_wrist_speed: float = Field(2.0, gt=0, description="Gate on the wrist's speed, m/s")
    max_object_speed: float = Field(4.0, gt=0, description="Gate on the ball's speed, m/s")
