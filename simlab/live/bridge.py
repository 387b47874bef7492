"""`simlab mcp --connect`: serves a live session's tools over stdio.

Each request is one POST of the stateless protocol, on a connection of its own. So nothing is left over when the program
restarts, and nothing is ever sent twice.
"""

import os
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal

import anyio
import httpx2
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp.shared.inbound import MCP_METHOD_HEADER, MCP_NAME_HEADER, MCP_PROTOCOL_VERSION_HEADER, encode_header_value
from pydantic import Field

import simlab
from simlab.errors import BadInput
from simlab.files import PathLike, read_text
from simlab.validation import StrictModel

PROTOCOL = "2026-07-28"
MAX_FILE_BYTES = 2**20
GREETING_SECONDS = 5.0
"""For requests that wait in no queue. A tool's call may take as long as the program lives."""
WATCH_SECONDS = 0.1

_ENVELOPE = {types.PROTOCOL_VERSION_META_KEY: PROTOCOL, types.CLIENT_CAPABILITIES_META_KEY: {}}
_RESTART = "start the program, and the next call will use its new file"


class Connection(StrictModel):
    format: Literal["simlab live session"]
    version: Literal[1]
    url: str
    token: str = Field(pattern="^[!-~]+$", repr=False)
    pid: int = Field(gt=0, lt=2**31)


class SessionBridge:
    def __init__(self, file: PathLike) -> None:
        self._file, self._greeted = Path(file), set[Connection]()
        self._http = httpx2.AsyncClient(
            trust_env=False, timeout=None, limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0)
        )

    async def serve(self) -> None:
        """Until stdin ends. Raises BadInput if there is no session to begin with."""
        async with self._http:
            about = await self._greet(_read(self._file))
            server: Server[Any] = Server(
                "simlab-live",
                version=simlab.__version__,
                instructions=about.get("instructions"),
                on_list_tools=self._list_tools,
                on_call_tool=self._call_tool,
            )
            async with stdio_server() as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())

    async def _list_tools(self, _context: object, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        page = {"cursor": params.cursor} if params and params.cursor else {}
        try:
            return types.ListToolsResult.model_validate(await self._post(_read(self._file), "tools/list", page))
        except BadInput as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None

    async def _call_tool(self, _context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if (connection := _read(self._file)) not in self._greeted:
                await self._greet(connection)
            result = await self._post(connection, "tools/call", {"name": params.name, "arguments": params.arguments})
        except BadInput as error:
            return types.CallToolResult(content=[types.TextContent(type="text", text=str(error))], is_error=True)
        return types.CallToolResult.model_validate(result)

    async def _greet(self, connection: Connection) -> dict[str, Any]:
        """Another program may have the port by now, and a call to one that stays silent would wait for ever."""
        try:
            about = await self._post(connection, "server/discover", {})
        except MCPError:
            raise _stale(self._file, "another kind of server has its port") from None
        self._greeted = {connection}
        return about

    async def _post(self, connection: Connection, method: str, params: dict[str, Any]) -> dict[str, Any]:
        is_call = method == "tools/call"
        try:
            with anyio.fail_after(None if is_call else GREETING_SECONDS):
                response = await self._exchange(connection, method, params)
        except TimeoutError:
            raise BadInput(
                f"the program of {self._file} gave no answer in {GREETING_SECONDS:g} s: it is stopped or blocked, "
                "or the file is stale"
            ) from None
        if response is None:
            doubt = " The call was not repeated, and it may have run." * is_call
            raise BadInput(f"the program of {self._file} ended before it answered; {_RESTART}.{doubt}")
        if response.status_code == httpx2.codes.UNAUTHORIZED:
            raise _stale(self._file, "its token was refused")
        try:
            reply = types.jsonrpc_message_adapter.validate_json(response.content)
        except ValueError:
            reply = None
        if isinstance(reply, types.JSONRPCError):
            raise MCPError(reply.error.code, reply.error.message, reply.error.data)
        if not isinstance(reply, types.JSONRPCResponse):
            raise BadInput(f"the port in {self._file} gave HTTP {response.status_code} and no reply of a live session")
        return reply.result

    async def _exchange(self, connection: Connection, method: str, params: dict[str, Any]) -> httpx2.Response | None:
        """None if the program ended first. Its socket alone does not tell, as a forked child keeps that open."""
        headers = {
            "Authorization": f"Bearer {connection.token}",
            "Accept": "application/json, text/event-stream",
            MCP_PROTOCOL_VERSION_HEADER: PROTOCOL,
            MCP_METHOD_HEADER: method,
        } | ({MCP_NAME_HEADER: encode_header_value(params["name"])} if "name" in params else {})
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": _ENVELOPE}}
        outcome: httpx2.Response | Exception | None = None

        async def watch() -> None:
            while _is_running(connection.pid):
                await anyio.sleep(WATCH_SECONDS)
            group.cancel_scope.cancel()

        async with anyio.create_task_group() as group:
            group.start_soon(watch)
            try:
                outcome = await self._http.post(connection.url, json=body, headers=headers)
            except (httpx2.HTTPError, ValueError) as error:
                outcome = error
            group.cancel_scope.cancel()
        if isinstance(outcome, httpx2.ConnectError):
            raise _stale(self._file, "its port cannot be reached, so the program has ended")
        if isinstance(outcome, ValueError):
            raise BadInput("the arguments are not JSON; leave out NaN and infinity")
        return None if isinstance(outcome, Exception) else outcome


def _read(file: Path) -> Connection:
    """No message quotes the file, which holds the token."""
    if not file.is_file():
        raise BadInput(f"there is no connection file {file}: the program has ended or has not started; {_RESTART}")
    text = read_text(file, MAX_FILE_BYTES)
    try:
        connection = Connection.parse(text, "")
    except BadInput:
        raise BadInput(
            f"{file} is not a live session's connection file of version 1; give the file that the program wrote"
        ) from None
    if not _is_loopback(connection.url):
        raise BadInput(f"the URL in {file} is not http:// to a loopback address such as 127.0.0.1, so it is not used")
    if not _is_running(connection.pid):
        raise _stale(file, f"its program, process {connection.pid}, has ended")
    return connection


def _stale(file: Path, sign: str) -> BadInput:
    return BadInput(f"{file} is stale: {sign}. Remove it and {_RESTART}")


def _is_loopback(text: str) -> bool:
    """By its digits, since a name may resolve to anything."""
    try:
        url = httpx2.URL(text)
        plain = url.scheme == "http" and not url.userinfo and 0 <= (url.port or 0) < 2**16
        return plain and ip_address(url.host).is_loopback
    except (httpx2.InvalidURL, ValueError):
        return False


def _is_running(pid: int) -> bool:
    try:
        if os.name == "posix":  # on Windows, signal 0 is Ctrl-C
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
