"""What the single and the vector environment share."""

from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.envs.assets import Assets, read_config
from simlab.envs.batch import RestorableBatch, all_cores
from simlab.envs.rendering import Renderer, Rendering
from simlab.envs.seeds import EpisodeKey, check_seed
from simlab.envs.snapshot import read_snapshot, restore_snapshot, take_snapshot
from simlab.envs.task import Task
from simlab.envs.task_batch import TaskBatch
from simlab.envs.trials import TrialBatch
from simlab.errors import BadInput
from simlab.registry import TASKS
from simlab.validation import finite_array

ACTION_STREAM = 3
UNBOUNDED = float(np.finfo(np.float32).max)


class ActionBox(Box[Any]):
    """Single precision, as learning libraries expect, but it also contains the float64 actions of our controllers."""

    def seed(self, seed: int | None = None) -> Any:
        """Samples have a stream of their own. On the episode's, the first would repeat what the seed has hidden."""
        used = super().seed(seed)
        self._np_random = np.random.default_rng(np.random.SeedSequence(used, spawn_key=[ACTION_STREAM]))
        return used

    def __reduce__(self) -> tuple[Any, ...]:
        """It is saved as a plain `Box`, so that a model which holds it loads where simlab is not installed."""
        return Box, (self.low, self.high), vars(self)

    def contains(self, x: Any) -> bool:
        return super().contains(x.astype(self.dtype) if isinstance(x, np.ndarray) and x.dtype.kind == "f" else x)


class BatchAdapter(Rendering):
    batch: RestorableBatch
    np_random: np.random.Generator
    observation_space: Any
    action_space: Any
    _max_actions: int | None = None

    def __init__(
        self,
        name: str,
        size: int,
        threads: int | None,
        render_mode: str | None,
        assets: Assets | None,
        config: Mapping[str, object],
    ) -> None:
        config, fields = dict(config), TASKS[name].Config.model_fields  # a task may have a height of its own
        size_of = {side: None if side in fields else config.pop(side, None) for side in ("width", "height")}
        self._make_batch, self._given = partial(make_batch, name, size, threads, assets), dict(config)
        self.batch = self._make_batch(config)
        self._chooses_engine = getattr(self.config, "engine", None) == "auto"
        self._first_ranges = self.config.plain().get("ranges", {})
        self.renderer = Renderer(self.batch, render_mode, size_of["width"], size_of["height"], threads or all_cores())
        self.render_mode = render_mode
        self.metadata: dict[str, Any] = {
            "render_modes": self.renderer.modes,
            "render_fps": 1 / self.batch.control_period,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.batch.max_actions = self._max_actions
        for name in state.keys() & {"action_space", "single_action_space"}:
            state[name].__class__ = ActionBox

    @property
    def config(self) -> Any:
        return self.batch.config

    @property
    def task(self) -> Task[Any]:
        """An environment that wraps a problem has none."""
        return cast(TaskBatch, self.batch).task

    def split(self, observation: ArrayLike) -> dict[str, Floats]:
        """Named views of an observation, or of a batch of them."""
        return self.batch.observation_layout.split(observation)

    def set_ranges(self, ranges: Mapping[str, object]) -> None:
        """Give some model parameters a new [low, high], for the episodes that begin from now on, as in a curriculum.

        The others keep their ranges. Raises `ValueError`, with nothing changed, unless the new ones can be simulated.
        """
        self.batch.set_ranges(ranges)

    def snapshot(self) -> dict[str, Any]:
        """Plain JSON data from which `restore` goes on bit for bit, in any process."""
        return take_snapshot(self.batch)

    def _restore(self, data: object) -> None:
        """Takes on the snapshot's ranges, and its revision and engine where the caller left them open."""
        snapshot, batch = read_snapshot(data), self.batch
        theirs, ours = {"revision": snapshot.config["revision"]}, batch.stored_config()
        if self._chooses_engine:
            theirs["engine"] = snapshot.engine
        given = {name: value for name, value in self._given.items() if name != "engine" or not self._chooses_engine}
        if isinstance(ranges := snapshot.config.get("ranges", {}), dict) and (ranges or "ranges" in ours):
            theirs["ranges"] = given["ranges"] = self._first_ranges | ranges  # `set_ranges` never drops one
        if snapshot.task == batch.name and any(ours.get(name) != value for name, value in theirs.items()):
            try:
                batch = self._make_batch(theirs | given)
            except BadInput as error:
                raise BadInput(f"snapshot: {error}") from None
        batch.max_actions = self._max_actions
        restore_snapshot(batch, snapshot)
        resized = (batch.action_size, batch.observation.shape) != (self.batch.action_size, self.batch.observation.shape)
        self.batch = batch
        if resized:
            self._set_spaces()

    def _set_spaces(self) -> None:
        self.observation_space, self.action_space = self._world_spaces()

    def _world_spaces(self) -> tuple[Box[Any], Box[Any]]:
        """Observation and action."""
        observation = Box(-UNBOUNDED, UNBOUNDED, (self.batch.observation_layout.size,), np.float64)
        return observation, ActionBox(-1, 1, (self.batch.action_size,))

    def _next_key(self, world: int, seed: object) -> EpisodeKey:
        if seed is not None:
            return EpisodeKey(check_seed(seed))
        if self.batch.keys:
            return self.batch.keys[world].later()
        return EpisodeKey(int(self.np_random.integers(2**53)))  # every JSON reader keeps such a number exact


def make_batch(
    name: str, size: int, threads: int | None, assets: Assets | None, config: Mapping[str, object]
) -> RestorableBatch:
    kind, source = TASKS[name], (name, *read_config(name, config, assets))
    return TaskBatch(kind(*source), size, threads) if issubclass(kind, Task) else TrialBatch(*source, size)


def check_action(action: object, shape: tuple[int, ...]) -> Floats:
    array = finite_array(action, "an action")
    if array.shape != shape:
        raise BadInput(f"an action must have shape {shape}, not {array.shape}")
    return array
