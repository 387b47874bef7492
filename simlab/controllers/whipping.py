"""Scripted controllers that swing a hanging cable at a target."""

from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.controllers.controller import Controller
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.task import Task


class Swing(Controller):
    """Pump the swing towards the target, damp it across, and hold the gripper where the tip's arc meets the target.

    The swing is the tip's offset from the gripper, `lead` seconds ahead. The pumping fades once the swing is large
    enough to carry the tip `overshoot` past the target.
    """

    needs = ("points", "velocities", "gripper", "gripper_velocity", "target", "speed")

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        return Parameters(
            Parameter("pump", 2.27, 0, 10, "1/s"),
            Parameter("damp", 1.26, 0, 6, "1/s"),
            Parameter("lead", 0.164, -0.1, 0.4, "s"),
            Parameter("centring", 5.38, 0.5, 10, "1/s"),
            Parameter("forward", -0.0714, -0.15, 0.3, "m"),
            Parameter("radius", 0.584, 0.45, 0.65, "m"),
            Parameter("overshoot", 0.0418, -0.1, 0.5, "m"),
            Parameter("frequency", 8.12, 3, 9, "rad/s"),
        )

    def __call__(self, observations: Floats) -> Floats:
        seen = self.task.observation.split(observations)
        pump, damp, lead, centring, forward, radius, overshoot, frequency = (v[:, None] for v in self.values.values())
        target, gripper = seen["target"], seen["gripper"]
        level = target * [1, 1, 0]
        distance = np.maximum(np.linalg.norm(level, axis=1, keepdims=True), 1e-9)
        towards, out = level / distance, distance - forward
        height = target[:, 2:] + np.sqrt(np.maximum(radius**2 - out**2, 0))
        home = forward * towards + height * [0, 0, 1]

        offset, rate = seen["points"][:, -1] - gripper, seen["velocities"][:, -1] - seen["gripper_velocity"]
        swing = (offset + lead * rate) * [1, 1, 0]
        along = np.sum(swing * towards, axis=1, keepdims=True)
        size = np.hypot(*(np.sum(part * towards, axis=1, keepdims=True) for part in (offset, rate / frequency)))
        lacking = np.clip((out + overshoot - size) / 0.1, -1, 1)
        velocity = centring * (home - gripper) - pump * lacking * along * towards + damp * (swing - along * towards)
        return np.clip(velocity / self.task.control_bounds["speed"], -1, 1)


class Stretch(Controller):
    """Move gently to where the hanging cable comes nearest to the target."""

    needs = Swing.needs

    def __call__(self, observations: Floats) -> Floats:
        seen = self.task.observation.split(observations)
        return np.clip(seen["target"] - seen["points"][:, -1], -0.1, 0.1)
