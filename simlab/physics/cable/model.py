"""From a cable's material to the mechanics of one link, which both engines share."""

from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats
from simlab.errors import BadInput

ANCHOR = (0.0, 0.0, 0.7)
GRAVITY = 9.81
MIN_INERTIA = 1e-15
"""kg·m²: MuJoCo refuses less."""


class Links(NamedTuple):
    """What every capsule and joint of a cable has in common. Each field has a value for each world."""

    length: Floats
    radius: Floats
    mass: Floats
    across: Floats
    """Inertia about the centre, at right angles to the capsule, kg·m²."""
    along: Floats
    """Inertia about the capsule's axis."""
    bending: Floats
    """N·m/rad."""
    twisting: Floats
    damping: Floats
    """N·m·s/rad."""


class Material(NamedTuple):
    """A cable's model parameters, in SI units. Each field has a value for each world."""

    length: Floats
    radius: Floats
    density: Floats
    bend: Floats
    """Young's modulus."""
    twist: Floats
    """Shear modulus."""
    damping: Floats

    def links(self, points: int) -> Links:
        length, radius = self.length / (points - 1), self.radius
        section = np.pi * radius * radius
        cylinder, caps = self.density * section * length, self.density * section * radius * (4 / 3)
        return Links(
            length=length,
            radius=radius,
            mass=cylinder + caps,
            across=cylinder * (3 * radius * radius + length * length) / 12
            + caps * (0.4 * radius * radius + length * (0.25 * length + 0.375 * radius)),
            along=(0.5 * cylinder + 0.4 * caps) * radius * radius,
            bending=self.bend * section * radius * radius / (4 * length),
            twisting=self.twist * section * radius * radius / (2 * length),
            damping=self.damping,
        )


def check_cable(material: Material, points: int, force: float, timestep: float, period: float) -> None:
    """Refuse cables that cannot be simulated under `force` newtons. A time step must divide `period`."""
    link = material.links(points)
    if np.any(short := link.length <= 4 * link.radius):
        raise BadInput(
            f"a segment ({link.length[short][0]:.3g} m) must be longer than four radii ({link.radius[short][0]:.3g} m "
            "each); use fewer points, more length, or less radius or variation"
        )
    if np.any(link.along < MIN_INERTIA):
        raise BadInput("a segment is too light to simulate; use fewer points, or more radius or density")
    if timestep > (stable := _longest_stable_step(link, points, force)):
        divisors = (factor * 10**power for power in range(12) for factor in (1, 2, 4, 5, 8))
        remedy = next((period / divisor for divisor in divisors if period / divisor <= stable), stable)
        raise BadInput(
            f"this cable is unstable at timestep {timestep:g}; "
            f"use timestep={remedy:g} or shorter, more damping, or less bend, twist or force_limit"
        )


def _longest_stable_step(link: Links, points: int, force: float) -> float:
    """Springs are explicit and damping is implicit, so the fastest mode, a zigzag, needs
    h²·stiffness < inertia + 2·h·damping. Tension stiffens that mode, and a cable that whips is
    tenser than its load, so the load counts several times.
    """
    tension = 4 * (force + link.mass * (points - 1) * GRAVITY)
    modes = [(link.bending + tension * link.length, link.across), (link.twisting, link.along)]
    with np.errstate(divide="ignore", invalid="ignore"):  # a mode with no stiffness sets no limit
        return 0.95 * float(np.nanmin([(link.damping + np.sqrt(link.damping**2 + k * i)) / k for k, i in modes]))
