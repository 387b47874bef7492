"""How well an arm that could exist explains one reading of a log. It is a quick, rough fit, to compare readings by."""

from functools import cache, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, null_space, solve_triangular
from scipy.optimize import nnls

from simlab.arrays import Bools, Floats
from simlab.identification.bounds import Bounds
from simlab.identification.dynamics import Dynamics, pseudo_inertias
from simlab.identification.mujoco_inverse import link_columns
from simlab.identification.prior import Prior
from simlab.identification.regressor import States, joint_columns
from simlab.physics.robots.robot import Robot

ROWS = 150
WEIGHT = 60
"""The rows count as this many independent ones, however long the log, so that only a large effect is believed."""
LEAST_NOISE = 0.01
"""Of a joint's torque."""
ROOM = 20
"""The size of friction, bias, armature and unknown masses says little of a reading. Their prior is this much wider."""
MOST_RATIO = 3
"""Between the logged torques and those that the model's masses need."""

Vector = tuple[float, ...]


class Reading(NamedTuple):
    """Each of the first four has an entry for each joint of the model. They apply from the first to the last."""

    columns: tuple[int, ...]
    """The logged joint that it is."""
    senses: tuple[int, ...]
    """-1 if the log counts its position and its torque the other way."""
    sources: tuple[int, ...]
    """The joint whose logged torque is really this one's."""
    gains: Vector
    """What its torque must be multiplied by."""
    gravity: Vector
    """m/s², in the model's world."""
    lacks: str = ""
    """The weight that the torques lack: "all", or "modelled" if a controller took off what the model's masses need."""


class Explanation(NamedTuple):
    cost: float
    """The negative log of the posterior density."""
    coefficients: Floats
    unexplained: Floats
    """(joints,): the error over the logged torque's standard deviation."""
    mass_ratio: float
    """Of the torques to those that the model's masses need, if that is beyond belief. Otherwise 1."""


class _Equations(NamedTuple):
    matrix: Floats
    """The regressor, (joints, rows, coefficients)."""
    scaled: Floats
    """The same, for coefficients in units of the prior."""
    gram: Floats
    """Of `scaled`, (joints, coefficients, coefficients)."""


