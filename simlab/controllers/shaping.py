"""Scripted controllers that move a cable's two ends towards a shape."""

from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.controllers.controller import Controller
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.task import Task


class Bend(Controller):
    """Each gripper goes to its end of the shape, and also follows the errors of the other points.

    A point counts less the farther along the cable it is from the gripper, at the rate `rigidity`. The errors
    count for `fade` seconds or so, after which only the ends do.
    """

    needs = ("points", "shape", "speed")
    time = 0.0

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        return Parameters(
            Parameter("end_gain", 2.54, 0.2, 12, "1/s"),
            Parameter("shape_gain", 19.7, -10, 60, "1/s"),
            Parameter("rigidity", 1.3, 0, 10),
            Parameter("fade", 0.0693, 0.03, 10, "s", logarithmic=True),
        )

    def __call__(self, observations: Floats) -> Floats:
        seen = self.task.observation.split(observations)
        end_gain, shape_gain, rigidity, fade = (value[:, None] for value in self.values.values())
        errors = seen["shape"] - seen["points"][:, :, :2]
        along, velocities = np.linspace(0, 1, errors.shape[1]), []
        for end, away in ((-1, 1 - along), (0, along)):
            weights = np.exp(-rigidity * away)[:, :, None]
            rest = np.sum(weights * errors, axis=1) / np.sum(weights, axis=1) - errors[:, end]
            velocities.append(end_gain * errors[:, end] + shape_gain * np.exp(-self.time / fade) * rest)
        self.time = self.time + self.task.clock.control_period
        return np.clip(np.concatenate(velocities, axis=1) / self.task.control_bounds["speed"], -1, 1)


class Carry(Controller):
    """Pull the cable almost straight, and carry it to the shape's centre."""

    needs = ("gripper", "shape", "speed", "cable_length")

    def __call__(self, observations: Floats) -> Floats:
        seen, bounds = self.task.observation.split(observations), self.task.control_bounds
        centre, half = np.mean(seen["shape"], axis=1), np.array([0.499 * bounds["cable_length"], 0])
        ends = np.concatenate([centre + half, centre - half], axis=1)
        return np.clip(2 * (ends - seen["gripper"]) / bounds["speed"], -1, 1)
