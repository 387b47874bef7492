"""A task as a Stable-Baselines3 `VecEnv`: one native batch."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from numpy.typing import ArrayLike, NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from simlab.arrays import Ints
from simlab.envs.adapter import BatchAdapter, check_action
from simlab.envs.assets import Assets
from simlab.envs.batch import SUCCESS, TIMEOUT
from simlab.errors import BadInput


class SimlabVecEnv(VecEnv, BatchAdapter):
    """Gives what `DummyVecEnv` over `gym.make(task, **config)` gives, bit for bit.

    `seeds_used` holds every seed that a world has started from, so that none of them is later taken for unseen.
    """

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        threads: int | None = None,
        render_mode: str | None = None,
        assets: Assets | None = None,
        **config: object,
    ) -> None:
        BatchAdapter.__init__(self, task, num_envs, threads, render_mode, assets, config)
        metadata = self.metadata
        self._attributes: list[dict[str, Any]] = [{} for _ in range(self.batch.size)]
        VecEnv.__init__(self, self.batch.size, *self._world_spaces())
        self.metadata, self.np_random = metadata, np.random.default_rng()
        self.seeds_used: set[int] = set()
        self.steps_taken = 0

    def reset(self) -> NDArray[Any]:
        """Uses up what `seed` and `set_options` gave."""
        if len(self._options) != self.num_envs:
            raise BadInput(f"give one dict of options, or one for each of the {self.num_envs} worlds")
        batch, worlds = self.batch, np.arange(self.num_envs)
        keys = [self._next_key(world, seed) for world, seed in enumerate(self._seeds)]
        self.seeds_used.update(key.seed for key in keys)
        if all(data_equivalence(options, self._options[0], exact=True) for options in self._options):
            batch.reset(worlds, keys, self._options[0])
        else:
            batch.reset(worlds, keys)
            for world, options in enumerate(self._options):
                batch.reset(worlds[world : world + 1], [keys[world]], options)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = self._infos(worlds)
        return batch.observation.copy()

    def step_async(self, actions: ArrayLike) -> None:
        self._actions = check_action(actions, (self.num_envs, self.batch.action_size))

    def step_wait(self) -> VecEnvStepReturn:
        batch = self.batch
        terms = batch.step(self._actions)
        self.steps_taken += self.num_envs
        infos = self._infos(np.arange(self.num_envs))
        rows = np.column_stack(list(terms.values())).tolist()
        for info, row, truncated in zip(infos, rows, (batch.reason == TIMEOUT).tolist(), strict=True):
            info["reward_terms"], info["TimeLimit.truncated"] = dict(zip(terms, row, strict=True)), truncated
        dones = batch.reason.astype(bool)
        if dones.any():
            self._restart(np.flatnonzero(dones), infos)
        return batch.observation.copy(), sum(terms.values(), np.zeros(self.num_envs)).astype(np.float32), dones, infos

    def close(self) -> None:
        """A batch holds nothing but memory."""

    def get_images(self) -> Sequence[NDArray[np.uint8] | None]:
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """What `set_attr` gave a world, or else what the worlds share, such as `config`."""
        owned = (self._attributes[world] for world in self._get_indices(indices))
        return [own[attr_name] if attr_name in own else getattr(self, attr_name) for own in owned]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Keeps a value of your own beside each world. The task never reads it."""
        if hasattr(self, attr_name) or hasattr(self.config, attr_name):
            raise BadInput(f"{attr_name!r} is fixed when the batch is made; give config fields to SimlabVecEnv")
        for world in self._get_indices(indices):
            self._attributes[world][attr_name] = value

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """The methods that a world has apart from its batch: `render`, `reset` and `split`."""
        methods: dict[str, Callable[..., Any]] = {
            "render": self._render_world,
            "reset": self._reset_world,
            "split": self._split_world,
        }
        if method_name not in methods:
            raise AttributeError(f"a world of a batch has no method {method_name!r}; it has {', '.join(methods)}")
        worlds = range(self.num_envs)
        return [methods[method_name](worlds[index], *args, **kwargs) for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _restart(self, ended: Ints, infos: list[dict[str, Any]]) -> None:
        """Note in their infos how these worlds' episodes ended, and begin their next ones."""
        batch, worlds = self.batch, ended.tolist()
        metrics = {name: values.tolist() for name, values in batch.metrics(ended).items()}
        for index, world in enumerate(worlds):
            own = {name: values[index] if math.isfinite(values[index]) else None for name, values in metrics.items()}
            infos[world] |= {"metrics": own, "terminal_observation": batch.observation[world].copy()}
        batch.reset(ended, [self._next_key(world, None) for world in worlds])
        for world, info in zip(worlds, self._infos(ended), strict=True):
            self.reset_infos[world] = info

    def _infos(self, worlds: Ints) -> list[dict[str, Any]]:
        batch = self.batch
        return [
            {"is_success": reason == SUCCESS, "reason": batch.reasons[reason], "time": time}
            for reason, time in zip(batch.reason[worlds].tolist(), batch.time[worlds].tolist(), strict=True)
        ]

    def _render_world(self, world: int) -> NDArray[np.uint8] | None:
        return self.renderer.frame(self.batch, world)

    def _reset_world(self, world: int, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        key, rows = self._next_key(world, seed), np.array([world])
        self.batch.reset(rows, [key], options)
        self.seeds_used.add(key.seed)
        return self.batch.observation[world].copy(), self._infos(rows)[0]

    def _split_world(self, _world: int, observation: ArrayLike) -> Any:
        return self.split(observation)
