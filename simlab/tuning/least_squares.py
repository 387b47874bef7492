"""Least squares for when every evaluation is dear."""

from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.tuning.cube import UnitCube
from simlab.tuning.problem import Problem
from simlab.tuning.search import Search
from simlab.tuning.trainer import Trained, Trainer

PROBE = 0.5
"""Of a parameter's range."""


class LeastSquares(Trainer):
    """Probe each parameter once for a Jacobian, then take bounded Gauss–Newton steps with Broyden's updates.

    It stops at the first candidate that passes.
    """

    name = "least-squares"

    def fit(self, problem: Problem[Any]) -> Trained:
        from scipy.optimize import lsq_linear  # slow to load, and a verifier does without

        search = Search(problem, self)
        cube, size = UnitCube(search.parameters), search.parameters.layout.size

        def residuals_at(candidate: Floats) -> Floats:
            return np.nan_to_num(search.evaluate(candidate[None]).residuals[0], nan=1.0)

        best, residuals = cube.inward(search.start), residuals_at(search.start)
        jacobian, reach = np.zeros((len(residuals), size)), 1.0
        while search.left and not search.solved:
            if (probed := search.tried - 1) < size:
                step = np.eye(size)[probed] * (PROBE if best[probed] + PROBE <= 1 else -PROBE)
            else:
                bounds = np.maximum(-best, -reach), np.minimum(1 - best, reach)
                step = lsq_linear(jacobian, -residuals, bounds, "bvls").x  # type: ignore[operator]  # the stubs err
                if np.abs(step).max() < 1e-9:
                    break
            found = residuals_at(cube.outward(best + step))
            jacobian += np.outer(found - residuals - jacobian @ step, step / (step @ step))
            if found @ found < residuals @ residuals:
                best, residuals, reach = np.clip(best + step, 0, 1), found, 1.0
            elif probed >= size:
                reach = np.abs(step).max() / 2
        return search.result()
