"""Where each number of a signal comes from: the state, or one of the kernel's sensors."""

from collections.abc import Mapping
from typing import NamedTuple

import mujoco
import numpy as np

from simlab.arrays import Bools, Ints
from simlab.physics.mujoco_engine import Signal
from simlab.physics.mujoco_enums import keyword
from simlab.physics.tree.kernel import model as kinds
from simlab.physics.tree.pairs import Pairs
from simlab.physics.tree.tables.links import Forest, body_tables
from simlab.physics.tree.tables.mounts import Mounts, Obj
from simlab.physics.tree.tables.packing import Tables

READINGS = 17
"""The room for each sensor's numbers."""
NO_SENSOR = -1
"""For a number of the state."""

# For MuJoCo's sensors and fields: the kernel's sensor that gives them, and where in its numbers they start.
_SENSORS = {
    "framepos": (kinds.POSE, 0),
    "framequat": (kinds.POSE, 3),
    "framexaxis": (kinds.AXES, 0),
    "frameyaxis": (kinds.AXES, 3),
    "framezaxis": (kinds.AXES, 6),
    "frameangvel": (kinds.VELOCITY, 0),
    "framelinvel": (kinds.VELOCITY, 3),
    "frameangacc": (kinds.ACCELERATION, 0),
    "framelinacc": (kinds.ACCELERATION, 3),
    "gyro": (kinds.LOCAL_VELOCITY, 0),
    "velocimeter": (kinds.LOCAL_VELOCITY, 3),
    "accelerometer": (kinds.ACCELERATION, 3),
    "torque": (kinds.SUPPORT, 0),
    "force": (kinds.SUPPORT, 3),
    "touch": (kinds.TOUCH, 0),
    "ballquat": (kinds.JOINT_TURN, 0),
    "subtreecom": (kinds.SUBTREE, 0),
    "subtreelinvel": (kinds.SUBTREE, 3),
    "actuatorfrc": (kinds.EFFORT, 0),
}
_POSE_FIELDS = {
    "xpos": (Obj.mjOBJ_XBODY, "nbody", range(3)),
    "xquat": (Obj.mjOBJ_XBODY, "nbody", range(3, 7)),
    "xipos": (Obj.mjOBJ_BODY, "nbody", range(3)),
    "site_xpos": (Obj.mjOBJ_SITE, "nsite", range(3)),
    "geom_xpos": (Obj.mjOBJ_GEOM, "ngeom", range(3)),
}
_CONTACT_DATA = (range(1), range(1, 4), range(4, 7), range(7, 8), range(8, 11), range(11, 14), range(14, 17))
"""By `mjtConDataField`."""
_REDUCTIONS = (kinds.DEEPEST_CONTACT, kinds.DEEPEST_CONTACT, kinds.STRONGEST_CONTACT, kinds.NET_CONTACT)
_ZONES = {
    "sphere": ([0, 0, 0], (1, 1, 1)),
    "ellipsoid": ([0, 1, 2], (1, 1, 1)),
    "capsule": ([0, 0, 1], (1, 1, 0)),
    "cylinder": ([0, 0, 1], (1, 1, 0)),
    "box": ([0, 1, 2], (0, 0, 0)),
}
"""For a site's shape: which of its sizes lies on each axis, and on which axes it is round."""


class Source(NamedTuple):
    sensor: int
    number: int
    """Within that sensor's readings, or the state."""


class SensorRow(NamedTuple):
    """The fields of the kernel's `Sensor`."""

    kind: int
    target: int = 0
    reference: int = -1
    matches: int = -1
    bodies: tuple[int, int] = (0, 0)
    size: tuple[float, ...] = (0, 0, 0)
    rounding: tuple[int, ...] = (0, 0, 0)
    caps: float = 0


