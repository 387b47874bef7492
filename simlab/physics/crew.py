"""Threads that stand by for compiled calls. Waking one that sleeps takes about 50 µs, as long as a small launch.

Each helper watches a mailbox, in compiled code and without the GIL, and goes back to sleep when nothing has come
for a while. The caller makes any call that no helper has taken, so it never waits for one to wake.
"""

import ctypes
import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np
import warp as wp

from simlab.physics.threads import start_in_background
from simlab.physics.warp_runtime import Call, CompiledKernel, load_kernel

wp.set_module_options({"enable_backward": False})

EAGER_LOOKS = 600_000
"""How many times a thread looks into a mailbox before it pauses between looks: for about 0.15 ms."""
PATIENT_LOOKS = 1500
"""How many more times a helper looks before it sleeps: for about 0.5 ms."""
MAILBOX = 16
"""In numbers: its state, then a `Call`, and then room that keeps the next out of its cache lines."""


@wp.func_native(f"""
enum {{ EMPTY, POSTED, TAKEN }};
auto state = [&](int n) {{ return __atomic_load_n(&wp::index(boxes, n, 0), __ATOMIC_ACQUIRE); }};
auto serve = [&](int n) {{
    wp::uint64 *box = &wp::index(boxes, n, 0), posted = POSTED;
    if (state(n) != POSTED) return false;  // Only reading leaves the cache line shared.
    if (!__atomic_compare_exchange_n(box, &posted, TAKEN, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) return false;
    ((void (*)(wp::uint64, wp::uint64))box[1])(box[2], box[3]);
    __atomic_store_n(box, EMPTY, __ATOMIC_RELEASE);
    return true;
}};
auto wait = (void (*)(int))pause;
if (own > 0) {{
    for (int looks = 0; looks < {EAGER_LOOKS + PATIENT_LOOKS}; ++looks)
        if (serve(own)) looks = 0; else if (looks > {EAGER_LOOKS}) wait(0);
    return;
}}
for (int n = count - 1; n >= 0; --n) __atomic_store_n(&wp::index(boxes, n, 0), POSTED, __ATOMIC_RELEASE);
for (int n = 0; n < count; ++n) serve(n);
for (long long n = 0, looks = 0; n < count; ++n) while (state(n) != EMPTY) if (++looks > {EAGER_LOOKS}) wait(1);
""")
def _attend(boxes: wp.array2d[wp.uint64], own: int, count: int, pause: wp.uint64) -> None:
    """The caller, whose mailbox is the first, sees `count` calls through. A helper watches its `own`."""


@wp.kernel
def attend(boxes: wp.array2d[wp.uint64], own: int, count: int, pause: wp.uint64) -> None:
    _attend(boxes, own, count, pause)


def _pause(for_helper: bool) -> int | None:
    """The system's function for a wait. A helper gives way to other work. The caller would lose its turn by that."""
    if sys.platform == "win32":
        function = ctypes.windll.kernel32.SwitchToThread
    else:
        function = ctypes.CDLL(None).sched_yield if for_helper else ctypes.CDLL(None).usleep
    return ctypes.cast(function, ctypes.c_void_p).value


class _Crew(threading.local):
    """Each calling thread has its own."""

    def __init__(self) -> None:
        self._hired = 0, 0  # in which process, and for how many calls

    def run(self, calls: Sequence[Call]) -> None:
        if self._hired[0] != os.getpid() or self._hired[1] < len(calls):
            self._hire(len(calls))
        for helper in range(1, len(calls)):
            if (watch := self._watches.get(helper)) is None or watch.done():
                self._watches[helper] = start_in_background(self._members[helper])
        self._boxes[: len(calls), 1:4], self._members[0].arguments.count = calls, len(calls)
        self._members[0]()

    def _hire(self, size: int) -> None:
        self._boxes, self._hired = np.zeros((size, MAILBOX), np.uint64), (os.getpid(), size)
        boxes = wp.array(self._boxes, device="cpu", copy=False)
        load_kernel(attend, "the helper threads")
        self._members = [CompiledKernel(attend, [boxes, own, 0, _pause(own > 0)]) for own in range(size)]
        self._watches: dict[int, Future[object]] = {}


run_calls = _Crew().run
"""Make the first call on this thread, and the others on helpers that are awake. All have ended when this does."""
