"""A model on loopback that makes the task's calls, and searches for each tool that it cannot see.

It goes on only once a request holds the last call's result, so a library can skip nothing.
"""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from toolnexus.testing.model import ScriptedCall, ScriptedReply
from toolnexus.testing.rules import api_of
from toolnexus.testing.server import STYLES

from . import catalog
from .prompts import SEARCH_ID, compact, piece_of, prompt_of


class Model(HTTPServer):
    """Each search loads `hits` tools. `prompts` holds what it has read, one for each request."""

    def __init__(self, steps, hits):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self._steps, self._hits = steps, hits
        self.prompts, self._done, self._searched = [], 0, set()

    def reply(self, api, body):
        prompt = prompt_of(body)
        self.prompts.append(prompt)
        for step in self._steps[: self._done]:
            assert any(catalog.result_of(*step) in piece.text for piece in prompt), step
        whole_of = api_of(STYLES[api]).whole
        if self._done == len(self._steps):
            return whole_of(ScriptedReply(catalog.ANSWER, []), body["model"])
        name, arguments = self._steps[self._done]
        tools = [tool.get("function", tool) for tool in body["tools"]]
        names = [tool.get("name", tool.get("type")) for tool in tools]
        is_hosted = any(tool.get("type") == "tool_search" for tool in tools)
        is_known = any(defines(piece.text, name) for piece in prompt if piece.is_definition)
        if not is_known and not is_hosted:
            return whole_of(ScriptedReply("", [self._search(name, tools, names)]), body["model"])
        self._done += 1
        wrapper = next((each for each in names if each.endswith("call_tool")), None)
        sent = {"name": name, "arguments": arguments} if wrapper else arguments
        call = ScriptedCall(wrapper or name, compact(sent), f"call_{self._done}")
        reply = whole_of(ScriptedReply("", [call]), body["model"])
        if is_hosted:
            is_grouped = name not in names
            reply["output"][0]["namespace"] = catalog.TOOLS[name].service if is_grouped else name
        if not is_known:  # the provider searches within the request, so it takes no turn
            items = hosted_search(name, tools, self._hits)
            reply["output"][:0] = items
            prompt += map(piece_of, items)
        return reply

    def _search(self, name, tools, names):
        assert name not in self._searched, f"the search did not find {name}"
        self._searched.add(name)
        search = next(tool for tool, called in zip(tools, names) if "search" in called)
        words = name.replace("_", " ")
        if "queries" in search["parameters"]["properties"]:  # its limit is the host's setting
            query = {"queries": [words]}
        elif self._hits == 1 and "select:" in search["description"]:
            query = {"query": f"select:{name}"}
        else:
            query = {"query": words, "limit": self._hits}
        return ScriptedCall(search["name"], compact(query), f"{SEARCH_ID}{self._done}")


def defines(text, name):
    """Whether the text has the tool's name as a JSON string, and a schema."""
    return f'"{name}"' in text and '"properties"' in text


def hosted_search(name, tools, most):
    """The items of OpenAI's own search, taken to load the tools that share the most words."""
    words = set(name.split("_"))
    best = sorted(catalog.TOOLS, key=lambda other: -len(words & set(other.split("_"))))
    hits, found = best[:most], []
    for tool in tools:
        if members := [each for each in tool.get("tools", []) if each["name"] in hits]:
            found.append({**tool, "tools": members})
        elif tool.get("name") in hits:
            found.append(tool)
    both = {"execution": "server", "status": "completed", "call_id": None}
    return [
        {"type": "tool_search_call", "id": f"tsc_{name}", "arguments": {"paths": [name]}, **both},
        {"type": "tool_search_output", "id": f"tso_{name}", "tools": found, **both},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.reply(self.path.rpartition("/")[2], body)
        data = compact({"created_at": 1, **reply}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *details):
        pass
