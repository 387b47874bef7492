"""The cable's kernel on a GPU. The state stays there, and only what is asked for crosses over."""

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats, Rows
from simlab.errors import BadInput
from simlab.physics.cable import kernel
from simlab.physics.cable.lanes import LANES
from simlab.physics.cable.model import Material
from simlab.physics.cable.slots import LINK_SLOTS
from simlab.physics.cable.warp_engine import WarpCable, buffer_type
from simlab.physics.warp_runtime import loading_kernels, start_warp

MAX_THREADS = 65_536
BLOCK = 128


class DeviceCable(WarpCable):
    """Each of `WarpCable`'s arrays gets a twin on a Warp device. That may be "cpu", to try this without a GPU."""

    def __init__(self, material: Material, points: int, timestep: float, size: int, device: str) -> None:
        start_warp()
        if device == "cuda" and not wp.is_cuda_available():
            raise BadInput('device="cuda" needs an NVIDIA GPU and its driver, and none was found; use device="cpu"')
        self._device, self._readout_is_old = wp.get_device(device), True
        self._host: dict[str, NDArray[Any]] = {}
        super().__init__(material, points, timestep, size)

    def get_state(self, worlds: Rows) -> Floats:
        if len(chosen := self._all[worlds]):
            self._state[chosen] = self._rows("state", chosen).numpy()
        return super().get_state(worlds)

    def set_state(self, worlds: Rows, state: Floats) -> None:
        self._state[worlds] = state
        self._send("state", worlds)
        self._refresh(worlds)

    def read(self, worlds: Rows, signal: str) -> Floats:
        if self._readout_is_old:
            self._fetch("readout")
            self._readout_is_old = False
        return super().read(worlds, signal)

    def _set_up(self, size: int, threads: int) -> None:
        with loading_kernels("the cable kernel"):
            kernel.advance.module.load(self._device, block_dim=BLOCK if self._device.is_cuda else 1)
        self._lanes_per_thread = 1 if self._device.is_cuda else LANES
        rows = -(-min(size, MAX_THREADS) // LANES)
        self._threads, self.width = rows * LANES // self._lanes_per_thread, LANES
        self._io.scratch = wp.zeros((rows, (self._points - 1) * LINK_SLOTS * LANES), wp.float64, self._device)

    def _share(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        self._host[name] = array
        setattr(self._io, name, wp.array(array, dtype=buffer_type(name), device=self._device))
        return array

    def _record_launches(self) -> None:
        """A launch costs little beside the copies."""

    def _refresh(self, worlds: Rows) -> None:
        self._send("constants", worlds)
        super()._refresh(worlds)

    def _launch(self, count: int, steps: int, rows: int, recorded: int) -> None:
        threads = min(self._threads, -(-count // self._lanes_per_thread))
        self._job[:] = count, steps, rows, recorded, threads
        for name in ("job", "worlds", "forces"):
            getattr(self._io, name).assign(self._host[name])
        wp.launch(
            kernel.advance, threads, [self._io, 0], device=self._device, block_dim=BLOCK if self._device.is_cuda else 1
        )
        for name in ("steps", "stop", "tips") if recorded else ("steps", "stop"):
            self._fetch(name)
        self._readout_is_old = True

    def _fetch(self, name: str) -> None:
        self._host[name][...] = getattr(self._io, name).numpy()

    def _send(self, name: str, worlds: Rows) -> None:
        if len(chosen := self._all[worlds]):
            wp.copy(
                self._rows(name, chosen),
                wp.array(self._host[name][chosen], dtype=buffer_type(name), device=self._device),
            )

    def _rows(self, name: str, chosen: NDArray[Any]) -> Any:
        return getattr(self._io, name)[wp.array(chosen.astype(np.int32), device=self._device)]
