"""The rules of Gymnasium's HalfCheetah, Hopper, Walker2d and Ant, version 5, for a batch of worlds."""

from collections.abc import Sequence
from math import inf
from typing import Annotated, Any, ClassVar, TypeAlias

import mujoco
import numpy as np
from pydantic import Field

from simlab.arrays import Bools, Floats
from simlab.envs.config import MAX_STEPS_PER_ACTION, DeviceName
from simlab.envs.range_table import RangeTable
from simlab.errors import BadInput
from simlab.physics.mujoco_engine import Signal
from simlab.validation import StrictModel

Bound: TypeAlias = Annotated[float, Field(allow_inf_nan=True)]
Limits: TypeAlias = tuple[Bound, Bound]
Info: TypeAlias = dict[str, Any]


class Runner(StrictModel):
    """A runner's options and rules. Arrays have a row for each world."""

    ppo: ClassVar[dict[str, object]] = {"worlds": 512, "rollout": 16, "epochs": 3}
    """How it is best learned."""

    xml_file: str
    frame_skip: int = Field(5, ge=1, le=MAX_STEPS_PER_ACTION)
    forward_reward_weight: float = 1.0
    ctrl_cost_weight: float = 0.1
    reset_noise_scale: float = Field(0.1, ge=0)
    exclude_current_positions_from_observation: bool = True
    device: DeviceName = "cpu"
    ranges: RangeTable = Field({})

    def signals(self, model: mujoco.MjModel) -> dict[str, Signal]:
        """`place` is where the runner is on the ground, and `forces` are those of its contacts."""
        return {"place": Signal("qpos", slice(1))}

    def uniform_noise(self, rngs: Sequence[np.random.Generator], size: int) -> Floats:
        """As each one's `uniform` would draw it, in a third of the time."""
        return 2 * self.reset_noise_scale * np.array([rng.random(size) for rng in rngs]) - self.reset_noise_scale

    def start_velocity(self, rngs: Sequence[np.random.Generator], size: int) -> Floats:
        return self.reset_noise_scale * np.array([rng.standard_normal(size) for rng in rngs])

    def observe(self, qpos: Floats, qvel: Floats, forces: Floats) -> list[Floats]:
        return [qpos[:, int(self.exclude_current_positions_from_observation) :], qvel]

    def locate(self, qpos: Floats, home: Floats) -> Info:
        return {"x_position": qpos[:, 0].copy()}

    def judge(self, qpos: Floats, qvel: Floats, forces: Floats) -> tuple[Info, Bools]:
        """The rewards besides those for speed and effort, and which worlds end."""
        return {}, np.zeros(len(qpos), bool)

    def learning_reward(self, rewards: Floats, observations: Floats) -> Floats:
        return rewards


class HalfCheetah(Runner):
    ppo = Runner.ppo | {"steps": 4_500_000, "noise": 0.35, "discount": 0.98, "gae_lambda": 0.9, "learning_rate": 2e-3}

    xml_file: str = "half_cheetah.xml"

    def learning_reward(self, rewards: Floats, observations: Floats) -> Floats:
        """No episode ends when it lands on its back, so it is taught to stay level."""
        pitch = observations[:, 2 - self.exclude_current_positions_from_observation]
        return rewards - 4 * np.minimum(pitch**2, 1)


class FallingRunner(Runner):
    healthy_reward: float = 1.0
    terminate_when_unhealthy: bool = True

    def survive(self, healthy: Bools) -> tuple[Info, Bools]:
        return {"reward_survive": healthy * self.healthy_reward}, ~healthy & self.terminate_when_unhealthy


