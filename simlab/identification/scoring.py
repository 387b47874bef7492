"""How well a model predicts a recording: its torques, and its motion under the measured torques."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Floats
from simlab.identification.dataset import WINDOW_STEPS, WINDOW_TIMESTEP, Part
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
}
LEAST_DEVIATION = 0.5
"""N·m: a joint's error is normalised by its torque's standard deviation, or by this if that is less."""


class Forward(NamedTuple):
    """Each is (recordings, samples, joints), and NaN where the simulation failed."""

    position_error: Floats
    velocity_error: Floats
    velocity: Floats

    def metrics(self) -> dict[str, float]:
        return {
            "position_rmse": joint_rmse(self.position_error).max(),
            "velocity_rmse": joint_rmse(self.velocity_error).max(),
            "position_p95": np.percentile(np.abs(self.position_error), 95, axis=(0, 1)).max(),
            "max_speed": np.abs(self.velocity).max(),
        }


def joint_rmse(errors: Floats) -> Floats:
    """For each joint, over (recordings, samples, joints)."""
    return np.sqrt(np.mean(errors**2, axis=(0, 1)))


def torque_metrics(predicted: Floats, measured: Floats) -> dict[str, float]:
    """Pooled over the recordings. Both are (recordings, rows, joints)."""
    errors, deviation = predicted - measured, np.maximum(measured.std(axis=1, keepdims=True), LEAST_DEVIATION)
    variation = np.linalg.norm(measured - measured.mean(axis=(0, 1)))
    return {
        "torque_rmse": joint_rmse(errors).max(),
        "normalized_torque_rmse": joint_rmse(errors / deviation).max(),
        "relative_torque_error": float(np.linalg.norm(errors) / variation) if variation else np.nan,
    }


def simulate(robot: Robot, dynamics: Dynamics, coupling: Floats, parts: Sequence[Part]) -> Forward:
    """Run each window from its measured state under its measured torques, in the model that is exported."""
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
    return Forward(*(each.reshape(len(parts), -1, size) for each in compared))
