"""Identification as a registered task: its config, and how its files are read."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from simlab.envs.assets import Assets, FileField
from simlab.envs.plots import Plot
from simlab.envs.task import Gate
from simlab.errors import BadInput
from simlab.files import PathLike
from simlab.identification.arm import arm_of, longest_link
from simlab.identification.bounds import PANDA_TORQUE, Bounds
from simlab.identification.dataset import dataset_from
from simlab.identification.diagnosis import cautions
from simlab.identification.dynamics import link_bodies
from simlab.identification.problem import Identification
from simlab.identification.regressor import coefficient_names
from simlab.identification.scoring import UNITS
from simlab.identification.study import Study, prepare
from simlab.identification.synthetic import synthetic_dataset
from simlab.physics.robots.loading import BUILT_IN, built_in_robot, read_robot
from simlab.physics.robots.robot import Robot
from simlab.recordings.joints import read_joint_log
from simlab.tuning.problem import ProblemSpec
from simlab.tuning.trials import Trials, TrialsConfig

PANDA_GATES = {
    "torque_rmse": 0.5,
    "normalized_torque_rmse": 0.5,
    "position_rmse": 0.025,
    "velocity_rmse": 0.5,
    "position_p95": 0.05,
    "max_speed": 5.0,
}

Limit = Annotated[float, Field(gt=0)]


class IdentificationConfig(TrialsConfig):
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


class ArmIdentification(Trials[IdentificationConfig]):
    """Fit an arm's masses, inertias, frictions, biases and armatures to recorded torques."""

    Config = IdentificationConfig
    files = {"model": FileField(".xml", BUILT_IN), "log": FileField(".npz")}
    metric_names = tuple(UNITS)
    engine_tolerance = 1e-4

    def __init__(self, name: str, config: IdentificationConfig, assets: Assets) -> None:
        self.robot = robot = make_arm(config, assets)
        self.dataset = None
        if config.log is not None:
            self.dataset = dataset_from(assets[config.log], robot.joints, len(coefficient_names(robot)))
            if self.dataset.about.cutoff != config.cutoff:
                raise BadInput(f"the log's rows were filtered at {self.dataset.about.cutoff:g} Hz; give its file again")
        self.bounds = Bounds(len(link_bodies(robot.model)), len(robot.joints))
        if config.model != "panda":
            peak = self.dataset.about.peak_torque if self.dataset else PANDA_TORQUE
            self.bounds = Bounds.scaled(*self.bounds[:2], longest_link(robot), peak)
        super().__init__(name, config, assets, self.bounds.parameters())

        usual = PANDA_GATES if config.model == "panda" else {}
        limits = {metric: getattr(config, metric) or usual.get(metric) for metric in UNITS}
        self.gates = [Gate(metric, limit, robot.unit(UNITS[metric])) for metric, limit in limits.items() if limit]
        unit = robot.unit("N·m")
        self.plots = [Plot(signal="error", title="Each joint's torque error", unit=unit, series=tuple(robot.joints))]

    @classmethod
    def read_file(cls, field: str, path: Path, config: IdentificationConfig, assets: Assets) -> bytes:
        if field == "model":
            return read_robot(path)
        study = read_study(make_arm(config, assets), config, [path], [])
        return study.dataset(config.cutoff, cautions(study)).to_bytes()

    def make_problem(self, spec: ProblemSpec, threads: int | None) -> Identification:
        config, seed = self.config, spec.training_seeds[0]
        dataset = self.dataset or synthetic_dataset(self.robot, config.engine, config.cutoff, seed)
        return Identification(spec, self, self.robot, dataset, self.bounds)

    def limits(self) -> dict[str, Any]:
        return super().limits() | {"logs": self.dataset.about.logs if self.dataset else None}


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
