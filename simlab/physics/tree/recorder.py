"""Runs the kernel for one list of signals."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import warp as wp

from simlab.arrays import Floats, Ints
from simlab.physics.engine import Motion
from simlab.physics.simd.devices import Device
from simlab.physics.simd.lanes import LANES
from simlab.physics.simd.launcher import Launcher
from simlab.physics.tree.kernel.advance import ACCELERATIONS, FORCES, MOTION, STATE, Wiring
from simlab.physics.tree.kernel.model import ACCELERATION, EFFORT, SUPPORT
from simlab.physics.tree.memory import Memory
from simlab.physics.tree.tables.blueprint import Blueprint
from simlab.physics.tree.tables.packing import shared_array
from simlab.physics.tree.tables.signals import NO_SENSOR, READINGS

DOF_COST = 10
"""Of a step, in the units of `threads_for`."""


class SignalRecorder:
    """Lagging signals are recorded only once, from what the last step has left in the working memory."""

    def __init__(
        self, device: Device, blueprint: Blueprint, memory: Memory, names: Sequence[str], lagging: bool
    ) -> None:
        self._place, self._tables, self._memory, self._lagging = device.place, blueprint.model, memory, lagging
        wanted = [blueprint.signals.sources[name] for name in names]
        ends = pairwise([0, *accumulate(map(len, wanted))])
        self._columns = {name: slice(start, end) for name, (start, end) in zip(names, ends, strict=True)}
        sensor, number = np.array([source for sources in wanted for source in sources], np.int64).reshape(-1, 2).T
        lanes = np.where(sensor == NO_SENSOR, number, blueprint.starts["readings"] + READINGS * sensor + number)
        sensors = np.unique(sensor[sensor != NO_SENSOR])
        needs = [STATE if lagging else _needs(blueprint.signals.kinds[one]) for one in sensors]

        self._wiring: Any = Wiring()
        self._wiring.needs = max([FORCES if blueprint.model.stops_at_contact else STATE, *needs])
        self._wiring.sensors = shared_array(wp.int32, sensors, self._place)
        self._wiring.signal_lanes = shared_array(wp.int32, lanes, self._place)
        self._wiring.crowding = memory.crowding.array
        cost = DOF_COST * blueprint.lengths["dofs"]
        self._launcher = Launcher(device, memory.workspaces, memory.states, len(lanes), cost)
        self._has_contact = len(blueprint.model.pairs) > 0 and len(memory.crowding.host) > LANES
        self._parameters: object = None
        self._results: object = None

    def run(self, worlds: Ints, controls: Floats | None, steps: int) -> Motion:
        """With no steps, each signal has one row, of the present state."""
        if self._parameters is not self._memory.parameters:
            self._parameters, self._wiring.parameters = self._memory.parameters, self._memory.parameters.array
            self._wiring.parameter_lanes = shared_array(wp.int32, self._memory.parameter_lanes, self._place)
            self._launcher.bind(self._tables, self._wiring)
        recorded = steps if steps and self._columns and not self._lagging else 1
        queue = self._queue(worlds) if self._has_contact else None
        results = self._launcher.run(worlds, controls, steps, recorded, queue)
        if results is not self._results:  # Views of the same arrays serve again.
            signals, taken, stop = self._results = results
            by_name = {name: signals[:, :, columns] for name, columns in self._columns.items()}
            self._motion = Motion(by_name, taken, stop)
        return self._motion

    def _queue(self, worlds: Ints) -> Ints:
        """A group pays for all the contacts that any of its worlds has, so like goes with like, the most work first."""
        self._memory.crowding.fetch(slice(None))
        return np.argsort(-self._memory.crowding.host[worlds])


def _needs(sensor_kind: int) -> int:
    if sensor_kind in (ACCELERATION, SUPPORT):
        return ACCELERATIONS
    return FORCES if sensor_kind >= EFFORT else MOTION
