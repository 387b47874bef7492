"""The convex fit: weighted least squares with a prior, over links that could exist."""

import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.identification.bounds import THINNEST, Bounds
from simlab.identification.dataset import Sums
from simlab.identification.dynamics import Dynamics, pseudo_inertias
from simlab.identification.prior import Prior

INDEPENDENT_SAMPLES = 2.0
"""A second. What a model misses changes slowly, so a faster log says little more against the prior."""
LEAST_NOISE = 1e-4
"""Of the peak torque: no joint is trusted beyond this."""
USUAL_SCALE, LEAST_SCALE, MOST_SCALE = 0.3, 0.01, 10
"""Of a group of coefficients, in units of the prior."""
ROUNDS = 15
INSIDE = 1 - 1e-5
"""Keeps the solver's tolerance from carrying a link over a bound."""


def fit(sums: Sums, bounds: Bounds, prior: Prior, least_armature: float = 0.0) -> Floats:
    """A candidate. The prior decides what the data leave open."""
    curvature, mean = posterior(sums, prior)
    root = np.linalg.cholesky(curvature).T
    scaled = cp.Variable(len(mean))
    coefficients = prior.centre + prior.root @ scaled
    misfit = cp.norm(root @ scaled - root @ mean)
    problem = cp.Problem(cp.Minimize(misfit), _constraints(coefficients, bounds, least_armature))
    try:
        with warnings.catch_warnings(action="ignore"):  # of an inaccurate solution, which is checked below
            problem.solve(solver=cp.CLARABEL, max_threads=1)
    except cp.SolverError:
        raise _failure("the solver broke down") from None
    if problem.status not in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        raise _failure(f"the solver ended as {problem.status}")

    parameters = bounds.parameters()
    found = parameters.layout.join(Dynamics.from_linear(coefficients.value, bounds.links)._asdict())
    candidate = np.clip(found, parameters.low, parameters.high)
    if not bounds.could_exist(Dynamics(**parameters.layout.split(candidate))):
        raise _failure("its solution has a link that could not exist")
    return candidate


def posterior(sums: Sums, prior: Prior) -> tuple[Floats, Floats]:
    """Its curvature and its mean, in units of the prior and with no bounds.

    Each joint's noise and each group's scale are estimated from the same sums, by MacKay's evidence updates. So a link
    stays near its model if the log agrees, and is let go if it carries a load.
    """
    to_scaled = np.block([[prior.root, -prior.centre[:, None]], [np.zeros(len(prior.centre)), 1]])
    gram = to_scaled.T @ sums.gram @ to_scaled
    noise, variance = np.full(len(gram), (0.01 * sums.peak_torque) ** 2), np.ones(len(prior.centre))
    for _ in range(ROUNDS):
        total = np.tensordot(sums.seconds * INDEPENDENT_SAMPLES / noise, gram, axes=1)
        curvature = total[:-1, :-1] + np.diag(1 / variance)
        covariance = np.linalg.inv(curvature)
        mean = np.linalg.solve(curvature, total[:-1, -1])
        residual = np.append(mean, -1)
        noise = np.maximum(gram @ residual @ residual, (LEAST_NOISE * sums.peak_torque) ** 2)
        moved, determined = (np.bincount(prior.groups, each) for each in (mean**2, 1 - np.diag(covariance) / variance))
        variance = np.clip((moved + USUAL_SCALE**2) / (determined + 1), LEAST_SCALE**2, MOST_SCALE**2)[prior.groups]
    return curvature, mean


def _constraints(coefficients: Any, bounds: Bounds, least_armature: float) -> list[Any]:
    parameters, links = bounds.parameters(), bounds.links
    rows = cp.reshape(coefficients[: 10 * links], (links, 10), order="C")
    mass, unit = rows[:, :1], 1 / np.sqrt([*[bounds.inertia] * 3, bounds.mass])
    to_pseudo_inertia = (pseudo_inertias(np.eye(10)) * np.outer(unit, unit)).reshape(10, 16).T
    thinnest = THINNEST * np.diag([1, 1, 1, 0])
    of_joints = slice(10 * links, None)
    low = parameters.low[of_joints].copy()
    low[-bounds.joints :] = least_armature
    return [
        *(cp.reshape(to_pseudo_inertia @ rows[link], (4, 4), order="C") >> thinnest for link in range(links)),
        rows[:, 4:7] @ np.full((3, 1), 0.5) <= INSIDE * bounds.gyration**2 * mass,
        cp.abs(rows[:, 1:4]) <= mass @ np.full((1, 3), INSIDE * parameters["com"].high),
        mass >= np.divide(parameters["mass"].low, INSIDE),
        mass <= np.multiply(parameters["mass"].high, INSIDE),
        coefficients[of_joints] >= low,
        coefficients[of_joints] <= parameters.high[of_joints],
    ]


def _failure(cause: str) -> BadInput:
    return BadInput(
        f"the fit failed: {cause}. Check the log's units and for stray values, and that it is of this robot"
    )
