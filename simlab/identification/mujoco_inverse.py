"""Inverse dynamics on MuJoCo, for many variants of a robot's masses at once."""

from collections.abc import Sequence

import mujoco
import numpy as np
from mujoco.batch import Batch

from simlab.arrays import Floats
from simlab.identification.dynamics import Dynamics, link_bodies, principal_axes, set_dynamics

SAMPLES_AT_ONCE = 32


def rigid_body_torques(robot: mujoco.MjSpec, variants: Sequence[Dynamics], q: Floats, v: Floats, a: Floats) -> Floats:
    """(variants, samples, joints), under gravity, for states of shape (samples, joints). Only the links count."""
    model = _without_shortcuts(robot, variants[0])
    batch, links = Batch(model, SAMPLES_AT_ONCE * len(variants)), link_bodies(model)
    axes = [[principal_axes(inertia) for inertia in variant.inertia] for variant in variants]
    for field, values in {
        "body_mass": [variant.mass for variant in variants],
        "body_ipos": [variant.com for variant in variants],
        "body_inertia": [[moments for moments, _ in row] for row in axes],
        "body_iquat": [[quaternion for _, quaternion in row] for row in axes],
    }.items():
        batch.expand(field)[:, links] = np.concatenate([values] * SAMPLES_AT_ONCE)

    mass, bias = batch.bind("M"), batch.bind("qfrc_bias")
    rows, columns = np.repeat(np.arange(model.nv), model.M_rownnz), model.M_colind  # of the lower triangle
    torques = np.empty((len(q), len(variants), model.nv))
    for first in range(0, len(q), SAMPLES_AT_ONCE):
        some = slice(first, first + SAMPLES_AT_ONCE)
        count = len(q[some]) * len(variants)
        batch.qpos[:count], batch.qvel[:count] = (np.repeat(each[some], len(variants), axis=0) for each in (q, v))
        batch.forward(np.arange(count), mujoco.mjtStage.mjSTAGE_VEL)
        matrices = np.zeros((count, model.nv, model.nv))
        matrices[:, rows, columns] = matrices[:, columns, rows] = mass[:count]
        inertial = np.matvec(matrices.reshape(-1, len(variants), model.nv, model.nv), a[some, None])
        torques[some] = inertial + bias[:count].reshape(inertial.shape)
    return torques.swapaxes(0, 1)


def _without_shortcuts(robot: mujoco.MjSpec, like: Dynamics) -> mujoco.MjModel:
    """Compiled with skewed inertias, since MuJoCo stops reading those that it finds to lie on a body's axes."""
    spec, zeros = robot.copy(), np.zeros_like(like.bias)
    skewed = np.tile([2, 3, 4, 0.1, 0.2, 0.3], (len(like.mass), 1))
    set_dynamics(
        spec,
        [joint.name for joint in spec.joints],
        Dynamics(like.mass, np.ones_like(like.com), skewed, *[zeros] * 4),
        np.eye(len(zeros)),
    )
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
    return spec.compile()
