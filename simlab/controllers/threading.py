"""Scripted controllers that pass a cable's tip through an eyelet."""

from typing import Any

import numpy as np

from simlab.arrays import Bools, Floats
from simlab.controllers.controller import Controller
from simlab.envs.parameters import Parameter, Parameters
from simlab.envs.task import Task


class Thread(Controller):
    """Line the cable's end up with the hole from `standoff` away, then push along the cable until `push` is through."""

    needs = ("points", "eyelet", "speed")
    aim = np.zeros(3)
    """From the eyelet's centre, m."""
    entered: Bools | bool = False
    done: Bools | bool = False

    @classmethod
    def parameters(cls, task: Task[Any]) -> Parameters:
        return Parameters(
            Parameter("gain", 2.55, 0.5, 10, "1/s"),
            Parameter("advance", 1.61, 0.5, 10, "1/s"),
            Parameter("standoff", 0.0249, 0.005, 0.06, "m"),
            Parameter("funnel", 0.00698, 0.001, 0.03, "m", logarithmic=True),
            Parameter("push", 0.0525, 0.03, 0.08, "m"),
        )

    def __call__(self, observations: Floats) -> Floats:
        seen, bounds = self.task.observation.split(observations), self.task.control_bounds
        gain, advance, standoff, funnel, push = (value[:, None] for value in self.values.values())
        tip = seen["points"][:, -1]
        end = tip - seen["points"][:, -2]
        along = end / np.maximum(np.linalg.norm(end, axis=1, keepdims=True), 1e-9)
        arm = tip - seen["eyelet"] - self.aim
        depth = np.sum(arm * along, axis=1, keepdims=True)
        aside = arm - depth * along
        aligned = np.clip(2 - np.linalg.norm(aside, axis=1, keepdims=True) / funnel, 0, 1)
        self.entered = self.entered | ((depth > 0) & (aligned > 0))
        self.done = self.done | (self.entered & (depth > push))
        wanted = np.where(self.entered, 1, aligned) * (push + 2 * standoff) - standoff
        velocity = advance * (wanted - depth) * along - gain * aside
        return np.where(self.done, 0.0, np.clip(velocity / bounds["speed"], -1, 1))


class ThreadBeside(Thread):
    """`thread`, aimed 5 cm to the left of the hole."""

    aim = np.array([0, 0.05, 0])
