"""What stands still around a cable: a table, pegs and an eyelet. Each also says where a cable lies against it."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch
from numpy.typing import ArrayLike

from simlab.arrays import Floats, Ints
from simlab.envs.parameters import Parameter
from simlab.envs.tasks.manipulation.apparatus import HIDDEN, SOLID, TABLETOP, Apparatus, hard_contact

PLANE, CAPSULE, BOX = mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_CAPSULE, mujoco.mjtGeom.mjGEOM_BOX


class Fixture(Apparatus):
    """Each episode draws a fixture's parameters between their bounds, and the observation has them."""

    radius: float
    """Of its thinnest rod, m."""

    def bind(self, model: mujoco.MjModel) -> None:
        """Its geoms' names begin with its own and a slash."""
        self.geoms = [geom for geom in range(model.ngeom) if model.geom(geom).name.startswith(f"{self.name}/")]

    def pose(self, values: Mapping[str, Floats]) -> Floats | None:
        """(worlds, 7): the position and quaternion of its mocap body, if it has one."""
        return None

    def write(self, batch: Batch, ids: Ints, values: Mapping[str, Floats]) -> None:
        batch.expand("geom_friction")[ids[:, None], self.geoms, 0] = values["friction"][:, None]
        if (pose := self.pose(values)) is not None:
            mocap = batch.model.body(self.name).mocapid[0]
            batch.bind("mocap_pos")[ids, mocap], batch.bind("mocap_quat")[ids, mocap] = pose[:, :3], pose[:, 3:]

    def _add_rods(self, spec: mujoco.MjSpec, ends: Sequence[ArrayLike]) -> None:
        body = spec.worldbody.add_body(name=self.name, mocap=True)
        solid: dict[str, Any] = {"contype": 0, "conaffinity": SOLID, "priority": 1, **hard_contact(spec, 0.999)}
        for index, fromto in enumerate(ends):
            body.add_geom(name=f"{self.name}/{index}", type=CAPSULE, fromto=fromto, size=[self.radius, 0, 0], **solid)


class Tabletop(Fixture):
    """The plane z = 0. It is drawn between the corners `low` and `high`, (x, y) in m, but has no edge."""

    name, radius = "table", 0.01  # nothing can pass a plane, but a long step would sink deep into it

    def __init__(self, low: ArrayLike = (-0.4, -0.4), high: ArrayLike = (0.4, 0.4)) -> None:
        self._middle, self._half = np.add(high, low) / 2, np.subtract(high, low) / 2

    def add_to(self, spec: mujoco.MjSpec) -> None:
        contact: dict[str, Any] = {"contype": 0, "conaffinity": TABLETOP, "priority": 1, **hard_contact(spec, 0.99)}
        spec.worldbody.add_geom(name="table/top", type=PLANE, size=[1, 1, 1], group=HIDDEN, **contact)
        spec.worldbody.add_geom(name="table/slab", type=BOX, pos=[*self._middle, -0.06], size=[*self._half, 0.06])


class Peg(Fixture):
    """An upright peg of `radius` m, at a place between `low` and `high`, (x, y) in m. It is observed as `name`.

    With several `offsets` from that place, it is a group of pegs that move as one, such as the two sides of a clip.
    """

    height = 0.08

    def __init__(
        self, name: str, low: ArrayLike, high: ArrayLike, radius: float = 0.01, offsets: ArrayLike = ((0, 0),)
    ) -> None:
        self.name, self.radius, self._offsets = name, radius, np.array(offsets, float)
        self.parameters = (_between(name, low, high, "m"),)

    def add_to(self, spec: mujoco.MjSpec) -> None:
        self._add_rods(spec, [[x, y, -0.05, x, y, self.height] for x, y in self._offsets])

    def pose(self, values: Mapping[str, Floats]) -> Floats:
        return values[self.name] @ np.eye(2, 7) + np.eye(7)[3]

    def sides(self, points: Floats, places: Floats) -> Floats:
        """(worlds, offsets): 1 where the cable passes on a peg's left, going from its first point to its last, and
        -1 on its right. It is 0 where the cable does not pass the peg, or is wound around it.

        `points` is (worlds, points, 3), and `places` (worlds, 2).
        """
        x, y = (
            points[:, None, :, axis] - (places[:, axis, None] + self._offsets[:, axis])[..., None] for axis in (0, 1)
        )
        turns = np.diff(np.arctan2(y, x)) / (2 * np.pi)
        winding = (turns - np.rint(turns)).sum(axis=-1)  # half a turn for a straight cable that grazes the peg
        return np.where(np.abs(np.abs(winding) - 0.5) < 0.25, -np.sign(winding), 0.0)


