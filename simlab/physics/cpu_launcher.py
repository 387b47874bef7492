"""Shares a kernel's work among the CPU's threads. Every kernel that we run on the CPU is launched here."""

import ctypes
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import warp as wp

from simlab.physics.warp_runtime import CompiledKernel


class CpuLauncher:
    """For a loaded kernel `(first: int, ...)` that does the part `first + wp.tid()` of some work."""

    def __init__(self, kernel: wp.Kernel, arguments: Sequence[Any]) -> None:
        """Those after `first`."""
        self._shares = [CompiledKernel(kernel, [0, *arguments])]
        self._split = 1, 1
        self.arguments = self._shares[0].arguments
        """As a `ctypes` structure, which may be changed between launches."""

    def __call__(self, parts: int, threads: int) -> None:
        if self._split != (parts, threads):
            self._divide(parts, threads)
        if threads == 1:
            self._shares[0]()
            return
        from simlab.physics.crew import run_calls

        for share, first in zip(self._shares[1:threads], self._firsts[1:], strict=True):
            ctypes.memmove(share.call.arguments, self._calls[0].arguments, ctypes.sizeof(self.arguments))
            share.arguments.first = first
        run_calls(self._calls)

    def _divide(self, parts: int, threads: int) -> None:
        self._shares += [self._shares[0].another() for _ in range(len(self._shares), threads)]
        ends = [parts * thread // threads for thread in range(threads + 1)]
        for share, (first, stop) in zip(self._shares, pairwise(ends), strict=False):
            share.resize(stop - first)
        self._split, self._firsts = (parts, threads), ends[:-1]
        self._calls = [share.call for share in self._shares[:threads]]
