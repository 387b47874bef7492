"""The convex fit: weighted least squares with a weak prior, over links that could exist."""

import warnings
from typing import Any

import cvxpy as cp
import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput
from simlab.identification.bounds import THINNEST, Bounds
from simlab.identification.dataset import Sums
from simlab.identification.dynamics import TENSOR, Dynamics

INDEPENDENT_SAMPLES = 2.0
"""A second. What a model misses changes slowly, so a faster log says little more against the prior."""
LEAST_NOISE = 1e-4
"""Of the peak torque: no joint is trusted beyond this."""
INSIDE = 1 - 1e-5
"""Keeps the solver's tolerance from carrying a link over a bound."""


def fit(sums: Sums, bounds: Bounds, least_armature: float = 0.0) -> Floats:
    """A candidate. Only the prior decides what the data leave open, and it knows nothing but the arm's scale."""
    centre, spread = bounds.prior()
    curvature, pull = _weighted(sums, centre, spread)
    root = np.linalg.cholesky(curvature).T
    scaled = cp.Variable(len(centre))
    coefficients = centre + cp.multiply(spread, scaled)
    misfit = cp.norm(root @ scaled - np.linalg.solve(root.T, pull))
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


def _weighted(sums: Sums, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """The normal equations in units of the prior, with each joint weighted by its own residual."""
    to_scaled = np.block([[np.diag(spread), -centre[:, None]], [np.zeros(len(centre)), 1]])
    gram = to_scaled.T @ sums.gram @ to_scaled
    variance = np.full(len(gram), (0.01 * sums.peak_torque) ** 2)
    for _ in range(4):
        total = np.tensordot(sums.seconds * INDEPENDENT_SAMPLES / variance, gram, axes=1)
        curvature, pull = total[:-1, :-1] + np.eye(len(centre)), total[:-1, -1]
        residual = np.append(np.linalg.solve(curvature, pull), -1)
        variance = np.maximum(gram @ residual @ residual, (LEAST_NOISE * sums.peak_torque) ** 2)
    return curvature, pull


def _constraints(coefficients: Any, bounds: Bounds, least_armature: float) -> list[Any]:
    parameters, constraints = bounds.parameters(), []
    for link in range(bounds.links):
        row = coefficients[10 * link : 10 * link + 10]
        mass, moment, inertia = row[0], row[1:4], row[4:][TENSOR]
        second = cp.trace(inertia) / 2 * np.eye(3) - inertia
        thinned = (second - THINNEST * bounds.inertia * np.eye(3)) / bounds.inertia
        side = cp.reshape(moment, (3, 1), order="C") / np.sqrt(bounds.inertia * bounds.mass)
        constraints += [
            cp.bmat([[thinned, side], [side.T, cp.reshape(mass, (1, 1), order="C") / bounds.mass]]) >> 0,
            cp.trace(second) <= INSIDE * bounds.gyration**2 * mass,
            cp.abs(moment) <= INSIDE * parameters["com"].high * mass,
            mass >= np.divide(parameters["mass"].low, INSIDE),
            mass <= np.multiply(parameters["mass"].high, INSIDE),
        ]
    of_joints = slice(10 * bounds.links, None)
    low = parameters.low[of_joints].copy()
    low[-bounds.joints :] = least_armature
    return [*constraints, coefficients[of_joints] >= low, coefficients[of_joints] <= parameters.high[of_joints]]


def _failure(cause: str) -> BadInput:
    return BadInput(
        f"the fit failed: {cause}. Check the log's units and for stray values, and that it is of this robot"
    )
