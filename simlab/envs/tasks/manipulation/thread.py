"""CableThread and PandaCableThread: pass a cable's drooping tip through an eyelet."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from simlab.arrays import Bools, Floats
from simlab.envs.config import Defaults
from simlab.envs.tasks.manipulation.cable import HeldCable
from simlab.envs.tasks.manipulation.config import CableTaskConfig
from simlab.envs.tasks.manipulation.fixtures import Eyelet, Fixture, Tabletop
from simlab.envs.tasks.manipulation.gripper import Gripper
from simlab.envs.tasks.manipulation.panda import PandaGripper
from simlab.envs.tasks.manipulation.task import GRAVITY, CableTask
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput

START, LOW, HIGH = (0, 0, 0.46), (-0.1, -0.16, 0.3), (0.24, 0.16, 0.56)
"""Of the gripper, m."""
MOST_DROOP = 12.0
"""Weight for each metre × free length³ / stiffness, at which the tip points down by more than 60°."""


class ThreadConfig(CableTaskConfig):
    defaults: ClassVar[Defaults] = {"timestep": 0.002, "horizon": 8.0}

    free_length: float = Field(0.25, ge=0.1, le=0.4, description="From the gripper to the tip, m")
    hole: float = Field(0.012, ge=0.002, le=0.05, description="The eyelet's inner radius, m")
    tilt: float = Field(0.3, ge=0, le=0.5, description="The eyelet is turned by up to this about each axis, rad")
    depth: float = Field(0.03, gt=0, le=0.1, description="How much cable must stand out beyond the eyelet, m")


class CableThread(CableTask[ThreadConfig]):
    """Pass a cable's drooping tip through an eyelet."""

    Config = ThreadConfig
    settle = 0.4

    baseline_is_tuned = True
    baseline, controls, budget = "thread", ("zero", "thread_beside"), 160

    def gripper(self) -> Gripper:
        return Gripper(self.config, START, LOW, HIGH)

    def build(self) -> tuple[HeldCable, Sequence[Fixture]]:
        c = self.config
        cable = HeldCable(c, self.gripper(), c.free_length)
        ahead = (c.links - cable.grip) * cable.link
        self.eyelet = Eyelet("eyelet", (ahead + 0.06, -0.08, 0.31), (ahead + 0.1, 0.08, 0.36), c.hole, c.tilt)
        if c.radius >= self.eyelet.narrowest:
            raise BadInput(f"a cable of radius {c.radius:g} m does not fit through a hole of {c.hole:g} m")
        if c.depth > ahead / 2:
            raise BadInput(f"depth {c.depth:g} m is more than half of the {ahead:.3g} m between gripper and tip")
        if GRAVITY * c.density * (1 + c.density_spread) * ahead**3 * c.stiffness_spread / c.stiffness > MOST_DROOP:
            raise BadInput("the softest cable would hang too steeply to enter the eyelet; shorten free_length")
        return cable, (Tabletop((-0.35, -0.25), (0.55, 0.55)), self.eyelet)

    def goal_in_words(self) -> str:
        return f"The cable passes through the eyelet, and {self.config.depth:g} m of it stand out beyond."

    def judge(self, worlds: Worlds) -> tuple[Floats, Bools]:
        points, centre = worlds["points"], worlds["eyelet"]
        threaded = self.eyelet.threaded(points, centre, worlds["eyelet_angles"])
        needed = self.config.depth + Eyelet.radius
        to_the_hole = np.linalg.norm(points[:, -1] - centre, axis=1) * (threaded == 0)
        return to_the_hole + np.maximum(needed - threaded, 0), threaded >= needed


class PandaCableThread(CableThread):
    """Pass a cable's drooping tip through an eyelet, with a Panda arm."""

    def gripper(self) -> Gripper:
        return PandaGripper(self.config, START, LOW, HIGH, base=(-0.05, 0.4))
