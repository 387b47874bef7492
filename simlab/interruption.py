"""Lets whoever starts long work hear from it, and stop it, without the work knowing who that is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import TypeAlias

StageProgress: TypeAlias = Callable[[str, float], None]
"""Gets the name of a stage of the work, and the share of it that is done."""

_listeners: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("listeners", default=())


def check_cancelled() -> None:
    """Long work calls this often, where it is safe for it to raise."""
    for listener in _listeners.get():
        listener()


@contextmanager
def cancellable(listener: Callable[[], None]) -> Iterator[None]:
    """Call `listener` at each `check_cancelled` in this thread. It stops the work by raising."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


@contextmanager
def holding(lock: Lock) -> Iterator[None]:
    """Like `with lock`, but the wait can be cancelled."""
    while not lock.acquire(timeout=0.05):
        check_cancelled()
    try:
        yield
    finally:
        lock.release()
