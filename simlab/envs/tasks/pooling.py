"""The root mean square and the exact 95th percentile of an episode's errors, without keeping them all."""

import math

import numpy as np

from simlab.arrays import Floats
from simlab.envs.worlds import Worlds

QUANTILE = 0.95


class PooledError:
    """Pools `width` errors at each physics step. Put its `memory` in the task's.

    Only the largest twentieth of them can decide the percentile. New errors gather in slots beside those, and
    when the slots are full the largest are sorted to the back again.
    """

    def __init__(self, name: str, width: int, action_steps: int, horizon_steps: int) -> None:
        self._squares, self._largest = f"{name}_squares", f"{name}_largest"
        self._width, self._action_steps, self._slot = width, action_steps, width * action_steps
        self._kept = math.ceil((1 - QUANTILE) * width * (horizon_steps + action_steps)) + 2
        self._slots = max(1, self._kept // self._slot)
        self.memory = {self._squares: (), self._largest: (self._kept + self._slots * self._slot,)}

    def add(self, worlds: Worlds, errors: Floats) -> Floats:
        """Pool the absolute errors of the action just taken, (worlds, steps, width). Returns their own RMS."""
        flat = errors.reshape(len(errors), -1)
        squares = np.vecdot(flat, flat)
        worlds[self._squares] += squares
        largest, rows = worlds.in_place(self._largest)
        slot = (worlds["steps"] // self._action_steps - 1) % self._slots
        slots = largest[:, : -self._kept].reshape(len(largest), self._slots, self._slot)  # a view
        slots[rows, slot, : flat.shape[1]] = flat
        full = rows[slot == self._slots - 1]
        if len(full):
            largest[full] = np.partition(largest[full], -self._kept, axis=1)
        return np.sqrt(squares / flat.shape[1])

    def rmse(self, worlds: Worlds) -> Floats:
        return np.sqrt(worlds[self._squares] / np.maximum(worlds["steps"] * self._width, 1))

    def p95(self, worlds: Worlds) -> Floats:
        """As `np.percentile` gives it."""
        descending = -np.sort(-worlds[self._largest], axis=1)
        rank = (1 - QUANTILE) * np.maximum(worlds["steps"] * self._width - 1, 0)
        above, rows = rank.astype(int), np.arange(len(rank))
        value = descending[rows, above] + (rank - above) * (descending[rows, above + 1] - descending[rows, above])
        return np.where(np.isnan(worlds[self._squares]), np.nan, value)
