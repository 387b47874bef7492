"""What the single and the vector environment share."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.envs.batch import Batch
from simlab.envs.seeds import EpisodeKey, check_seed
from simlab.envs.snapshot import take_snapshot
from simlab.errors import BadInput
from simlab.validation import finite_array

UNBOUNDED = float(np.finfo(np.float32).max)


class BatchAdapter:
    np_random: np.random.Generator

    def __init__(self, batch: Batch) -> None:
        self.batch, self.task, self.config = batch, batch.task, batch.task.config

    def split(self, observation: ArrayLike) -> dict[str, Floats]:
        """Named views of an observation, or of a batch of them."""
        return self.task.observation.split(observation)

    def snapshot(self) -> dict[str, Any]:
        """Plain JSON data from which `restore` goes on bit for bit, in any process."""
        return take_snapshot(self.batch)

    def _world_spaces(self) -> tuple[Box[Any], Box[Any]]:
        """Observation and action."""
        return Box(-UNBOUNDED, UNBOUNDED, (self.task.observation.size,), np.float64), Box(
            -1, 1, (self.task.action_size,)
        )

    def _next_key(self, world: int, seed: object) -> EpisodeKey:
        if seed is not None:
            return EpisodeKey(check_seed(seed))
        if self.batch.keys:
            return self.batch.keys[world].later()
        return EpisodeKey(int(self.np_random.integers(2**53)))  # every JSON reader keeps such a number exact


def check_action(action: object, shape: tuple[int, ...]) -> Floats:
    array = finite_array(action, "an action")
    if array.shape != shape:
        raise BadInput(f"an action must have shape {shape}, not {array.shape}")
    return array
