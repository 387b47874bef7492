"""Starts Warp without a word on stdout, and says when a wait is the compiler's."""

import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import RLock
from typing import Any, NamedTuple

import warp as wp

from simlab.files import writing

wp.config.log_level = max(wp.config.log_level, wp.LOG_WARNING)

warp_lock = RLock()
"""Held to load kernels, to capture a graph and to replay one. Warp allows no replay while any thread captures."""


@contextmanager
def outside_captures() -> Iterator[None]:
    """For code that needs Warp's own copies and launches to run, which they do not during a capture."""
    with warp_lock:
        yield


def load_kernel(kernel: wp.Kernel, what: str) -> None:
    """Make a kernel ready to launch on the CPU."""
    start_warp()
    with warp_lock, _using_cache():
        if not Path(wp.config.kernel_cache_dir, kernel.module.get_module_identifier(block_dim=1)).exists():
            _announce(what)
        kernel.module.load("cpu", block_dim=1)


def plain_indexing(*offsets: str, unit: str) -> str:
    """C++ that replaces Warp's indexing, which allows for a negative index at every access.

    `offsets` are those of `a[i]`, `a[i, j]` and `a[i, j, k]`, counted in the type `unit`.
    """
    text, start = "", "template <class T> WP_FORCEINLINE CUDA_CALLABLE"
    for indices, offset in zip(("int i", "int i, int j", "int i, int j, int k"), offsets, strict=True):
        item = f"*(T*)(({unit}*)a.data + ({offset}))"
        text += f"""
{start} T* address(const array_t<T>& a, {indices}) {{ return &{item}; }}
{start} T& index(array_t<T>& a, {indices}) {{ return {item}; }}
{start} void array_store(const array_t<T>& a, {indices}, T x) {{ {item} = x; }}
"""
    return f"namespace wp {{ {text} }}"


class Call(NamedTuple):
    """The addresses of a compiled kernel and of its two arguments."""

    function: int
    bounds: int
    arguments: int


class CompiledKernel:
    """A kernel that is loaded on the CPU, with its arguments. Calling it runs the compiled code on this thread.

    Warp's own launch would be recorded, and not run, while any thread captures a graph.
    """

    def __init__(self, kernel: wp.Kernel, arguments: Sequence[Any]) -> None:
        self._source = kernel, arguments
        launch = wp.launch(kernel, 1, arguments, device="cpu", record_cmd=True)
        self._bounds, *values = launch.params
        fields = [(argument.label, type(value)) for argument, value in zip(kernel.adj.args, values, strict=True)]
        self.arguments = type("Arguments", (ctypes.Structure,), {"_fields_": fields})(*values)
        self._code, self._function = launch, launch.hooks.forward  # the launch keeps its module loaded
        self._pointers = ctypes.byref(self._bounds), ctypes.byref(self.arguments)
        function = ctypes.cast(self._function, ctypes.c_void_p).value or 0
        self.call = Call(function, ctypes.addressof(self._bounds), ctypes.addressof(self.arguments))

    def another(self) -> "CompiledKernel":
        return CompiledKernel(*self._source)

    def resize(self, size: int) -> None:
        """Set how far `wp.tid()` counts."""
        self._bounds.shape[0] = self._bounds.size = size

    def __call__(self) -> None:
        self._function(*self._pointers)


@contextmanager
def loading_kernels(what: str) -> Iterator[None]:
    """For a library that loads its many kernels as it goes. Holds `warp_lock`."""
    start_warp()
    with warp_lock, _using_cache(), wp.ScopedLogger(_CompilationWatch(what)), wp.ScopedLogLevel(wp.LOG_INFO):
        yield


@cache
def start_warp() -> None:
    """With no GPU, Warp's native code warns on stderr, which is no news to anyone who has not asked for one."""
    with warp_lock, _using_cache(), _leaving_out(b"Could not find or load the NVIDIA CUDA driver"):
        wp.init()


@contextmanager
def _leaving_out(words: bytes) -> Iterator[None]:
    """Holds back what the process writes on stderr, and then passes on the lines that lack these words."""
    if sys.__stderr__ is None:
        yield
        return
    with TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.writelines(line for line in held if words not in line)


def _using_cache() -> AbstractContextManager[None]:
    return writing("Warp's kernel cache", "set WARP_CACHE_PATH to a folder that you may write to")


class _CompilationWatch:
    """A Warp logger that drops the news of each module's loading, unless the module had to be compiled."""

    def __init__(self, what: str) -> None:
        self._what, usual = what, wp.get_logger()
        self.debug, self.warning, self.error = usual.debug, usual.warning, usual.error

    def info(self, message: str) -> None:
        if message.endswith("(compiled)"):
            _announce(self._what)


@cache
def _announce(what: str) -> None:
    print(f"Compiling {what} for this machine. This happens once.", file=sys.stderr, flush=True)
