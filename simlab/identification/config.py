"""Identification's config, and the arm and the logs that it names."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from simlab.envs.assets import Assets
from simlab.envs.config import ProblemConfig
from simlab.files import PathLike
from simlab.identification.arm import arm_of
from simlab.identification.study import Study, prepare
from simlab.physics.robots.loading import built_in_robot
from simlab.physics.robots.robot import Robot
from simlab.recordings.joints import read_joint_log

PANDA_GATES = {
    "torque_rmse": 0.5,
    "normalized_torque_rmse": 0.5,
    "position_rmse": 0.025,
    "velocity_rmse": 0.5,
    "position_p95": 0.05,
    "max_speed": 5.0,
}

Limit = Annotated[float, Field(gt=0)]


class IdentificationConfig(ProblemConfig):
    """A gate left as None is the Panda's for the model "panda", and is only reported for any other."""

    defaults = {"budget": 60}

    engine: Literal["mujoco", "newton"] = Field("mujoco", description="Whose inverse dynamics make the regressor")
    model: str = Field("panda", description='An MJCF or URDF file, or "panda"')
    joints: tuple[str, ...] | None = Field(
        None, min_length=1, description="Those to identify; by default all but fingers"
    )
    log: str | None = Field(None, description="A joint log with torques; without one, the recordings are synthetic")
    cutoff: float = Field(4.0, ge=0, le=1e4, description="Of the low-pass filter, Hz; 0 for a log that needs none")

    relative_torque_error: Limit = Field(0.2, description="Gate on the residual, over the torque's variation")
    torque_rmse: Limit | None = Field(None, description="Gate on the worst joint, N·m")
    normalized_torque_rmse: Limit | None = Field(None, description="Gate on that, over the joint's standard deviation")
    position_rmse: Limit | None = Field(None, description="Gate on the forward check, rad")
    velocity_rmse: Limit | None = Field(None, description="Gate on the forward check, rad/s")
    position_p95: Limit | None = Field(None, description="Gate on the forward check, rad")
    max_speed: Limit | None = Field(None, description="Gate on the forward check, rad/s")


def make_arm(config: IdentificationConfig, assets: Assets) -> Robot:
    return arm_of(assets[config.model] if config.model in assets else built_in_robot(config.model), config.joints)


def read_study(
    robot: Robot,
    config: IdentificationConfig,
    logs: Sequence[PathLike],
    tests: Sequence[PathLike],
    progress: Callable[[str, float], None] = lambda stage, share: None,
) -> Study:
    """`progress` hears what is being done, and the share of it that is."""
    prepared = []
    for path in [*logs, *tests]:  # one at a time, so that only one is ever held at its full rate
        log = read_joint_log(path, robot.joints, partial(progress, f"Reading {Path(path).name}"))
        progress(f"Filtering {Path(path).name}", 0)
        prepared.append(prepare(log, robot, config.cutoff))
        del log
    progress("Building the regressor", 0)
    return Study(robot, config.engine, prepared[: len(logs)], prepared[len(logs) :])