class Signals:
    def __init__(self, forest: Forest, mounts: Mounts, pairs: Pairs, held: Ints, signals: Mapping[str, Signal]) -> None:
        """`held` is (equalities, 2): the bodies that each one holds together."""
        self._forest, self._mounts, self._geoms, self._held = forest, mounts, pairs.geoms, held
        self._sensors: dict[SensorRow, int] = {}
        self._matches: dict[bytes, int] = {}
        fields = {field: self._field(field) for field in dict.fromkeys(one.field for one in signals.values())}
        self.sources = {name: fields[field][columns] for name, (field, columns) in signals.items()}
        self.kinds = [sensor.kind for sensor in self._sensors]

    def tables(self) -> Tables:
        rows = [*self._sensors, SensorRow(0)]  # The last one gives an empty table its shapes.
        sensors = {name: np.array([getattr(row, name) for row in rows])[:-1] for name in SensorRow._fields}
        matches = np.frombuffer(b"".join(self._matches), np.int8)
        return {
            "sensors": sensors | {"output": READINGS * np.arange(len(self._sensors))},
            "matches": matches.reshape(len(self._matches), len(self._geoms) + len(self._held)),
            **body_tables(self._forest, needed=bool(sensors["bodies"].any())),
        }

    def _field(self, field: str) -> list[Source]:
        m = self._forest.model
        if field == "sensordata":
            return [source for s in range(m.nsensor) for source in self._sensor(s)]
        if field == "cfrc_ext":
            return [source for body in range(m.nbody) for source in self._read(self._external(body), range(6))]
        if field in _POSE_FIELDS:
            kind, count, numbers = _POSE_FIELDS[field]
            mounts = (self._mounts.number(kind, index) for index in range(getattr(m, count)))
            return [source for mount in mounts for source in self._read(SensorRow(kinds.POSE, mount), numbers)]
        columns = {"time": range(1), "qpos": range(1, 1 + m.nq), "qvel": range(1 + m.nq, 1 + m.nq + m.nv)}
        return [Source(NO_SENSOR, column) for column in columns[field]]

    def _sensor(self, s: int) -> list[Source]:
        m = self._forest.model
        name, target = keyword(mujoco.mjtSensor, m.sensor_type[s]), m.sensor_objid[s]
        if name == "contact":
            return self._contact_sensor(s)
        if name in _SENSORS:
            kind, start = _SENSORS[name]
            return self._read(
                self._row(s, kind, of_frame=name.startswith("frame")), range(start, start + m.sensor_dim[s])
            )
        if name == "clock":
            return [Source(NO_SENSOR, 0)]
        start = 1 + m.jnt_qposadr[target] if name == "jointpos" else 1 + m.nq + m.jnt_dofadr[target]
        return [Source(NO_SENSOR, start + number) for number in range(m.sensor_dim[s])]

    def _row(self, s: int, kind: int, of_frame: bool) -> SensorRow:
        m, target = self._forest.model, self._forest.model.sensor_objid[s]
        if kind == kinds.JOINT_TURN:
            return SensorRow(kind, self._forest.joint_link[target])
        if kind == kinds.EFFORT:
            return SensorRow(kind, target)
        if kind == kinds.SUBTREE:
            return SensorRow(kind, bodies=(target, target + _subtree(m, target).sum()))
        mount = self._mounts.number(m.sensor_objtype[s], target)
        if of_frame:
            reference = self._mounts.number(m.sensor_reftype[s], m.sensor_refid[s]) if m.sensor_refid[s] >= 0 else -1
            return SensorRow(kind, mount, reference)
        body, touching = m.site_bodyid[target], m.geom_bodyid[self._geoms]
        if kind == kinds.SUPPORT:
            inside = _subtree(m, body)
            return SensorRow(
                kind, mount, mount, self._watch(inside[touching], inside[self._held]), (body, body + inside.sum())
            )
        if kind == kinds.TOUCH:
            shape = keyword(mujoco.mjtGeom, m.site_type[target])
            size, rounding = m.site_size[target, _ZONES[shape][0]], _ZONES[shape][1]
            zone = {"size": tuple(size), "rounding": rounding, "caps": size[0] * (shape == "capsule")}
            return SensorRow(kind, mount, matches=self._watch(touching == body), **zone)
        return SensorRow(kind, mount, mount)

    def _external(self, body: int) -> SensorRow:
        """MuJoCo counts no force on the world."""
        m = self._forest.model
        own, root = (np.arange(m.nbody) == body) & (body > 0), m.body_rootid[body]
        matches = self._watch(own[m.geom_bodyid[self._geoms]], own[self._held])
        return SensorRow(kinds.EXTERNAL, body, matches=matches, bodies=(root, root + _subtree(m, root).sum()))

    def _contact_sensor(self, s: int) -> list[Source]:
        m = self._forest.model
        data, reduction, slots = m.sensor_intprm[s]
        first = _belongs(m, m.sensor_objtype[s], m.sensor_objid[s])[self._geoms]
        second = _belongs(m, m.sensor_reftype[s], m.sensor_refid[s])[self._geoms]
        forward = first[:, 0] & second[:, 1]
        matches = self._watch(np.column_stack([first[:, 1] & second[:, 0] & ~forward, forward]))
        kind = kinds.NET_CONTACT if (data, slots) == (1, 1) else _REDUCTIONS[reduction]  # A count needs no ranks.
        return [
            source
            for rank in range(slots)
            for bit, numbers in enumerate(_CONTACT_DATA)
            if data >> bit & 1
            for source in self._read(SensorRow(kind, rank, matches=matches), numbers)
        ]

    def _watch(self, of_pairs: Bools, of_equalities: Bools | None = None) -> int:
        """The row of `matches` for these ends. Each array is (count, 2)."""
        ends = np.vstack([of_pairs, np.zeros_like(self._held) if of_equalities is None else of_equalities])
        row = (ends * [kinds.FIRST_END, kinds.SECOND_END]).sum(axis=1).astype(np.int8)
        return self._matches.setdefault(row.tobytes(), len(self._matches))

    def _read(self, sensor: SensorRow, numbers: range) -> list[Source]:
        index = self._sensors.setdefault(sensor, len(self._sensors))
        return [Source(index, number) for number in numbers]


def _subtree(m: mujoco.MjModel, root: int) -> Bools:
    inside = np.arange(m.nbody) == root
    for body in range(root + 1, m.nbody):
        inside[body] = inside[m.body_parentid[body]]
    return inside


def _belongs(m: mujoco.MjModel, kind: int, index: int) -> Bools:
    """For each geom, whether it is part of what a contact sensor names: a geom, a body, a subtree, or nothing."""
    if kind == Obj.mjOBJ_GEOM:
        return np.arange(m.ngeom) == index
    if kind == Obj.mjOBJ_XBODY:
        return _subtree(m, index)[m.geom_bodyid]
    return (m.geom_bodyid == index) | (kind == Obj.mjOBJ_UNKNOWN)
