"""The matrix that turns an arm's coefficients into its torques."""

from functools import lru_cache
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats, Rows
from simlab.identification.dynamics import Dynamics, link_bodies
from simlab.physics.robots.robot import Robot

LINK_COEFFICIENTS = (
    "mass",
    *(f"first moment {x}" for x in "xyz"),
    *(f"inertia {x}" for x in ["xx", "yy", "zz", "xy", "xz", "yz"]),
)
JOINT_COEFFICIENTS = ("viscous", "coulomb", "bias", "armature")

BASE_LINK = np.array([1, 0, 0, 0, 1, 1, 1, 0, 0, 0])
NUDGE = 0.25
"""Any one coefficient of the base link can grow by this, and leave a link that could exist."""


class States(NamedTuple):
    """Each is (samples, joints)."""

    position: Floats
    velocity: Floats
    acceleration: Floats
    direction: Floats
    """The sign of each motor's speed, filtered like the torques."""
    torque: Floats

    def at(self, samples: Rows) -> "States":
        return States(*(signal[samples] for signal in self))


def regressor(robot: Robot, engine: str, coupling: Floats, states: States) -> Floats:
    """(samples, joints, coefficients), in the order of `Dynamics.linear`."""
    motion = np.array(states[:3])
    rigid = (_remembered if len(states.position) <= 2000 else _link_columns)(robot, engine, motion.tobytes())
    speed, change = states.velocity @ coupling.T, states.acceleration @ coupling.T
    viscous, coulomb, armature = (coupling.T * each[:, None] for each in (speed, states.direction, change))
    return np.concatenate(
        [rigid, viscous, coulomb, np.broadcast_to(np.eye(len(coupling)), viscous.shape), armature], axis=2
    )


def coefficient_names(robot: Robot) -> list[str]:
    of_links = [f"{link} {name}" for link in link_names(robot) for name in LINK_COEFFICIENTS]
    return of_links + [f"{joint} {name}" for name in JOINT_COEFFICIENTS for joint in robot.joints]


def link_names(robot: Robot) -> list[str]:
    return [robot.model.body(body).name or f"body {body}" for body in link_bodies(robot.model)]


def _link_columns(robot: Robot, engine: str, motion: bytes) -> Floats:
    """Torque is linear in the links' coefficients, so a column is what a nudge to one adds to the engine's torques."""
    links, joints = len(link_bodies(robot.model)), len(robot.joints)
    base = np.concatenate([np.tile(BASE_LINK, links), np.zeros(4 * joints)])
    nudges = NUDGE * np.eye(1 + 10 * links, len(base), k=-1)
    variants = [Dynamics.from_linear(base + nudge, links) for nudge in nudges]
    inverse_dynamics = resolve_name(f"simlab.identification.{engine}_inverse:rigid_body_torques")
    torques = inverse_dynamics(robot.spec(), variants, *np.frombuffer(motion).reshape(3, -1, joints))
    return np.moveaxis(torques[1:] - torques[0], 0, 2) / NUDGE


_remembered = lru_cache(16)(_link_columns)
"""Every seed's synthetic arm makes the same motions."""
