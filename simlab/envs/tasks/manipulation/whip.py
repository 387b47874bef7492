"""CableWhip: swing a hanging cable's tip through a target that it cannot reach at rest."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from simlab.arrays import Bools, Floats
from simlab.envs.config import Defaults
from simlab.envs.layout import Layout
from simlab.envs.task import Score, Start
from simlab.envs.tasks.manipulation.cable import HeldCable
from simlab.envs.tasks.manipulation.config import CableTaskConfig
from simlab.envs.tasks.manipulation.fixtures import Fixture
from simlab.envs.tasks.manipulation.gripper import Gripper
from simlab.envs.tasks.manipulation.task import CableTask, uniform
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics import scene

HALF_BOX = np.full(3, 0.15)
TARGET_LOW, TARGET_HIGH = (0.3, -0.2, -0.3), (0.5, 0.2, -0.05)
"""From the middle of the gripper's box, m."""


class WhipConfig(CableTaskConfig):
    defaults: ClassVar[Defaults] = {
        "horizon": 2.5,
        "dwell": 0.0,
        "speed_limit": 1.5,
        "acceleration_limit": 15.0,
        "rest_speed": 1000.0,
    }

    tolerance: float = Field(0.02, gt=0, le=0.1, description="From the tip to the target, m")


class CableWhip(CableTask[WhipConfig]):
    """Swing a hanging cable's tip through a target that it cannot reach at rest."""

    Config = WhipConfig
    signals = ("tip",)
    goal = options = Layout(target=3)
    memory = Layout(nearest=3)
    """Where the tip came nearest to the target during the last action."""
    settle = 0.0

    baseline_is_tuned = True
    baseline, controller, controls = "swing", "mlp", ("zero", "stretch")
    ppo: ClassVar[Defaults] = {
        "steps": 9_000_000,
        "worlds": 1024,
        "rollout": 12,
        "learning_rate": 0.002,
        "discount": 0.985,
        "noise": 0.5,
    }

    def build(self) -> tuple[HeldCable, Sequence[Fixture]]:
        self._check_targets(np.array([[x, TARGET_HIGH[1], TARGET_LOW[2]] for x in (TARGET_LOW[0], TARGET_HIGH[0])]))
        gripper = Gripper(self.config, (0, 0, 0), -HALF_BOX, HALF_BOX, heading=(0, 0, -1))
        return HeldCable(self.config, gripper, free_length=self.config.length), ()

    def draw_goal(self, worlds: Worlds, start: Start) -> None:
        if "target" in start.options:
            self._check_targets(start.options["target"])
        worlds["target"] = start.options.get("target", uniform(start, TARGET_LOW, TARGET_HIGH))
        worlds["nearest"] = worlds["points"][:, -1]

    def score(self, worlds: Worlds, signals: Mapping[str, Floats]) -> Score:
        tips = signals["tip"]
        apart = tips - worlds["target"][:, None]
        worlds["nearest"] = tips[np.arange(len(tips)), np.einsum("wsi,wsi->ws", apart, apart).argmin(axis=1)]
        return super().score(worlds, signals)

    def goal_in_words(self) -> str:
        return f"The cable's tip passes within {self.config.tolerance:g} m of the target."

    def judge(self, worlds: Worlds) -> tuple[Floats, Bools]:
        """The error is the nearest miss so far."""
        miss = np.linalg.norm(worlds["nearest"] - worlds["target"], axis=1)
        miss = np.where(worlds["steps"] > 0, np.minimum(miss, worlds["error"]), miss)
        return miss, miss <= self.config.tolerance

    def achieved_goal(self, worlds: Worlds) -> Floats:
        return worlds["nearest"]

    def goal_met(self, achieved: Floats, desired: Floats) -> Bools:
        return np.linalg.norm(achieved - desired, axis=-1) <= self.config.tolerance

    def features(self, observations: Floats) -> Floats:
        """Where the target is from the tip, and how the tip would pass it if it flew straight on."""
        seen = self.observation.split(observations)
        tip, velocity = seen["points"][:, -1], seen["velocities"][:, -1]
        ahead, arm, reach = seen["target"] - tip, tip - seen["gripper"], seen["target"] - seen["gripper"]
        time = np.sum(ahead * velocity, axis=1, keepdims=True) / (np.sum(velocity**2, axis=1, keepdims=True) + 0.1)
        passing = ahead - np.clip(time, 0, 0.3) * velocity
        short = np.linalg.norm(reach, axis=1, keepdims=True) - np.linalg.norm(arm, axis=1, keepdims=True)
        aside = [part[:, 1:2] * reach[:, :1] - part[:, :1] * reach[:, 1:2] for part in (arm, velocity)]
        parts = [ahead, arm, np.tanh(10 * passing), np.tanh(10 * short), *aside, np.clip(time, -0.5, 0.5)]
        return np.concatenate(parts, axis=1)

    def learning_reward(self, worlds: Worlds, terms: Mapping[str, Floats]) -> Floats:
        """Each halving of the nearest miss counts about the same. A close pass also pays, so a second try does."""
        tolerance, miss = self.config.tolerance, np.linalg.norm(worlds["nearest"] - worlds["target"], axis=1)
        nearer = np.log((worlds["last_error"] + tolerance) / (worlds["error"] + tolerance))
        return nearer + 0.3 * np.exp(-miss / (2 * tolerance)) - 0.03 + 3 * terms["end"]

    def scene(self, worlds: Worlds) -> scene.Scene:
        target = scene.spheres(worlds["target"][:, None], self.config.tolerance)
        return {("goal", "spheres"): target}

    def _check_targets(self, targets: Floats) -> None:
        c = self.config
        beyond = _from_the_box(targets).max()
        if beyond > c.length:
            raise BadInput(f"a target {beyond:.3g} m from the gripper's box is out of reach of {c.length:g} m of cable")
        if _from_the_box(targets + np.array([0, 0, c.length])).min() <= c.tolerance:
            raise BadInput("the hanging cable's tip can reach the target, so it needs no swing; put it farther out")


def _from_the_box(points: Floats) -> Floats:
    return np.linalg.norm(np.maximum(np.abs(points) - HALF_BOX, 0), axis=1)
