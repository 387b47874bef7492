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

PATIENCE = 1500
"""How many times a helper looks into an empty mailbox before it sleeps: for about half a millisecond."""
MAILBOX = 16
"""In numbers: its state, then a `Call`, and then room that keeps the next out of its cache lines."""

_MAIL = """
enum { EMPTY, POSTED, TAKEN };
auto give_way = (void (*)())pause;
auto state = [](wp::uint64* box) { return __atomic_load_n(box, __ATOMIC_ACQUIRE); };
auto serve = [&](wp::uint64* box) {
    wp::uint64 posted = POSTED;
    if (state(box) != POSTED) return false;  // Only reading leaves the cache line shared.
    if (!__atomic_compare_exchange_n(box, &posted, TAKEN, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) return false;
    ((void (*)(wp::uint64, wp::uint64))box[1])(box[2], box[3]);
    __atomic_store_n(box, EMPTY, __ATOMIC_RELEASE);
    return true;
};
"""


@wp.func_native(f"""{_MAIL}
if (own > 0) {{
    for (int idle = 0; idle < {PATIENCE}; ++idle)
        if (serve(&wp::index(boxes, own, 0))) idle = 0; else give_way();
    return;
}}
for (int n = count - 1; n >= 0; --n) __atomic_store_n(&wp::index(boxes, n, 0), POSTED, __ATOMIC_RELEASE);
for (int n = 0; n < count; ++n) serve(&wp::index(boxes, n, 0));
for (int n = 0; n < count; ++n) while (state(&wp::index(boxes, n, 0)) != EMPTY) give_way();
""")
def _attend(boxes: wp.array2d[wp.uint64], own: int, count: int, pause: wp.uint64) -> None:
    """The caller, whose mailbox is the first, sees `count` calls through. A helper watches its `own`."""


@wp.kernel
def attend(boxes: wp.array2d[wp.uint64], own: int, count: int, pause: wp.uint64) -> None:
    _attend(boxes, own, count, pause)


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
        pause = ctypes.windll.kernel32.SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield
        self._boxes, self._hired = np.zeros((size, MAILBOX), np.uint64), (os.getpid(), size)
        boxes, address = wp.array(self._boxes, device="cpu", copy=False), ctypes.cast(pause, ctypes.c_void_p).value
        load_kernel(attend, "the helper threads")
        self._members = [CompiledKernel(attend, [boxes, own, 0, address]) for own in range(size)]
        self._watches: dict[int, Future[object]] = {}


run_calls = _Crew().run
"""Make the first call on this thread, and the others on helpers that are awake. All have ended when this does."""
