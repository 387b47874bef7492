"""The threads that kernels run on."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

MAX_THREADS = 1024
WORK_WORTH_A_THREAD = 30_000
"""About 40 µs. The unit of work is a number that a simple loop goes through."""


def threads_for(work: int, most: int) -> int:
    """How many threads it pays to share this much work among."""
    return 1 if most == 1 else min(most, 1 + work // WORK_WORTH_A_THREAD)


def start_in_background(call: Callable[[], object]) -> Future[object]:
    return _pool(os.getpid()).submit(call)


def run_together(calls: Sequence[Callable[[], object]]) -> None:
    """Make the first call on this thread, and each of the others on another. All have ended when this does."""
    if len(calls) == 1:
        calls[0]()
        return
    others = list(map(start_in_background, calls[1:]))
    try:
        calls[0]()
    finally:
        for other in others:
            other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork. It starts only as many as are busy at once."""
    return ThreadPoolExecutor(MAX_THREADS)
