"""Launches a kernel on a device, with a share of the worlds on each thread."""

from typing import Any

import numpy as np
import warp as wp

from simlab.arrays import Floats, Ints
from simlab.physics.simd.devices import Buffer, Device
from simlab.physics.simd.job import Job, Order
from simlab.physics.simd.workspaces import Workspaces


class Launcher:
    """For a kernel whose arguments are its own, then a workspace, a `Job` and the number of its first thread.

    It keeps its buffers, and its launches ready to replay.

    Args:
        states: A row for each world of the batch.
        controls: How many a world has.
        columns: How many numbers the kernel records for a step.
        cost: Of one world's step, in the units of `WORK_WORTH_A_THREAD`.
    """

    def __init__(
        self, device: Device, workspaces: Workspaces, states: Buffer, controls: int, columns: int, cost: int
    ) -> None:
        self._device, self._workspaces, self._cost, size = device, workspaces, cost, len(states.host)
        self._order = device.buffer(np.zeros(1, Order.numpy_dtype()), Order)  # type: ignore[attr-defined]
        self._worlds, self._steps, self._stop = (device.buffer(np.zeros(size, np.int64), wp.int64) for _ in range(3))
        self._controls, self._signals = (device.buffer(np.zeros((size, 1, width))) for width in (controls, columns))
        job = self._job = Job()
        job.order, job.group_bytes, job.states = self._order.array, workspaces.group_bytes, states.array
        job.worlds, job.steps, job.stop = self._worlds.array, self._steps.array, self._stop.array

    def bind(self, *arguments: Any) -> None:
        """Give the kernel its own arguments: before the first run, and again whenever one changes."""
        self._arguments = arguments
        self._job.controls, self._job.signals = self._controls.array, self._signals.array
        self._launch = self._device.prepare([*arguments, self._workspaces.first, self._job])

    def run(self, worlds: Ints, controls: Floats | None, steps: int, recorded: int) -> tuple[Floats, Ints, Ints]:
        """Returns the signals as (worlds, recorded, columns), and each world's steps and reason to stop.

        The next run reuses these arrays.
        """
        count, rows = len(worlds), 0 if controls is None else controls.shape[1]
        if rows > self._controls.host.shape[1] or recorded > self._signals.host.shape[1]:
            self._controls, self._signals = self._grown(self._controls, rows), self._grown(self._signals, recorded)
            self.bind(*self._arguments)
        used = slice(count)
        if threads := self._device.threads_for(count, count * steps * self._cost, self._workspaces.count):
            self._order.host[0] = count, steps, rows, recorded, threads
            self._worlds.host[used] = worlds
            if controls is not None:
                self._controls.host[used, :rows] = controls
            for given in self._order, self._worlds, self._controls:
                given.send(used)
            self._launch(threads)
            for result in self._signals, self._steps, self._stop:
                result.fetch(used)
        return self._signals.host[used, :recorded], self._steps.host[used], self._stop.host[used]

    def _grown(self, buffer: Buffer, steps: int) -> Buffer:
        size, room, width = buffer.host.shape
        return buffer if steps <= room else self._device.buffer(np.zeros((size, steps, width)))