class Explainer:
    def __init__(self, robot: Robot, coupling: Floats, states: States, bounds: Bounds, known: Dynamics | None) -> None:
        """`known` is the model as it came, unless its masses are placeholders."""
        self._model, self._coupling, self._links = robot.model, coupling, 10 * bounds.links
        self._states = states.at(np.linspace(0, len(states.torque) - 1, ROWS).round().astype(int))
        prior, self.has_masses = Prior.about(known, bounds), known is not None
        self._root = prior.root * np.where((prior.groups < bounds.links) & self.has_masses, 1, ROOM)
        self._centre = np.linalg.solve(self._root, prior.centre)
        self._masses, self._cone = prior.centre[: self._links], _cone(bounds) @ self._root
        self.explain, self._equations = cache(self._explain), lru_cache(2)(self._make_equations)
        self._weights = lru_cache(2)(self._make_weights)

    def turned_gravity(self, reading: Reading) -> Reading:
        """With a direction of gravity that explains the log better, by one Gauss-Newton step."""
        equations, torque = self._system(reading)
        coefficients, size = self.explain(reading).coefficients, np.linalg.norm(reading.gravity)
        turns = size * null_space([reading.gravity])
        slopes = np.tensordot(self._weights(*reading[:2]) @ coefficients[: self._links], turns, axes=(0, 0))
        rows, errors = np.concatenate([equations.scaled, slopes], axis=2), torque - equations.matrix @ coefficients
        normal, pull = _normal_equations(rows.mT @ rows, np.vecmat(errors, rows), self._noise(errors, reading))
        pull[:-2] -= np.linalg.solve(self._root, coefficients) - self._centre
        gravity = reading.gravity + turns @ np.linalg.solve(normal, pull)[-2:]
        return reading._replace(gravity=tuple(size * gravity / np.linalg.norm(gravity)))

    def joint_ratios(self, reading: Reading) -> list[tuple[int, float]]:
        """Joints, and how many times their torque is what the fitted links need, or the model's, if that is clear."""
        equations, torque = self._system(reading)
        rigid, own = np.split(equations.matrix, [self._links], axis=2)
        ratios = [
            (joint, *_ratio(torque[joint], rigid[joint] @ links, own[joint]))
            for links in [self.explain(reading).coefficients[: self._links], *[self._masses] * self.has_masses]
            for joint in range(len(torque))
        ]
        return [(joint, ratio) for joint, ratio, doubt in ratios if abs(ratio) > doubt]

    def overloaded(self, reading: Reading) -> Bools:
        """The joints whose friction and armature alone take more than their torque limit in the model.

        Limits that are the same on every joint are taken for placeholders.
        """
        own = self._system(reading)[0].matrix[..., self._links :] @ self.explain(reading).coefficients[self._links :]
        limits = np.where(self._model.jnt_actfrclimited, np.abs(self._model.jnt_actfrcrange).max(axis=1), np.inf)
        return (np.abs(own).max(axis=1) > limits) & (self.has_masses and limits.min() < limits.max())

    def _explain(self, reading: Reading) -> Explanation:
        """Least squares with each joint weighted by its own error, projected on the cone of what could exist."""
        (matrix, rows, gram), torque = self._system(reading)
        moment, errors = np.vecmat(torque, rows), 0.1 * torque
        for _ in range(3):
            normal, pull = _normal_equations(gram, moment, self._noise(errors, reading))
            factor = np.linalg.cholesky(normal)
            whitened = solve_triangular(factor, np.vstack([self._cone, pull + self._centre]).T, lower=True)
            walls, free = whitened[:, :-1], whitened[:, -1]
            scaled = solve_triangular(factor.T, free + walls @ nnls(walls, -free, maxiter=100 * len(free))[0])
            errors = torque - rows @ scaled
        misfit = WEIGHT * np.log(self._noise(errors, reading) / np.square(reading.gains)).sum()
        return Explanation(
            (misfit + np.sum((scaled - self._centre) ** 2)) / 2,
            self._root @ scaled,
            errors.std(axis=1) / self._deviation(reading),
            self._mass_ratio(matrix, torque) if self.has_masses else 1,
        )

    def _mass_ratio(self, matrix: Floats, torque: Floats) -> float:
        """Friction, bias and armature may add any amount to the torques, so those are set aside."""
        needed = matrix[..., : self._links] @ self._masses
        viscous, coulomb, bias, armature = np.split(matrix[..., self._links :], 4, axis=2)
        whole = np.linalg.norm(torque) / (np.linalg.norm(needed) + 1e-30)
        ratio, doubt = _ratio(torque, needed, np.concatenate([viscous, coulomb, bias, armature], axis=2))
        if doubt > 1:  # a weight that hardly varies, such as a slide's, looks like a bias
            ratio, doubt = _ratio(torque, needed, np.concatenate([viscous, coulomb, armature], axis=2))
        if whole < 1 / MOST_RATIO:
            return float(whole)
        return ratio if ratio + doubt < 1 / MOST_RATIO or min(whole, ratio - doubt) > MOST_RATIO else 1

    def _system(self, reading: Reading) -> tuple[_Equations, Floats]:
        """With the torques that they must give, (joints, rows)."""
        (columns, senses, _, _, gravity, lacks), torque = reading, self._logged(reading)
        if lacks == "modelled":
            torque = torque + np.tensordot(gravity, self._weights(columns, senses) @ self._masses, axes=1)
        return self._equations(columns, senses, (0, 0, 0) if lacks == "all" else gravity), torque

    def _logged(self, reading: Reading) -> Floats:
        """The torques with no weight added, (joints, rows)."""
        return ((self._states.torque[:, reading.columns] * reading.senses)[:, reading.sources] * reading.gains).T

    def _deviation(self, reading: Reading) -> Floats:
        torque = self._logged(reading)
        return np.maximum(torque.std(axis=1), 1e-4 * np.abs(torque).max())

    def _noise(self, errors: Floats, reading: Reading) -> Floats:
        """(joints,): each one's variance."""
        return np.mean(errors**2, axis=1) + (LEAST_NOISE * self._deviation(reading)) ** 2

    def _make_equations(self, columns: tuple[int, ...], senses: tuple[int, ...], gravity: Vector) -> _Equations:
        states = States(*(signal[:, columns] * senses for signal in self._states))
        rigid = link_columns(self._model, np.array(gravity), *states[:3])
        matrix = np.concatenate([rigid, joint_columns(self._coupling, states)], axis=2).swapaxes(0, 1)
        scaled = matrix @ self._root
        return _Equations(matrix, scaled, scaled.mT @ scaled)

    def _make_weights(self, columns: tuple[int, ...], senses: tuple[int, ...]) -> Floats:
        """The links' columns at rest, for a unit of gravity along each axis: (3, joints, rows, 10 for each link)."""
        position = self._states.position[:, columns] * senses
        still = np.zeros_like(position)
        return np.swapaxes([link_columns(self._model, axis, position, still, still) for axis in np.eye(3)], 1, 2)


def _cone(bounds: Bounds) -> Floats:
    """Rows that no real arm's coefficients make negative: second moments in 16 directions, friction and armature."""
    axes, kinds = np.eye(4) * [1, 1, 1, 0.2 * bounds.length], np.repeat([True, True, False, True], bounds.joints)
    directions = [*axes, *(one + sign * other for one, other in combinations(axes, 2) for sign in (1, -1))]
    link = [direction @ pseudo_inertias(np.eye(10)) @ direction for direction in directions]
    return np.asarray(block_diag(*[link] * bounds.links, np.eye(len(kinds))[kinds]))


def _normal_equations(gram: Floats, moment: Floats, noise: Floats) -> tuple[Floats, Floats]:
    weights = WEIGHT / ROWS / noise
    return np.tensordot(weights, gram, axes=1) + np.eye(gram.shape[1]), weights @ moment


def _ratio(torque: Floats, needed: Floats, others: Floats) -> tuple[float, float]:
    """How many times `torque` is `needed`, beyond what the columns of `others` explain, and three standard errors."""
    pair, others = np.column_stack([torque.ravel(), needed.ravel()]), others.reshape(torque.size, -1)
    logged, rigid = (pair - others @ np.linalg.lstsq(others.T @ others, others.T @ pair)[0]).T
    if (size := np.linalg.norm(rigid)) <= 1e-4 * np.linalg.norm(needed):
        return 1, np.inf
    ratio = logged @ rigid / size**2
    return float(ratio), float(3 * np.linalg.norm(logged - ratio * rigid) / size / np.sqrt(WEIGHT))
