"""CableRoute: drag a pinned cable's free end between pegs, so that it passes each on the side asked for."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from simlab.arrays import Bools, Floats
from simlab.envs.config import Defaults
from simlab.envs.layout import Layout
from simlab.envs.task import Start
from simlab.envs.tasks.manipulation.cable import HeldCable
from simlab.envs.tasks.manipulation.config import CableTaskConfig
from simlab.envs.tasks.manipulation.fixtures import Fixture, Peg, Tabletop
from simlab.envs.tasks.manipulation.gripper import Gripper
from simlab.envs.tasks.manipulation.task import CableTask, uniform
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics import scene

PEGS_AT, PEG_SPREAD = (0.11, 0.22, 0.33), (0.01, 0.02)
"""Along x from the pin, and how far each peg is drawn from there in x and y, m."""
TARGET_LOW, TARGET_HIGH = (0.41, -0.04), (0.45, 0.04)
WRONG_SIDE = 0.1
"""What a peg that is not passed as asked adds to the error, m."""


class RouteConfig(CableTaskConfig):
    defaults: ClassVar[Defaults] = {"horizon": 8.0, "control_period": 0.1, "tension_limit": 20.0, "force_limit": 30.0}

    tolerance: float = Field(0.02, gt=0, le=0.04, description="From the cable's end to the target, m")


class CableRoute(CableTask[RouteConfig]):
    """Drag a pinned cable between three pegs, past each on the side asked for."""

    Config = RouteConfig
    goal = Layout(sides=len(PEGS_AT), target=2)
    options = Layout(sides=len(PEGS_AT))
    failures = ("tension", "lifted")

    baseline_is_tuned = True
    baseline, controls, budget = "weave", ("zero", "weave_mirrored"), 96

    def build(self) -> tuple[HeldCable, Sequence[Fixture]]:
        c = self.config
        self.pegs = [
            Peg(f"peg{n}", np.subtract((x, 0), PEG_SPREAD), np.add((x, 0), PEG_SPREAD)) for n, x in enumerate(PEGS_AT)
        ]
        aside = PEG_SPREAD[1] + self.pegs[0].radius + c.radius
        slalom = np.diff([[0, *PEGS_AT, TARGET_HIGH[0]], [0, aside, -aside, aside, TARGET_LOW[1]]])
        if c.length < (needed := np.hypot(*slalom).sum() + 2 * PEG_SPREAD[0]):
            raise BadInput(f"the longest route takes {needed:.2f} m of cable, and length is {c.length:g} m")
        gripper = Gripper(c, (0, 0), (-c.length, -c.length), (0.55, 0.25), swivels=True)
        return HeldCable(c, gripper, first_end=(0, 0)), (Tabletop((-0.3, -0.25), (0.55, 0.2)), *self.pegs)

    def first_shape(self) -> Floats:
        """Most of a circle beside the pin, with both ends in front of the first peg."""
        return self.cable.on_the_table(np.linspace(-3.3, 2.1, self.config.links))

    def draw_goal(self, worlds: Worlds, start: Start) -> None:
        drawn = uniform(start, [*TARGET_LOW, *[-1] * len(PEGS_AT)], [*TARGET_HIGH, *[1] * len(PEGS_AT)])
        sides = start.options.get("sides", np.where(drawn[:, 2:] < 0, -1, 1))
        if np.any(np.abs(sides) != 1):
            raise BadInput("sides must be 1 for a peg's left, or -1 for its right")
        worlds["target"], worlds["sides"] = drawn[:, :2], sides

    def goal_in_words(self) -> str:
        return f"The cable passes each peg on its side, and ends within {self.config.tolerance:g} m of the target."

    def judge(self, worlds: Worlds) -> tuple[Floats, Bools]:
        achieved = self.achieved_goal(worlds)
        wrong = np.count_nonzero(achieved[:, :-2] != worlds["sides"], axis=1)
        distance = np.linalg.norm(achieved[:, -2:] - worlds["target"], axis=1)
        return distance + WRONG_SIDE * wrong, (distance <= self.config.tolerance) & (wrong == 0)

    def ends(self, worlds: Worlds) -> dict[str, Bools]:
        """A loop that stands up could fall over a peg."""
        return {"lifted": worlds["points"][..., 2].max(axis=1) > Peg.height, **super().ends(worlds)}

    def achieved_goal(self, worlds: Worlds) -> Floats:
        points = worlds["points"]
        return np.hstack([*(peg.sides(points, worlds[peg.name]) for peg in self.pegs), points[:, -1, :2]])

    def goal_met(self, achieved: Floats, desired: Floats) -> Bools:
        apart = achieved - desired
        return (np.linalg.norm(apart[..., -2:], axis=-1) <= self.config.tolerance) & ~apart[..., :-2].any(axis=-1)

    def scene(self, worlds: Worlds) -> scene.Scene:
        """A small ball marks the side of each peg that is asked for."""
        pegs = np.stack([worlds[peg.name] for peg in self.pegs], axis=1)
        marks = np.concatenate([pegs + worlds["sides"][..., None] * [0, 0.03], worlds["target"][:, None]], axis=1)
        radii = [*[0.008] * len(self.pegs), self.config.tolerance]
        return {("goal", "spheres"): scene.spheres(marks @ np.eye(2, 3), radii)}
