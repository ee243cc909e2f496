"""An MCP server on stdio, with as many copies of an echo tool as its argument says."""

import json
import sys

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


def answer(method, params):
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "stub", "version": "1"}}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        names = [f"echo{number}" for number in range(int(sys.argv[1]))]
        return {"result": {"tools": [{"name": name, "inputSchema": SCHEMA} for name in names]}}
    if method == "tools/call":
        return {"result": {"content": [{"type": "text", "text": params["arguments"]["text"]}]}}
    return {"error": {"code": -32601, "message": "no such method"}}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            outcome = answer(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)
