"""A scripted MCP server on standard input and output. Usage: python mcp_server.py SCRIPT.json

A port starts it as it would any server, so it stands alone and imports little.
"""

from __future__ import annotations

import json
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .report import Json

_ACTIONS = ("result", "error", "elicit", "env", "exit", "progress", "adds")


def _send(**message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def _let_the_client_finish_sending() -> None:
    """Wait before a message that a client follows with one from another of its threads.

    Java's MCP SDK drops a message if another thread is still queueing the one before. This server
    is quick enough to cause that now and then, and no case is about it.
    """
    time.sleep(0.1)


def _as_text(value: Json) -> Json:
    return {"result": {"content": [{"type": "text", "text": json.dumps(value)}]}}


def _page(script: Json, cursor: str) -> Json:
    tools = [
        {"inputSchema": {"type": "object"}, **{k: v for k, v in tool.items() if k not in _ACTIONS}}
        for tool in script["tools"]
    ]
    end = int(cursor) + script.get("pageSize", len(tools))
    more = {"nextCursor": str(end)} if end < len(tools) else {}
    return {"tools": tools[int(cursor) : end], **more}


def _call(script: Json, tool: Json, params: Json) -> Json:
    token = params.get("_meta", {}).get("progressToken")
    for step in range(tool.get("progress", 0)):
        if token is not None:
            _send(
                method="notifications/progress", params={"progressToken": token, "progress": step}
            )
        time.sleep(0.1)
    if "adds" in tool:
        script["tools"].append(tool["adds"])
        _send(method="notifications/tools/list_changed")
    if "exit" in tool:
        sys.exit(tool["exit"])
    if "elicit" in tool:
        _let_the_client_finish_sending()
        _send(id="question", method="elicitation/create", params=tool["elicit"])
        reply = next(m for m in map(json.loads, sys.stdin) if m.get("id") == "question")
        _let_the_client_finish_sending()
        return _as_text(reply.get("result"))
    if "env" in tool:
        return _as_text({name: os.environ.get(name) for name in tool["env"]})
    fixed = {key: tool[key] for key in ("result", "error") if key in tool}
    if fixed and "inputResponses" not in params:
        return fixed
    return _as_text({key: value for key, value in params.items() if key != "_meta"})


def _answer(script: Json, method: str, params: Json) -> Json:
    offer = {"capabilities": {"tools": {}}, "serverInfo": {"name": "scripted", "version": "1"}}
    if method == "server/discover" and "discover" in script:
        return {"result": {**offer, "supportedVersions": script["discover"]}}
    if method == "initialize" and "discover" not in script:
        return {"result": {**offer, "protocolVersion": "2025-11-25"}}
    if method == "tools/list":
        return {"result": _page(script, params.get("cursor") or "0")}
    if method == "tools/call":
        tool = next(each for each in script["tools"] if each["name"] == params["name"])
        return _call(script, tool, params)
    return {"error": {"code": -32601, "message": "Method not found"}}


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        script = json.load(file)
    for message in map(json.loads, sys.stdin):
        if "id" in message and "method" in message:
            reply = _answer(script, message["method"], message.get("params") or {})
            _send(id=message["id"], **reply)


if __name__ == "__main__":
    main()
