"""The cross-entropy method."""

import numpy as np

from simlab.arrays import Floats
from simlab.envs.parameters import Parameters
from simlab.tuning.search import Search, ranking

POPULATION = 32
ELITE = 8
FIRST_SPREAD = 0.15
"""As a share of each parameter's range."""
MEMORY = 0.3
"""How much of its old spread the search keeps each round, lest it narrow too soon."""


def cross_entropy(search: Search, rng: np.random.Generator) -> None:
    """Draw a population from a Gaussian, move the Gaussian to its best members, and repeat."""
    start, cube = search.parameters.start, UnitCube(search.parameters)
    mean, spread = cube.inward(start), np.full(len(start), FIRST_SPREAD)
    while search.left:
        drawn = mean + spread * rng.standard_normal((min(POPULATION, search.left), len(mean)))
        drawn = 1 - np.abs(1 - drawn % 2)  # reflected into the bounds
        candidates = cube.outward(drawn)
        if not search.tried:
            drawn[0], candidates[0] = mean, start
        elite = drawn[ranking(search.evaluate(candidates))[:ELITE]]
        # Measured from the old mean, the spread stays wide for as long as the mean is on the move.
        spread = MEMORY * spread + (1 - MEMORY) * np.sqrt(np.mean((elite - mean) ** 2, axis=0))
        mean = elite.mean(axis=0)


class UnitCube:
    """Maps each parameter's bounds onto 0 to 1: evenly, or by ratios if it is logarithmic."""

    def __init__(self, parameters: Parameters) -> None:
        self._low, self._high, self._by_ratio = parameters.low, parameters.high, parameters.logarithmic > 0
        self._shift = np.where(self._low > 0, 0, self._high * 1e-4 - self._low)  # keeps the logarithm off zero
        self._origin = self._warp(self._low)
        self._span = np.where(self._high > self._low, self._warp(self._high) - self._origin, 1)

    def inward(self, values: Floats) -> Floats:
        return (self._warp(values) - self._origin) / self._span

    def outward(self, unit: Floats) -> Floats:
        values = self._origin + unit * self._span
        values[..., self._by_ratio] = np.exp(values[..., self._by_ratio]) - self._shift[self._by_ratio]
        return np.clip(values, self._low, self._high)

    def _warp(self, values: Floats) -> Floats:
        return np.log(values + self._shift, where=self._by_ratio, out=values.copy())
