"""JointTracking: position drives follow a reference, under gravity. The Panda and the Allegro are configs of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.envs.assets import Assets, FileField
from simlab.envs.layout import Layout
from simlab.envs.plots import Plot
from simlab.envs.task import Gate, Score, Start
from simlab.envs.tasks.pooling import PooledError
from simlab.envs.tasks.robot_configs import AllegroConfig, JointTrackingConfig, PandaConfig
from simlab.envs.tasks.robot_setup import drive_gains, make_reference, make_robot, peak_speed, per_joint, read_reference
from simlab.envs.tasks.tracking import VELOCITY_WEIGHT, Tracking
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics.engine import Engine
from simlab.physics.robots.drives import make_driven_robot
from simlab.physics.robots.loading import BUILT_IN, read_robot
from simlab.physics.scene import Scene


class JointTracking(Tracking[JointTrackingConfig]):
    """Tune the drives of your own robot to follow your own joint log."""

    Config = JointTrackingConfig
    files = {"model": FileField(".xml", BUILT_IN), "reference": FileField(".npz")}
    training_seeds = 4
    engine_tolerance = 1e-4
    signals = ("position", "velocity")

    def __init__(self, name: str, config: JointTrackingConfig, assets: Assets) -> None:
        super().__init__(name, config, assets)
        self.robot = make_robot(config, assets)
        self.reference, self.labels = make_reference(config, assets, self.robot)
        self.clock = self.clock._replace(horizon_steps=len(self.reference.offsets) - 1)
        self.action_size = size = len(self.robot.joints)
        self.observation = Layout(position=size, velocity=size, reference=size, reference_velocity=size)
        self.tuned, self.model_parameters = drive_gains(config, self.robot, self.reference.home)
        self._largest_scale = self.reference.largest_scale(self.robot.low, self.robot.high)
        self._torque_limit = per_joint(config.torque_limit or np.inf, self.robot, "torque_limit")
        self._error = PooledError("error", size, self.clock.action_steps, self.clock.horizon_steps)
        self.memory = Layout(scale=size, velocity_squares=(), max_speed=(), final_error=(), **self._error.memory)

        max_speed = config.max_speed or 2 * peak_speed(self.reference, config.timestep)
        if max_speed < 1e-6:
            raise BadInput("the reference never moves, so it sets no gate on speed; give max_speed")
        distance, speed = self.robot.unit("rad"), self.robot.unit("rad/s")
        self.gates = (
            Gate("rmse", config.rmse, distance),
            Gate("p95", config.p95, distance),
            Gate("max_speed", max_speed, speed),
        )
        joints = tuple(self.robot.joints)
        self.plots = (
            Plot(signal="error", title="Each joint's error", unit=distance, limit=config.p95, series=joints),
            Plot(signal="speed", title="The fastest joint's speed", unit=speed),
        )

    @classmethod
    def read_file(cls, field: str, path: Path, config: JointTrackingConfig, assets: Assets) -> bytes:
        return read_robot(path) if field == "model" else read_reference(path, make_robot(config, assets))

    def make_engine(self, size: int, threads: int) -> Engine:
        spec, gains = self.robot.spec(), {gain.name: gain.start for gain in self.model_parameters}
        if self.config.torque_limit is not None:
            for name, limit in zip(self.robot.joints, self._torque_limit, strict=True):
                spec.joint(name).actfrclimited, spec.joint(name).actfrcrange = True, (-limit, limit)
        return make_driven_robot(self.config.engine, spec, self.config.timestep, gains, size, threads)

    def begin(self, worlds: Worlds, start: Start) -> None:
        variation = self.config.variation
        drawn = [rng.uniform(1 - variation, 1 + variation, self.action_size) for rng in start.rngs]
        worlds["scale"] = np.minimum(drawn, self._largest_scale)
        worlds.set_model(start.parameters)
        worlds.place(self.reference.home)

    def act(self, worlds: Worlds, actions: Floats) -> Floats:
        targets = self.reference.position(_steps(worlds, 1, self.clock.action_steps + 1), worlds["scale"])
        return targets + self.config.max_offset * actions.clip(-1, 1)[:, None]

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        position, velocity, scale = signals["position"], signals["velocity"], worlds["scale"]
        steps = _steps(worlds, 1 - position.shape[1], 1)
        errors = np.abs(position - self.reference.position(steps, scale))
        velocity_errors = (velocity - self.reference.velocity(steps, scale)).reshape(len(steps), -1)
        worst = errors.max(axis=2)
        worlds["velocity_squares"] += np.vecdot(velocity_errors, velocity_errors)
        worlds["max_speed"] = np.maximum(worlds["max_speed"], np.abs(velocity).max(axis=(1, 2)))
        if np.count_nonzero(in_dwell := steps > self.clock.horizon_steps - self.clock.dwell_steps):
            worlds["final_error"] = np.maximum(worlds["final_error"], np.where(in_dwell, worst, 0).max(axis=1))
        return Score({"tracking": -self._error.add(worlds, errors)}, worst <= self.config.p95)

    def observe(self, worlds: Worlds) -> Sequence[Floats]:
        wanted_velocity = self.reference.velocity(worlds["steps"][:, None], worlds["scale"])[:, 0]
        return worlds.read("position"), worlds.read("velocity"), self._wanted(worlds), wanted_velocity

    def metrics(self, worlds: Worlds) -> dict[str, Floats]:
        return {
            "rmse": self._error.rmse(worlds),
            "p95": self._error.p95(worlds),
            "max_speed": worlds["max_speed"],
            "velocity_rmse": np.sqrt(worlds["velocity_squares"] / (worlds["steps"] * self.action_size)),
            "final_error": np.where(np.isnan(worlds["max_speed"]), np.nan, worlds["final_error"]),
        }

    def gate_shares(self, metrics: dict[str, Floats]) -> list[Floats]:
        return [*super().gate_shares(metrics), metrics["final_error"] / self.config.p95]

    def stiffness(self, worlds: Worlds) -> Floats:
        gains, least = worlds.get_model(), self.model_parameters["kp"].low
        return np.log((gains["kp"] + gains["kd"] / VELOCITY_WEIGHT) / least).mean(axis=1)

    def inaccuracy(self, metrics: dict[str, Floats]) -> Floats:
        return metrics["rmse"] + VELOCITY_WEIGHT * metrics["velocity_rmse"]

    def scene(self, worlds: Worlds) -> Scene:
        return self.robot.scene(worlds.read("position"), self._wanted(worlds))

    def plotted(self, worlds: Worlds) -> dict[str, Floats]:
        speed = np.abs(worlds.read("velocity")).max(axis=1, keepdims=True)
        return {"error": np.abs(worlds.read("position") - self._wanted(worlds)), "speed": speed}

    def limits(self, config: dict[str, Any]) -> dict[str, Any]:
        of_training = {"objective", "spare", "start_gains", "kp_bounds", "kd_bounds"}
        fixed = {name: value for name, value in config.items() if name not in of_training}
        return fixed | {"variation": {"low": 0.0, "high": self.config.variation}}

    def _wanted(self, worlds: Worlds) -> Floats:
        return self.reference.position(worlds["steps"][:, None], worlds["scale"])[:, 0]


class PandaTracking(JointTracking):
    """Tune a Panda arm's drives to follow a smooth move."""

    Config = PandaConfig


class AllegroTracking(JointTracking):
    """Tune an Allegro hand's drives to close its fingers."""

    Config = AllegroConfig
    budget = 224


def _steps(worlds: Worlds, first: int, stop: int) -> Ints:
    """Physics steps, counted from each world's present one."""
    return worlds["steps"][:, None] + np.arange(first, stop)
