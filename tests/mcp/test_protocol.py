"""What MCP and its hosts ask of every server."""

import threading

import httpx2
import pytest
from mcp import Client

from simlab.archetype.settings import Settings
from simlab.live.server import LiveTools
from simlab.mcp.demos.cable_server import Cable
from simlab.mcp.demos.home_server import Home
from simlab.mcp.gateway import Gateway
from simlab.mcp.transport import HttpServer


def arrays_in(schema):
    if isinstance(schema, dict) and schema.get("type") == "array":
        yield schema
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from arrays_in(part)


def test_every_array_that_a_tool_takes_has_items(host, agents, tmp_path):
    """VS Code refuses a tool that has one without."""
    tools = host.portal.call(agents["stdio"].client.list_tools).tools
    others = Gateway(Settings()), Home(tmp_path / "world.json"), Cable(tmp_path / "world.json")
    for server in (LiveTools(None).server(allow_execute=True), *(one.server() for one in others)):
        with host.portal.wrap_async_context_manager(Client(server)) as client:
            tools += host.portal.call(client.list_tools).tools
    schemas = {tool.name: tool.input_schema for tool in tools}
    assert [name for name, schema in schemas.items() if not all("items" in one for one in arrays_in(schema))] == []
    [eye] = arrays_in(schemas["observe"]["properties"]["eye"])
    assert eye == {"type": "array", "items": {"type": "number"}, "minItems": 3, "maxItems": 3}


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0"])
@pytest.mark.parametrize("protocol", ["2025-06-18", "2026-07-28"])
def test_origin_is_checked_on_any_address(address, protocol):
    server = HttpServer(Gateway(Settings()).server(), address, json_response=True, stateless_http=True)
    serving = threading.Thread(target=server.run)
    serving.start()

    def status(**more):
        meta = {"io.modelcontextprotocol/protocolVersion": protocol, "io.modelcontextprotocol/clientCapabilities": {}}
        message = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/list",
            "params": {"_meta": meta} if "2026" in protocol else {},
        }
        headers = {
            "Authorization": f"Bearer {server.token}",
            "MCP-Protocol-Version": protocol,
            "Mcp-Method": "tools/list",
        }
        return client.post(server.url.replace(address, "127.0.0.1"), json=message, headers=headers | more).status_code

    try:
        with httpx2.Client(trust_env=False) as client:
            assert (
                status()
                == status(Origin="http://localhost:6274")
                == status(Origin=server.url.removesuffix("/mcp"))
                == 200
            )
            assert status(Origin="http://example.invalid") == status(Origin="null") == 403
            assert status(Host="robot.invalid:8000") == (200 if address == "0.0.0.0" else 421)
            assert status(Host="robot.invalid:8000", Origin="http://robot.invalid:8000") in (403, 421)
    finally:
        server.stop()
        serving.join()
