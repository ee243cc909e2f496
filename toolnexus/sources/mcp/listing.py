"""A server's list of tools: fetching every page, and reading each definition."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from ...base.clock import Deadline
from ...base.logs import logger
from ...base.types import JSONObject, JSONSchema
from .errors import METHOD_NOT_FOUND, McpError, Refused
from .headers import Mirrors, find_mirrors
from .rpc import STATELESS, RpcChannel
from .schemas import dialect_of

_MAX_PAGES = 1000
# With one of these at its root, a schema takes arguments that its "properties" do not name.
_OPENING_KEYWORDS = {"additionalProperties", "unevaluatedProperties", "patternProperties", "if"}
_OPENING_KEYWORDS |= {"propertyNames", "dependentSchemas", "dependencies", "minProperties"}
_OPENING_KEYWORDS |= {"allOf", "anyOf", "oneOf", "$ref", "$dynamicRef"}


@dataclass
class ToolInfo:
    """A tool as its server lists it.

    Attributes:
        name: The server's own name for it, without the prefix that a toolkit adds.
        description: What the model is told about it.
        input_schema: The JSON Schema of its arguments.
        annotations: What the server claims about it, such as `readOnlyHint`.
    """

    name: str
    description: str
    input_schema: JSONSchema
    annotations: JSONObject = field(default_factory=dict)


class Listing:
    """One answer to `tools/list`, all pages together. A new answer is a new `Listing`.

    A tool that MCP tells a client to reject is left out, with a warning.

    Args:
        server: The server's name, for those warnings.
        pages: Each page as it came.
        has_headers: Whether the server is reached by HTTP, so that "x-mcp-header" counts.

    Attributes:
        tools: Each tool, by the server's own name for it.
        schemas: Each tool's input schema exactly as it came.
        mirrors: Each tool's arguments that must also be sent as headers.
        is_private: Whether it may be reused only for the credentials that fetched it.
        fetched_at: When it came, by `time.monotonic`.
    """

    def __init__(self, server: str, pages: list[JSONObject], has_headers: bool) -> None:
        self.tools: dict[str, ToolInfo] = {}
        self.schemas: dict[str, JSONSchema] = {}
        self.mirrors: dict[str, Mirrors] = {}
        self.is_private = any(page.get("cacheScope") == "private" for page in pages)
        self.fetched_at = time.monotonic()
        ttls_ms = [page["ttlMs"] for page in pages if isinstance(page.get("ttlMs"), (int, float))]
        self._ttl_ms: float | None = min(ttls_ms, default=None)
        for definition in (each for page in pages for each in page.get("tools") or ()):
            name = definition.get("name")
            if not isinstance(name, str):
                raise McpError("the server lists a tool with no name")
            try:
                self._add(name, definition, has_headers)
            except ValueError as error:
                logger().warning("tool %r of MCP server %r is left out: %s", name, server, error)

    def _add(self, name: str, definition: JSONObject, has_headers: bool) -> None:
        schema = definition.get("inputSchema") or {}
        if not isinstance(schema, dict):
            raise ValueError("its inputSchema is not an object")
        dialect_of(schema)
        mirrors = find_mirrors(schema) if has_headers else {}
        hints, description = definition.get("annotations"), str(definition.get("description") or "")
        info = ToolInfo(name, description, _shown(schema), hints if isinstance(hints, dict) else {})
        if self.tools.setdefault(name, info) != info:
            raise ValueError("an earlier tool has the same name, and is used")
        self.schemas[name], self.mirrors[name] = schema, mirrors

    @property
    def has_expired(self) -> bool:
        """Whether the time for which the server said to keep it has passed."""
        age_ms = (time.monotonic() - self.fetched_at) * 1000
        return self._ttl_ms is not None and age_ms >= self._ttl_ms


def fetch_pages(channel: RpcChannel, deadline: Deadline) -> list[JSONObject]:
    """Ask for every page of a server's tools."""
    pages: list[JSONObject] = []
    params: JSONObject = {}
    for _ in range(_MAX_PAGES):
        try:
            page = channel.request("tools/list", params, deadline)
        except Refused as error:
            if error.code != METHOD_NOT_FOUND:
                raise
            page = {}  # the server offers only prompts or resources
        tools, cursor = page.get("tools") or [], page.get("nextCursor")
        if not isinstance(tools, list) or not all(isinstance(each, dict) for each in tools):
            raise McpError("the server's list of tools is not a list of objects")
        pages.append(page)
        # Since 2026-07-28 an empty cursor is one like any other. Yet many servers write it for
        # "no more", which shows when it leads to a page that ends with it again.
        empty_means_end = channel.version != STATELESS or params.get("cursor") == ""
        if cursor is None or (cursor == "" and empty_means_end):
            return pages
        params = {"cursor": cursor}
    raise McpError(f"the server's list of tools has not ended after {_MAX_PAGES} pages")


def _shown(schema: JSONSchema) -> JSONSchema:
    """The schema that a model is shown. As in the other ports, a full list of arguments is closed.

    `{"type": "object"}` lists none, and MCP says that it takes any (MCP-25). Closing it would tell
    the model that the tool takes nothing.
    """
    named, required = schema.get("properties"), schema.get("required")
    shown = schema | {"type": "object", "properties": named or {}}
    # PHP writes an empty object as [].
    is_full_list = isinstance(named, (dict, list)) and _OPENING_KEYWORDS.isdisjoint(schema)
    if is_full_list and isinstance(required, list):
        is_full_list = all(str(name) in shown["properties"] for name in required)
    return shown | {"additionalProperties": False} if is_full_list or not schema else shown
