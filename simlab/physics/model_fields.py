"""A MuJoCo model's fields as parameters: whole, as "dof_damping", or one element's, as "body_mass.hand"."""

from collections.abc import Iterable, Mapping
from copy import copy
from functools import partial
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from simlab.arrays import Floats, Ints
from simlab.errors import BadInput, unknown
from simlab.physics.engine import RANGE_FIELDS
from simlab.physics.mujoco_engine import MujocoModel
from simlab.physics.tree.world_models import INPUTS

ELEMENTS = {"body": "body", "jnt": "joint", "dof": "joint", "geom": "geom", "site": "site", "actuator": "actuator"}
"""What a field has a row for, by its prefix."""


def with_fields(description: MujocoModel, names: Iterable[str]) -> MujocoModel:
    """The model with these further parameters, which are written after its own. Other names are passed over."""
    places, values = {}, dict(description.parameters)
    for name in sorted(set(names) - values.keys()):  # an element comes after its whole field
        field, _, element = name.partition(".")
        if field in RANGE_FIELDS:
            places[name] = field, _rows(description.model, field, element) if element else slice(None)
            values[name] = np.copy(getattr(description.model, field)[places[name][1]])
    if not places:
        return description
    return description._replace(parameters=values, apply=partial(_apply, description, places))


def changed_model(model: mujoco.MjModel, values: Mapping[str, Floats]) -> mujoco.MjModel:
    """A copy with these parameters of one world. They may be of a model with more bodies, which come after its own."""
    model = copy(model)
    for name in sorted(values):
        field, _, element = name.partition(".")
        array = getattr(model, field)
        if not element:
            array[:] = values[name][: len(array)]
        elif mujoco.mj_name2id(model, mujoco.mju_str2Type(ELEMENTS[field.partition("_")[0]]), element) >= 0:
            array[_rows(model, field, element)] = values[name]
    if values:
        mujoco.mj_setConst(model, mujoco.MjData(model))
    return model


def write_fields(batch: Batch, ids: Ints, fields: dict[str, Floats]) -> None:
    for field, values in fields.items():
        (batch.bind if field in INPUTS else batch.expand)(field)[ids] = values
    if fields.keys() & mujoco.MjModel._setconst_inputs:
        batch.set_const(ids)


def _apply(
    description: MujocoModel, places: dict[str, tuple[str, Any]], batch: Batch, ids: Ints, values: dict[str, Floats]
) -> None:
    description.apply(batch, ids, {name: values[name] for name in description.parameters})
    for name, (field, rows) in places.items():
        batch.expand(field)[ids, rows] = values[name]
    if {field for field, _ in places.values()} & set(mujoco.MjModel._setconst_inputs):
        batch.set_const(ids)


def _rows(model: mujoco.MjModel, field: str, element: str) -> int | slice:
    prefix = field.partition("_")[0]
    kind = ELEMENTS[prefix]
    count = model.njnt if kind == "joint" else getattr(model, f"n{kind}")
    names = [getattr(model, kind)(index).name for index in range(count)]
    if element not in names:
        raise BadInput(f"{field}: {unknown(kind, element, filter(None, names))}")
    if prefix != "dof":
        return names.index(element)
    dofs = np.flatnonzero(model.dof_jntid == names.index(element)).tolist()
    return dofs[0] if len(dofs) == 1 else slice(dofs[0], dofs[-1] + 1)
