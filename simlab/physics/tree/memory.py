"""The memory that the kernel works in: each world's state and parameters, and a `Workspace` for each thread."""

from collections.abc import Iterator, Set
from typing import Any

import numpy as np
import warp as wp

from simlab.arrays import Floats, Ints
from simlab.physics.tree.kernel.data import Workspace
from simlab.physics.tree.kernel.lanes import LANES
from simlab.physics.tree.tables.blueprint import Blueprint, kind_of
from simlab.physics.tree.tables.packing import lanes_of
from simlab.physics.tree.world_models import Fields, WorldModels

GUARD = 64
"""Unused lanes after each thread's memory, so that one core's prefetcher never takes another's lines."""


class Memory:
    """Parameters that all worlds share stay in the lanes. Only those that differ are stored for each world."""

    def __init__(self, blueprint: Blueprint, models: WorldModels, threads: int) -> None:
        self._blueprint, self._models, self.threads = blueprint, models, threads
        self._lanes = _aligned_zeros(threads, blueprint.lanes + GUARD, LANES)
        self.group_bytes = self._lanes.strides[0]
        self.data: Any = Workspace()
        for name, start in blueprint.starts.items():
            address, length = self._lanes[0, start].ctypes.data, blueprint.lengths[name]
            setattr(self.data, name, wp.array(ptr=address, dtype=kind_of(name), shape=length, device="cpu"))
        self.states = np.zeros((models.size, blueprint.starts["link_parameters"]))

        self.parameter_lanes: Ints = np.zeros(0, np.int64)
        self.parameters: Floats = np.zeros((models.size, 0))
        self._shared, self._column = np.zeros(blueprint.starts["readings"]), np.full(blueprint.starts["readings"], -1)
        self._inputs: dict[str, set[str]] = {}
        everyone = np.arange(models.size)
        for table in blueprint.parameters:
            for lanes, values in self._work_out(table, everyone):
                self._lanes[:, lanes], self._shared[lanes] = values[0, :, None], values[0]
                self._store(everyone, lanes, values)

    def update(self, worlds: Ints, changed: Set[str]) -> None:
        """Work out again whatever depends on these fields of the model. It may replace `parameters`."""
        for table in self._blueprint.parameters:
            if changed & self._inputs[table]:
                for lanes, values in self._work_out(table, worlds):
                    self._store(worlds, lanes, values)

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
            added = np.tile(self._shared[new], (len(self.parameters), 1))
            self.parameters = np.ascontiguousarray(np.hstack([self.parameters, added]))
        own = self._column[lanes] >= 0
        if own.any():
            self.parameters[worlds[:, None], self._column[lanes[own]]] = values[:, own]


def _aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line. Pages that are never touched take no memory."""
    memory = np.zeros(np.prod(shape) + LANES)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + np.prod(shape)].reshape(shape)
