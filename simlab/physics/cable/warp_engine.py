"""The cable on our own kernel, with a share of the batch on each thread."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats, Rows
from simlab.errors import BadInput, unknown
from simlab.physics.cable import kernel
from simlab.physics.cable.lanes import LANES
from simlab.physics.cable.model import Material
from simlab.physics.cable.slots import CONSTANTS, LINK_SLOTS
from simlab.physics.engine import Motion
from simlab.physics.warp_runtime import load_kernel

STEPS_WORTH_A_THREAD = 500
"""Waking a thread costs about as much as a third of this many steps of one world."""
GUARD_LINKS = 8
"""Unused rows between the threads' working memory, so that one core's prefetcher never takes another's lines."""


class WarpCable:
    """An `Engine`. Controls are the force on the tip, in newtons and world axes. It stops at self-contact.

    Its signals are `tip_position`, `tip_velocity` and `points`; `advance` can record the first.
    """

    name = "warp"

    def __init__(self, material: Material, points: int, timestep: float, size: int, threads: int = 1) -> None:
        self._points, joints = points, points - 2
        self.quaternions = 1 + np.arange(4 * joints).reshape(joints, 4)

        self._io = kernel.Buffers()
        self._io.timestep, self._io.links = timestep, points - 1
        self._set_up(size, threads)
        self._all = np.arange(size)
        self._material = np.empty((size, len(material)))
        self._constants = self._share("constants", np.empty((size, CONSTANTS)))
        straight = np.zeros((size, 1 + 7 * joints))
        straight[:, self.quaternions[:, 0]] = 1
        self._state = self._share("state", straight)
        readout = self._share("readout", np.empty((size, kernel.POINTS + points, 3)))
        self._signals = {
            "tip_position": readout[:, kernel.TIP_POSITION],
            "tip_velocity": readout[:, kernel.TIP_VELOCITY],
            "points": readout.reshape(size, -1)[:, 3 * kernel.POINTS :],
        }
        self._job = self._share("job", np.zeros(5, np.int64))
        self._worlds, self._steps, self._stop = (
            self._share(name, np.zeros(size, np.int64)) for name in ("worlds", "steps", "stop")
        )
        self._make_room(1, 1)
        self.set_model(slice(None), material._asdict())

    def get_state(self, worlds: Rows) -> Floats:
        return self._state[worlds].copy()

    def set_state(self, worlds: Rows, state: Floats) -> None:
        self._state[worlds] = state
        self._refresh(worlds)

    def get_model(self, worlds: Rows) -> dict[str, Floats]:
        return Material(*self._material[worlds].T.copy())._asdict()

    def set_model(self, worlds: Rows, parameters: Mapping[str, Floats]) -> None:
        for name, values in parameters.items():
            self._material[worlds, Material._fields.index(name)] = values
        self._constants[worlds] = np.transpose(Material(*self._material[worlds].T).links(self._points))
        self._refresh(worlds)

    def advance(self, worlds: Rows, controls: Floats, steps: int, signals: Sequence[str] = ()) -> Motion:
        for signal in signals:
            if signal != "tip_position":
                raise unknown("signal to record", signal, ["tip_position"])
        chosen = self._all[worlds]
        count, rows, recorded = len(chosen), controls.shape[1], steps if signals else 0
        if rows not in (1, steps):
            raise BadInput(f"controls for {steps} steps need 1 or {steps} rows for each world, not {rows}")
        if rows > self._forces.shape[1] or recorded > self._tips.shape[1]:
            self._make_room(max(rows, self._forces.shape[1]), max(recorded, self._tips.shape[1]))
        self._worlds[:count] = chosen
        self._forces[:count, :rows] = controls
        if count:
            self._launch(count, steps, rows, recorded)
        tips = {"tip_position": self._tips[:count, :steps]} if signals else {}
        return Motion(tips, self._steps[:count], self._stop[:count])

    def read(self, worlds: Rows, signal: str) -> Floats:
        return self._signals[signal][worlds]

    def _refresh(self, worlds: Rows) -> None:
        self.advance(worlds, np.zeros((1, 1, 3)), steps=0)

    def _set_up(self, size: int, threads: int) -> None:
        load_kernel(kernel.advance, "the cable kernel")
        self._threads = min(threads, -(-size // LANES))
        self._pool, self.width = ThreadPoolExecutor(self._threads), LANES * self._threads
        self._share("scratch", _aligned_zeros(self._threads, (self._points - 1 + GUARD_LINKS) * LINK_SLOTS * LANES))

    def _launch(self, count: int, steps: int, rows: int, recorded: int) -> None:
        threads = min(self._threads, 1 + count * steps // STEPS_WORTH_A_THREAD, -(-count // LANES))
        self._job[:] = count, steps, rows, recorded, threads
        if threads == 1:
            self._launches[0].launch()
            return
        others = [self._pool.submit(launch.launch) for launch in self._launches[1:threads]]
        try:
            self._launches[0].launch()
        finally:
            for other in others:
                other.result()

    def _make_room(self, control_rows: int, recorded_steps: int) -> None:
        """Size the buffers that have a column for each step."""
        self._forces = self._share("forces", np.zeros((len(self._all), control_rows, 3)))
        self._tips = self._share("tips", np.zeros((len(self._all), recorded_steps, 3)))
        self._record_launches()

    def _record_launches(self) -> None:
        self._launches = [
            wp.launch(kernel.advance, 1, [self._io, thread], device="cpu", record_cmd=True)
            for thread in range(self._threads)
        ]

    def _share(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """Let the kernel work in an array's own memory."""
        setattr(self._io, name, wp.array(array, dtype=buffer_type(name), device="cpu", copy=False))
        return array


def buffer_type(name: str) -> Any:
    return kernel.Buffers.vars[name].type.dtype  # type: ignore[attr-defined]


def _aligned_zeros(rows: int, columns: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(rows * columns + LANES)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + rows * columns].reshape(rows, columns)
