"""Gives a physics kernel its job, on any device."""

from typing import Any

import numpy as np
import warp as wp

from simlab.arrays import Floats, Ints
from simlab.physics.simd.devices import Buffer, Device
from simlab.physics.simd.job import Job, Order
from simlab.physics.simd.workspaces import Workspaces


class Launcher:
    """For a kernel whose arguments are the number of its first thread, its own, a workspace and a `Job`.

    It keeps its buffers, and its launches ready to replay.

    Args:
        states: A row for each world of the batch.
        columns: How many numbers the kernel records for a step.
        cost: Of one world's step, in the units of `threads_for`.
    """

    def __init__(self, device: Device, workspaces: Workspaces, states: Buffer, columns: int, cost: int) -> None:
        self._device, self._workspaces, self._cost, size = device, workspaces, cost, len(states.host)
        self._order = device.buffer(np.zeros(1, Order.numpy_dtype()), Order)  # type: ignore[attr-defined]
        self._queue, self._worlds, self._steps, self._stop = (
            device.buffer(np.arange(size, dtype=np.int64), wp.int64) for _ in range(4)
        )
        self._signals = device.buffer(np.zeros((size, columns)))
        self._shape, self._listed = (-1, -1), np.zeros(0, np.int64)  # as they were in the last run
        job = self._job = Job()
        job.order, job.group_bytes, job.states = self._order.array, workspaces.group_bytes, states.array
        job.queue, job.worlds = self._queue.array, self._worlds.array
        job.steps, job.stop = self._steps.array, self._stop.array

    def bind(self, *arguments: Any) -> None:
        """Give the kernel its own arguments: before the first run, and again whenever one changes."""
        self._arguments, self._job.signals = arguments, self._signals.array
        self._launch = self._device.prepare([*arguments, self._workspaces.first, self._job])

    def run(
        self, worlds: Ints, controls: Floats | None, steps: int, recorded: int, queue: Ints | None = None
    ) -> tuple[Floats, Ints, Ints]:
        """Returns the signals as (worlds, recorded, columns), and each world's steps and reason to stop.

        The next run reuses these arrays. `controls` are (worlds, steps or 1, all controls). `queue` is the order in
        which to take the worlds; give it in every run or in none. With none, the worlds' work counts as even, and each
        thread keeps to its own share of them, whose numbers then stay in its core's cache.
        """
        count, device = len(worlds), self._device
        if (count, recorded) != self._shape:
            self._reshape(count, recorded)
        if worlds is not self._listed:
            self._worlds.write(worlds)
            self._listed = worlds
        if queue is not None:
            self._queue.write(queue)
        if controls is not None and controls.base is self._signals.host:
            controls = controls.copy()  # which the kernel would overwrite
        if count:
            threads, claimed, share = device.team_for(count, count * steps * self._cost, self._workspaces.count)
            rows, address = (0, 0) if controls is None else (controls.shape[1], device.lend(controls))
            self._order.host[0] = claimed, count, steps, recorded, rows, share if queue is None else 0, address
            self._launch(threads, [self._order], self._written)
        return self._results

    def _reshape(self, count: int, recorded: int) -> None:
        room, columns = self._signals.host.shape
        if count * recorded > room:
            self._signals = self._device.buffer(np.zeros((len(self._stop.host) * recorded, columns)))
            self.bind(*self._arguments)
        signals = self._signals.host[: count * recorded].reshape(count, recorded, columns)
        self._shape, self._results = (count, recorded), (signals, self._steps.host[:count], self._stop.host[:count])
        self._written = [(self._signals, count * recorded), (self._steps, count), (self._stop, count)]
