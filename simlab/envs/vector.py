"""A task as a Gymnasium vector environment: one native batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from simlab.arrays import Bools, Floats
from simlab.envs.adapter import ActionBox, BatchAdapter, check_action
from simlab.envs.assets import Assets
from simlab.envs.batch import RUNNING, SUCCESS, TIMEOUT
from simlab.envs.vector_protocol import (
    ObjectArray,
    final_entries,
    read_autoreset_mode,
    read_reset_mask,
    read_step_limit,
    seed_of_each,
    with_masks,
)


class TaskVectorEnv(VectorEnv[Floats, ArrayLike, NDArray[Any]], BatchAdapter):
    """With autoreset disabled, a world that has ended stands still, with no reward, until it is reset."""

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        assets: Assets | None = None,
        max_episode_steps: int | None = None,
        **config: object,
    ) -> None:
        mode = read_autoreset_mode(autoreset_mode)
        BatchAdapter.__init__(self, task, num_envs, threads, render_mode, assets, config)
        self._max_actions = self.batch.max_actions = read_step_limit(max_episode_steps)
        self.num_envs, self.autoreset_mode = self.batch.size, mode
        self.metadata["autoreset_mode"] = mode
        self._set_spaces()

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        """World i gets `seed + i`, or its entry of a list. `options["reset_mask"]` picks the worlds to reset."""
        own_options = dict(options or {})
        mask = read_reset_mask(own_options.pop("reset_mask", None), self.num_envs)
        self._reset(mask, seed_of_each(seed, self.num_envs), own_options)
        self.renderer.show(self.batch)
        return self.batch.observation.copy(), self._info(mask)

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats, Bools, Bools, dict[str, Any]]:
        batch, everyone = self.batch, np.ones(self.num_envs, bool)
        stepping = batch.reason == RUNNING
        terms = batch.step(check_action(actions, (self.num_envs, self.batch.action_size)))
        reward = sum(terms.values(), np.zeros(self.num_envs))
        if self.autoreset_mode == AutoresetMode.NEXT_STEP:
            self._reset(~stepping)
        ended, truncated = batch.reason != RUNNING, batch.reason == TIMEOUT

        if self.autoreset_mode == AutoresetMode.SAME_STEP and ended.any():
            final = final_entries(batch.observation, self._info(ended, terms, ended), ended)
            self._reset(ended)
            info = self._info(everyone, terms, ~ended) | final
        else:
            info = self._info(everyone, terms, stepping)
        self.renderer.show(batch)
        return batch.observation.copy(), reward, ended & ~truncated, truncated, info

    def render(self) -> Any:
        return self.renderer.frames(self.batch, range(self.num_envs))

    def close_extras(self, **options: Any) -> None:
        self.renderer.close()

    def restore(self, snapshot: object) -> Floats:
        """Go on from a snapshot. Raises `ValueError`, with nothing changed, unless it is valid."""
        self._restore(snapshot)
        return self.batch.observation.copy()

    def _set_spaces(self) -> None:
        self.single_observation_space, self.single_action_space = self._world_spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = ActionBox(-1, 1, (self.num_envs, self.batch.action_size))

    def _reset(
        self, mask: Bools, seeds: Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> None:
        if len(rows := np.flatnonzero(mask)):
            keys = [self._next_key(row, None if seeds is None else seeds[row]) for row in rows.tolist()]
            self.batch.reset(rows, keys, options)

    def _info(
        self, mask: Bools, terms: dict[str, Floats] | None = None, rewarded: Bools | None = None
    ) -> dict[str, Any]:
        batch = self.batch
        reasons = ObjectArray.of(batch.reasons[batch.reason], batch.reason)
        info = with_masks({"is_success": batch.reason == SUCCESS, "reason": reasons, "time": batch.time}, mask)
        if terms and rewarded is not None:
            own = {name: np.where(rewarded, term, 0.0) for name, term in terms.items()}
            info |= with_masks({"reward_terms": with_masks(own, rewarded)}, rewarded)
        ended = mask & (batch.reason != RUNNING)
        if len(rows := np.flatnonzero(ended)):
            metrics: dict[str, Any] = {}
            for name, values in batch.metrics(rows).items():
                column = np.full(self.num_envs, np.nan)
                column[rows] = values
                metrics |= with_masks({name: np.where(np.isfinite(column), column, 0.0)}, np.isfinite(column))
            info |= with_masks({"metrics": metrics}, ended)
        return info
