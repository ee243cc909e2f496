"""A set of tools with unique, legal names."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from ..base import adapters
from ..base.checks import MAX_NAME_LENGTH, check_blocking, check_kind, check_number, legal_name
from ..base.errors import UsageError
from ..base.jsontext import fingerprint, plain_json
from ..base.types import JSONObject, JSONSchema, Tool, ToolContext, ToolResult
from .running import run_tool

if TYPE_CHECKING:
    from ..base.protocols import Dialect, Servers, Skills

T = TypeVar("T")


def check_tool(tool: Tool) -> None:
    """Raise a `UsageError` that says why, if no toolkit could take the tool."""
    if not isinstance(tool, Tool):
        raise UsageError(f"{tool!r} is not a Tool; wrap a function in define_tool() or @tool")
    name = tool.name
    if legal_name(name) != name:
        raise UsageError(
            f"illegal tool name {name!r}: pass a name= of 1 to {MAX_NAME_LENGTH} "
            "letters, digits, '_' and '-'"
        )
    check_kind(tool.input_schema, dict, f"the input_schema of tool {name!r} must be a dict")
    check_kind(tool.description, str, f"the description of tool {name!r} must be a str")
    check_kind(tool.read_only, bool, f"read_only of tool {name!r} must be True or False")
    check_blocking(tool.execute, f"tool {name!r}")
    for option in ("needs_approval", "concurrency_safe"):
        if not isinstance(getattr(tool, option), bool):
            check_blocking(getattr(tool, option), f"{option} of tool {name!r}")
    check_number(tool.max_suspensions, f"max_suspensions of tool {name!r}", 1)


class UnguardedTool(Tool):
    """A tool of our own that only describes other tools, so `before_tool` is not asked about it."""


class Toolkit:
    """Tools by name, in the order in which they were added. `create_toolkit` makes one.

    Use it in a `with` block, or `close` it, to stop its MCP servers.

    Args:
        tools: Its first tools.

    Raises:
        UsageError: As from `register`.
    """

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        self.servers: Servers | None = None
        self.skills: Skills | None = None
        self._converted: dict[str, tuple[bytes | None, Any]] = {}
        self.register(*tools)

    @staticmethod
    def create(*args: Any, **options: Any) -> Toolkit:
        """`create_toolkit`, under the other ports' name. It takes the same `args` and `options`."""
        from .. import create_toolkit

        return create_toolkit(*args, **options)

    def register(self, *tools: Tool) -> Toolkit:
        """Add tools: all of them, or none.

        Args:
            *tools: The tools to add.

        Returns:
            This toolkit.

        Raises:
            UsageError: One is not a valid tool, or its name is taken.
        """
        added: dict[str, Tool] = {}
        for tool in tools:
            check_tool(tool)
            if tool.name in added or tool.name in self._tools:
                raise UsageError(f"two tools are named {tool.name!r}; give one another name=")
            added[tool.name] = tool
        self._tools.update(added)
        return self

    def tools(self) -> list[Tool]:
        """A new list of the tools, in order, after any change that a server has announced."""
        if self.servers and (updated := self.servers.updated(self._tools)) is not None:
            self._tools = updated
        return list(self._tools.values())

    def get(self, name: str) -> Tool | None:
        """The tool with this `name`, or None."""
        return self._tools.get(name)

    def execute(
        self, name: str, args: JSONObject | None = None, ctx: ToolContext | None = None
    ) -> ToolResult:
        """Run one tool directly, with no hooks and no approval.

        Args:
            name: The tool's name.
            args: Its arguments.
            ctx: What it is told about the call.

        Returns:
            Its result. An unknown name, or an exception in the tool, gives an error result.
        """
        tool = self.get(name)
        if tool is None:
            return ToolResult(f"Unknown tool: {name}", True)
        return run_tool(tool, args or {}, ctx or ToolContext())[0]

    def definitions(self, dialect: Dialect) -> list[JSONObject]:
        """For the loop: the tools in the `dialect`'s shape, in a list that runs only read."""
        return self._plain(f"{dialect.name} tools", dialect.declare(self.tools()))

    def offers(self, name: str, shown: Container[str], definitions: list[JSONObject]) -> bool:
        """For the loop: whether `name` may be called, given the `definitions` and names `shown`."""
        return name in shown

    def schema_of(self, tool: Tool) -> JSONSchema:
        """For the loop: the `tool`'s schema as plain JSON, which runs only read."""
        return self._plain(tool.name, tool.input_schema)

    def _plain(self, key: str, value: T) -> T:
        """`plain_json`, done again only if the value has changed, even in place."""
        mark, known = fingerprint(value), self._converted.get(key)
        if not mark or not known or known[0] != mark:
            known = self._converted[key] = mark, plain_json(value)
        return cast(T, known[1])

    def skills_prompt(self) -> str:
        """The list of skills that a client adds to its system prompt, or an empty text."""
        return self.skills.prompt() if self.skills else ""

    def mcp_status(self) -> dict[str, str]:
        """Each MCP server's state: "connected", "disabled" or "failed"."""
        return dict(self.servers.status) if self.servers else {}

    def mcp_failures(self) -> dict[str, str]:
        """Why each failed server failed, with its last lines of stderr."""
        return dict(self.servers.failures) if self.servers else {}

    def to_openai(self) -> list[JSONObject]:
        """The tool definitions, in OpenAI's chat shape."""
        return adapters.to_openai(self.tools())

    def to_anthropic(self) -> list[JSONObject]:
        """The tool definitions, in Anthropic's shape."""
        return adapters.to_anthropic(self.tools())

    def to_gemini(self) -> list[JSONObject]:
        """The tool definitions, in Gemini's shape."""
        from ..base.gemini import to_gemini

        return to_gemini(self.tools())

    def close(self) -> None:
        """Stop the MCP servers, if there are any."""
        if self.servers:
            self.servers.close()

    def __enter__(self) -> Toolkit:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
