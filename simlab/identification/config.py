"""Identification's config, and the arm that it names."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from simlab.envs.assets import Assets
from simlab.envs.config import ProblemConfig, Revision
from simlab.identification.arm import arm_of, as_it_came
from simlab.identification.dataset import Gravity
from simlab.identification.dynamics import Dynamics
from simlab.identification.regressor import link_names
from simlab.physics.robots.loading import built_in_robot
from simlab.physics.robots.robot import Robot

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
    gravity: Gravity | Literal["fit"] | None = Field(
        None, description="m/s², in the axes of the model's world, or \"fit\" for its direction; by default the model's"
    )
    torques_lack_gravity: bool = Field(False, description="Whether a controller took gravity off the logged torques")
    placeholder_masses: bool = Field(False, description="Whether the model's masses say nothing of the real ones")

    relative_torque_error: Limit = Field(0.2, description="Gate on the residual, over the torque's variation")
    joint_torque_error: Limit = Field(0.6, description="Gate on the same for each joint that moves")
    torque_rmse: Limit | None = Field(None, description="Gate on the worst joint, N·m")
    normalized_torque_rmse: Limit | None = Field(None, description="Gate on that, over the joint's standard deviation")
    position_rmse: Limit | None = Field(None, description="Gate on the forward check, rad")
    velocity_rmse: Limit | None = Field(None, description="Gate on the forward check, rad/s")
    position_p95: Limit | None = Field(None, description="Gate on the forward check, rad")
    max_speed: Limit | None = Field(None, description="Gate on the forward check, rad/s")
    revision: Revision = Field(2, le=2)
    """Revision 1 has no `joint_torque_error`."""

    def renamed_assets(self) -> set[str]:
        return {"log"} if self.revision == 1 and self.log else set()

    def log_options(self) -> dict[str, Any]:
        """Those that say how to read the logs, where they are not the defaults."""
        names = {"gravity", "torques_lack_gravity", "placeholder_masses"}
        return self.model_dump(mode="json", include=names, exclude_defaults=True)

    @model_validator(mode="after")
    def _check_gravity(self) -> Self:
        if self.gravity == "fit" and self.torques_lack_gravity:
            raise ValueError("gravity cannot be fitted to torques that lack it; give its three numbers")
        return self


def make_arm(config: IdentificationConfig, assets: Assets, gravity: tuple[float, ...] | None = None) -> Robot:
    """Under this `gravity`, or else the config's, or else the model's."""
    xml = assets[config.model] if config.model in assets else built_in_robot(config.model)
    return arm_of(xml, config.joints, gravity or (None if config.gravity == "fit" else config.gravity))


def known_dynamics(config: IdentificationConfig, robot: Robot) -> Dynamics | None:
    """The model as it came, unless its masses are placeholders, or its file has none for most links."""
    links = link_names(robot)
    made_up = 2 * sum(link in robot.changes.placeholders for link in links) > len(links)
    return None if config.placeholder_masses or made_up else as_it_came(robot)
