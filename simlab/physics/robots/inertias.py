"""Mends the masses and inertias that keep a sound robot from compiling."""

import mujoco
import numpy as np

from simlab.arrays import Floats

TOKEN_MASS = 1e-6
"""kg, for a link that has none, in a robot that has."""
POINT_GYRATION = 0.005
"""m: the radius of gyration for a link that has a mass, and no inertia about some axis."""
PLACEHOLDER_MASS, PLACEHOLDER_GYRATION = 1.0, 0.1
"""kg and m, for each moving link of a robot that has no masses at all."""
ROUNDING = 1e-6
"""The share of a body's largest moment by which a repair may move the others, and still not count as one."""

_TENSOR = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
_ENTRIES = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])


def fixed_to(body: mujoco.MjsBody) -> list[mujoco.MjsBody]:
    """The bodies below this one with no joint on the way."""
    fixed = [body]
    for part in fixed:
        fixed += [child for child in part.bodies if not child.joints]
    return fixed[1:]


def is_articulated(body: mujoco.MjsBody) -> bool:
    """Whether a joint other than a free one lies between the body and the world."""
    while body is not None and all(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in body.joints):
        body = body.parent
    return body is not None


def gives_inertia(geom: mujoco.MjsGeom) -> bool:
    source, (first, last) = geom.compiler.inertiafromgeom, geom.compiler.inertiagrouprange
    is_used = source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE or (
        source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO and not geom.parent.explicitinertial
    )
    return is_used and first <= geom.group <= last and (geom.density if np.isnan(geom.mass) else geom.mass) > 0


def has_mass(body: mujoco.MjsBody) -> bool:
    return body.mass > 0 or any(map(gives_inertia, body.geoms))


def is_empty(body: mujoco.MjsBody) -> bool:
    """Whether it has a joint, and no mass in it or in the bodies that are fixed to it."""
    return bool(body.joints) and body.mass == 0 and not any(map(has_mass, [body, *fixed_to(body)]))


def tensor_of(body: mujoco.MjsBody) -> Floats:
    return np.diag(body.inertia) if np.isnan(body.fullinertia[0]) else body.fullinertia[_TENSOR]


def fill_masses(spec: mujoco.MjSpec, mass: float, gyration: float) -> list[mujoco.MjsBody]:
    """MuJoCo wants a mass on each moving link. One that only joins two joints gets a token.

    One with no mass beyond it either gets `mass` (kg) with this radius of gyration (m). Those links are returned.
    """
    empty = list(filter(is_empty, spec.bodies))
    ends = [body for body in empty if not any(map(has_mass, body.find_all("body")))]
    for body in empty:
        body.mass, radius = (mass, gyration) if body in ends else (TOKEN_MASS, POINT_GYRATION)
        body.explicitinertial, body.ipos, body.fullinertia[0] = True, np.nan_to_num(body.ipos), np.nan
        body.inertia = np.full(3, max(body.mass * radius**2, 1e-12))
    return [body for body in ends if is_articulated(body)]


def repair_inertia(body: mujoco.MjsBody) -> bool:
    """Give a body an inertia that a real one could have, about the same axes. Says whether its own was impossible."""
    tensor = tensor_of(body)
    if not body.explicitinertial or body.mass < 0 or not np.isfinite(tensor).all():
        return False
    given, axes = np.linalg.eigh(tensor)
    if not given.any() and not (body.mass > 0 and (body.joints or is_articulated(body))):
        return False
    is_left_to_mujoco = given[0] > 0 and body.compiler.balanceinertia
    moments = given if is_left_to_mujoco else _realisable(given)
    if moments.min() < max(10 * mujoco.mjMINVAL, 1e-12 * moments.max()):
        moments = moments + max(body.mass * POINT_GYRATION**2, 1e-12)
    if np.array_equal(moments, given):
        return False
    tensor = axes * moments @ axes.T
    if np.isnan(body.fullinertia[0]):
        body.inertia = np.diag(tensor)
    else:
        body.fullinertia = tensor[_ENTRIES]
    is_fixed_point_mass = not given.any() and not body.joints
    return not is_fixed_point_mass and bool(np.abs(moments - given).max() > ROUNDING * np.abs(given).max())


def _realisable(moments: Floats) -> Floats:
    """Principal moments are sums of the mass's spreads along two axes, and no spread is negative."""
    spreads = moments.sum() / 2 - moments
    if spreads.min() >= 0:
        return moments
    spreads = np.maximum(spreads, ROUNDING / 10 * spreads.max().clip(0))
    return spreads.sum() - spreads
