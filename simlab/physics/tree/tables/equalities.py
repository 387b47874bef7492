"""The equalities that can be active, and that hold anything that moves."""

import numpy as np

from simlab.arrays import Ints
from simlab.physics.tree.kernel.model import COUPLING, WELD
from simlab.physics.tree.tables.constraints import enabled, softness_of
from simlab.physics.tree.tables.links import Forest
from simlab.physics.tree.tables.mounts import FIRST_ANCHOR, SECOND_ANCHOR, Mounts, Obj
from simlab.physics.tree.tables.packing import Columns, Tables
from simlab.physics.tree.world_models import Fields


class Equalities:
    def __init__(self, forest: Forest, mounts: Mounts) -> None:
        self._model = m = forest.model
        possible = enabled(m, forest.models.may_be_nonzero("eq_active"), "equality")
        rows = []
        for e in possible[m.eq_type[possible] == COUPLING]:
            links = np.append(forest.joint_link, 0)[[m.eq_obj1id[e], m.eq_obj2id[e]]]
            rows.append([e, *links, 0, 0])
        for e in possible[m.eq_type[possible] != COUPLING]:
            sites = [(Obj.mjOBJ_SITE, m.eq_obj1id[e]), (Obj.mjOBJ_SITE, m.eq_obj2id[e])]
            ends = sites if m.eq_objtype[e] == Obj.mjOBJ_SITE else [(FIRST_ANCHOR, e), (SECOND_ANCHOR, e)]
            ends.sort(key=lambda end: -mounts.link(*end))
            if mounts.link(*ends[0]):
                rows.append([e, *(mounts.number(*end) for end in ends), *(mounts.body(*end) for end in ends)])
        table = np.array(rows, np.int64).reshape(-1, 5)
        self._chosen, self._first, self._second = table[:, :3].T
        self.bodies: Ints = table[:, 3:]
        """(equalities, 2): those that each one holds together. A coupling has the world for both."""

    def tables(self) -> Tables:
        m, chosen = self._model, self._chosen
        softness = softness_of(m, m.eq_solref[chosen], m.eq_solimp[chosen])
        return {
            "equalities": {
                "kind": m.eq_type[chosen],
                "first": self._first,
                "second": self._second,
                "softness": softness,
            },
            "equality_parameters": self._parameters,
        }

    def _parameters(self, f: Fields) -> Columns:
        m, chosen = self._model, self._chosen
        joints = np.where(m.eq_type == COUPLING, [m.eq_obj1id, m.eq_obj2id], -1).T[chosen]
        of_joints = (f.dof_invweight0[:, m.jnt_dofadr[joints]] * (joints >= 0)).sum(axis=2)
        of_bodies, data = f.body_invweight0[:, self.bodies].sum(axis=2), f.eq_data[:, chosen]
        return {
            "active": f.eq_active[:, chosen],
            "mobility": of_joints + of_bodies[..., 0],
            "turning_mobility": of_bodies[..., 1],
            "torque_scale": data[..., 10] * (m.eq_type[chosen] == WELD),
            "constant": data[..., 0],
            "linear": data[..., 1],
            "higher": data[..., 2:5],
        }
