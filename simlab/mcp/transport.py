"""Serves any MCP server over stdio, or over streamable HTTP behind a token."""

import hmac
import os
import secrets
import socket
import sys
from ipaddress import ip_address
from typing import Any

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from simlab.ctrl_c import dying_on_ctrl_c
from simlab.errors import BadInput

LOOPBACK = "127.0.0.1"
LOOPBACK_NAMES = (LOOPBACK, "localhost", "[::1]")
TOKEN_VARIABLE = "SIMLAB_MCP_TOKEN"
SHORTEST_TOKEN = 16


class TokenGuard:
    """Answers 401 to any request without `Authorization: Bearer TOKEN`."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token, self._token):
                refusal = {"error": "send the server's token as Authorization: Bearer TOKEN"}
                return await JSONResponse(refusal, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        return await self._app(scope, receive, send)


class HttpServer:
    """Listens from the moment that it is made. Port 0 takes any free one, and no token makes a random one."""

    def __init__(
        self, server: MCPServer, host: str = LOOPBACK, port: int = 0, token: str | None = None, **app_options: Any
    ) -> None:
        self.token = secrets.token_urlsafe(32) if token is None else token
        if len(self.token) < SHORTEST_TOKEN or not (self.token.isascii() and self.token.isprintable()):
            raise BadInput(f"{TOKEN_VARIABLE} must be at least {SHORTEST_TOKEN} printable ASCII characters")
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, OverflowError) as error:
            raise BadInput(f"cannot listen on {host}, port {port}: {error}") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
        name, (address, port, *_) = f"[{host}]" if ":" in host else host, self._socket.getsockname()
        self.url = f"http://{name}:{port}/mcp"
        security = TransportSecuritySettings(  # by itself, the SDK checks Origin only on the usual loopback names
            allowed_origins=[f"http://{name}:{port}", *(f"http://{one}:*" for one in LOOPBACK_NAMES)],
            allowed_hosts=[f"{one}:*" for one in (name, *LOOPBACK_NAMES)],
            validate_host=ip_address(address).is_loopback,  # other machines may know this one by any name
        )
        app = TokenGuard(server.streamable_http_app(transport_security=security, **app_options), self.token)
        self._uvicorn = uvicorn.Server(
            uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=2)
        )

    def run(self) -> None:
        """Serve until `stop` or a signal."""
        with self._socket:
            self._uvicorn.run([self._socket])

    def stop(self) -> None:
        """From any thread."""
        self._uvicorn.should_exit = True


def serve(server: MCPServer, http: bool, host: str = LOOPBACK, port: int = 8000, **app_options: Any) -> None:
    """Over HTTP, the token is that of the environment, or else a new one that is shown on stderr."""
    if not http:
        with dying_on_ctrl_c():
            return server.run("stdio")
    given = os.environ.get(TOKEN_VARIABLE)
    listener = HttpServer(server, host, port, given, **app_options)
    token = f"the token in {TOKEN_VARIABLE}" if given else f"the token {listener.token}"
    print(f"Serving {listener.url} with {token}", file=sys.stderr, flush=True)
    return listener.run()
