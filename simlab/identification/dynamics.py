"""The coefficients that are identified, and how a MuJoCo model carries them.

torque = rigid-body torque + Cᵀ·(viscous·Cv + coulomb·sign(Cv) + armature·Ca) + bias

C, the coupling, gives each motor's speed from the joints' speeds, with the gear ratios taken out. It is the identity
unless a motor turns with several joints.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Bools, Floats, Ints
from simlab.physics.robots.inertias import fixed_to
from simlab.physics.rotations import to_quaternion

TENSOR = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
"""Where each entry of an inertia tensor lies among xx, yy, zz, xy, xz, yz."""
ENTRIES = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])

EARTH = 9.81
"""m/s²"""
BIAS_STIFFNESS = 1e-9
"""N·m/rad. A spring this weak, with its rest angle far away, pulls with a constant torque."""


class Dynamics(NamedTuple):
    """A link is a body with a joint, together with all that is fixed to it. Its axes are that body's."""

    mass: Floats
    """(links,), kg."""
    com: Floats
    """(links, 3), m."""
    inertia: Floats
    """(links, 6), about the centre of mass, kg·m²."""
    viscous: Floats
    """(joints,), N·m·s/rad."""
    coulomb: Floats
    bias: Floats
    armature: Floats

    def linear(self) -> Floats:
        """The coefficients in which torque is linear: for each link its mass, first moment, and inertia about its
        origin; then all viscous frictions, Coulomb frictions, biases and armatures.
        """
        about_origin = self.inertia + _point_inertia(self.mass, self.com)
        links = np.column_stack([self.mass, self.mass[:, None] * self.com, about_origin])
        return np.concatenate([links.ravel(), self.viscous, self.coulomb, self.bias, self.armature])

    @classmethod
    def from_linear(cls, coefficients: Floats, links: int) -> "Dynamics":
        rows = coefficients[: 10 * links].reshape(links, 10)
        mass, com = rows[:, 0], rows[:, 1:4] / rows[:, :1]
        return cls(mass, com, rows[:, 4:] - _point_inertia(mass, com), *coefficients[10 * links :].reshape(4, -1))


def pseudo_inertias(links: Floats) -> Floats:
    """(..., 4, 4), from each link's ten linear coefficients. That of a real body is positive definite."""
    tensors, matrices = links[..., 4:][..., TENSOR], np.empty((*links.shape[:-1], 4, 4))
    matrices[..., :3, :3] = np.trace(tensors, axis1=-2, axis2=-1)[..., None, None] / 2 * np.eye(3) - tensors
    matrices[..., 3, :] = matrices[..., :, 3] = links[..., [1, 2, 3, 0]]
    return matrices


def link_coefficients(matrices: Floats) -> Floats:
    """(..., 10): the inverse of `pseudo_inertias`."""
    second = matrices[..., :3, :3]
    tensors = np.trace(second, axis1=-2, axis2=-1)[..., None, None] * np.eye(3) - second
    return np.concatenate([matrices[..., 3, [3, 0, 1, 2]], tensors[..., *ENTRIES]], axis=-1)


def link_bodies(model: mujoco.MjModel) -> Ints:
    return np.flatnonzero(model.body_jntnum)


def gravity_of(model: mujoco.MjModel) -> Floats:
    """(3,), m/s². Zero if the model turns it off."""
    return model.opt.gravity * (not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_GRAVITY)


