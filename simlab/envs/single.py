"""A task as a Gymnasium environment: a batch of one."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.envs.adapter import BatchAdapter, check_action
from simlab.envs.assets import Assets
from simlab.envs.batch import RUNNING, SUCCESS, TIMEOUT
from simlab.envs.rendering import RENDER_MODES


class TaskEnv(gymnasium.Env[Floats, ArrayLike], BatchAdapter):
    metadata = {"render_modes": RENDER_MODES}

    def __init__(
        self,
        task: str,
        threads: int | None = None,
        render_mode: str | None = None,
        assets: Assets | None = None,
        **config: object,
    ) -> None:
        BatchAdapter.__init__(self, task, 1, threads, render_mode, assets, config)
        self._set_spaces()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        key = self._next_key(0, seed)
        self.batch.reset(np.arange(1), [key], options)
        super().reset(seed=None if seed is None else key.seed)
        self.renderer.show(self.batch)
        return self.batch.observation[0].copy(), self._info(RUNNING)

    def step(self, action: ArrayLike) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        batch = self.batch
        if batch.reason[0]:
            raise ResetNeeded(f"the episode has ended ({batch.reasons[batch.reason[0]]}); call reset()")
        rewards = batch.step(check_action(action, (self.batch.action_size,))[None])
        terms = {name: term.item() for name, term in rewards.items()}
        reason = batch.reason.item()
        info = self._info(reason)
        info["reward_terms"] = terms
        self.renderer.show(batch)
        terminated, truncated = reason not in (RUNNING, TIMEOUT), reason == TIMEOUT
        return batch.observation[0].copy(), sum(terms.values()), terminated, truncated, info

    def render(self) -> Any:
        return self.renderer.frame(self.batch)

    def close(self) -> None:
        self.renderer.close()

    def restore(self, snapshot: object) -> Floats:
        """Go on from a snapshot. Raises `ValueError`, with nothing changed, unless it is valid."""
        self._restore(snapshot)
        return self.batch.observation[0].copy()

    def info(self) -> dict[str, Any]:
        """That of the last step or reset, but for the reward's terms."""
        return self._info(self.batch.reason.item())

    def _info(self, reason: int) -> dict[str, Any]:
        batch = self.batch
        info = {"is_success": reason == SUCCESS, "reason": batch.reasons[reason], "time": batch.time.item()}
        if reason != RUNNING:
            metrics = {name: values.item() for name, values in batch.metrics(slice(1)).items()}
            info["metrics"] = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
        return info
