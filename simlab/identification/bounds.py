"""Which dynamics an arm may have. The numbers are a Panda's, scaled for another robot by its size and its torques."""

from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.envs.parameters import Parameter, Parameters
from simlab.identification.dynamics import TENSOR, Dynamics

PANDA_LINK, PANDA_TORQUE = 0.4, 50.0
SHORTEST_LINK = 0.2
THINNEST = 1e-3
"""The fit gives a link at least this share of a middling inertia as its second moment in any direction."""
LENGTH_ROOM, FORCE_ROOM = 2, 10
"""Less is known of another robot, so its bounds are this much wider than scaling alone makes them."""


class Bounds(NamedTuple):
    links: int
    joints: int
    length: float = 1.0
    """In proportion to a Panda."""
    torque: float = 1.0
    length_room: float = 1.0
    force_room: float = 1.0

    @classmethod
    def scaled(cls, links: int, joints: int, longest_link: float, peak_torque: float) -> "Bounds":
        length = max(longest_link, SHORTEST_LINK) / PANDA_LINK
        # Rounded, so that the bounds do not hang on the last bits of a log.
        return cls(
            links, joints, float(f"{length:.2g}"), float(f"{peak_torque / PANDA_TORQUE:.1g}"), LENGTH_ROOM, FORCE_ROOM
        )

    @property
    def mass(self) -> float:
        return self.torque / self.length

    @property
    def inertia(self) -> float:
        """kg·m²: of a middling link."""
        return 0.02 * self.mass * self.length**2

    @property
    def gyration(self) -> float:
        """m: a link's second moment about its origin is at most its mass times the square of this."""
        return 0.5 * self.length * self.length_room

    def parameters(self) -> Parameters:
        links, joints, torque = self.links, self.joints, self.torque * self.force_room
        lightest, heaviest = 0.05 * min(self.mass, 1) / self.force_room, max(10 * self.mass * self.force_room, 1)
        offset, inertia = 0.4 * self.length * self.length_room, heaviest * self.gyration**2
        armature = torque * self.force_room**2  # an axis with no weight to carry moves much inertia with little torque
        diagonal = np.array([1, 1, 1, 0, 0, 0])
        return Parameters(
            Parameter("mass", np.ones(links), lightest, heaviest, "kg"),
            Parameter("com", np.zeros((links, 3)), -offset, offset, "m"),
            Parameter(
                "inertia",
                np.tile(0.01 * diagonal, (links, 1)),
                inertia * (diagonal - 1) / 2,
                inertia * (diagonal + 1) / 2,
                "kg·m²",
            ),
            Parameter("viscous", np.zeros(joints), 0, 5 * torque, "N·m·s/rad"),
            Parameter("coulomb", np.zeros(joints), 0, 5 * torque, "N·m"),
            Parameter("bias", np.zeros(joints), -2 * torque, 2 * torque, "N·m"),
            Parameter("armature", np.zeros(joints), 0, armature, "kg·m²"),
        )

    def spreads(self) -> Floats:
        """How large each linear coefficient of an arm of this scale may well be."""
        link = 3 * self.mass, *[0.3 * self.mass * self.length] * 3, *[3 * self.inertia] * 6
        joint = self.torque * np.array([2, 2, 1, 0.5 * self.force_room])
        return np.concatenate([np.tile(link, self.links), np.repeat(joint, self.joints)])

    def could_exist(self, dynamics: Dynamics) -> bool:
        """Whether each link's mass is spread in every direction, and no farther than `gyration` allows."""
        return bool(np.all(second_moments(dynamics) > 0) and np.all(self.gyration_shares(dynamics) <= 1))

    def gyration_shares(self, dynamics: Dynamics) -> Floats:
        about_origin = second_moments(dynamics).sum(axis=1) / dynamics.mass + np.vecdot(dynamics.com, dynamics.com)
        return about_origin / self.gyration**2


def second_moments(dynamics: Dynamics) -> Floats:
    """(links, 3): the principal second moments of mass about each centre. They are positive in any real body."""
    moments = np.linalg.eigvalsh(dynamics.inertia[:, TENSOR])
    return moments.sum(axis=1, keepdims=True) / 2 - moments
