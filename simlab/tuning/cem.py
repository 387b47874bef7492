"""The cross-entropy method."""

from typing import TYPE_CHECKING, Any

import numpy as np

from simlab.arrays import Floats
from simlab.tuning.cube import UnitCube
from simlab.tuning.search import Search, ranking
from simlab.tuning.trainer import Trained, Trainer

if TYPE_CHECKING:
    from simlab.tuning.problem import Problem

POPULATION = 32
ELITE = 8
MEMORY = 0.3
"""How much of its old spread the search keeps each round, lest it narrow too soon."""
NEAR_A_GUESS = 0.2
"""How much of its first spread a parameter keeps when the search begins at the best of the problem's guesses."""


class CrossEntropy(Trainer):
    """Draw a population from a Gaussian, move the Gaussian to its best members, and repeat.

    The entries of an array, such as one gain for each joint, move both together and apart. Each way has its spread.
    """

    name = "cross-entropy"

    def fit(self, problem: "Problem[Any]") -> Trained:
        search, rng = Search(problem, self), np.random.default_rng(self.seed)
        start, cube = search.start, UnitCube(search.parameters)
        sizes = np.array([part.stop - part.start for part in search.parameters.layout.slices.values()])
        mean = cube.inward(start)
        together = np.array([parameter.spread for parameter in search.parameters])
        if len(guesses := problem.guesses()):
            some = np.linspace(0, len(guesses) - 1, min(len(guesses), POPULATION - 1, search.left - 1)).astype(int)
            search.evaluate(np.vstack([start, guesses[some]]))
            mean, guessed = cube.inward(search.best), (guesses != start).any(axis=0)
            together = np.where(guessed[np.cumsum(sizes) - 1], NEAR_A_GUESS * together, together)
        apart, fixed = np.repeat((sizes > 1) * together / 3, sizes), np.repeat(together == 0, sizes)
        while search.left:
            count = min(POPULATION, search.left)
            drawn = mean + np.repeat(together * rng.standard_normal((count, len(sizes))), sizes, axis=1)
            drawn += apart * rng.standard_normal(drawn.shape)
            drawn = 1 - np.abs(1 - drawn % 2)  # reflected into the bounds
            candidates = np.where(fixed, start, cube.outward(drawn))
            if not search.tried:
                drawn[0], candidates[0] = mean, start
            moves = drawn[ranking(search.evaluate(candidates))[:ELITE]] - mean
            shared = np.add.reduceat(moves, np.cumsum(sizes) - sizes, axis=1) / sizes
            together, apart = _narrowed(together, shared), _narrowed(apart, moves - np.repeat(shared, sizes, axis=1))
            mean = mean + moves.mean(axis=0)
        return search.result()


def _narrowed(spread: Floats, moves: Floats) -> Floats:
    """Measured from the old mean, the spread stays wide for as long as the mean is on the move."""
    return MEMORY * spread + (1 - MEMORY) * np.sqrt(np.mean(moves**2, axis=0))
