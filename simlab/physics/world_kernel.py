"""Runs a small Warp kernel in the memory of NumPy arrays, at a cost of a few microseconds for each call."""

import ctypes
import pkgutil
import threading
import weakref
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

from numpy.typing import NDArray

from simlab.physics.threads import run_together

OPTIONS = {"enable_backward": False, "max_unroll": 8, "fuse_fp": False}
"""For such a kernel's module. With no fused operations, every processor rounds alike."""
NUMBERS_WORTH_A_THREAD = 64_000
"""About 0.1 ms of work. Waking a thread costs about half as much."""


class WorldKernel(threading.local):
    """A kernel `(first: int, job: SomeStruct)` that does the work of world `first + wp.tid()`.

    It is named as "module:kernel", so that Warp starts only at the first call. Each calling thread has its own job.
    """

    def __init__(self, name: str, what: str) -> None:
        self._name, self._what = name, what
        self._job: Any = None
        self._split = (0, 0)  # the worlds and the threads that the shares are made for

    def __call__(self, count: int, threads: int, fields: Mapping[str, Any]) -> None:
        """Do the work of `count` worlds. The caller answers for the arrays' lengths, which the kernel does not check.

        Each field of the job is the entry of `fields` with its name. Other entries are ignored.
        """
        if self._job is None:
            self._load()
        for name in self._numbers:
            setattr(self._job, name, fields[name])
        for name, array in self._arrays:
            if array.source() is not fields[name]:
                array.point_at(fields[name])
        if self._split != (count, threads):
            ends = pairwise(count * thread // threads for thread in range(threads + 1))
            self._split, self._shares = (count, threads), [self._share(first, stop) for first, stop in ends]
        run_together(self._shares)

    def _load(self) -> None:
        import warp as wp

        from simlab.physics.warp_runtime import CpuLaunch, load_kernel, warp_lock

        kernel = pkgutil.resolve_name(self._name)
        load_kernel(kernel, self._what)
        struct = kernel.func.__annotations__["job"]
        job, kinds = struct.ctype(), {name: field.type for name, field in struct.vars.items()}
        self._numbers = [name for name, kind in kinds.items() if not wp.types.is_array(kind)]
        arrays = [name for name in kinds if name not in self._numbers]
        with warp_lock:
            self._arrays = [(name, _ArrayField(name, getattr(job, name), kinds[name])) for name in arrays]
        self._launch, self._blank, self._job = partial(CpuLaunch, kernel), struct(), job

    def _share(self, first: int, stop: int) -> Callable[[], None]:
        launch, job = self._launch(stop - first, [first, self._blank]), self._job

        def run() -> None:
            launch.arguments.job = job
            launch()

        return run


def threads_for(numbers: int, most: int) -> int:
    """How many threads it pays to wake, for a kernel that goes through this many numbers."""
    return min(most, 1 + numbers // NUMBERS_WORTH_A_THREAD)


class _ArrayField:
    """One array of a job, as the kernel sees it: an address, a shape and strides."""

    def __init__(self, name: str, field: Any, kind: Any) -> None:
        """If the kernel's elements are vectors, they are the last axis of the NumPy array."""
        import warp as wp

        self._name, self._field, field.ndim = name, field, kind.ndim
        self._layout: object = None
        self._empty = wp.empty((0,) * kind.ndim, kind.dtype, device="cpu").numpy()
        self.point_at(self._empty)

    def point_at(self, array: NDArray[Any]) -> None:
        if (layout := (array.dtype, array.shape, array.strides)) != self._layout:
            axes, like = self._field.ndim, self._empty
            scattered = array.size > 0 and array.ndim > axes and array.strides[-1] != array.itemsize
            if scattered or (array.dtype, array.ndim, array.shape[axes:]) != (like.dtype, like.ndim, like.shape[axes:]):
                raise TypeError(f"{self._name} must be laid out like {like!r}, and not like {layout}")
            self._field.shape[:axes], self._field.strides[:axes] = array.shape[:axes], array.strides[:axes]
            self._layout = layout
        if array.flags.carray and array.size:  # the quick way to the same address
            self._field.data = ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
        else:
            self._field.data = array.ctypes.data
        self.source = weakref.ref(array)
