"""A synthetic MCP server whose tool moves until a while after the action's verdict, and says in a file how it ended."""

import asyncio
import re
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server, motion = MCPServer("slow", log_level="CRITICAL"), Path("motion")


@server.tool()
async def cool(room: str, degrees: float) -> None:
    motion.write_text("cut short")
    while not re.search("succeeded|escalated", Path("audit.jsonl").read_text()):
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.2)
    motion.write_text("ended")


@server.tool()
def read() -> dict[str, int]:
    return {"temperature_c": 20 if motion.exists() else 30}


if __name__ == "__main__":
    server.run()
