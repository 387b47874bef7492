"""Makes any attempt to use the network an error."""

import sys
import threading
from typing import Any

NETWORK_EVENTS = frozenset(
    f"socket.{call}"
    for call in ("connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr", "getnameinfo")
)
FREE_LOOPBACK_PORTS = (("127.0.0.1", 0), ("::1", 0))

_offline = threading.Event()
is_offline = _offline.is_set


def go_offline() -> None:
    """For the rest of the process, Python code in any thread fails if it connects, sends or looks up a name.

    A thread may still connect to the loopback socket that it bound last, which leads nowhere else. That is how Windows
    makes a socket pair, and asyncio cannot start without one.
    """
    last_bound = threading.local()

    def is_own(caller: Any, address: object) -> bool:
        own = getattr(last_bound, "socket", None)
        if own is None or own.fileno() < 0 or (own.family, own.type) != (caller.family, caller.type):
            return False
        return address == own.getsockname()[:2]

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.bind" and arguments[1] in FREE_LOOPBACK_PORTS:
            last_bound.socket = arguments[0]
        elif event in NETWORK_EVENTS and not (event == "socket.connect" and is_own(*arguments)):
            raise PermissionError(f"--offline forbids the network, but something called {event}")

    sys.addaudithook(refuse)
    _offline.set()
