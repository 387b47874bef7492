"""A live session's MCP tools, their server on the loopback address, and the file that tells a client where it is."""

import base64
import json
import logging
import os
import threading
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ImageContent, TextContent
from pydantic import Field

from simlab.cells import CellFailed, Unencodable
from simlab.errors import BadInput
from simlab.files import PathLike, check_writable, write_new
from simlab.live.arguments import Recovery
from simlab.live.mailbox import Mailbox
from simlab.live.observe import ObserveRequest
from simlab.live.timeline import explain
from simlab.mcp.tools import FINAL, READS, RUNS_CODE, make_server, tool
from simlab.mcp.transport import HttpServer

FORMAT, VERSION = "simlab live session", 1
TIMEOUT = 30.0
INSTRUCTIONS = (
    "A running MuJoCo or Newton simulation. Begin with describe. Where execute is offered, its Python reaches every "
    "other operation as session.dispatch(name, arguments); do many steps or candidates in one cell."
)

Timeout = Annotated[float, Field(gt=0, le=300, description="Seconds that the call may wait to start")]
Revision = Annotated[int | None, Field(strict=True, description="Refuse the call if the session is at another")]


class LiveTools:
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox

    async def describe(self, expected_revision: Revision = None, timeout: Timeout = TIMEOUT) -> CallToolResult:
        """The simulation's status and counts, the operations with their arguments, the editable fields, the limits,
        and the variables that cells have made.
        """
        return await self._ask("describe", timeout, expected_revision=expected_revision)

    async def execute(
        self,
        code: str,
        reset_namespace: bool = False,
        recovery: Recovery | None = None,
        expected_revision: Revision = None,
        timeout: Timeout = TIMEOUT,
    ) -> CallToolResult:
        """Run Python in the program, and get its last expression or `result`. Definitions persist. Names: session,
        model, np, and data and mujoco, or state, control, solver and wp. session.dispatch(name, dict) does step, play,
        pause, reset, checkpoint, restore, query, edit, contacts and record, such as dispatch("step", {"count": 100}) or
        dispatch("edit", {"patches": [{"field": "body_mass", "indices": [1], "values": [2.0]}]}). A cell that raises is
        rolled back. `recovery` is for an invalid session.
        """
        options = {"reset_namespace": reset_namespace, "recovery": recovery, "expected_revision": expected_revision}
        return await self._ask("execute", timeout, code=code, **options)

    async def rebuild(
        self, arguments: dict[str, Any] | None = None, expected_revision: Revision = None, timeout: Timeout = TIMEOUT
    ) -> CallToolResult:
        """Have the program build its model again, with these arguments. Clears the checkpoints and the variables."""
        return await self._ask("rebuild", timeout, arguments=arguments or {}, expected_revision=expected_revision)

    def server(self, allow_execute: bool) -> MCPServer:
        tools = [tool(self.describe, READS), tool(self._observe(), READS), tool(self.rebuild, FINAL)]
        if allow_execute:
            tools.insert(1, tool(self.execute, RUNS_CODE))
        root = logging.getLogger()
        handlers, level = root.handlers[:], root.level
        server = make_server("simlab-live", INSTRUCTIONS, tools)
        root.handlers = handlers  # the SDK configures logging, which is the program's to do
        root.setLevel(level)
        return server

    def _observe(self) -> Any:
        """A function whose parameters are the fields of `ObserveRequest`."""

        async def observe(timeout: float, **view: Any) -> CallToolResult:
            """A picture of the simulation, as colour, depth, normals or shape ids. With no camera, it frames the
            scene. `pick` names the shapes at some pixels.
            """
            return await self._ask("observe", timeout, **view)

        fields = {
            name: (Annotated[field.annotation, *field.metadata, Field(description=field.description)], field.default)
            for name, field in ObserveRequest.model_fields.items()
        } | {"expected_revision": (Revision, None), "timeout": (Timeout, TIMEOUT)}
        parameters = [
            Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)
            for name, (annotation, default) in fields.items()
        ]
        vars(observe)["__signature__"] = Signature(parameters, return_annotation=CallToolResult)
        return observe

    async def _ask(self, operation: str, timeout: float, /, **arguments: Any) -> CallToolResult:
        try:
            reply = await self._mailbox.ask(operation, arguments, timeout)
        except (CellFailed, Unencodable) as error:
            raise ToolError(str(error)) from None
        except BadInput:
            raise
        except Exception as error:  # from the program's callbacks, or from the engine
            raise BadInput(f"{operation} failed with {explain(error)}") from None
        png = reply.pop("png", None)
        text = TextContent(type="text", text=json.dumps(reply, separators=(",", ":")))
        images = [ImageContent(type="image", data=base64.b64encode(png).decode(), mime_type="image/png")] if png else []
        return CallToolResult(content=[*images, text], structured_content=reply)


class Listener:
    """Serves on a thread of its own, from the moment that the connection file appears."""

    def __init__(self, mailbox: Mailbox, allow_execute: bool, connection_file: PathLike) -> None:
        self._file: Path | None = Path(connection_file).absolute()
        check_writable([self._file])
        self._http = HttpServer(LiveTools(mailbox).server(allow_execute), json_response=True, stateless_http=True)
        self._thread = threading.Thread(target=self._http.run, name="simlab live session", daemon=True)
        self._thread.start()
        self._pid = os.getpid()
        content = {"format": FORMAT, "version": VERSION, "url": self._http.url, "token": self._http.token}
        try:
            write_new({self._file: json.dumps(content | {"pid": self._pid}).encode() + b"\n"}, private=[self._file])
        except BaseException:
            self._http.stop()
            raise

    def withdraw(self) -> None:
        """Remove the connection file, once. A forked child leaves it to its parent."""
        file, self._file = self._file, None
        if file and os.getpid() == self._pid:
            file.unlink(missing_ok=True)

    def close(self) -> None:
        self.withdraw()
        self._http.stop()
        self._thread.join()
