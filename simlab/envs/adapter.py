"""What the single and the vector environment share."""

from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from simlab.arrays import Floats
from simlab.envs.batch import Batch
from simlab.envs.seeds import EpisodeKey, check_seed
from simlab.envs.snapshot import take_snapshot
from simlab.envs.task import Task
from simlab.errors import BadInput, unknown
from simlab.validation import finite_array

if TYPE_CHECKING:
    from simlab.physics.camera import Camera

ACTION_STREAM = 3
UNBOUNDED = float(np.finfo(np.float32).max)


class ActionBox(Box[Any]):
    """Single precision, as learning libraries expect, but it also contains the float64 actions of our controllers."""

    def seed(self, seed: int | None = None) -> Any:
        """Samples have a stream of their own. On the episode's, the first would repeat what the seed has hidden."""
        used = super().seed(seed)
        self._np_random = np.random.default_rng(np.random.SeedSequence(used, spawn_key=[ACTION_STREAM]))
        return used

    def contains(self, x: Any) -> bool:
        return super().contains(x.astype(self.dtype) if isinstance(x, np.ndarray) and x.dtype.kind == "f" else x)


class BatchAdapter:
    np_random: np.random.Generator

    def __init__(self, batch: Batch, render_mode: str | None) -> None:
        self.batch, self.task, self.config = batch, batch.task, batch.task.config
        modes = ["rgb_array"] if type(self.task).scene is not Task.scene else []
        if render_mode is not None and render_mode not in modes:
            raise unknown(f"render mode for {self.task.name}", render_mode, modes)
        self.render_mode = render_mode
        self.metadata: dict[str, Any] = {"render_modes": modes, "render_fps": 1 / self.task.clock.control_period}
        self._cameras: dict[int, Camera] = {}

    def split(self, observation: ArrayLike) -> dict[str, Floats]:
        """Named views of an observation, or of a batch of them."""
        return self.task.observation.split(observation)

    def snapshot(self) -> dict[str, Any]:
        """Plain JSON data from which `restore` goes on bit for bit, in any process."""
        return take_snapshot(self.batch)

    def picture(self, world: int = 0) -> NDArray[np.uint8]:
        """(height, width, 3), with no display and no OpenGL. The camera stays where it first framed that world."""
        from simlab.physics.camera import framing, render

        self.batch.require_episodes()
        shapes = self.task.scene(self.batch.store.worlds(slice(world, world + 1)))
        scene = {key: each[0][np.isfinite(each[0]).all(axis=1)] for key, each in shapes.items()}
        if world not in self._cameras:
            self._cameras[world] = framing(scene)
        return render(scene, self._cameras[world])

    def _world_spaces(self) -> tuple[Box[Any], Box[Any]]:
        """Observation and action."""
        return Box(-UNBOUNDED, UNBOUNDED, (self.task.observation.size,), np.float64), ActionBox(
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
