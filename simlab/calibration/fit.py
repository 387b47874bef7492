"""A robust least-squares fit of a rig's parameters, for when a batch of candidates is cheap."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.misfit import Misfit
from simlab.calibration.rig import SimulatedRig
from simlab.envs.parameters import Parameters
from simlab.tuning.cube import UnitCube

NUDGE, LONGEST_NUDGE = 5e-4, 0.01
"""Of a parameter's range, for a finite difference."""
TRIALS = ((0, 1), (0, 1.6), (0, 0.5), (3e1, 1), (3e2, 1), (3e3, 1), (3e4, 1), (1e6, 1))
"""The steps that a round tries together: Levenberg's damping, as a multiple of the prior's weight, and a length."""
UNDAMPED, CAUTIOUS = 2, 3e2
"""How many of those are whole steps; and the damping of a step that leaves the vaguer directions alone."""
REWEIGHTINGS = 3
NEGLIGIBLE, WORTH_A_LEAP = 1.5, 5.0
"""Gains in the cost, which is a negative log-likelihood."""
LEAST_SCALE = 1e-6
"""Of the residuals, rad or m."""
FAILED = 1e3
"""What a failed rollout's residuals count as, in scales."""


class Linearisation(NamedTuple):
    """About a point, in the coordinates of the unit cube, and for the parameters that are fitted."""

    point: Floats
    residuals: Floats
    jacobian: Floats
    """(parameters, residuals)."""
    scale: float
    """Residuals count by their square up to about this size, and by their size beyond."""
    redundancy: float


