"""Tunes a task over MCP, as an agent would: `python examples/mcp_client.py [TASK]`."""

import asyncio
import sys
from typing import Any

from mcp import Client, StdioServerParameters


async def tune(task: str) -> None:
    async with Client(StdioServerParameters(command=sys.executable, args=["-m", "simlab", "mcp"])) as client:

        async def call(tool: str, **arguments: Any) -> Any:
            reply = await client.call_tool(tool, arguments)
            print(f"{tool}: {reply.content[0].text}")
            if reply.is_error:
                sys.exit(1)
            return reply.structured_content

        run = (await call("start_run", task=task))["run"]
        await call("optimize", run=run)
        pack = (await call("submit", run=run))["pack"]
        await call("verify_pack", path=pack)


asyncio.run(tune(sys.argv[1] if len(sys.argv) > 1 else "PandaCalibration-v0"))
