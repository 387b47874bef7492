"""Scripted controllers that drag a cable's end between pegs."""

from typing import Any

import numpy as np

from simlab.arrays import Floats, within_unit_ball
from simlab.controllers.controller import Controller
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.task import Task

PEGS = ("peg0", "peg1", "peg2")


class Weave(Controller):
    """Pass each peg at `clearance` on the side asked for, from `before` it until `after` it, then go to the target."""

    needs = ("gripper", *PEGS, "sides", "target", "speed")
    mirror = 1

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        return Parameters(
            Parameter("gain", 3.66, 0.5, 8, "1/s"),
            Parameter("pace", 0.92, 0.1, 1),
            Parameter("clearance", 0.0443, 0.015, 0.08, "m"),
            Parameter("before", 0.025, 0.0, 0.08, "m"),
            Parameter("after", 0.00215, 0.0, 0.06, "m"),
            Parameter("lane", 0.0393, 0.005, 0.08, "m"),
        )

    def __call__(self, observations: Floats) -> Floats:
        seen = self.task.observation.split(observations)
        gain, pace, clearance, before, after, lane = self.values.values()
        (x, y), (aim_x, aim_y) = seen["gripper"].T, seen["target"].T
        for index, name in reversed(list(enumerate(PEGS))):
            peg_x, peg_y = seen[name].T
            beside = peg_y + self.mirror * seen["sides"][:, index] * clearance
            in_lane = np.clip(2 - np.abs(y - beside) / lane, 0, 1)
            ahead = x < peg_x + after
            aim_x = np.where(ahead, peg_x - before + in_lane * (before + after + 2 * lane), aim_x)
            aim_y = np.where(ahead, beside, aim_y)
        velocity = gain[:, None] * np.stack([aim_x - x, aim_y - y], axis=1) / self.task.control_bounds["speed"]
        return pace[:, None] * within_unit_ball(velocity / pace[:, None])


class WeaveMirrored(Weave):
    """`weave`, on the wrong side of every peg. It reaches the target all the same."""

    mirror = -1
