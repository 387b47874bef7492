"""The root mean square and the exact 95th percentile of an episode's errors, without keeping them all."""

import math
from functools import partial

import numpy as np

from simlab.arrays import Floats
from simlab.envs.worlds import Worlds
from simlab.physics.threads import run_together, threads_for

QUANTILE = 0.95


class PooledError:
    """Pools `width` errors at each physics step. Its `memory` goes in the task's, and its `rules` in the kernel's job.

    Only the largest twentieth of them can decide the percentile. New errors gather in slots beside those, and
    when the slots are full the largest are sorted to the back again. At each action, the task's kernel writes the
    absolute errors from `slot_start` on and adds their squares to the sum, and the task then calls `make_room`.
    """

    def __init__(self, name: str, width: int, action_steps: int, horizon_steps: int) -> None:
        self._squares, self._largest = f"{name}_squares", f"{name}_largest"
        self._width, self._action_steps, slot = width, action_steps, width * action_steps
        self._kept = math.ceil((1 - QUANTILE) * width * (horizon_steps + action_steps)) + 2
        slots = max(1, self._kept // slot)
        self._steps_to_fill, self.rules = slots * action_steps, {"action_steps": action_steps, "slots": slots}
        self.memory = {self._squares: (), self._largest: (self._kept + slots * slot,)}

    def check(self, worlds: Worlds, shape: tuple[int, ...]) -> None:
        """Call it before a kernel writes the errors of signals of this shape: (worlds, steps, ...)."""
        if shape[0] != len(worlds) or shape[1] > self._action_steps:
            raise ValueError(f"signals of shape {shape} are not those of one action in {len(worlds)} worlds")

    def make_room(self, worlds: Worlds) -> None:
        """Sort the largest errors to the back, in each world that has just filled its last slot."""
        since = worlds["steps"] % self._steps_to_fill
        if (not_full := np.count_nonzero(since)) == len(since):
            return
        largest, rows = worlds.in_place(self._largest)
        full = rows[since == 0] if not_full else rows
        if full[-1] - full[0] >= len(full):
            largest[full] = np.partition(largest[full], -self._kept)
            return
        block = largest[full[0] : full[-1] + 1]  # As when episodes began together, no copy is needed.
        threads = threads_for(block.size // 4, worlds.threads)  # Such threads must be woken, which takes longer.
        share = -(-len(block) // threads)
        run_together([partial(block[at : at + share].partition, -self._kept) for at in range(0, len(block), share)])

    def rmse(self, worlds: Worlds) -> Floats:
        return np.sqrt(worlds[self._squares] / np.maximum(worlds["steps"] * self._width, 1))

    def p95(self, worlds: Worlds) -> Floats:
        """As `np.percentile` gives it."""
        descending = np.sort(worlds[self._largest], axis=1)[:, ::-1]
        rank = (1 - QUANTILE) * np.maximum(worlds["steps"] * self._width - 1, 0)
        above, rows = rank.astype(int), np.arange(len(rank))
        value = descending[rows, above] + (rank - above) * (descending[rows, above + 1] - descending[rows, above])
        return np.where(np.isnan(worlds[self._squares]), np.nan, value)
