"""Launches the kernel, with a share of the worlds on each thread."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats, Ints
from simlab.physics.engine import Motion
from simlab.physics.tree.kernel.advance import ACCELERATIONS, FORCES, MOTION, STATE, Job, Order, advance
from simlab.physics.tree.kernel.lanes import LANES
from simlab.physics.tree.kernel.model import ACCELERATION, EFFORT, SUPPORT
from simlab.physics.tree.limits import MAX_THREADS
from simlab.physics.tree.memory import Memory
from simlab.physics.tree.tables.blueprint import Blueprint
from simlab.physics.tree.tables.signals import NO_SENSOR, READINGS

WORK_WORTH_A_THREAD = 10_000
"""Steps of one dof. Waking a thread costs about half as much."""


class Launcher:
    """For one list of signals. It keeps its buffers, and its launches ready to replay.

    Lagging signals are recorded only once, from what the last step has left in the working memory.
    """

    def __init__(self, blueprint: Blueprint, memory: Memory, names: Sequence[str], lagging: bool) -> None:
        self._blueprint, self._memory, self._lagging = blueprint, memory, lagging
        wanted = [blueprint.signals.sources[name] for name in names]
        ends = pairwise([0, *accumulate(map(len, wanted))])
        self._columns = {name: slice(start, end) for name, (start, end) in zip(names, ends, strict=True)}
        sensor, number = np.array([source for sources in wanted for source in sources], np.int64).reshape(-1, 2).T
        lanes = np.where(sensor == NO_SENSOR, number, blueprint.starts["readings"] + READINGS * sensor + number)
        sensors = np.unique(sensor[sensor != NO_SENSOR])
        needs = [STATE if lagging else _needs(blueprint.signals.kinds[one]) for one in sensors]
        self._fixed = len(sensors), len(lanes), max([FORCES if blueprint.model.stops_at_contact else STATE, *needs])

        self._job: Any = Job()
        self._job.group_bytes = memory.group_bytes
        self._order = self._share("order", np.zeros(1, Order.numpy_dtype()))  # type: ignore[attr-defined]
        self._worlds, self._steps, self._stop = (
            self._share(name, np.zeros(len(memory.states), np.int64)) for name in ("worlds", "steps", "stop")
        )
        self._share("states", memory.states)
        self._share("sensors", sensors.astype(np.int32))
        self._share("signal_lanes", lanes.astype(np.int32))
        self._make_room(1, 1)

    def run(self, worlds: Ints, controls: Floats | None, steps: int) -> Motion:
        """With no steps, each signal has one row, of the present state."""
        count, rows = len(worlds), 0 if controls is None else controls.shape[1]
        recorded = max(steps, 1) if self._columns and not self._lagging else 1
        control_room, signal_room = self._controls.shape[1], self._signals.shape[1]
        if rows > control_room or recorded > signal_room or self._parameters is not self._memory.parameters:
            self._make_room(max(rows, control_room), max(recorded, signal_room))
        self._worlds[:count] = worlds
        if controls is not None:
            self._controls[:count, :rows] = controls
        work = count * steps * self._blueprint.lengths["dofs"]
        if threads := min(len(self._launches), 1 + work // WORK_WORTH_A_THREAD, -(-count // LANES)):
            self._order[0] = count, steps, rows, recorded, *self._fixed, threads
            self._launch(threads)
        signals = {name: self._signals[:count, :recorded, columns] for name, columns in self._columns.items()}
        return Motion(signals, self._steps[:count], self._stop[:count])

    def _launch(self, threads: int) -> None:
        others = [_pool(os.getpid()).submit(launch.launch) for launch in self._launches[1:threads]]
        try:
            self._launches[0].launch()
        finally:
            for other in others:
                other.result()

    def _make_room(self, control_rows: int, recorded_steps: int) -> None:
        size, (_, columns, _) = len(self._worlds), self._fixed
        self._controls = self._share("controls", np.zeros((size, control_rows, self._blueprint.lengths["controls"])))
        self._signals = self._share("signals", np.zeros((size, recorded_steps, columns)))
        self._parameters = self._share("parameters", self._memory.parameters)
        self._share("parameter_lanes", self._memory.parameter_lanes.astype(np.int32))
        arguments = [self._blueprint.model, self._memory.data, self._job]
        self._launches = [
            wp.launch(advance, 1, [*arguments, thread], device="cpu", record_cmd=True)
            for thread in range(self._memory.threads)
        ]

    def _share(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """Let the kernel work in an array's own memory."""
        kind = Job.vars[name].type.dtype  # type: ignore[attr-defined]
        setattr(self._job, name, wp.array(array, dtype=kind, device="cpu", copy=False))
        return array


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork. It starts only as many as are busy at once."""
    return ThreadPoolExecutor(MAX_THREADS)


def _needs(sensor_kind: int) -> int:
    if sensor_kind in (ACCELERATION, SUPPORT):
        return ACCELERATIONS
    return FORCES if sensor_kind >= EFFORT else MOTION
