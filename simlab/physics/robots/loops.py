"""The poses and motions that a model's equalities allow: mimic joints, gears and closed linkages."""

from copy import copy

import mujoco
import numpy as np

from simlab.arrays import Floats, Ints

RANK_TOLERANCE = 1e-4
"""A constraint this much weaker than the others only repeats them, as the third one of a planar loop does."""
MOST_ITERATIONS = 50
LONGEST_STEP = 0.3
"""rad or m: short enough that a linkage does not flip to its mirror image."""


class Loops:
    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = copy(model)
        self._model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        self._data = mujoco.MjData(self._model)

    def constraints(self, qpos: Floats) -> tuple[Floats, Floats]:
        """How far each equality's rows are from holding (rows,), and their Jacobian (rows, nv).

        Each equality is scaled so that its largest entry is 1. A gap is then in rad or m of a joint's travel.
        """
        model, data = self._model, self._data
        if not model.neq:
            return np.zeros(0), np.zeros((0, model.nv))
        data.qpos = qpos
        mujoco.mj_fwdPosition(model, data)
        rows = slice(data.ne)  # equalities come first
        gaps, jacobian = data.efc_pos[rows].copy(), data.efc_J.reshape(-1, model.nv)[rows].copy()
        for equality in np.unique(data.efc_id[rows]):
            own = data.efc_id[rows] == equality
            scale = np.abs(jacobian[own]).max() or np.inf
            gaps[own] /= scale
            jacobian[own] /= scale
        return gaps, jacobian

    def closed(self, qpos: Floats, dofs: Ints) -> Floats:
        """The nearest pose with the least gaps, for which only these degrees of freedom move."""
        qpos = qpos.copy()
        for _ in range(MOST_ITERATIONS if len(dofs) and self._model.neq else 0):
            gaps, jacobian = self.constraints(qpos)
            step = np.zeros(self._model.nv)
            step[dofs] = -np.linalg.lstsq(jacobian[:, dofs], gaps, rcond=RANK_TOLERANCE)[0]
            if (length := np.abs(step).max()) < 1e-12:
                break
            mujoco.mj_integratePos(self._model, qpos, step, min(1, LONGEST_STEP / length))
        return qpos

    def motions(self, qpos: Floats) -> Floats:
        """An orthonormal basis of the velocities that keep the loops closed: (nv, freedoms)."""
        _, strengths, directions = np.linalg.svd(self.constraints(qpos)[1])
        return directions[np.count_nonzero(strengths > RANK_TOLERANCE) :].T
