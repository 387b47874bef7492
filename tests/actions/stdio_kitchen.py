"""A synthetic MCP server with no SDK, so that it can break the protocol. After a call it does as `argv[1]` says."""

import json
import os
import sys
from pathlib import Path

fault, calls, token = sys.argv[1], Path("calls"), os.environ["HOME_TOKEN"]
print("starting with", token, file=sys.stderr)
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        info = {"name": "kitchen", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    elif request["method"] == "tools/list":
        reply = {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("cool", "read")]}}
    elif request["method"] == "tools/call":
        if request["params"]["name"] == "cool":
            with calls.open("a") as file:
                file.write("x")
        reply = {"result": {"content": [], "structuredContent": {"temperature_c": 20 if calls.exists() else 30}}}
        if calls.exists() and not Path("mended").exists():
            if fault == "dies" or (fault == "dies once" and request["params"]["name"] == "cool"):
                sys.exit(token)
            if fault == "hangs":
                continue
            if fault == "babbles":
                print("not JSON", token)
                reply = {"result": {"content": token}}
    else:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
