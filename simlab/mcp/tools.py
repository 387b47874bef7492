"""Turns typed functions into MCP tools with short replies, plain errors, progress and cancellation."""

import functools
import inspect
import io
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from threading import BoundedSemaphore
from typing import Any

import anyio.from_thread
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.server.mcpserver.tools import Tool
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

import simlab
from simlab.errors import BadInput
from simlab.interruption import cancellable
from simlab.validation import FAULTS_SHOWN, explain_fault

MAX_LONG_CALLS = 16
MAX_ERROR_LENGTH = 1500
HEARTBEAT = 1.0
"""s between reports of progress, where there is no other news."""

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
CHANGES = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
FINAL = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
RUNS_CODE = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

_long_calls = BoundedSemaphore(MAX_LONG_CALLS)


class _PlainTool(Tool):
    """Explains a wrong argument as simlab explains a wrong config field."""

    async def run(self, *args: Any, **keywords: Any) -> Any:
        try:
            return await super().run(*args, **keywords)
        except ToolError as error:
            if isinstance(error, UnexpectedToolError) or not isinstance(cause := error.__cause__, ValidationError):
                raise
        known = self.parameters["properties"]
        faults = "; ".join(explain_fault(fault, "argument", known) for fault in cause.errors()[:FAULTS_SHOWN])
        raise ToolError(f"Error executing tool {self.name}: {faults[:MAX_ERROR_LENGTH]}")


def make_server(name: str, instructions: str, tools: Sequence[Tool]) -> MCPServer:
    return MCPServer(
        name, instructions=instructions, version=simlab.__version__, tools=list(tools), log_level="WARNING"
    )


def tool(function: Callable[..., Any], annotations: ToolAnnotations) -> Tool:
    """A model that the function returns becomes structured content, and compact JSON as text, without its Nones."""

    @functools.wraps(function)
    def call(**arguments: Any) -> Any:
        with _as_tool_error():
            return _reply(function(**arguments))

    @functools.wraps(function)
    async def call_async(**arguments: Any) -> Any:
        with _as_tool_error():
            return _reply(await function(**arguments))

    description = " ".join(inspect.cleandoc(function.__doc__ or "").split())
    made = _PlainTool.from_function(
        call_async if inspect.iscoroutinefunction(function) else call, description=description, annotations=annotations
    )
    arguments = made.fn_metadata.arg_model  # by default, a mistyped argument is ignored
    arguments.model_config.update({"extra": "forbid"})
    arguments.model_rebuild(force=True)
    made.parameters.pop("title", None)
    for schema in made.parameters["properties"].values():
        schema.pop("title", None)
    _give_tuples_items(made.parameters)
    return made


@contextmanager
def long_call(context: Context, total: float | None = None) -> Iterator[Callable[[float, str], None]]:
    """In a synchronous tool: stops the work if the call is cancelled, and gives a function to report progress with."""
    progress, last = 0.0, time.monotonic()

    def report(done: float, message: str) -> None:
        nonlocal progress, last
        progress, last = max(done, progress + 1e-3), time.monotonic()  # the protocol wants it to grow
        anyio.from_thread.run(context.report_progress, progress, total, message)

    def check_cancelled() -> None:
        anyio.from_thread.check_cancelled()
        if time.monotonic() - last > HEARTBEAT:
            report(progress, "working")

    if not _long_calls.acquire(blocking=False):
        raise BadInput(f"{MAX_LONG_CALLS} long calls are already running; try again when one has ended")
    try:
        with cancellable(check_cancelled):
            yield report
    finally:
        _long_calls.release()


def png(picture: NDArray[Any]) -> Image:
    from PIL.Image import fromarray

    fromarray(picture).save(content := io.BytesIO(), "PNG", compress_level=3)
    return Image(data=content.getvalue(), format="png")


def with_picture(reply: BaseModel, picture: NDArray[Any]) -> Any:
    """What a tool returns in place of this model, so that the agent sees the picture too."""
    result = _reply(reply)
    result.content.append(png(picture).to_image_content())
    return result


@contextmanager
def _as_tool_error() -> Iterator[None]:
    """The SDK hides the text of any other exception."""
    try:
        yield
    except (BadInput, OSError) as error:
        raise ToolError(str(error)[:MAX_ERROR_LENGTH]) from None


def _give_tuples_items(schema: object) -> None:
    """pydantic describes a tuple with `prefixItems` alone, and VS Code refuses an array that has no `items`."""
    if isinstance(schema, dict) and schema.get("type") == "array" and "items" not in schema:
        members = schema.pop("prefixItems", [{}])
        schema["items"] = members[0] if all(one == members[0] for one in members) else {"anyOf": members}
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        _give_tuples_items(part)


def _reply(result: Any) -> Any:
    if not isinstance(result, BaseModel) or isinstance(result, CallToolResult):
        return result
    text = TextContent(type="text", text=result.model_dump_json(exclude_none=True))
    return CallToolResult(content=[text], structured_content=result.model_dump(mode="json", exclude_none=True))