class Walker2d(FallingRunner):
    ppo = Runner.ppo | {"steps": 10_000_000, "noise": 0.4}

    xml_file: str = "walker2d_v5.xml"
    frame_skip: int = Field(4, ge=1, le=MAX_STEPS_PER_ACTION)
    ctrl_cost_weight: float = 1e-3
    reset_noise_scale: float = Field(5e-3, ge=0)
    healthy_z_range: Limits = (0.8, 2.0)
    healthy_angle_range: Limits = (-1.0, 1.0)

    def start_velocity(self, rngs: Sequence[np.random.Generator], size: int) -> Floats:
        return self.uniform_noise(rngs, size)

    def observe(self, qpos: Floats, qvel: Floats, forces: Floats) -> list[Floats]:
        return super().observe(qpos, qvel.clip(-10, 10), forces)

    def locate(self, qpos: Floats, home: Floats) -> Info:
        return super().locate(qpos, home) | {"z_distance_from_origin": qpos[:, 1] - home[1]}

    def judge(self, qpos: Floats, qvel: Floats, forces: Floats) -> tuple[Info, Bools]:
        return self.survive(self.is_healthy(qpos, qvel))

    def is_healthy(self, qpos: Floats, qvel: Floats) -> Bools:
        return _inside(qpos[:, 1], self.healthy_z_range) & _inside(qpos[:, 2], self.healthy_angle_range)


class Hopper(Walker2d):
    ppo = {"steps": 6_000_000, "worlds": 128, "rollout": 64, "noise": 0.8, "discount": 0.995, "gae_lambda": 0.97}

    xml_file: str = "hopper.xml"
    healthy_z_range: Limits = (0.7, inf)
    healthy_angle_range: Limits = (-0.2, 0.2)
    healthy_state_range: Limits = (-100.0, 100.0)

    def learning_reward(self, rewards: Floats, observations: Floats) -> Floats:
        """With the whole reward for staying up, it may settle for standing still."""
        return rewards - 0.3 * self.healthy_reward

    def is_healthy(self, qpos: Floats, qvel: Floats) -> Bools:
        in_range = _inside(np.hstack([qpos[:, 2:], qvel]), self.healthy_state_range).all(axis=1)
        return in_range & super().is_healthy(qpos, qvel)


class Ant(FallingRunner):
    ppo = Runner.ppo | {"steps": 7_000_000, "noise": 0.25}

    xml_file: str = "ant.xml"
    ctrl_cost_weight: float = 0.5
    contact_cost_weight: float = 5e-4
    main_body: int | str = 1
    healthy_z_range: Limits = (0.2, 1.0)
    contact_force_range: Limits = (-1.0, 1.0)
    include_cfrc_ext_in_observation: bool = True

    def signals(self, model: mujoco.MjModel) -> dict[str, Signal]:
        try:
            start = 3 * model.body(self.main_body).id
        except (KeyError, IndexError):
            raise BadInput(f"the model has no main_body {self.main_body!r}") from None
        return {"place": Signal("xpos", slice(start, start + 2)), "forces": Signal("cfrc_ext")}

    def observe(self, qpos: Floats, qvel: Floats, forces: Floats) -> list[Floats]:
        felt = [forces[:, 6:].clip(*self.contact_force_range)] if self.include_cfrc_ext_in_observation else []
        return [qpos[:, 2 * self.exclude_current_positions_from_observation :], qvel, *felt]

    def locate(self, qpos: Floats, home: Floats) -> Info:
        x, y = qpos[:, :2].T.copy()
        return {"x_position": x, "y_position": y, "distance_from_origin": np.sqrt(x * x + y * y)}

    def judge(self, qpos: Floats, qvel: Floats, forces: Floats) -> tuple[Info, Bools]:
        (low, high), felt = self.healthy_z_range, forces.clip(*self.contact_force_range)
        rewards, ended = self.survive((low <= qpos[:, 2]) & (qpos[:, 2] <= high))
        return rewards | {"reward_contact": -self.contact_cost_weight * (felt * felt).sum(axis=1)}, ended


def _inside(values: Floats, bounds: Limits) -> Bools:
    return (bounds[0] < values) & (values < bounds[1])


RUNNERS: dict[str, type[Runner]] = {"HalfCheetah": HalfCheetah, "Hopper": Hopper, "Walker2d": Walker2d, "Ant": Ant}