class Eyelet(Fixture):
    """A ring on a post, with its centre between `low` and `high`, (x, y, z) in m. It is observed as `name`.

    Its axis is x, turned to the left by up to ±`tilt` rad, and downward by 0 to 2 × `tilt`.
    The ring is an octagon of rods, whose hole is `hole` m in radius at its widest.
    """

    radius, rods, post = 0.006, 8, 0.42

    def __init__(self, name: str, low: ArrayLike, high: ArrayLike, hole: float = 0.012, tilt: float = 0.0) -> None:
        self.name, self.hole, self._angles = name, hole, f"{name}_angles"
        self.narrowest = hole * np.cos(np.pi / self.rods)
        self.parameters = (_between(name, low, high, "m"), _between(self._angles, [-tilt, 0], [tilt, 2 * tilt], "rad"))

    def add_to(self, spec: mujoco.MjSpec) -> None:
        ring, angles = self.hole + self.radius / np.cos(np.pi / self.rods), np.linspace(0, 2 * np.pi, self.rods + 1)
        corners = ring * np.column_stack([0 * angles, np.sin(angles), -np.cos(angles)])
        self._add_rods(spec, [*np.hstack([corners[:-1], corners[1:]]), [*corners[0], 0, 0, -self.post]])

    def pose(self, values: Mapping[str, Floats]) -> Floats:
        halves = values[self._angles].T / 2
        (cos_left, cos_down), (sin_left, sin_down) = np.cos(halves), np.sin(halves)
        turn = [cos_left * cos_down, -sin_left * sin_down, cos_left * sin_down, sin_left * cos_down]
        return np.column_stack([values[self.name], *turn])

    @staticmethod
    def axis(angles: Floats) -> Floats:
        """(worlds, 3), for angles of shape (worlds, 2)."""
        cos, sin = np.cos(angles), np.sin(angles)
        return np.stack([cos[:, 0] * cos[:, 1], sin[:, 0] * cos[:, 1], -sin[:, 1]], axis=1)

    def threaded(self, points: Floats, centres: Floats, angles: Floats) -> Floats:
        """(worlds,): the length from the ring's middle to the cable's last point, m, or 0 unless it is threaded.

        A cable is threaded if it goes through the hole along the axis once more than against it, and stays beyond
        the ring's plane from there on. `points` is (worlds, points, 3), evenly spaced.
        """
        arms = points - centres[:, None]
        depths = np.matvec(arms, self.axis(angles))
        world, link = np.nonzero(np.diff(depths > 0))
        before, after = depths[world, link], depths[world, link + 1]
        along, share = arms[world, link + 1] - arms[world, link], before / (before - after)
        crossing = arms[world, link] + share[:, None] * along
        passes = np.sign(after - before) * (np.vecdot(crossing, crossing) < self.hole**2)
        last = np.diff(world, append=-1) != 0
        beyond = (points.shape[1] - 1 - link - share) * np.sqrt(np.vecdot(along, along)) * (last & (passes > 0))
        return np.bincount(world, beyond, len(points)) * (np.bincount(world, passes, len(points)) == 1.0)


def _between(name: str, low: ArrayLike, high: ArrayLike, unit: str) -> Parameter:
    return Parameter(name, np.add(low, high) / 2, np.array(low, float), np.array(high, float), unit)
