"""A cable task of your own. Train it with `simlab train CableClip-v0 --import envs/clip.py`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import simlab
from simlab import Bools, CableTaskConfig, Floats, Gripper, HeldCable, Parameter, Parameters, Peg, Tabletop, Worlds

PAST = 0.1


class ClipConfig(CableTaskConfig):
    defaults = {"length": 0.4, "links": 12, "timestep": 0.004, "control_period": 0.1}


class CableClip(simlab.CableTask[ClipConfig]):
    """Lead a pinned cable between the two posts of a clip, and 0.1 m past it."""

    Config = ClipConfig
    baseline, budget = "through_the_clip", 64

    def build(self) -> tuple[HeldCable, Sequence[simlab.Fixture]]:
        self.clip = Peg("clip", low=(0.16, -0.06), high=(0.22, 0.06), offsets=[(0, 0.024), (0, -0.024)])
        gripper = Gripper(self.config, (0, 0), low=(-0.4, -0.4), high=(0.4, 0.4), swivels=True)
        return HeldCable(self.config, gripper, first_end=(0, 0)), (Tabletop(), self.clip)

    def first_shape(self) -> Floats:
        return self.cable.on_the_table(np.linspace(np.pi, 2 * np.pi, self.config.links))

    def judge(self, worlds: Worlds) -> tuple[Floats, Bools]:
        points, clip = worlds["points"], worlds["clip"]
        between = np.all(self.clip.sides(points, clip) == [-1, 1], axis=1)  # right of one post, left of the other
        distance = np.linalg.norm(points[:, -1, :2] - clip - [PAST, 0], axis=1)
        return distance + 0.1 * ~between, between & (distance < 0.02)


class ThroughTheClip(simlab.Controller):
    """Line up in front of the clip, then go through it."""

    needs = ("gripper", "clip")

    @classmethod
    def parameters(cls, task: simlab.Task[Any]) -> Parameters:
        return Parameters(Parameter("gain", 8.0, 1, 20, "1/m"), Parameter("lane", 0.02, 0.002, 0.05, "m"))

    def __call__(self, observations: Floats) -> Floats:
        seen, (gain, lane) = self.task.observation.split(observations), self.values.values()
        ahead, aside = (seen["clip"] - seen["gripper"]).T
        lined_up = np.clip(2 - np.abs(aside) / lane, 0, 1)
        return np.clip(gain[:, None] * np.stack([ahead + (2 * lined_up - 1) * PAST, aside], axis=1), -1, 1)


simlab.register_task("CableClip-v0", CableClip)
simlab.register_controller("through_the_clip", ThroughTheClip)
