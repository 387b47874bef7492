"""The bounds and gates that a config sets for an arm, and how candidates fare under them."""

from collections.abc import Iterator, Sequence

import numpy as np

from simlab.arrays import Floats
from simlab.envs.task import Gate
from simlab.identification.arm import longest_link
from simlab.identification.bounds import Bounds
from simlab.identification.config import IdentificationConfig, known_dynamics
from simlab.identification.dataset import WINDOW_STEPS, WINDOWS, Part, Sums
from simlab.identification.dynamics import Dynamics, link_bodies
from simlab.identification.prior import Prior
from simlab.identification.regressor import regressor
from simlab.identification.scoring import UNITS, FitOutcome, pooled, simulate, torque_deviation
from simlab.interruption import check_cancelled
from simlab.physics.robots.robot import Robot

PANDA_GATES = {
    "torque_rmse": 0.5,
    "normalized_torque_rmse": 0.5,
    "position_rmse": 0.025,
    "velocity_rmse": 0.5,
    "position_p95": 0.05,
    "max_speed": 5.0,
}
ARMATURE_FLOOR = 0.03
"""kg·m² on a Panda. A light joint with less may race away in the forward check."""


class Judge:
    def __init__(self, config: IdentificationConfig, robot: Robot, coupling: Floats, peak_torque: float) -> None:
        self._config, self._robot, self._coupling = config, robot, coupling
        sizes, is_panda = (len(link_bodies(robot.model)), len(robot.joints)), config.model == "panda"
        self.bounds = Bounds(*sizes) if is_panda else Bounds.scaled(*sizes, longest_link(robot), peak_torque)
        self.parameters = self.bounds.parameters()
        self.metrics = [metric for metric in UNITS if config.revision > 1 or metric != "joint_torque_error"]
        usual = PANDA_GATES if is_panda else {}
        limits = {metric: getattr(config, metric) or usual.get(metric) for metric in self.metrics}
        self.gates = [Gate(metric, limit, robot.unit(UNITS[metric])) for metric, limit in limits.items() if limit]

    def dynamics(self, candidate: Floats) -> Dynamics:
        return Dynamics(**self.parameters.layout.split(candidate))

    def regressor_of(self, part: Part) -> Floats:
        """(rows, joints, coefficients)"""
        return regressor(self._robot, self._config.engine, self._coupling, part.rows)

    def outcomes(self, candidate: Floats, parts: Sequence[Part]) -> list[FitOutcome]:
        """One for each part. A candidate that could not exist is not simulated."""
        check_cancelled()
        dynamics = self.dynamics(candidate)
        forward = np.full((len(parts), 3, WINDOWS * WINDOW_STEPS, len(self._coupling)), np.nan)
        if parts and self.bounds.could_exist(dynamics):
            forward = simulate(self._robot, dynamics, self._coupling, parts)
        return [
            FitOutcome(
                part.times, part.rows.position, part.rows.torque, self.regressor_of(part) @ dynamics.linear(), *own
            )
            for part, own in zip(parts, forward, strict=True)
        ]

    def fits(self, sums: Sums) -> Iterator[Floats]:
        """The convex fit, and for when that misses a training gate, one with a floor under the armatures."""
        from simlab.identification.fit import fit  # cvxpy is slow to load

        prior = Prior.about(known_dynamics(self._config, self._robot), self.bounds)
        return (fit(sums, self.bounds, prior, floor) for floor in (0, ARMATURE_FLOOR * self.bounds.torque))

    def best_fit(self, sums: Sums, training: Sequence[Part]) -> Floats:
        """The first of `fits` that meets every gate on these parts, or else the very first."""
        missed = []
        for candidate in self.fits(sums):
            metrics = pooled(self.outcomes(candidate, training)).metrics(torque_deviation(training))
            if all(metrics[gate.metric] <= gate.limit for gate in self.gates):
                return candidate
            missed.append(candidate)
        return missed[0]
