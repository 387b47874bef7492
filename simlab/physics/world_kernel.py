"""Runs a small Warp kernel in the memory of NumPy arrays, at a cost of about a microsecond for each call."""

import pkgutil
import weakref
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from numpy.typing import NDArray

from simlab.arrays import address_of
from simlab.physics.threads import threads_for


def build_options() -> dict[str, Any]:
    """For such a kernel's module. It may use no negative index. With no fused operations, all CPUs round alike."""
    import warp as wp

    from simlab.physics.warp_runtime import plain_indexing

    offsets = accumulate(f"+ (long long){index} * a.strides[{axis}]" for axis, index in enumerate("ijk"))
    indexing = wp.ModuleBuildOptions(extra_cpu_preamble=plain_indexing(*offsets, unit="char"))
    return {"enable_backward": False, "max_unroll": 8, "fuse_fp": False, "extra_build_options": indexing}


class WorldKernel(NamedTuple):
    """A kernel `(first: int, job: SomeStruct)` that does the work of world `first + wp.tid()`."""

    name: str
    """As "module:kernel", so that Warp starts only when it is needed."""
    what: str
    """Names it while it compiles."""


class WorldJob:
    """A kernel with its job, for one calling thread at a time.

    The caller answers for the arrays' lengths, which the kernel does not check, and keeps the arrays alive.
    """

    def __init__(self, kernel: WorldKernel) -> None:
        import warp as wp

        from simlab.physics.cpu_launcher import CpuLauncher
        from simlab.physics.warp_runtime import load_kernel, warp_lock

        compiled = pkgutil.resolve_name(kernel.name)
        load_kernel(compiled, kernel.what)
        struct = compiled.func.__annotations__["job"]
        self._launch = CpuLauncher(compiled, [struct()])
        self._job, kinds = self._launch.arguments.job, {name: field.type for name, field in struct.vars.items()}
        self._numbers = {name for name, kind in kinds.items() if not wp.types.is_array(kind)}
        with warp_lock:
            arrays = kinds.keys() - self._numbers
            self._arrays = {name: _ArrayField(name, getattr(self._job, name), kinds[name]) for name in arrays}

    def give(self, fields: Mapping[str, Any]) -> None:
        """Set the job's fields of these names, until they are given again. Other entries are ignored."""
        for name, value in fields.items():
            if array := self._arrays.get(name):
                if array.source() is not value:
                    array.point_at(value)
            elif name in self._numbers:
                setattr(self._job, name, value)

    def run(self, worlds: int, numbers: int, threads: int) -> None:
        """Do the work of so many worlds, which goes through so many numbers, on at most so many threads."""
        self._launch(worlds, threads_for(numbers, threads))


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
        self._field.data, self.source = address_of(array), weakref.ref(array)
