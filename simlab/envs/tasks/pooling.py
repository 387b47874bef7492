"""The root mean square and the exact 95th percentile of an episode's errors, without keeping them all."""

import math
from functools import partial

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.envs.worlds import Worlds
from simlab.physics.threads import run_together
from simlab.physics.world_kernel import threads_for

QUANTILE = 0.95


class PooledError:
    """Pools `width` errors at each physics step. Put its `memory` in the task's.

    Only the largest twentieth of them can decide the percentile. New errors gather in slots beside those, and
    when the slots are full the largest are sorted to the back again. At each action, the task's kernel writes the
    absolute errors to `slots` and adds their squares to the sum, and the task then calls `make_room`.
    """

    def __init__(self, name: str, width: int, action_steps: int, horizon_steps: int) -> None:
        self._squares, self._largest = f"{name}_squares", f"{name}_largest"
        self._width, self._action_steps, self._slot = width, action_steps, width * action_steps
        self._kept = math.ceil((1 - QUANTILE) * width * (horizon_steps + action_steps)) + 2
        self._slots = max(1, self._kept // self._slot)
        self.memory = {self._squares: (), self._largest: (self._kept + self._slots * self._slot,)}

    def slots(self, worlds: Worlds, shape: tuple[int, ...]) -> Ints:
        """For each world, the first column for the errors of the action just taken. `shape` is (worlds, steps)."""
        if shape[0] != len(worlds) or shape[1] > self._action_steps:
            raise ValueError(f"signals of shape {shape} are not those of one action in {len(worlds)} worlds")
        return (worlds["steps"] // self._action_steps - 1) % self._slots * self._slot

    def make_room(self, worlds: Worlds, slots: Ints) -> None:
        """Sort the largest errors to the back, in each world that has just filled its last slot."""
        if not np.count_nonzero(is_full := slots == (self._slots - 1) * self._slot):
            return
        largest, rows = worlds.in_place(self._largest)
        full = rows[is_full]
        if np.all(np.diff(full) == 1):  # as when episodes began together; no copy is needed
            block = largest[full[0] : full[-1] + 1]
            shares = np.array_split(block, threads_for(block.size, worlds.threads))
            run_together([partial(share.partition, -self._kept) for share in shares])
        else:
            largest[full] = np.partition(largest[full], -self._kept)

    def rmse(self, worlds: Worlds) -> Floats:
        return np.sqrt(worlds[self._squares] / np.maximum(worlds["steps"] * self._width, 1))

    def p95(self, worlds: Worlds) -> Floats:
        """As `np.percentile` gives it."""
        descending = np.sort(worlds[self._largest], axis=1)[:, ::-1]
        rank = (1 - QUANTILE) * np.maximum(worlds["steps"] * self._width - 1, 0)
        above, rows = rank.astype(int), np.arange(len(rank))
        value = descending[rows, above] + (rank - above) * (descending[rows, above + 1] - descending[rows, above])
        return np.where(np.isnan(worlds[self._squares]), np.nan, value)
