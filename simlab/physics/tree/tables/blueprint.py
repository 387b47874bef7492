"""All of a model's tables, and the plan of the working memory that they call for."""

from typing import Any

import mujoco
import numpy as np

from simlab.physics.mujoco_engine import MujocoModel
from simlab.physics.mujoco_enums import is_enabled
from simlab.physics.simd.lanes import LANES
from simlab.physics.simd.workspaces import starts_in
from simlab.physics.tree.kernel.bridges import PULLS
from simlab.physics.tree.kernel.data import Workspace
from simlab.physics.tree.kernel.model import BOX, EULER, FREE, IMPLICIT_FAST, SharedTables
from simlab.physics.tree.limits import MAX_CONTACTS
from simlab.physics.tree.pairs import Pairs, find_pairs
from simlab.physics.tree.tables.actuators import actuator_tables
from simlab.physics.tree.tables.constraints import constraint_tables
from simlab.physics.tree.tables.equalities import Equalities
from simlab.physics.tree.tables.links import Forest, link_tables
from simlab.physics.tree.tables.mounts import Mounts
from simlab.physics.tree.tables.packing import Parameters, Tables, shared_array
from simlab.physics.tree.tables.signals import READINGS, Signals
from simlab.physics.tree.world_models import WorldModels


class Blueprint:
    def __init__(self, description: MujocoModel, models: WorldModels, place: Any) -> None:
        forest, pairs = Forest(models), find_pairs(models.model)
        mounts = Mounts(forest)
        equalities = Equalities(forest, mounts)
        self.signals = Signals(forest, mounts, pairs, equalities.bodies, description.signals)
        tables = link_tables(forest) | actuator_tables(forest, mounts) | constraint_tables(forest, pairs)
        tables |= _integrator(forest) | equalities.tables() | self.signals.tables() | mounts.tables()
        tables["stops_at_contact"] = int(description.stop_at_contact)

        self.parameters: dict[str, Parameters] = {name: table for name, table in tables.items() if callable(table)}
        self.model = SharedTables()
        for name, field in SharedTables.vars.items():  # type: ignore[attr-defined]
            is_array = hasattr(field.type, "ndim")
            setattr(self.model, name, shared_array(field.type.dtype, tables[name], place) if is_array else tables[name])

        self.lengths = _lengths(models.model, self.model, pairs)
        """Of each array of `Workspace`."""
        self.starts, _ = starts_in(Workspace, self.lengths)
        """Where each begins, in lanes."""


def kind_of(array: str) -> type:
    """The type of the items of one of `Workspace`'s arrays."""
    return Workspace.vars[array].type.dtype  # type: ignore[attr-defined]


def _integrator(forest: Forest) -> Tables:
    m = forest.model
    fast = m.opt.integrator == IMPLICIT_FAST
    damped = forest.models.may_be_nonzero("dof_damping").any() and is_enabled(m, "eulerdamp")
    lone = (m.jnt_type == FREE) & (m.tree_dofnum[m.body_treeid[m.jnt_bodyid]] == 6)
    return {
        "timestep": m.opt.timestep,
        "integrator": int(m.opt.integrator),
        "implicit": int(fast or (m.opt.integrator == EULER and damped)),
        "lone_bodies": forest.joint_link[lone & fast],
    }


def _lengths(m: mujoco.MjModel, model: SharedTables, pairs: Pairs) -> dict[str, int]:
    links, limits, equalities = len(model.links), len(model.limits), len(model.equalities)
    contacts = min(np.where(m.geom_type[pairs.geoms[:, 1]] == BOX, 8, 2).sum(), LANES * MAX_CONTACTS)
    rows_of_a_contact = max(2 * (pairs.condim.max(initial=1) - 1), 1)
    tangled = equalities or (m.body_treeid[m.geom_bodyid[pairs.geoms]] >= 0).all(axis=1).any()
    bundles, bridges = limits + equalities + contacts, links * (links - 1) // 2 if tangled else links
    return {
        **dict.fromkeys(("time", "tally"), 1),
        **dict.fromkeys(("qpos", "start_qpos"), m.nq),
        **dict.fromkeys(("qvel", "guess", "dof_parameters", "dofs", "rates", "stages"), m.nv),
        **dict.fromkeys(("controls", "inputs"), m.nu),
        **dict.fromkeys(("link_parameters", "links", "burdens"), links),
        **dict.fromkeys(("actuator_parameters", "actuators"), m.nactuator),
        **dict.fromkeys(("geom_parameters", "geoms"), len(model.geoms)),
        **dict.fromkeys(("bundles", "contacts"), int(bundles)),
        "history": m.nhistory,
        "mount_parameters": len(model.mounts),
        "spring_parameters": len(model.springs),
        "load_parameters": len(model.loads),
        "limit_parameters": limits,
        "equality_parameters": equalities,
        "body_parameters": len(model.bodies),
        "readings": READINGS * len(model.sensors),
        "near_pairs": len(model.pairs),
        "rows": int(len(model.frictions) + 2 * limits + 6 * equalities + rows_of_a_contact * contacts),
        "bridges": bridges,
        "pulls": PULLS * bridges,
    }
