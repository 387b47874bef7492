"""How well a model predicts a recording: its torques, and its motion under the measured torques."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.identification.dataset import STILL_RANGE, WINDOW_STEPS, WINDOW_TIMESTEP, Part
from simlab.identification.dynamics import Dynamics, set_dynamics
from simlab.physics.engine import place
from simlab.physics.mujoco_engine import MujocoEngine, MujocoModel, Signal
from simlab.physics.robots.robot import Robot

UNITS = {
    "torque_rmse": "N·m",
    "normalized_torque_rmse": "",
    "relative_torque_error": "",
    "position_rmse": "rad",
    "velocity_rmse": "rad/s",
    "position_p95": "rad",
    "max_speed": "rad/s",
    "joint_torque_error": "",
}
LEAST_DEVIATION = 0.5
"""N·m: a joint's error is normalised by its torque's standard deviation, or by this if that is less."""


class FitOutcome(NamedTuple):
    """A model on some motion. Each is (samples, joints): of the scored rows, then of the forward check's steps."""

    times: Floats
    """(samples,)"""
    position: Floats
    measured: Floats
    predicted: Floats
    position_error: Floats
    """This and the next two are NaN where the simulation failed."""
    velocity_error: Floats
    velocity: Floats

    def metrics(self, deviation: Floats) -> dict[str, float]:
        """`deviation` is that of each joint's training torque."""
        return self.torque_metrics(deviation) | {
            "position_rmse": joint_rmse(self.position_error).max(),
            "velocity_rmse": joint_rmse(self.velocity_error).max(),
            "position_p95": np.percentile(np.abs(self.position_error), 95, axis=0).max(),
            "max_speed": np.abs(self.velocity).max(),
        }

    def torque_metrics(self, deviation: Floats) -> dict[str, float]:
        errors, variation = self.predicted - self.measured, np.linalg.norm(self.measured - self.measured.mean(axis=0))
        return {
            "torque_rmse": joint_rmse(errors).max(),
            "normalized_torque_rmse": joint_rmse(errors / np.maximum(self.measured.std(axis=0), LEAST_DEVIATION)).max(),
            "relative_torque_error": float(np.linalg.norm(errors) / variation) if variation else np.nan,
            "joint_torque_error": self.joint_errors(deviation).max(),
        }

    def joint_errors(self, deviation: Floats) -> Floats:
        """Each joint's error over its torque's standard deviation, here or in training; 0 for a still joint."""
        scale = np.maximum(np.maximum(self.measured.std(axis=0), deviation), 1e-6 * np.abs(self.measured).max() + 1e-12)
        return joint_rmse(self.predicted - self.measured) / scale * (np.ptp(self.position, axis=0) >= STILL_RANGE)


def pooled(outcomes: Iterable[FitOutcome]) -> FitOutcome:
    return FitOutcome(*map(np.concatenate, zip(*outcomes, strict=True)))


def torque_deviation(parts: Sequence[Part]) -> Floats:
    """Each joint's standard deviation."""
    return np.concatenate([part.rows.torque for part in parts]).std(axis=0)


def joint_rmse(errors: Floats) -> Floats:
    return np.sqrt(np.mean(errors**2, axis=0))


def simulate(robot: Robot, dynamics: Dynamics, coupling: Floats, parts: Sequence[Part]) -> Floats:
    """Run each window from its measured state under its measured torques, in the model that is exported.

    Gives (parts, 3, steps, joints): the errors in position and in velocity, and the velocity.
    """
    spec = robot.spec()
    spec.option.timestep, spec.option.integrator = WINDOW_TIMESTEP, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    set_dynamics(spec, robot.joints, dynamics, coupling)
    spec.option.disableflags = mujoco.mjtDisableBit.mjDSBL_LIMIT | mujoco.mjtDisableBit.mjDSBL_CONTACT
    for joint in spec.joints:
        joint.actfrclimited = False
        spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=joint.name)

    position, velocity, torque = np.concatenate([part.windows for part in parts], axis=1)
    signals, worlds, size = {"position": Signal("qpos"), "velocity": Signal("qvel")}, slice(None), len(robot.joints)
    engine = MujocoEngine(MujocoModel(spec.compile(), signals), len(position))
    place(engine, worlds, position[:, 0], velocity[:, 0])
    found = engine.advance(worlds, torque[:, :-1], WINDOW_STEPS, list(signals)).signals
    compared = found["position"] - position[:, 1:], found["velocity"] - velocity[:, 1:], found["velocity"]
    return np.stack([each.reshape(len(parts), -1, size) for each in compared], axis=1)
