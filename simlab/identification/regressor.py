"""The matrix that turns an arm's coefficients into its torques."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simlab.arrays import Floats, Rows
from simlab.identification import mujoco_inverse
from simlab.identification.dynamics import gravity_of, link_bodies
from simlab.physics.robots.robot import Robot

LINK_COEFFICIENTS = (
    "mass",
    *(f"first moment {x}" for x in "xyz"),
    *(f"inertia {x}" for x in ["xx", "yy", "zz", "xy", "xz", "yz"]),
)
JOINT_COEFFICIENTS = ("viscous", "coulomb", "bias", "armature")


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
    return np.concatenate([rigid, joint_columns(coupling, states)], axis=2)


def joint_columns(coupling: Floats, states: States) -> Floats:
    """(samples, joints, 4 for each joint): the regressor's columns for friction, bias and armature."""
    speed, change = states.velocity @ coupling.T, states.acceleration @ coupling.T
    viscous, coulomb, armature = (coupling.T * each[:, None] for each in (speed, states.direction, change))
    return np.concatenate([viscous, coulomb, np.broadcast_to(np.eye(len(coupling)), viscous.shape), armature], axis=2)


def coefficient_names(robot: Robot) -> list[str]:
    of_links = [f"{link} {name}" for link in link_names(robot) for name in LINK_COEFFICIENTS]
    return of_links + [f"{joint} {name}" for name in JOINT_COEFFICIENTS for joint in robot.joints]


def link_names(robot: Robot) -> list[str]:
    return [robot.model.body(body).name or f"body {body}" for body in link_bodies(robot.model)]


def _link_columns(robot: Robot, engine: str, motion: bytes) -> Floats:
    q, v, a = np.frombuffer(motion).reshape(3, -1, len(robot.joints))
    if engine == "mujoco":
        return mujoco_inverse.link_columns(robot.model, gravity_of(robot.model), q, v, a)
    from simlab.identification import newton_inverse

    return newton_inverse.link_columns(robot.spec(), q, v, a)


_remembered = lru_cache(16)(_link_columns)
"""Every seed's synthetic arm makes the same motions."""
