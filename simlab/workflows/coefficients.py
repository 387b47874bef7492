"""How well an arm's logs determine each of its coefficients."""

from typing import Any

import numpy as np

from simlab.arrays import Floats
from simlab.calibration.estimates import DETERMINED
from simlab.identification.arm import as_it_came
from simlab.identification.config import known_dynamics
from simlab.identification.diagnosis import UNSEEN, WHOLLY_SEEN, determined_shares
from simlab.identification.prior import Prior
from simlab.identification.problem import Identification
from simlab.identification.regressor import JOINT_COEFFICIENTS, link_names
from simlab.tuning.intervals import Z

OF_A_LINK = [
    ("mass", "", "kg"),
    *(("first moment", axis, "kg·m") for axis in "xyz"),
    *(("inertia", axes, "kg·m²") for axes in ("xx", "yy", "zz", "xy", "xz", "yz")),
]
"""The moments are about the link's origin."""
JOINT_UNITS = {"viscous": "N·m·s/rad", "coulomb": "N·m", "bias": "N·m", "armature": "N·m·s²/rad"}
NEVER_NEGATIVE = "mass", "viscous", "coulomb", "armature"


def coefficient_estimates(problem: Identification, candidate: Floats) -> list[dict[str, Any]]:
    """For each coefficient in which torque is linear, the fields of a calibration's `Estimate`.

    One that is "undetermined", or known only "combined" with others, has no interval. The variance of any other is the
    fit's posterior one, or the jackknife's over the splits if that is more, plus the candidate's squared distance from
    the posterior mean. It assumes that the model's form is right.
    """
    from simlab.identification.fit import posterior  # cvxpy is slow to load

    robot, dataset, judge = problem.robot, problem.dataset, problem.judge
    prior = Prior.about(known_dynamics(problem.config, robot), problem.bounds)
    (curvature, mean), values = posterior(dataset.sums, prior), judge.dynamics(candidate).linear()
    variance = np.diag(prior.root @ np.linalg.solve(curvature, prior.root.T))
    if dataset.validation:
        splits = np.array([judge.dynamics(one).linear() for one in dataset.validation.split_fits])
        variance = np.maximum(variance, (len(splits) - 1) * splits.var(axis=0))
    half = Z * np.sqrt(variance + (values - prior.centre - prior.root @ mean) ** 2)

    names = [(name, f"{link} {axes}".strip(), unit) for link in link_names(robot) for name, axes, unit in OF_A_LINK]
    names += [(name, joint, robot.unit(JOINT_UNITS[name])) for name in JOINT_COEFFICIENTS for joint in robot.joints]
    shares, starts = determined_shares(problem)[1], as_it_came(robot).linear()
    statuses = np.select(
        [shares < UNSEEN, shares < WHOLLY_SEEN, half <= DETERMINED * np.abs(values)],
        ["undetermined", "combined", "determined"],
        "rough",
    )
    least = [0 if name in NEVER_NEGATIVE else -np.inf for name, _, _ in names]
    ends = np.where(shares < WHOLLY_SEEN, None, [np.maximum(values - half, least), values + half])  # type: ignore[call-overload]
    fields = "parameter", "of", "unit", "start", "value", "low", "high", "status"
    columns = *zip(*names, strict=True), starts.tolist(), values.tolist(), *ends.tolist(), statuses.tolist()
    return [dict(zip(fields, row, strict=True)) for row in zip(*columns, strict=True)]
