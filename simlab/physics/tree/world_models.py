"""Each world's own values of a MuJoCo model's fields."""

from collections.abc import Mapping, Set
from functools import cached_property
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from simlab.arrays import Bools, Floats, Ints, Rows
from simlab.errors import BadInput
from simlab.physics.arguments import WorldParameters
from simlab.physics.mujoco_engine import MujocoModel
from simlab.physics.poses import normalised

INPUTS = ("mocap_pos", "mocap_quat", "qfrc_applied", "xfrc_applied", "eq_active")
"""Fields of `MjData` that only the user changes, so they count as parameters."""
DERIVED = ("body_invweight0", "dof_invweight0", "geom_rbound", "eq_data")
"""What the kernel reads of all that `mj_setConst` works out."""
_SET_CONST_FIELDS = {*mujoco.MjModel._setconst_inputs, *DERIVED}


class WorldModels:
    """Keeps each world's parameters. It stands for the `Batch` that they are applied to, and notes what that writes."""

    def __init__(self, description: MujocoModel, size: int) -> None:
        self.model, self.size = description.model, size
        self.own: dict[str, Floats] = {}
        """The fields that each world has its own values of."""
        self._data, self._apply = mujoco.MjData(self.model), description.apply
        self._settled: dict[str, Floats] = {}  # the inputs and results of each world's last `set_const`
        self.parameters = WorldParameters(description.parameters, size)
        self._apply(self, np.arange(1), self.parameters.get(slice(1)))
        for values in (*self.own.values(), *self._settled.values()):
            values[1:] = values[0]

    def set(self, ids: Ints, parameters: Mapping[str, Floats]) -> Set[str]:
        """Returns the fields that have changed. If it raises, none has."""
        wanted = self.parameters.with_changes(ids, parameters)
        before = {field: values[ids] for field, values in self.own.items()}
        try:
            self._apply(self, ids, wanted)
            if new := self.own.keys() - before.keys():
                raise BadInput(f"{min(new)} was the same for all worlds when the engine was made, so it must stay so")
        except Exception:
            self.own = {field: self.own[field] for field in before}
            for field, values in before.items():
                self.own[field][ids] = values
            raise
        self.parameters.put(ids, wanted)
        return {field for field, values in before.items() if not np.array_equal(values, self.own[field][ids])}

    def expand(self, field: str) -> Floats:
        return self.own.setdefault(field, self._batch.expand(field))

    def bind(self, field: str) -> Floats:
        return self.own.setdefault(field, self._batch.bind(field))

    def set_const(self, ids: Ints) -> None:
        """It costs as much as many steps, so it is skipped if none of its inputs has changed."""
        for field in DERIVED:
            self.expand(field)
        fields = {field: values for field, values in self.own.items() if field in _SET_CONST_FIELDS}
        for field in fields.keys() - self._settled.keys():
            self._settled[field] = np.full(fields[field].shape, np.nan)
        if all(np.array_equal(values[ids], self._settled[field][ids]) for field, values in fields.items()):
            return
        try:
            self._batch.set_const(np.unique(ids))  # It takes them only in order.
        except SimulationError as error:
            raise BadInput(f"MuJoCo refuses these parameters: {error}") from None
        for field, values in fields.items():
            self._settled[field][ids] = values[ids]

    def shared(self, field: str) -> Any:
        """The model's own value."""
        return getattr(self._data if field in INPUTS else self.model, field)

    def may_be_nonzero(self, field: str) -> Bools:
        """For each number of a field, in any world and at any time."""
        return (self.shared(field) != 0) | (field in self.own)

    def first_state(self, parts: int) -> Floats:
        state = np.empty(mujoco.mj_stateSize(self.model, parts))
        mujoco.mj_getState(self.model, self._data, state, parts)
        return state

    @cached_property
    def _batch(self) -> Batch:
        return Batch(self.model, self.size, 1)


class Fields:
    """Some worlds' fields, as attributes. Each is (worlds, ...), or (1, ...) if all worlds share it."""

    def __init__(self, models: WorldModels, worlds: Rows) -> None:
        self._models, self._worlds = models, worlds
        self.used: set[str] = set()

    def __getattr__(self, field: str) -> Floats:
        self.used.add(field)
        if field in self._models.own:
            values = self._models.own[field][self._worlds]
            return normalised(values) if field.endswith("_quat") else values
        return np.asarray(self._models.shared(field), np.float64)[None]
