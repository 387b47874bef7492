"""The controller that a return is compared with."""

from collections.abc import Iterator

import numpy as np

from simlab.arrays import Floats
from simlab.controllers.controller import Controller
from simlab.envs.parts import ActionSpace, part

RANDOM = "random_actions"
STREAM = 2
"""Keeps these draws apart from those of the episode itself."""
DRAWN_AT_ONCE = 64


class RandomActions(Controller):
    """Every action is drawn evenly from all that the task allows."""

    _shares: Iterator[Floats] | None = None

    def __call__(self, observations: Floats) -> Floats:
        self._shares = self._shares or self._draw(len(observations))
        space, shares = part(ActionSpace, self.task), next(self._shares)
        low, high = space.finite_bounds()
        return low + (np.floor(shares * space.action_choices) if space.action_choices else shares * (high - low))

    def _draw(self, worlds: int) -> Iterator[Floats]:
        seeds = self.seeds or range(worlds)
        rngs = [np.random.default_rng(np.random.SeedSequence(seed, spawn_key=[STREAM])) for seed in seeds]
        while True:
            yield from np.stack([rng.random((DRAWN_AT_ONCE, self.task.action_size)) for rng in rngs], axis=1)
