"""CableShape: slide a cable's two ends over a table, until it lies in a given shape."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from simlab.arrays import Bools, Floats
from simlab.envs.assets import Assets
from simlab.envs.config import Defaults
from simlab.envs.layout import Layout
from simlab.envs.task import Start
from simlab.envs.tasks.manipulation.cable import HeldCable
from simlab.envs.tasks.manipulation.config import CableTaskConfig
from simlab.envs.tasks.manipulation.fixtures import Fixture, Tabletop
from simlab.envs.tasks.manipulation.gripper import Gripper
from simlab.envs.tasks.manipulation.task import MARKERS, CableTask, uniform
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput
from simlab.physics import scene

LEG_LOW, LEG_HIGH = np.array([-1 / 12, -2 / 15, -1 / 15, 1 / 20]), np.array([1 / 12, 2 / 15, 1 / 15, 1 / 10])
"""One leg of the goal's path, in cable lengths: both grippers' move in x and in y, then each one's own, across the
cable and towards the other."""
LEG, REST = 0.6, 0.2
"""How long a leg takes, and how long the cable rests after the second, s."""
BOW = 0.6
"""The steepest heading of the cable at the start, rad."""
FAR_SIDE = 2 / 3
"""The share of episodes in which the cable starts bowed away from the goal's side, besides those that are too easy."""


class ShapeConfig(CableTaskConfig):
    defaults: ClassVar[Defaults] = {
        "timestep": 0.005,
        "control_period": 0.1,
        "horizon": 2.0,
        "gripper_mass": 0.3,
        "links": 12,
    }

    tolerance: float = Field(0.012, gt=0, le=0.03, description="The markers' mean distance from the goal's, m")


class CableShape(CableTask[ShapeConfig]):
    """Slide a cable's two ends over a table, until it lies in a given shape."""

    Config = ShapeConfig
    goal = Layout(shape=(MARKERS, 2))
    settle = 0.0

    baseline_is_tuned = True
    baseline, controller, controls = "bend", "mlp", ("zero", "carry")
    ppo: ClassVar[Defaults] = {"steps": 2_300_000, "rollout": 16, "minibatch": 512, "discount": 0.95, "noise": 0.3}

    def __init__(self, name: str, config: ShapeConfig, assets: Assets) -> None:
        super().__init__(name, config, assets)
        headings = BOW * np.sin(2 * np.pi * (np.arange(config.links) + 0.5) / config.links)
        points = self.cable.on_the_table(headings)
        points[:, 0] -= points[-1, 0] / 2
        bows = points * np.array([[[1, -1, 1]], [[1, 1, 1]]])  # to the right, and to the left
        self._bows = bows[:, self.markers, :2].reshape(2, -1)
        self._bowed_states = np.array([*map(self.state_along, bows)])

    def build(self) -> tuple[HeldCable, Sequence[Fixture]]:
        c = self.config
        if (needed := (LEG_HIGH[1] + LEG_HIGH[2]) * c.length * 2 / c.speed_limit) > max(c.horizon, 4 * LEG):
            raise BadInput(f"at speed_limit {c.speed_limit:g} m/s, a goal may be {needed:.3g} s away: past the horizon")
        box, half = np.array([0.8, 0.5]) * c.length, c.length / 2
        right, left = Gripper(c, (half, 0), -box, box, name="right"), Gripper(c, (-half, 0), -box, box, name="left")
        return HeldCable(c, right, first_end=left), (Tabletop(-box, box),)

    def draw_goal(self, worlds: Worlds, start: Start) -> None:
        """Move the straight cable's ends along two random legs, and note where that leaves it. Then bow it afresh."""
        c, drawn = self.config, uniform(start, [*LEG_LOW, *LEG_LOW, 0], [*LEG_HIGH, *LEG_HIGH, 1])
        for x, y, across, inward in drawn[:, :8].T.reshape(2, 4, -1) * (c.length / LEG):
            worlds.settle(np.column_stack([x - inward, y + across, x + inward, y - across]), c.steps_in(LEG))
        worlds.settle(np.zeros((len(worlds), self.action_size)), c.steps_in(REST))
        worlds["shape"] = shape = self.read_points(worlds)[:, self.markers, :2]
        near_side = (_bow(shape)[:, 1] > 0).astype(int)
        too_easy = _mean_distance(self._bows[near_side], shape.reshape(len(shape), -1)) < 3 * c.tolerance
        worlds.place(self._bowed_states[near_side ^ (too_easy | (drawn[:, 8] < FAR_SIDE))])
        worlds["points"] = worlds["last_points"] = self.read_points(worlds)

    def goal_in_words(self) -> str:
        return f"The cable's markers are on average within {self.config.tolerance:g} m of the goal shape's."

    def judge(self, worlds: Worlds) -> tuple[Floats, Bools]:
        distance = _mean_distance(self.achieved_goal(worlds), worlds["shape"].reshape(len(worlds), -1))
        return distance, distance < self.config.tolerance

    def achieved_goal(self, worlds: Worlds) -> Floats:
        return worlds["points"][:, self.markers, :2].reshape(len(worlds), -1)

    def goal_met(self, achieved: Floats, desired: Floats) -> Bools:
        return _mean_distance(achieved, desired) < self.config.tolerance

    def features(self, observations: Floats) -> Floats:
        """Every other marker's error, the slack, and whether the cable bows to the same side as the goal."""
        seen = self.observation.split(observations)
        points, goal = seen["points"][:, :, :2], seen["shape"]
        errors, bow, wanted = np.reshape((goal - points)[:, ::2], (-1, MARKERS + 1)), _bow(points), _bow(goal)
        chord = seen["gripper"][:, :2] - seen["gripper"][:, 2:]
        slack = np.sqrt(np.maximum(self.config.length - np.linalg.norm(chord, axis=1, keepdims=True), 0))
        side, wanted_side = np.tanh(50 * bow[:, 1:2]), np.tanh(50 * wanted[:, 1:2])
        parts = [errors, np.tanh(30 * errors), bow, wanted, chord, slack, side, wanted_side, side * wanted_side]
        return np.concatenate(parts, axis=1)

    def learning_reward(self, worlds: Worlds, terms: Mapping[str, Floats]) -> Floats:
        """An exploring policy never holds still by chance, so near the goal it is paid for small actions."""
        error, end = worlds["error"], terms["end"]
        stillness = (error < 2 * self.config.tolerance) * np.exp(-3 * np.linalg.norm(worlds["last_action"], axis=1))
        return 0.15 * (stillness - 1) - 0.1 * np.log1p(error / 0.02) + np.where(end < 0, 6, 2) * end

    def scene(self, worlds: Worlds) -> scene.Scene:
        radius = self.config.radius
        goal = worlds["shape"] @ np.eye(2, 3) + [0, 0, radius]
        return {("reference", "capsules"): scene.capsules(goal[:, :-1], goal[:, 1:], radius)}


def _bow(markers: Floats) -> Floats:
    """(worlds, 3): how far three markers about the middle lie to the left of the two ends' middle, m."""
    return markers[:, 4:9:2, 1] - (markers[:, :1, 1] + markers[:, -1:, 1]) / 2


def _mean_distance(one: Floats, other: Floats) -> Floats:
    apart = one - other
    return np.hypot(apart[..., ::2], apart[..., 1::2]).mean(axis=-1)
