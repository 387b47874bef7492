"""The frames that actuators, equalities and sensors need."""

import mujoco
import numpy as np

from simlab.physics.poses import NO_TURN, Poses, normalised, side_by_side
from simlab.physics.tree.kernel.model import WELD
from simlab.physics.tree.tables.links import Forest
from simlab.physics.tree.tables.packing import Columns, Tables
from simlab.physics.tree.world_models import Fields

Obj = mujoco.mjtObj
FIRST_ANCHOR, SECOND_ANCHOR = -1, -2
"""In place of a kind of object: where an equality holds its first and its second body."""


class Mounts:
    def __init__(self, forest: Forest) -> None:
        self._forest, m = forest, forest.model
        bodies = np.arange(m.nbody)
        self._bodies = {
            int(Obj.mjOBJ_XBODY): bodies,
            int(Obj.mjOBJ_BODY): bodies,
            int(Obj.mjOBJ_GEOM): m.geom_bodyid,
            int(Obj.mjOBJ_SITE): m.site_bodyid,
            FIRST_ANCHOR: m.eq_obj1id,
            SECOND_ANCHOR: m.eq_obj2id,
        }
        self._numbers: dict[tuple[int, int], int] = {}

    def number(self, kind: int, index: int) -> int:
        """Of the mount for one of MuJoCo's objects. It is added if it is new."""
        return self._numbers.setdefault((int(kind), int(index)), len(self._numbers))

    def body(self, kind: int, index: int) -> int:
        return int(self._bodies[int(kind)][index])

    def link(self, kind: int, index: int) -> int:
        return int(self._forest.body_link[self.body(kind, index)])

    def tables(self) -> Tables:
        """Call this last."""
        return {"mounts": np.array([self.link(*key) for key in self._numbers]), "mount_parameters": self._parameters}

    def _parameters(self, f: Fields) -> Columns:
        origins, turns = [np.zeros((1, 0, 3))], [np.zeros((1, 0, 4))]
        kinds, indices = np.array(list(self._numbers), np.int64).reshape(-1, 2).T
        for kind in np.unique(kinds):
            chosen = indices[kinds == kind]
            poses = self._forest.bodies(f, self._bodies[kind][chosen]).then(self._on_bodies(f, kind).of(chosen))
            origins.append(poses.origin)
            turns.append(poses.turn)
        order = np.argsort(np.argsort(kinds, kind="stable"))
        return Poses(side_by_side(origins), side_by_side(turns)).of(order)._asdict()

    def _on_bodies(self, f: Fields, kind: int) -> Poses:
        m = self._forest.model
        if kind == Obj.mjOBJ_XBODY:
            return Poses(np.zeros((1, m.nbody, 3)), np.tile(NO_TURN, (1, m.nbody, 1)))
        if kind == Obj.mjOBJ_BODY:
            return Poses(f.body_ipos, f.body_iquat)
        if kind == Obj.mjOBJ_GEOM:
            return Poses(f.geom_pos, f.geom_quat)
        if kind == Obj.mjOBJ_SITE:
            return Poses(f.site_pos, f.site_quat)
        welded, first = (m.eq_type == WELD)[:, None], kind == FIRST_ANCHOR
        origin = np.where(welded == first, f.eq_data[..., 3:6], f.eq_data[..., :3])
        return Poses(origin, np.where(welded & first, normalised(f.eq_data[..., 6:10]), NO_TURN))
