"""The threads that kernels run on."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

MAX_THREADS = 1024


def run_together(calls: Sequence[Callable[[], object]]) -> None:
    """Make the first call on this thread, and each of the others on another. All have ended when this does."""
    if len(calls) == 1:
        calls[0]()
        return
    others = [_pool(os.getpid()).submit(call) for call in calls[1:]]
    try:
        calls[0]()
    finally:
        for other in others:
            other.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork. It starts only as many as are busy at once."""
    return ThreadPoolExecutor(MAX_THREADS)
