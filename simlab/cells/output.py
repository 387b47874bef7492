"""Captures what one thread prints, while the others print as before."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

MAX_PRINTED = 16_384
"""Characters."""

_thread = threading.local()


class Printed:
    def __init__(self) -> None:
        self.text, self.truncated = "", False

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        room = MAX_PRINTED - len(self.text)
        self.text += sendable(text[:room])
        self.truncated |= len(text) > room
        return len(text)

    def flush(self) -> None:
        """Nothing is buffered."""


class _Switch:
    """Stands in for a stream. It stays right if something, such as a log handler, keeps it beyond the cell."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        target = self._target()
        return len(text) if target is None else target.write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        if (target := self._target()) is not None:
            target.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _target(self) -> Any:
        return getattr(_thread, "printed", None) or self._stream


@contextmanager
def capturing() -> Iterator[Printed]:
    """Of sys.stdout and sys.stderr together. What native code writes to the descriptors is not caught."""
    outer, _thread.printed = getattr(_thread, "printed", None), Printed()
    _streams.enter()
    try:
        yield _thread.printed
    finally:
        _streams.leave()
        _thread.printed = outer


def sendable(text: str) -> str:
    """Without lone surrogates, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


class _Streams:
    """Keeps the switches in place for as long as any thread is capturing."""

    def __init__(self) -> None:
        self._lock, self._users, self._before = threading.Lock(), 0, (sys.stdout, sys.stderr)
        # print() borrows sys.stdout without a reference, so a switch must outlive another thread's call
        self._switches = _Switch(None), _Switch(None)

    def enter(self) -> None:
        with self._lock:
            if not self._users:
                self._before = sys.stdout, sys.stderr
                pairs = zip(self._switches, self._before, strict=True)
                out, err = (switch if switch._stream is stream else _Switch(stream) for switch, stream in pairs)
                sys.stdout, sys.stderr = self._switches = out, err
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                sys.stdout, sys.stderr = self._before


_streams = _Streams()
