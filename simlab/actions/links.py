"""Connections to MCP servers. Whatever goes wrong on one is a `Fault`, which repeats nothing that the server said."""

import asyncio
import logging
import os
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any, TextIO, cast

import httpx2
from mcp import Client, MCPError
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import INVALID_PARAMS, CallToolResult, Tool

from simlab.actions.runtime import Auth, Server, Stdio

DISCOVERY_SECONDS, CALL_SECONDS, READ_SECONDS = 10.0, 30.0, 10.0
MAX_PAGES = 1000

Connect = Callable[[Server], AbstractAsyncContextManager[Client]]


class Fault(Exception):
    """No usable reply came."""


@asynccontextmanager
async def open_client(server: Server) -> AsyncIterator[Client]:
    """The server's stderr and the SDK's log of bad replies are dropped, since either may quote a secret."""
    for name in ("mcp.client", "client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    transport = server.transport
    async with AsyncExitStack() as stack:
        if isinstance(transport, Stdio):
            process = StdioServerParameters(command=transport.command, args=transport.args, env=transport.env)
            streams = stdio_client(process, cast(TextIO, subprocess.DEVNULL))
        else:
            http = await stack.enter_async_context(httpx2.AsyncClient(headers=_headers(transport.auth), timeout=None))
            streams = streamable_http_client(transport.url, http_client=http, keep_open_on_network_error=True)
        yield await stack.enter_async_context(Client(streams, cache=None, validate_tool_results=False))


def _headers(auth: Auth | None) -> dict[str, str]:
    if auth is None:
        return {}
    if not (value := os.environ.get(auth.env, "").strip()):
        raise Fault("the variable that auth.env names is unset or blank")
    return {auth.header: f"{auth.scheme} {value}" if auth.scheme else value}


class ServerLink:
    """Connects on first use, and again once the connection is lost.

    A task of its own holds each connection, so that a transport which fails cannot cancel the action.
    """

    def __init__(self, server: Server, connect: Connect) -> None:
        self.server, self._connect = server, connect
        self._client: Client | None = None
        self._holders: list[asyncio.Task[None]] = []
        self._closing = asyncio.Event()
        self._calls: list[asyncio.Task[CallToolResult]] = []

    @property
    def running_call(self) -> asyncio.Task[CallToolResult] | None:
        """A call that has had no reply yet. Its device may be in mid-motion, and closing the link may stop it."""
        return next((call for call in self._calls if not call.done()), None)

    async def tools(self) -> dict[str, Tool]:
        """An empty cursor is a cursor. A server that ends its list with one refuses it, or starts over."""
        tools: dict[str, Tool] = {}
        cursor, followed = None, set()
        async with self._connected(DISCOVERY_SECONDS) as client:
            for _ in range(MAX_PAGES):
                try:
                    page = await client.list_tools(cursor=cursor)
                except MCPError as error:
                    if cursor == "" and error.code == INVALID_PARAMS:
                        return tools
                    raise
                known, cursor = len(tools), page.next_cursor
                tools |= {tool.name: tool for tool in page.tools}
                if cursor is None or (cursor in followed and len(tools) == known):
                    return tools
                followed.add(cursor)
        raise Fault(f"more than {MAX_PAGES} pages of tools")

    async def call(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        """Sent once, and left to run when its time is up: the SDK would pass a cancellation on to the server."""
        async with self._connected(CALL_SECONDS) as client:
            call = asyncio.create_task(client.session.call_tool(tool, arguments))  # the client's own may send it twice
            self._calls.append(call)
            await asyncio.wait([call])
            return call.result()

    async def read(self, tool: str, arguments: dict[str, Any]) -> CallToolResult:
        """A read changes nothing, so it is sent again if it finds that the connection was lost."""

        async def send() -> CallToolResult:
            async with self._connected(READ_SECONDS) as client:
                return await client.session.call_tool(tool, arguments)

        was_connected = self._client is not None
        try:
            return await send()
        except Fault:
            if not was_connected or self._client is not None:
                raise
        return await send()

    async def close(self) -> None:
        """The connections go first, so that no cancellation can be sent on them."""
        self._closing.set()
        await asyncio.gather(*self._holders, return_exceptions=True)
        for call in self._calls:
            call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)

    @asynccontextmanager
    async def _connected(self, seconds: float) -> AsyncIterator[Client]:
        try:
            async with asyncio.timeout(seconds):
                if self._client is None:
                    self._client = await self._open()
                yield self._client
        except Exception as error:
            if not self.running_call and await self._is_lost(error):
                self._client = None
                self._closing.set()
            raise Fault(_kind(error)) from None

    async def _is_lost(self, error: Exception) -> bool:
        """A server that is only slow, or that refused one request, keeps its connection.

        Older servers report a lost session as an ordinary error, each in its own words, but then list no tools either.
        """
        if type(error) is not MCPError or self._client is None:
            return not isinstance(error, TimeoutError)
        if "session" in error.message.lower():
            return True
        try:
            await asyncio.wait_for(self._client.list_tools(), READ_SECONDS)
        except Exception as second:
            return not isinstance(second, TimeoutError)
        return False

    async def _open(self) -> Client:
        opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        closing = self._closing = asyncio.Event()

        async def hold() -> None:
            try:
                async with self._connect(self.server) as client:
                    opened.set_result(client)
                    await closing.wait()
            except Exception as error:
                if not opened.done():
                    opened.set_exception(error)

        self._holders.append(asyncio.create_task(hold()))
        try:
            return await opened
        except asyncio.CancelledError:
            self._holders[-1].cancel()
            raise


def _kind(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _kind(error.exceptions[0])
    return str(error) if isinstance(error, Fault) else type(error).__name__
