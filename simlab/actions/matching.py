"""Finding the tools that can carry out a contract, and saying why each of the others cannot."""

import asyncio
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from jsonschema.validators import validator_for  # type: ignore[import-untyped]
from mcp.types import Tool
from referencing import Registry

from simlab.actions.contract import Contract
from simlab.actions.links import Fault, ServerLink
from simlab.actions.outcome import Match, Rejection
from simlab.actions.runtime import Capability, Runtime, Server
from simlab.actions.templates import fill
from simlab.errors import BadInput


class _Unfit(Exception):
    """Holds the stage and the cause."""


async def find_matches(
    contract: Contract, runtime: Runtime, links: Mapping[str, ServerLink]
) -> tuple[list[Match], list[Rejection]]:
    """The best match comes first. Tools are listed, and none is called."""
    names = list(dict.fromkeys(capability.server for capability in runtime.capabilities))
    listings = dict(zip(names, await asyncio.gather(*(_listing(links[name]) for name in names)), strict=True))
    matches, rejections = [], []
    for capability in runtime.capabilities:
        name = capability.server
        try:
            matches.append(_match(contract, capability, links[name].server, listings[name], runtime))
        except _Unfit as unfit:
            rejections.append(Rejection(server=name, tool=capability.tool, stage=unfit.args[0], reason=unfit.args[1]))
    return sorted(matches, key=lambda match: (-match.score, links[match.server].server.label, match.tool)), rejections


async def _listing(link: ServerLink) -> dict[str, Tool] | Fault:
    try:
        return await link.tools()
    except Fault as fault:
        return fault


def _match(
    contract: Contract, capability: Capability, server: Server, tools: dict[str, Tool] | Fault, runtime: Runtime
) -> Match:
    if isinstance(tools, Fault):
        raise _Unfit("server_unavailable", str(tools))
    if capability.tool not in tools:
        raise _Unfit("tool_missing", "the server does not list it")
    if not (prefixes := [prefix for prefix in capability.goal_prefixes if contract.goal.startswith(prefix)]):
        raise _Unfit("goal_prefix", f"it serves {', '.join(capability.goal_prefixes)}")
    if contract.target.type != capability.target.type:
        raise _Unfit("target_type", f"it acts on {capability.target.type}")
    locations, location = capability.target.locations, contract.target.location
    if locations and (location is None or location.casefold() not in map(str.casefold, locations)):
        raise _Unfit("target_location", f"it acts in {', '.join(locations)}")
    try:
        arguments, read_arguments = fill([capability.arguments, capability.read_arguments], contract)
    except BadInput as error:
        raise _Unfit("template_error", str(error)) from None
    if fault := _schema_fault(tools[capability.tool].input_schema, arguments):
        raise _Unfit("schema_mismatch", fault)
    reader = tools.get(capability.read_tool or "")
    return Match(
        server=server.name,
        server_identity=server.bound_identity,
        tool=capability.tool,
        arguments=arguments,
        read_tool=reader.name if reader and _only_reads(reader, server, runtime) else None,
        read_arguments=read_arguments,
        idempotent=capability.idempotent,
        score=round(
            0.5 + 0.2 * max(map(len, prefixes)) / len(contract.goal) + 0.2 * bool(locations) + 0.1 * bool(reader), 12
        ),
    )


def _only_reads(tool: Tool, server: Server, runtime: Runtime) -> bool:
    """With no hint from the server, a tool that is some capability's actuator is taken to act."""
    if tool.annotations and tool.annotations.read_only_hint is not None:
        return tool.annotations.read_only_hint
    return all((one.server, one.tool) != (server.name, tool.name) for one in runtime.capabilities)


def _schema_fault(schema: dict[str, Any], arguments: dict[str, Any]) -> str | None:
    try:  # with an empty registry, a reference to a URL is not fetched
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        error = next(validator.iter_errors(arguments), None)
    except Exception as broken:
        return f"the tool's input schema is unusable ({type(broken).__name__})"
    return error and f"arguments{error.json_path[1:]} must meet {error.validator}: {error.validator_value}"
