"""The coefficients that are identified, and how a MuJoCo model carries them.

torque = rigid-body torque + Cᵀ·(viscous·Cv + coulomb·sign(Cv) + armature·Ca) + bias

C, the coupling, gives each motor's speed from the joints' speeds, with the gear ratios taken out. It is the identity
unless a motor turns with several joints.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Floats, Ints

TENSOR = np.array([[0, 3, 4], [3, 1, 5], [4, 5, 2]])
"""Where each entry of an inertia tensor lies among xx, yy, zz, xy, xz, yz."""
ENTRIES = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])

BIAS_STIFFNESS = 1e-6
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


def link_bodies(model: mujoco.MjModel) -> Ints:
    return np.flatnonzero(model.body_jntnum)


def set_dynamics(spec: mujoco.MjSpec, joints: list[str], dynamics: Dynamics, coupling: Floats) -> None:
    """Write the coefficients of these joints and their links into a model, in place.

    A link's whole mass goes to its own body, so bodies that are fixed to it become massless. Those that hang from it
    by other joints, such as fingers, must have been dealt with by the caller.
    """
    bodies = list({id(body): body for body in (spec.joint(name).parent for name in joints)}.values())
    for body, mass, com, inertia in zip(bodies, dynamics.mass, dynamics.com, dynamics.inertia, strict=True):
        _set_inertial(body, mass, com, inertia)
        fixed = [child for child in body.bodies if not child.joints]
        for part in fixed:
            _set_inertial(part, 0, np.zeros(3), np.zeros(6))
            fixed += [child for child in part.bodies if not child.joints]

    for index, name in enumerate(joints):
        joint = carrier = spec.joint(name)
        angle = np.degrees if spec.compiler.degree and joint.type == mujoco.mjtJoint.mjJNT_HINGE else float
        joint.stiffness[:], joint.damping[:], joint.frictionloss, joint.armature = 0, 0, 0, 0
        joint.stiffness[0], joint.springref = BIAS_STIFFNESS, angle(-dynamics.bias[index] / BIAS_STIFFNESS)
        if np.count_nonzero(coupling[index]) > 1:
            carrier = spec.add_tendon(name=f"{name}_motor")
            for other in np.flatnonzero(coupling[index]):
                carrier.wrap_joint(joints[other], coupling[index, other])
        carrier.damping[0] = dynamics.viscous[index]
        carrier.frictionloss, carrier.armature = dynamics.coulomb[index], dynamics.armature[index]


def principal_axes(inertia: Floats) -> tuple[Floats, Floats]:
    """The principal moments of one tensor's six entries, and the quaternion of their axes."""
    moments, axes = np.linalg.eigh(inertia[TENSOR])
    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, (axes * np.linalg.det(axes)).ravel())
    return moments, quaternion


def _set_inertial(body: mujoco.MjsBody, mass: float, com: Floats, inertia: Floats) -> None:
    body.explicitinertial, body.mass, body.ipos, body.gravcomp = True, mass, com, 0
    body.fullinertia[0], body.ialt.type = np.nan, mujoco.mjtOrientation.mjORIENTATION_QUAT
    body.inertia, body.iquat = principal_axes(inertia)


def _point_inertia(mass: Floats, com: Floats) -> Floats:
    tensors = np.vecdot(com, com)[:, None, None] * np.eye(3) - com[:, :, None] * com[:, None, :]
    return mass[:, None] * tensors[:, *ENTRIES]
