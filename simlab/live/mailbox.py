"""Carries requests from the server's thread to the thread that owns the simulation."""

import asyncio
import threading
import time
from collections import deque
from concurrent.futures import Future
from typing import Any, NamedTuple

from simlab.errors import BadInput

MAX_WAITING = 64
CLOSED = "the live session has closed"


class Request(NamedTuple):
    operation: str
    arguments: dict[str, Any]
    timeout: float
    deadline: float
    reply: Future[dict[str, Any]]

    def expired(self) -> BadInput:
        return BadInput(
            f"{self.operation} did not start within {self.timeout:g} s, and will never run. "
            "The program is busy with an earlier request, or is not calling pump() or run()"
        )


class Mailbox:
    def __init__(self) -> None:
        self.waiting: deque[Request] = deque()
        self.closed = False
        self._changed = threading.Condition()

    async def ask(self, operation: str, arguments: dict[str, Any], timeout: float) -> dict[str, Any]:
        """`timeout` (s) bounds the wait for the request to start. Once started, it runs to its end."""
        request = Request(operation, arguments, timeout, time.monotonic() + timeout, Future())
        with self._changed:
            if self.closed:
                raise BadInput(CLOSED)
            if len(self.waiting) >= MAX_WAITING:
                raise BadInput(f"{MAX_WAITING} requests are already waiting; try again when they have been served")
            self.waiting.append(request)
            self._changed.notify()
        timer = asyncio.get_running_loop().call_later(timeout, self._withdraw, request)
        try:
            return await asyncio.wrap_future(request.reply)
        finally:
            timer.cancel()
            self._withdraw(request)

    def take(self) -> Request | None:
        """The oldest request that is still wanted. The caller must settle its reply."""
        with self._changed:
            while self.waiting:
                request = self.waiting.popleft()
                if time.monotonic() > request.deadline:
                    _refuse(request, request.expired())
                elif request.reply.set_running_or_notify_cancel():
                    return request
        return None

    def wait(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.waiting or self.closed, seconds)

    def close(self) -> None:
        with self._changed:
            self.closed = True
            while self.waiting:
                _refuse(self.waiting.popleft(), BadInput(f"{CLOSED}, and this request never ran"))
            self._changed.notify()

    def _withdraw(self, request: Request) -> None:
        with self._changed:
            if request in self.waiting:
                self.waiting.remove(request)
                _refuse(request, request.expired())


def _refuse(request: Request, error: BadInput) -> None:
    if request.reply.set_running_or_notify_cancel():
        request.reply.set_exception(error)
