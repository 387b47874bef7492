"""The memory that the kernel works in: each world's state and parameters, and a `Workspace` for each thread."""

from collections.abc import Iterator, Set

import numpy as np

from simlab.arrays import Floats, Ints
from simlab.physics.simd.devices import Device
from simlab.physics.simd.workspaces import Workspaces
from simlab.physics.tree.kernel.data import Workspace
from simlab.physics.tree.tables.blueprint import Blueprint, kind_of
from simlab.physics.tree.tables.packing import lanes_of
from simlab.physics.tree.world_models import Fields, WorldModels


class Memory:
    """Parameters that all worlds share stay in the lanes. Only those that differ are stored for each world."""

    def __init__(self, device: Device, blueprint: Blueprint, models: WorldModels) -> None:
        self._device, self._blueprint, self._models = device, blueprint, models
        self.workspaces = Workspaces(device, Workspace, blueprint.lengths)
        self.states = device.buffer(np.zeros((models.size, blueprint.starts["link_parameters"])))
        self.crowding = device.buffer(np.zeros(models.size))
        """Of each world, in its last advance."""

        self.parameter_lanes: Ints = np.zeros(0, np.int64)
        self.parameters = device.buffer(np.zeros((models.size, 0)))
        self._shared, self._column = np.zeros(blueprint.starts["readings"]), np.full(blueprint.starts["readings"], -1)
        self._inputs: dict[str, set[str]] = {}
        everyone = np.arange(models.size)
        for table in blueprint.parameters:
            for lanes, values in self._work_out(table, everyone):
                self._shared[lanes] = values[0]
                self._store(everyone, lanes, values)
        self.workspaces.fill(self._shared)
        self.parameters.send(slice(None))

    def update(self, worlds: Ints, changed: Set[str]) -> None:
        """Work out again whatever depends on these fields of the model. It may replace `parameters`."""
        for table in self._blueprint.parameters:
            if changed & self._inputs[table]:
                for lanes, values in self._work_out(table, worlds):
                    self._store(worlds, lanes, values)
        self.parameters.send(worlds)

    def _work_out(self, table: str, worlds: Ints) -> Iterator[tuple[Ints, Floats]]:
        fields = Fields(self._models, worlds)
        columns = self._blueprint.parameters[table](fields) if self._blueprint.lengths[table] else {}
        self._inputs[table] = fields.used
        for lanes, values in lanes_of(kind_of(table), columns) if columns else ():
            yield self._blueprint.starts[table] + lanes, values

    def _store(self, worlds: Ints, lanes: Ints, values: Floats) -> None:
        new = lanes[(self._column[lanes] < 0) & (values != self._shared[lanes]).any(axis=0)]
        if len(new):
            self._column[new] = len(self.parameter_lanes) + np.arange(len(new))
            self.parameter_lanes = np.append(self.parameter_lanes, new)
            added = np.tile(self._shared[new], (self._models.size, 1))
            self.parameters = self._device.buffer(np.ascontiguousarray(np.hstack([self.parameters.host, added])))
        own = self._column[lanes] >= 0
        if own.any():
            self.parameters.host[worlds[:, None], self._column[lanes[own]]] = values[:, own]
