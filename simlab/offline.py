"""Makes any attempt to use the network an error."""

import sys

NETWORK_EVENTS = frozenset(
    f"socket.{call}"
    for call in ("connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr", "getnameinfo")
)


def go_offline() -> None:
    """For the rest of the process, Python code in any thread fails if it connects, sends or looks up a name."""

    def refuse(event: str, _arguments: tuple[object, ...]) -> None:
        if event in NETWORK_EVENTS:
            raise PermissionError(f"--offline forbids the network, but something called {event}")

    sys.addaudithook(refuse)
