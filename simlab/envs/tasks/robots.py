"""JointTracking: position drives follow a reference, under gravity. The Panda and the Allegro are configs of it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.envs.assets import Assets, FileField
from simlab.envs.layout import Layout
from simlab.envs.plots import Plot
from simlab.envs.task import Gate, Score, Start
from simlab.envs.tasks.joint_errors import SLIDE_SHARE, JointErrors
from simlab.envs.tasks.pooling import PooledError
from simlab.envs.tasks.robot_configs import AllegroConfig, JointTrackingConfig, PandaConfig
from simlab.envs.tasks.robot_gains import drive_gains, extreme_poses
from simlab.envs.tasks.robot_guesses import gain_guesses
from simlab.envs.tasks.robot_saturation import TorqueDemand
from simlab.envs.tasks.robot_setup import (
    make_reference,
    make_robot,
    peak_speeds,
    per_joint,
    read_model,
    read_reference,
    slide_travel,
)
from simlab.envs.tasks.tracking import VELOCITY_WEIGHT, Tracking
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics.engine import Engine
from simlab.physics.model_fields import changed_model
from simlab.physics.robots.drives import make_driven_robot, steady_history, with_drives
from simlab.physics.robots.loading import BUILT_IN
from simlab.physics.robots.sampled_loop import SampledLoop
from simlab.physics.robots.visuals import robot_figure
from simlab.physics.scene import Scene
from simlab.physics.world_kernel import WorldKernel

LEAST_SPEED_GATE = 1.5
"""rad/s or m/s. However slow the reference, a joint moves as it settles under gravity."""
NO_ARMATURE = (
    "The model gives its motors no inertia, as a URDF cannot. Geared motors have much, and it lets a loop be stiffer: "
    "give an MJCF with each joint's `armature`, such as the one that `simlab identify` writes"
)
CALIBRATED = "The model's servos are calibrated: the drives have their delay and offset, and start from their gains"
AIM = WorldKernel("simlab.envs.tasks.robot_kernels:aim", "the robots' task")
LOOK_UP = WorldKernel("simlab.envs.tasks.robot_kernels:look_up", "the robots' task")
SCORE = WorldKernel("simlab.envs.tasks.robot_kernels:score", "the robots' task")


class JointTracking(Tracking[JointTrackingConfig]):
    """Tune the drives of your own robot to follow your own joint log."""

    Config = JointTrackingConfig
    files = {"model": FileField(".xml", BUILT_IN), "reference": FileField(".npz")}
    training_seeds, budget = 4, 256
    engine_tolerance = 1e-4
    signals = ("position", "velocity")

    def __init__(self, name: str, config: JointTrackingConfig, assets: Assets) -> None:
        super().__init__(name, config, assets)
        self.robot = robot = make_robot(config, assets)
        self.reference, labels = make_reference(config, assets, robot)
        self.labels = robot.sentences() + labels + [CALIBRATED] * bool(robot.servos)
        self.horizon_steps = len(self.reference.offsets) - 1
        self.action_size = size = len(robot.joints)
        undriven = len(robot.undriven)
        others = {"undriven_position": undriven, "undriven_velocity": undriven} if undriven else {}
        self.observation = Layout(position=size, velocity=size, reference=size, reference_velocity=size, **others)
        self._driven, self._shape = robot.columns, (size,)
        self._start, self._travel = robot.start_pose(self.reference.home), slide_travel(robot, self.reference)
        self._largest_scale = self.reference.largest_scale(*robot.reach())
        self._torque_limits = robot.torque_limits
        if config.torque_limit is not None:
            self._torque_limits = np.outer(per_joint(config.torque_limit, robot, "torque_limit"), [-1, 1])
        self.tuned, self.model_parameters = drive_gains(config, robot, self._start, self._travel)
        self._offsets = np.array([robot.servos[joint].offset if joint in robot.servos else 0 for joint in robot.joints])
        self._delays = {joint: servo.delay for joint, servo in robot.servos.items() if servo.delay}
        self._at_rest = []
        if self._delays:
            delayed = with_drives(robot.whole.spec(), config.timestep, robot.columns, self._delays).compile()
            self._at_rest = [0 * self._start, steady_history(delayed, self.reference.home + self._offsets)]

        distance, speed = robot.unit("rad"), robot.unit("rad/s")
        self.units = {name: speed if "velocity" in name else distance for name in self.observation.shapes}
        self.units["action"] = f"{config.max_offset:g} {distance}"
        rmse, p95 = Gate("rmse", config.rmse, distance), Gate("p95", config.p95, distance)
        max_speed, self._per_joint = 2 * float(peak_speeds(self.reference, config.timestep).max()), None
        if config.revision > 1:
            max_speed = max(max_speed, LEAST_SPEED_GATE)
            self._per_joint = JointErrors(rmse, p95, self._demand.saturated, self._travel)
        if (max_speed := config.max_speed or max_speed) < 1e-6:
            raise BadInput("the reference never moves, so it sets no gate on speed; give max_speed")
        joint_gates = self._per_joint.gates if self._per_joint else ()
        self.set_gates(rmse, p95, Gate("max_speed", max_speed, speed), *joint_gates)
        self._error = PooledError("error", size, self.action_steps, self.horizon_steps)
        errors = self._error.memory | (self._per_joint.memory if self._per_joint else {})
        self.memory = Layout(scale=size, velocity_squares=(), max_speed=(), final_error=(), **errors)
        self._rules = self.reference._asdict() | {
            **self._error.rules,
            "driven": self._driven,
            "max_offset": config.max_offset,
            "p95": config.p95,
            "joint_p95": self._per_joint.p95 if self._per_joint else np.zeros(0),
            **dict.fromkeys(() if self._per_joint else ("joint_squares", "joint_misses"), np.zeros((0, 0))),
            "before_dwell": self.horizon_steps - self.dwell_steps,
        }
        joints, self.figure = tuple(robot.joints), robot_figure(robot.whole.model, config.model, assets)
        self.units["velocity_rmse"] = speed
        self.units |= dict.fromkeys(("final_error", "joint_rmse", "saturated_rmse"), distance)
        self.plots = (
            Plot(signal="error", title="Each joint's error", unit=distance, limit=config.p95, series=joints),
            Plot(signal="speed", title="The fastest joint's speed", unit=speed),
        )

    @classmethod
    def read_file(cls, field: str, path: Path, config: JointTrackingConfig, assets: Assets) -> bytes:
        return read_model(path, config) if field == "model" else read_reference(path, config, assets)

    def make_engine(self, size: int, threads: int) -> Engine:
        config, robot, spec = self.config, self.robot, self.robot.whole.spec()
        for name, limits in zip(robot.joints, self._torque_limits, strict=True):
            is_limited = bool(np.isfinite(limits).all())
            spec.joint(name).actfrclimited, spec.joint(name).actfrcrange = is_limited, limits if is_limited else (0, 0)
        gains = {gain.name: gain.start for gain in self.model_parameters}
        return make_driven_robot(
            config.engine, spec, config.timestep, gains, size, threads, robot.columns, self._delays
        )

    def make_loop(self, fields: Mapping[str, Floats]) -> SampledLoop:
        robot, rate, delay = self.robot, self.config.loop_rate, self.config.loop_delay
        model, limits = changed_model(robot.whole.model, fields), self._torque_limits
        return SampledLoop(
            model, self._loop_poses, robot.columns, rate, delay, passive=robot.passive, torque_limits=limits
        )

    def loop_gains(self, worlds: Worlds) -> tuple[Floats, Floats]:
        gains = worlds.get_model()
        return gains["kp"], gains["kd"]

    def guesses(self) -> dict[str, Floats]:
        if not self.config.well_damped:
            return {}
        torque, speed = np.abs(self._demand.peaks).max(axis=1), peak_speeds(self.reference, self.config.timestep)
        error = np.minimum(self.config.p95, SLIDE_SHARE * self._travel)
        found = gain_guesses(self.robot, self.loop, torque, speed, error, shared=not np.ndim(self.tuned["kd"].start))
        pairs = zip(self.tuned, found, strict=True)
        return {gain.name: rows if np.ndim(gain.start) else rows.min(axis=1) for gain, rows in pairs}

    def begin(self, worlds: Worlds, start: Start) -> None:
        variation = self.config.variation
        drawn = [rng.uniform(1 - variation, 1 + variation, self.action_size) for rng in start.rngs]
        worlds["scale"] = np.minimum(drawn, self._largest_scale)
        worlds.set_model(start.parameters)
        worlds.place(self._start, *self._at_rest)

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        targets = worlds.scratch("targets", (self.action_steps, self.action_size))
        actions = np.asarray(actions, np.float64).reshape(len(targets), self.action_size)
        worlds.run(AIM, targets.size, self._rules, actions=actions, targets=targets)
        return targets + self._offsets if self.robot.servos else targets

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        position, velocity = np.asarray(signals["position"], np.float64), np.asarray(signals["velocity"], np.float64)
        reward, holding = worlds.scratch("reward", ()), worlds.scratch("holding", position.shape[1:2], bool)
        self._error.check(worlds, position.shape)
        worlds.run(
            SCORE, 2 * position.size, self._rules, position=position, velocity=velocity, reward=reward, holding=holding
        )
        self._error.make_room(worlds)
        return Score({"tracking": reward.copy()}, holding)

    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        wanted, wanted_velocity = self._wanted(worlds)
        position, velocity = worlds.read("position"), worlds.read("velocity")
        if not len(others := self.robot.undriven):
            return position, velocity, wanted, wanted_velocity
        driven = position[:, self._driven], velocity[:, self._driven]
        return *driven, wanted, wanted_velocity, position[:, others], velocity[:, others]

    def tracking_metrics(self, worlds: Worlds) -> dict[str, Floats]:
        return {
            "rmse": self._error.rmse(worlds),
            "p95": self._error.p95(worlds),
            "max_speed": worlds["max_speed"],
            "velocity_rmse": np.sqrt(worlds["velocity_squares"] / (worlds["steps"] * self.action_size)),
            "final_error": np.where(np.isnan(worlds["max_speed"]), np.nan, worlds["final_error"]),
        } | (self._per_joint.metrics(worlds) if self._per_joint else {})

    def gate_shares(self, metrics: dict[str, Floats]) -> list[Floats]:
        return [*super().gate_shares(metrics), metrics["final_error"] / self.config.p95]

    def stiffness(self, worlds: Worlds) -> Floats:
        gains, least = worlds.get_model(), self.model_parameters["kp"].low
        return np.log((gains["kp"] + gains["kd"] / VELOCITY_WEIGHT) / least).mean(axis=1)

    def inaccuracy(self, metrics: dict[str, Floats]) -> Floats:
        return metrics["rmse"] + VELOCITY_WEIGHT * metrics["velocity_rmse"]

    def explain(self, metrics: dict[str, Floats]) -> list[str]:
        if not self._per_joint:
            return []
        causes = self._demand.sentences()
        if np.isfinite(errors := metrics["joint_rmse"]).any():
            joint = int(metrics["worst_joint"][np.nanargmax(errors)])
            causes.append(f"The joint that tracks worst is {self.robot.joints[joint]}")
        if self._demand.saturated.any() and np.any(metrics["saturated_rmse"] > self.config.rmse):
            return causes  # no gains would help
        lacks_armature = self.config.well_damped and not self.robot.whole.model.dof_armature.any()
        return causes + super().explain(metrics) + [NO_ARMATURE] * lacks_armature

    def scene(self, worlds: Worlds) -> Scene:
        position, wanted = worlds.read("position"), self._wanted(worlds)[0]
        ghost = position + (wanted - position[:, self._driven]) @ self.robot.ratios.T
        ghost[:, self._driven] = wanted
        return {("body", "poses"): self.figure.poses(position), ("reference", "poses"): self.figure.poses(ghost)}

    def plotted(self, worlds: Worlds) -> dict[str, Floats]:
        speed = np.abs(worlds.read("velocity")[:, self._driven]).max(axis=1, keepdims=True)
        return {"error": np.abs(worlds.read("position")[:, self._driven] - self._wanted(worlds)[0]), "speed": speed}

    def limits(self, config: dict[str, Any]) -> dict[str, Any]:
        of_training = {"start_gains", "kp_bounds", "kd_bounds"}
        fixed = {name: value for name, value in super().limits(config).items() if name not in of_training}
        return fixed | {"variation": {"low": 0.0, "high": self.config.variation}}

    @cached_property
    def _loop_poses(self) -> Floats:
        return extreme_poses(self.robot, self._farthest_motion())

    @cached_property
    def _demand(self) -> TorqueDemand:
        return TorqueDemand(self.robot, self._farthest_motion(), self.config.timestep, self._torque_limits)

    def _farthest_motion(self) -> Floats:
        """(steps, driven): the reference at the largest scale that a seed can give each joint."""
        return self.reference.home + self.reference.offsets * np.minimum(1 + self.config.variation, self._largest_scale)

    def _wanted(self, worlds: Worlds) -> tuple[Floats, Floats]:
        """The reference's position and velocity."""
        position, velocity = worlds.scratch("wanted", self._shape), worlds.scratch("wanted_velocity", self._shape)
        worlds.run(LOOK_UP, position.size, self._rules, position=position, velocity=velocity)
        return position, velocity


class PandaTracking(JointTracking):
    """Tune a Panda arm's drives to follow a smooth move."""

    Config = PandaConfig


class AllegroTracking(JointTracking):
    """Tune an Allegro hand's drives to close its fingers."""

    Config = AllegroConfig
    budget = 160
