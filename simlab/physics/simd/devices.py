"""Where a kernel runs: on the CPU's threads, in NumPy's own memory, or on a GPU, with copies."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import warp as wp
from numpy.typing import NDArray

from simlab.arrays import Floats, Rows, address_of
from simlab.errors import BadInput
from simlab.physics.cpu_launcher import CpuLauncher
from simlab.physics.simd.lanes import LANES, F
from simlab.physics.threads import threads_for
from simlab.physics.warp_runtime import load_kernel, loading_kernels, start_warp

MAX_GPU_THREADS = 65_536
MAX_GPU_WORKSPACE_BYTES = 2**31
"""Of all an engine's workspaces. Past either limit, each thread takes several worlds in turn."""
GPU_BLOCK = 32

Team: TypeAlias = tuple[int, int, int]
"""How many threads to use, how many worlds they take at first, and each one's share if the work is even."""
Launch: TypeAlias = Callable[[int, Sequence["Buffer"], Sequence[tuple["Buffer", int]]], None]
"""Runs a kernel on so many threads. It reads the first buffers, and writes so many rows of each of the others."""


class Buffer:
    """An array with a row for each world, which the host sees as `host` and a kernel as `array`."""

    def __init__(self, host: NDArray[Any], kind: Any, gpu: Any = None) -> None:
        self.host, self._copied = host, gpu is not None and host.size > 0
        self.array = wp.array(host, dtype=kind, device=gpu or "cpu", copy=gpu is not None)

    def send(self, rows: Rows) -> None:
        """Call it after writing these rows of `host`."""
        if self._copied and len(values := self.host[rows]):
            wp.copy(self._rows(rows), wp.array(values, dtype=self.array.dtype, device=self.array.device))

    def write(self, values: NDArray[Any]) -> None:
        """Set the first rows."""
        self.host[: len(values)] = values
        self.send(slice(len(values)))

    def fetch(self, rows: Rows) -> None:
        """Call it before reading rows of `host` that a kernel may have written."""
        if self._copied and len(self.host[rows]):
            self.host[rows] = self._rows(rows).numpy()

    def _rows(self, rows: Rows) -> Any:
        if isinstance(rows, slice) and rows.step is None:
            return self.array[slice(*rows.indices(len(self.host)))]
        return self.array[wp.array(np.arange(len(self.host), dtype=np.int32)[rows], device=self.array.device)]


class Cpu:
    """Each thread advances a group of worlds at a time."""

    place = "cpu"
    guard = 4096
    """Unused lanes after each workspace. A core's prefetcher runs many links ahead, and would take another's lines."""

    def __init__(self, kernel: wp.Kernel, what: str, worlds: int, threads: int) -> None:
        load_kernel(kernel, what)
        self._kernel, self._threads = kernel, min(threads, -(-worlds // LANES))
        self.width = LANES * self._threads

    def buffer(self, host: NDArray[Any], kind: Any = F) -> Buffer:
        return Buffer(host, kind)

    def workspaces(self, lanes: int) -> Any:
        """(threads, lanes · LANES) zeros that start on a cache line. Pages that are never touched take no memory."""
        memory = np.zeros((self._threads * lanes + 1) * LANES)
        start = -memory.ctypes.data % 64 // 8
        return self.buffer(memory[start : start - LANES].reshape(self._threads, -1)).array

    def team_for(self, worlds: int, work: int, workspaces: int) -> Team:
        groups = -(-worlds // LANES)
        threads = 1 if groups == 1 else threads_for(work, min(workspaces, groups))
        return threads, threads * LANES, -(-groups // threads) * LANES

    def lend(self, values: Floats) -> int:
        """An address at which a kernel finds these numbers, until the next call."""
        self._lent = np.ascontiguousarray(values, np.float64)
        return address_of(self._lent)

    def prepare(self, arguments: Sequence[Any]) -> Launch:
        launch = CpuLauncher(self._kernel, arguments)
        return lambda threads, read, written: launch(threads, threads)


class Gpu:
    """Each thread advances one world at a time, and `LANES` threads share a workspace."""

    guard = 0

    width = LANES

    def __init__(self, kernel: wp.Kernel, what: str, worlds: int) -> None:
        self.place, self._kernel, self._worlds = find_gpu(), kernel, worlds
        with loading_kernels(what):
            kernel.module.load(self.place, block_dim=GPU_BLOCK)

    def buffer(self, host: NDArray[Any], kind: Any = F) -> Buffer:
        return Buffer(host, kind, self.place)

    def workspaces(self, lanes: int) -> Any:
        """(groups of threads, lanes · LANES) zeros."""
        wanted, room = -(-min(self._worlds, MAX_GPU_THREADS) // LANES), MAX_GPU_WORKSPACE_BYTES // (8 * LANES * lanes)
        return wp.zeros((max(min(wanted, room), 1), lanes * LANES), F, self.place)

    def team_for(self, worlds: int, work: int, workspaces: int) -> Team:
        threads = min(workspaces * LANES, worlds)
        return threads, threads, 0

    def lend(self, values: Floats) -> int:
        self._lent = self.buffer(np.ascontiguousarray(values, np.float64))
        return self._lent.array.ptr or 0

    def prepare(self, arguments: Sequence[Any]) -> Launch:
        def launch(threads: int, read: Sequence[Buffer], written: Sequence[tuple[Buffer, int]]) -> None:
            for buffer in read:
                buffer.send(slice(None))
            wp.launch(self._kernel, threads, [0, *arguments], device=self.place, block_dim=GPU_BLOCK)
            for buffer, rows in written:
                buffer.fetch(slice(rows))

        return launch


Device: TypeAlias = Cpu | Gpu


def open_device(name: str, kernel: wp.Kernel, what: str, worlds: int, threads: int) -> Device:
    """Load a kernel on "cpu" or "cuda", for a batch of worlds. `what` names it while it compiles."""
    return Cpu(kernel, what, worlds, threads) if name == "cpu" else Gpu(kernel, what, worlds)


def find_gpu() -> Any:
    start_warp()
    if not wp.is_cuda_available():
        raise BadInput('device="cuda" needs an NVIDIA GPU and its driver, and none was found; use device="cpu"')
    return wp.get_device("cuda")
