"""A gripper that clamps a cable, and the limits on the velocity that it is told to follow."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simlab.arrays import Floats
from simlab.envs.layout import Layout
from simlab.envs.tasks.manipulation.apparatus import SOLID, Apparatus
from simlab.envs.tasks.manipulation.config import DRIVE_LAG, CableTaskConfig
from simlab.envs.worlds import Worlds
from simlab.errors import BadInput

FINGER_RADIUS = 0.008
COLOUR = (0.95, 0.65, 0.09, 1.0)


class Gripper(Apparatus):
    """A clamp on slides, with a velocity servo on each. A counterweight carries it and the nominal cable.

    Args:
        config: The task's, which has the drive's limits.
        position: Where its slides are at zero, (x, y, z) in m. With (x, y), it slides over the table, and cannot rise.
        low: One corner of the box that it stays in, with as many numbers as `position`.
        high: The other corner.
        heading: The way that the cable runs through its jaws, towards the cable's last point.
        swivels: Whether it turns freely about the vertical.
        name: Each of several grippers needs its own.
    """

    memory = Layout()
    """What it keeps in the task's memory."""

    def __init__(
        self,
        config: CableTaskConfig,
        position: ArrayLike,
        low: ArrayLike,
        high: ArrayLike,
        heading: ArrayLike = (1, 0, 0),
        swivels: bool = False,
        name: str = "gripper",
    ) -> None:
        self.config, self.name, self.swivels = config, name, swivels
        start, self.low, self.high = (np.array(point, float) for point in (position, low, high))
        if not (start.shape == self.low.shape == self.high.shape and start.shape in ((2,), (3,))):
            raise BadInput(f"{name}: position, low and high must all be (x, y), or all (x, y, z)")
        self.axes = len(start)
        self.position = np.append(start, held_height(config))[:3]
        self.heading = np.divide(heading, np.linalg.norm(heading))

    def add_to(self, spec: mujoco.MjSpec) -> None:
        c, name = self.config, self.name
        carried = 1 + c.density * c.length / c.gripper_mass
        body = spec.worldbody.add_body(
            name=name, pos=self.position, ipos=[0, 0, 0], gravcomp=carried * (self.axes == 3)
        )
        body.mass, body.inertia, body.explicitinertial = c.gripper_mass, np.full(3, 1e-4), True
        for letter, axis in zip("xyz", np.eye(3)[: self.axes], strict=False):
            body.add_joint(name=f"{name}/{letter}", type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis)
            servo = spec.add_actuator(target=f"{name}/{letter}", trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_velocity(kv=c.gripper_mass / DRIVE_LAG)
            servo.forcerange = [-c.force_limit, c.force_limit]
        if self.swivels:
            body.add_joint(name=f"{name}/swivel", axis=[0, 0, 1], damping=1e-3)
        capsule, box = mujoco.mjtGeom.mjGEOM_CAPSULE, mujoco.mjtGeom.mjGEOM_BOX
        finger = [0, 0, FINGER_RADIUS - c.radius, 0, 0, 0.09]
        body.add_geom(
            name=f"{name}/finger", type=capsule, fromto=finger, size=[FINGER_RADIUS, 0, 0], contype=SOLID, rgba=COLOUR
        )
        body.add_geom(name=f"{name}/wrist", type=box, pos=[0, 0, 0.1], size=[0.022, 0.016, 0.018], rgba=COLOUR)
        self._add_jaws(body, np.zeros(3), turn_from_x(self.heading))

    def pose(self, data: mujoco.MjData, point: Floats, direction: Floats) -> None:
        """Put its joints where it holds a cable that runs through this point, in this direction."""
        if np.any(point[: self.axes] < self.low) or np.any(point[: self.axes] > self.high):
            raise BadInput(f"{self.name} would be at {point.round(3).tolist()}, outside the box that it must stay in")
        for letter, shift in zip("xyz", (point - self.position)[: self.axes], strict=False):
            data.joint(f"{self.name}/{letter}").qpos = shift
        if self.swivels:
            heading = np.arctan2(self.heading[1], self.heading[0])
            data.joint(f"{self.name}/swivel").qpos = np.arctan2(direction[1], direction[0]) - heading

    def begin(self, worlds: Worlds) -> None:
        """Set its memory for new episodes."""

    def controls(self, worlds: Worlds, velocities: Floats) -> Floats:
        """Its actuators' controls, for velocities of shape (worlds, steps, axes)."""
        return velocities

    def _add_jaws(self, parent: mujoco.MjsBody, position: ArrayLike, turn: ArrayLike) -> None:
        """The frame that the cable hangs from, with x along it."""
        parent.add_body(name=f"{self.name}/jaws", pos=position, quat=turn).add_site(name=f"{self.name}/jaws")


def next_velocity(config: CableTaskConfig, velocity: Floats, wanted: Floats, below: Floats, above: Floats) -> Floats:
    """The command at the end of an action. It keeps the acceleration limit, and brakes in time for the box's walls.

    `below` and `above` are the room that is left along each axis, m. All arrays are (worlds, axes).
    """
    limit, period = config.acceleration_limit, config.control_period
    change, coasting = limit * period, velocity * (period / 2 + DRIVE_LAG)
    spare = change**2 - 2 * (limit * DRIVE_LAG) ** 2  # a braking drive runs on for a moment after its command stops
    down, up = (np.sqrt(np.maximum(spare + 2 * limit * room, 0)) for room in (below + coasting, above - coasting))
    allowed = np.minimum(np.maximum(wanted, change - down), up - change)
    return np.minimum(np.maximum(allowed, velocity - change), velocity + change)


def held_height(config: CableTaskConfig) -> float:
    """The height at which a cable is held just clear of the table, m."""
    return config.radius + 0.0005


def turn_from_x(direction: Floats) -> Floats:
    """The quaternion of the shortest turn from the x axis to a direction. The opposite of x is a turn about z."""
    x, y, z = direction / np.linalg.norm(direction)
    turn = np.array([1 + x, 0, -z, y]) if x > -1 + 1e-12 else np.array([0.0, 0, 0, 1])
    return turn / np.linalg.norm(turn)