class RobustFit:
    """Levenberg and Marquardt's method on a pseudo-Huber loss, so that glitches and contacts pull little.

    Each parameter has a weak Gaussian prior about its start, as wide as its `spread`. That keeps what the data leave
    undetermined near the model's own values. `progress` hears how many candidates have been tried.
    """

    def __init__(self, parameters: Parameters, progress: Callable[[int], None]) -> None:
        self.parameters, self.cube, self._progress = parameters, UnitCube(parameters), progress
        self._start, self.tried = self.cube.inward(parameters.start), 0
        self.last: Linearisation
        self._last_fitted = np.zeros(0, int)
        self.hold(())

    def hold(self, names: Collection[str]) -> None:
        """From now on, leave these parameters at their start, and fit all others."""
        spread = self.parameters.layout.join(
            {one.name: one.spread * (one.name not in names) for one in self.parameters}
        )
        self.fitted = np.flatnonzero(spread)
        self.prior = spread[self.fitted] ** -2.0
        """(fitted,): the inverse of each variance."""

    def best_of(self, misfit: Misfit, candidates: Floats) -> Floats:
        errors = np.abs(self._residuals(misfit, self.cube.inward(candidates)[:, self.fitted]))
        return candidates[np.nan_to_num(errors, nan=np.nanmax(errors, initial=1.0)).mean(axis=1).argmin()]

    def descend(
        self,
        misfit: Misfit,
        candidate: Floats,
        rounds: int,
        tolerance: float | None = None,
        leaps: Callable[[Floats], Sequence[Floats]] = lambda candidate: (),
    ) -> Floats:
        """Until a round lowers the cost by less than the share `tolerance`, or by default by less than matters.

        `leaps` gives groups of candidates that no gradient would lead to. The best change of each group is taken, if
        it helps.
        """
        point = self.cube.inward(candidate)[self.fitted]
        for count in range(rounds):
            here = self.last = self._linearise(misfit, point)
            self._last_fitted = self.fitted
            cost, points = self._costs(here, point[None], here.residuals[None])[0], self._steps(here)
            points, costs = self._try(misfit, points)
            if costs.min() < cost:
                point = points[costs.argmin()]
            slow = cost - costs.min() < (NEGLIGIBLE if tolerance is None else tolerance * cost)
            if (slow or count % 3 == 1) and len(groups := leaps(self.candidates(point))):
                point, leapt = self._leap(misfit, point, groups, min(cost, costs.min()))
                slow &= not leapt
            if slow:
                break
        return self.candidates(point)

    def candidates(self, points: Floats) -> Floats:
        whole, inward = (np.tile(start, (*points.shape[:-1], 1)) for start in (self.parameters.start, self._start))
        inward[..., self.fitted] = points
        whole[..., self.fitted] = self.cube.outward(inward)[..., self.fitted]
        return whole

    def weights(self, here: Linearisation, residuals: Floats) -> Floats:
        """Of each squared residual, beside the prior."""
        return 1 / (np.sqrt(1 + (residuals / here.scale) ** 2) * here.scale**2 * here.redundancy)

    def prior_slope(self, point: Floats) -> Floats:
        return self.prior * (point - self._start[self.fitted])

    def _residuals(self, misfit: Misfit, points: Floats, rig: SimulatedRig | None = None) -> Floats:
        self.tried += len(points)
        self._progress(self.tried)
        return misfit(self.candidates(points), rig)

    def _nudges(self, point: Floats) -> Floats:
        """A row for each finite difference. They follow the last curvature's own directions, and are longer where the
        residuals change little. Along the axes, their errors would make a flat direction seem steep.
        """
        nudges = np.diag(np.where(point + NUDGE <= 1, NUDGE, -NUDGE))
        inside = np.flatnonzero((np.abs(point - 0.5) < 0.5 - LONGEST_NUDGE) & np.isin(self.fitted, self._last_fitted))
        if len(inside):
            jacobian = self.last.jacobian[np.searchsorted(self._last_fitted, self.fitted[inside])]
            squares, directions = np.linalg.eigh(jacobian @ jacobian.T / jacobian.shape[1])
            lengths = np.clip(self.last.scale / np.sqrt(np.maximum(squares, 1e-30)) / 2, NUDGE / 5, LONGEST_NUDGE)
            nudges[np.ix_(inside, inside)] = (directions * lengths).T
        return nudges

    def _linearise(self, misfit: Misfit, point: Floats) -> Linearisation:
        nudges = self._nudges(point)
        found = self._residuals(misfit, np.vstack([point, point + nudges]), misfit.rough)
        residuals, changes = found[0], found[1:]
        changes -= residuals
        if misfit.rough:
            residuals = self._residuals(misfit, point[None])[0]
        known = np.abs(residuals[np.isfinite(residuals)])
        scale = max(float(np.median(known)), known.mean() / 4, LEAST_SCALE) if len(known) else 1.0
        # Where a nudge makes a rollout fail, buckle or stick, no slope holds.
        jumps = np.abs(changes).max(axis=0)
        changes[:, ~(jumps < max(scale, 30 * np.median(np.nan_to_num(jumps)), np.nan_to_num(jumps).mean() * 30))] = 0
        changes = np.linalg.inv(nudges) @ changes
        pulls = np.nan_to_num(residuals / np.hypot(scale, residuals))
        return Linearisation(
            point, np.nan_to_num(residuals, nan=FAILED * scale), changes, scale, misfit.redundancy(pulls)
        )

    def _try(self, misfit: Misfit, points: Floats) -> tuple[Floats, Floats]:
        """With their costs. Where the longest step is not the best, each is also tried with a second, cautious one,
        which leads back to the floor of a valley that curves.
        """
        here, residuals = self.last, self._residuals(misfit, points)
        costs = self._costs(here, points, residuals)
        if costs.argmin() < UNDAMPED:
            return points, costs
        weighted = here.jacobian * self.weights(here, here.residuals)
        curvature, slopes = weighted @ here.jacobian.T, np.nan_to_num(residuals) @ weighted.T
        back = points + [self._bounded(*pair, curvature, CAUTIOUS) for pair in zip(points, slopes, strict=True)]
        return np.vstack([points, back]), np.append(costs, self._costs(here, back, self._residuals(misfit, back)))

    def _costs(self, here: Linearisation, points: Floats, residuals: Floats) -> Floats:
        losses = np.sqrt(1 + np.nan_to_num(residuals / here.scale, nan=FAILED) ** 2) - 1
        return losses.sum(axis=1) / here.redundancy + (points - self._start[self.fitted]) ** 2 @ self.prior / 2

    def _steps(self, here: Linearisation) -> Floats:
        """The points to try. The weights are those of the residuals that a moderate step should leave."""
        step, jacobian = np.zeros(len(here.point)), here.jacobian
        for _ in range(REWEIGHTINGS):
            weighted = jacobian * self.weights(here, here.residuals + step @ jacobian)
            curvature = weighted @ jacobian.T
            slope = weighted @ here.residuals + self.prior_slope(here.point)
            step = self._bounded(here.point, slope, curvature, CAUTIOUS)
        steps = [length * self._bounded(here.point, slope, curvature, damping) for damping, length in TRIALS]
        return np.clip(here.point + steps, 0, 1)

    def _bounded(self, point: Floats, slope: Floats, curvature: Floats, damping: float) -> Floats:
        """Newton's step. A parameter that it would take past a bound stops there, and the others make up for it."""
        matrix, step = curvature + np.diag(self.prior * (1 + damping)), np.zeros(len(point))
        free = np.ones(len(point), bool)
        while True:
            pull = slope[free] + matrix[np.ix_(free, ~free)] @ step[~free]
            step[free] = -np.linalg.solve(matrix[np.ix_(free, free)], pull)
            inside = np.clip(step, -point, 1 - point)
            if np.array_equal(inside, step):
                return step
            free, step = free & (inside == step), inside

    def _leap(self, misfit: Misfit, point: Floats, groups: Sequence[Floats], cost: float) -> tuple[Floats, bool]:
        points = self.cube.inward(np.concatenate(groups))[:, self.fitted]
        costs = self._costs(self.last, points, self._residuals(misfit, points))
        parts = np.split(np.arange(len(points)), np.cumsum([len(group) for group in groups])[:-1])
        better = [best for part in parts if costs[best := part[costs[part].argmin()]] < cost - WORTH_A_LEAP]
        return np.clip(point + (points[better] - point).sum(axis=0), 0, 1), bool(better)
