"""A set of tools with unique, legal names, gathered from any sources."""

from __future__ import annotations

import re
from collections.abc import Iterable

from . import adapters
from .checks import check_blocking, check_number, refuse_awaitable
from .errors import UsageError
from .jsontext import encode
from .suspension import pending_of
from .types import JSONObject, Tool, ToolContext, ToolResult

MAX_NAME_LENGTH = 64  # OpenAI's and Anthropic's limit


def sanitize(value: str) -> str:
    """Replace each character that a tool name may not hold with an underscore."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", value)


def check_tool(tool: Tool) -> None:
    if not isinstance(tool, Tool):
        raise UsageError(f"{tool!r} is not a Tool; wrap a function in define_tool() or @tool")
    name = tool.name
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH or sanitize(name) != name:
        raise UsageError(
            f"illegal tool name {name!r}: pass a name= of 1 to {MAX_NAME_LENGTH} "
            "letters, digits, '_' and '-'"
        )
    if not isinstance(tool.input_schema, dict):
        raise UsageError(f"the input_schema of tool {name!r} must be a dict (a JSON Schema)")
    check_blocking(tool.execute, f"tool {name!r}")
    if not isinstance(tool.needs_approval, bool):
        check_blocking(tool.needs_approval, f"needs_approval of tool {name!r}")
    check_number(tool.max_suspensions, f"max_suspensions of tool {name!r}", 1)


def to_result(returned: object) -> ToolResult:
    """Whatever a tool returned, as a result. Its work is done by now, so this never raises."""
    try:
        refuse_awaitable(returned, "the tool")
    except UsageError as error:
        return ToolResult(str(error), True)
    result = returned if isinstance(returned, ToolResult) else ToolResult(_as_text(returned))
    try:
        pending_of(result)
    except UsageError as error:
        return ToolResult(f"invalid pending request: {error}", True)
    if isinstance(result.output, str):
        return result
    return ToolResult(_as_text(result.output), result.is_error, result.metadata, result.parts)


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    try:
        return encode(value)
    except Exception as error:
        return f"the tool ran, but its {type(value).__name__} result is not JSON: {error}"


def run_tool(tool: Tool, args: JSONObject, ctx: ToolContext) -> ToolResult:
    """Run a tool. Its exception becomes an error result, for the model to read."""
    try:
        returned = tool.execute(args, ctx)
    except Exception as error:
        return error_result(error)
    return to_result(returned)


def error_result(error: Exception) -> ToolResult:
    return ToolResult(str(error) or type(error).__name__, True)


class Toolkit:
    """Tools by name, in the order that they were added. Closing it stops its MCP servers."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        self.register(*tools)

    def register(self, *tools: Tool) -> Toolkit:
        added: dict[str, Tool] = {}
        for tool in tools:
            check_tool(tool)
            if tool.name in added or tool.name in self._tools:
                raise UsageError(f"two tools are named {tool.name!r}; give one another name=")
            added[tool.name] = tool
        self._tools.update(added)
        return self

    def tools(self) -> list[Tool]:
        return list(self._tools.values())

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def execute(
        self, name: str, args: JSONObject | None = None, ctx: ToolContext | None = None
    ) -> ToolResult:
        """Run one tool directly, with no hooks and no approval."""
        tool = self.get(name)
        if tool is None:
            return ToolResult(f"Unknown tool: {name}", True)
        return run_tool(tool, args or {}, ctx or ToolContext())

    def skills_prompt(self) -> str:
        return ""

    def to_openai(self) -> list[JSONObject]:
        return adapters.to_openai(self.tools())

    def to_anthropic(self) -> list[JSONObject]:
        return adapters.to_anthropic(self.tools())

    def to_gemini(self) -> list[JSONObject]:
        return adapters.to_gemini(self.tools())

    def close(self) -> None:
        pass

    def __enter__(self) -> Toolkit:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def create_toolkit(*, extra_tools: Iterable[Tool] = ()) -> Toolkit:
    return Toolkit(extra_tools)