def set_dynamics(spec: mujoco.MjSpec, joints: list[str], dynamics: Dynamics, coupling: Floats) -> None:
    """Write the coefficients of these joints and their links into a model, in place, and remove their other forces.

    A link's whole mass goes to its own body, so bodies that are fixed to it become massless. Those that hang from it
    by other joints, such as fingers, must have been dealt with by the caller. Limits and equalities stay.
    """
    bodies = dict.fromkeys(spec.joint(name).parent for name in joints)
    for body, mass, com, inertia in zip(bodies, dynamics.mass, dynamics.com, dynamics.inertia, strict=True):
        set_inertial(body, mass, com, inertia)
        for part in fixed_to(body):
            set_inertial(part, 0, np.zeros(3), np.zeros(6))

    _remove_forces(spec, joints)
    for index, (name, row) in enumerate(zip(joints, coupling, strict=True)):
        joint = motor = spec.joint(name)
        angle = np.degrees if joint.compiler.degree and joint.type == mujoco.mjtJoint.mjJNT_HINGE else float
        joint.stiffness[0], joint.springref = BIAS_STIFFNESS, angle(-dynamics.bias[index] / BIAS_STIFFNESS)
        if is_coupled(coupling)[index]:
            motor = _motor_tendon(spec, f"{name}_motor", {joints[other]: row[other] for other in np.flatnonzero(row)})
        motor.damping[0] = dynamics.viscous[index]
        motor.frictionloss, motor.armature = dynamics.coulomb[index], dynamics.armature[index]
        # As hard as MuJoCo's dry friction can stably be. By default it is viscous on a light joint.
        motor.solref_friction = 2 * spec.option.timestep, 1
        motor.solimp_friction[:2] = mujoco.mjMAXIMP


def is_coupled(coupling: Floats) -> Bools:
    """For each motor, whether its speed is anything but its own joint's."""
    return np.count_nonzero(coupling - np.eye(len(coupling)), axis=1) > 0


def _remove_forces(spec: mujoco.MjSpec, joints: list[str]) -> None:
    """From these joints, the tendons that they move and the actuators on either, and from the air."""
    spec.option.density = spec.option.viscosity = 0
    bits = mujoco.mjtDisableBit
    for bit in (bits.mjDSBL_CONSTRAINT, bits.mjDSBL_FRICTIONLOSS, bits.mjDSBL_SPRING, bits.mjDSBL_DAMPER):
        spec.option.disableflags &= ~int(bit)
    tendons = [tendon for tendon in spec.tendons if _is_moved(tendon, joints)]
    for part in (*map(spec.joint, joints), *tendons):
        part.stiffness[:] = part.damping[:] = part.springyield = part.frictionloss = part.armature = 0
    for name in joints:
        spec.joint(name).springdamper[:] = 0
    for actuator in spec.actuators:
        on_tendon = actuator.trntype == mujoco.mjtTrn.mjTRN_TENDON
        if actuator.target in ([tendon.name for tendon in tendons] if on_tendon else joints):
            actuator.damping[:] = actuator.armature = 0


def _is_moved(tendon: mujoco.MjsTendon, joints: list[str]) -> bool:
    """Whether one of these joints changes the tendon's length."""
    movers = set()
    for part in (wrap.target for wrap in tendon.path if wrap.target is not None):
        if isinstance(part, mujoco.MjsJoint):
            movers |= {frozenset(), frozenset({part.name}.intersection(joints))}
            continue
        above = set()
        while (part := part.parent) is not None:
            above |= {joint.name for joint in part.joints}
        movers.add(frozenset(above.intersection(joints)))
    return len(movers) > 1


def _motor_tendon(spec: mujoco.MjSpec, name: str, terms: dict[str, float]) -> mujoco.MjsTendon:
    while spec.tendon(name) is not None:
        name += "_"
    tendon = spec.add_tendon(name=name, limited=mujoco.mjtLimited.mjLIMITED_FALSE)
    tendon.stiffness[:] = tendon.damping[:] = tendon.springyield = 0  # the model's defaults may say otherwise
    for joint, coefficient in terms.items():
        tendon.wrap_joint(joint, coefficient)
    return tendon


def principal_axes(inertia: Floats) -> tuple[Floats, Floats]:
    """The principal moments of one tensor's six entries, and the quaternion of their axes."""
    moments, axes = np.linalg.eigh(inertia[TENSOR])
    return moments, to_quaternion(axes * np.linalg.det(axes))


def set_inertial(body: mujoco.MjsBody, mass: float, com: Floats, inertia: Floats) -> None:
    body.explicitinertial, body.mass, body.ipos, body.gravcomp = True, mass, com, 0
    body.fullinertia[0], body.ialt.type = np.nan, mujoco.mjtOrientation.mjORIENTATION_QUAT
    body.inertia, body.iquat = principal_axes(inertia)


def _point_inertia(mass: Floats, com: Floats) -> Floats:
    tensors = np.vecdot(com, com)[:, None, None] * np.eye(3) - com[:, :, None] * com[:, None, :]
    return mass[:, None] * tensors[:, *ENTRIES]
