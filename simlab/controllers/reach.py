"""Controllers that pull a tip to a target."""

from typing import Any, ClassVar

import numpy as np

from simlab.arrays import Bools, Floats, within_unit_ball
from simlab.controllers.controller import Controller
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.task import Task


class ProportionalDerivative(Controller):
    """F = kp·(target − tip) − kd·velocity + (0, 0, bias)."""

    needs: ClassVar[tuple[str, ...]] = ("tip_position", "tip_velocity", "target", "force")

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        return Parameters(
            Parameter("kp", 10.0, 0, 60, "N/m"),
            Parameter("kd", 0.25, 0, 1, "N·s/m"),
            Parameter("bias", 0.1, -0.5, 1, "N"),
        )

    def __call__(self, observations: Floats) -> Floats:
        seen, kp, kd = self.task.observation.split(observations), self.values["kp"], self.values["kd"]
        force = kp[:, None] * (seen["target"] - seen["tip_position"]) - kd[:, None] * seen["tip_velocity"]
        force[:, 2] += self.values["bias"]
        return within_unit_ball(force / self.task.control_bounds["force"])


class Release(ProportionalDerivative):
    """`pd` until the tip is first seen in the goal, then no force."""

    needs = (*ProportionalDerivative.needs, "goal_radius")
    released: Bools | bool = False

    def __call__(self, observations: Floats) -> Floats:
        seen = self.task.observation.split(observations)
        distance = np.linalg.norm(seen["target"] - seen["tip_position"], axis=1, keepdims=True)
        self.released = self.released | (distance <= self.task.control_bounds["goal_radius"])
        return np.where(self.released, 0.0, super().__call__(observations))


class ProportionalIntegralDerivative(Controller):
    """`pd`, plus ki·∫(target − tip) dt, less `lead` times the last force, which makes up for a delay."""

    needs = ("tip_position", "tip_velocity", "target", "last_action", "force")
    integral: Floats | float = 0.0

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        return Parameters(
            Parameter("kp", 3.0, 0, 20, "N/m"),
            Parameter("ki", 5.0, 0, 60, "N/(m·s)"),
            Parameter("kd", 0.1, 0, 0.5, "N·s/m"),
            Parameter("bias", 0.1, -0.5, 1, "N"),
            Parameter("lead", 0.0, -1, 1),
            Parameter("windup", 0.1, 0.005, 1, "m", logarithmic=True),
        )

    def __call__(self, observations: Floats) -> Floats:
        seen, clock = self.task.observation.split(observations), self.task.clock
        kp, ki, kd, bias, lead, windup = (value[:, None] for value in self.values.values())
        error = seen["target"] - seen["tip_position"]
        # Far from the goal, only `windup` of the error is summed, lest the sum overshoot.
        self.integral = self.integral + windup * within_unit_ball(error / windup) * clock.control_period
        force = kp * error + ki * self.integral - kd * seen["tip_velocity"] + bias * [0, 0, 1]
        return within_unit_ball(force / self.task.control_bounds["force"] - lead * seen["last_action"])
