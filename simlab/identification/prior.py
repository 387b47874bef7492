"""What is known of an arm's coefficients before its log is seen."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from simlab.arrays import Floats, Ints
from simlab.identification.bounds import Bounds
from simlab.identification.dynamics import Dynamics, link_coefficients, pseudo_inertias

UNLISTED_MASS, UNLISTED_SIZE = 0.5, 0.1
"""kg and m on a Panda: what any link may carry that its model leaves out."""
ARMATURE = 0.1
"""kg·m² on a Panda."""


class Prior(NamedTuple):
    """The linear coefficients are `centre + root @ x`, where x is standard normal."""

    centre: Floats
    root: Floats
    groups: Ints
    """For each entry of x, its link, or after those its kind of joint coefficient. A group has one scale."""

    @classmethod
    def about(cls, known: Dynamics | None, bounds: Bounds) -> "Prior":
        """About the links of the model as it came, or about middling ones if its masses are not known.

        A link varies in proportion to its own pseudo-inertia, so a slender one stays slender.
        """
        links, joints = bounds.links, bounds.joints
        middling = np.tile([2 * bounds.mass, 0, 0, 0, *[bounds.inertia] * 3, 0, 0, 0], (links, 1))
        centres = middling if known is None else known.linear()[: 10 * links].reshape(links, 10)
        unlisted = UNLISTED_MASS * bounds.mass * np.diag([*[(UNLISTED_SIZE * bounds.length) ** 2] * 3, 1])
        factors = np.linalg.cholesky(pseudo_inertias(centres) + unlisted)[:, None]
        roots = link_coefficients(factors @ _symmetric_basis() @ factors.mT).mT
        return cls(
            np.concatenate([centres.ravel(), np.repeat([0, 0, 0, ARMATURE * bounds.torque], joints)]),
            np.asarray(block_diag(*roots, np.diag(bounds.spreads()[10 * links :])), float),
            np.repeat(np.arange(links + 4), [10] * links + [joints] * 4),
        )


def _symmetric_basis() -> Floats:
    """(10, 4, 4), orthonormal."""
    basis, (rows, columns) = np.zeros((10, 4, 4)), np.triu_indices(4)
    basis[range(10), rows, columns] = basis[range(10), columns, rows] = np.where(rows == columns, 1, np.sqrt(0.5))
    return basis
