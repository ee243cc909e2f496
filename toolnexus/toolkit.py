"""A set of tools with unique, legal names, gathered from any sources, and how one is run."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Callable, NoReturn

from . import adapters
from .checks import check_blocking, check_names, check_number, refuse_awaitable
from .errors import UsageError
from .outputs import as_text
from .suspension import pending_of
from .types import JSONObject, Tool, ToolContext, ToolResult, WaitFor

if TYPE_CHECKING:
    from .sources.mcp import McpSource
    from .sources.skills import Folders, SkillDef, SkillSource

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
    if not isinstance(tool.description, str):
        raise UsageError(f"the description of tool {name!r} must be a str")
    if not isinstance(tool.read_only, bool):
        raise UsageError(f"read_only of tool {name!r} must be True or False")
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
    result = returned if isinstance(returned, ToolResult) else ToolResult(as_text(returned))
    try:
        pending_of(result)
    except UsageError as error:
        return ToolResult(f"invalid pending request: {error}", True)
    if type(result.output) is str:
        return result
    return ToolResult(as_text(result.output), result.is_error, result.metadata, result.parts)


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
        self._mcp: McpSource | None = None
        self._skills: SkillSource | None = None
        self.register(*tools)

    @staticmethod
    def create(*args: Any, **options: Any) -> Toolkit:
        """The same as `create_toolkit`."""
        return create_toolkit(*args, **options)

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
        return self._skills.prompt() if self._skills else ""

    def mcp_status(self) -> dict[str, str]:
        """Each MCP server's state: "connected", "disabled" or "failed"."""
        return dict(self._mcp.status) if self._mcp else {}

    def mcp_failures(self) -> dict[str, str]:
        """Why each failed server failed, with its last lines of stderr."""
        return dict(self._mcp.failures) if self._mcp else {}

    def to_openai(self) -> list[JSONObject]:
        return adapters.to_openai(self.tools())

    def to_anthropic(self) -> list[JSONObject]:
        return adapters.to_anthropic(self.tools())

    def to_gemini(self) -> list[JSONObject]:
        return adapters.to_gemini(self.tools())

    def close(self) -> None:
        if self._mcp:
            self._mcp.close()

    def __enter__(self) -> Toolkit:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def create_toolkit(
    mcp_config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    skills_dir: Folders = None,
    *,
    skills: Iterable[SkillDef] | None = None,
    skill_provider: Callable[[], Iterable[SkillDef]] | None = None,
    skills_filter: Mapping[str, bool] | None = None,
    skill_sample_limit: int = 0,
    extra_tools: Iterable[Tool] | None = None,
    builtins: bool | Mapping[str, Any] | None = None,
    wait_for: WaitFor | None = None,
    disable_tools: Iterable[str] | None = None,
    disable_skills: Iterable[str] | None = None,
    cancel: threading.Event | None = None,
    **unknown: NoReturn,
) -> Toolkit:
    """Gather MCP tools, the skill tool, built-ins and `extra_tools`, in that order."""
    check_names(
        unknown, ["mcp_config", "skills_dir", *(create_toolkit.__kwdefaults__ or ())], "option"
    )
    extras = Toolkit(_listed(extra_tools, "extra_tools"))
    disabled = _listed(disable_tools, "disable_tools", str)
    hidden_skills = _listed(disable_skills, "disable_skills", str)
    if wait_for is not None:
        check_blocking(wait_for, "wait_for")
    config = _read_config(mcp_config)

    toolkit = Toolkit()
    local: list[Tool] = []
    if any(source is not None for source in (skills_dir, skills, skill_provider)):
        from .sources.skills import load_skills

        if not isinstance(skills_filter or {}, Mapping):
            raise UsageError("skills_filter maps names to True or False, as in {'pdf': True}")
        toolkit._skills = load_skills(
            skills_dir,
            skills=[*_listed(skills, "skills"), *_provided(skill_provider)],
            filter={**dict.fromkeys(hidden_skills, False), **(skills_filter or {})},
            sample_limit=skill_sample_limit,
        )
        local.append(toolkit._skills.tool)
    local += _builtins(config.get("builtins") if builtins is None else builtins, extras)
    local += extras.tools()

    # Servers start last, so that a wrong option above starts none.
    if config:
        from .sources.mcp import load_mcp

        toolkit._mcp = load_mcp(config, wait_for, cancel=cancel)
    try:
        toolkit.register(*_merge([*(toolkit._mcp.tools if toolkit._mcp else ()), *local], disabled))
    except BaseException:
        toolkit.close()
        raise
    if "skill" in disabled:  # or the prompt would point at a tool that is not there
        toolkit._skills = None
    return toolkit


def _listed(given: Iterable[Any] | None, option: str, kind: type = object) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, (str, Mapping)) or not isinstance(given, Iterable):
        raise UsageError(f"{option} must be a list, not {type(given).__name__}: write [...]")
    items = list(given)
    if not all(isinstance(item, kind) for item in items):
        raise UsageError(f"{option} must be a list of {kind.__name__}")
    return items


def _read_config(given: object) -> JSONObject:
    if given is None:
        return {}
    if not isinstance(given, (str, os.PathLike, Mapping)):
        raise UsageError("mcp_config must be a path or a dict; your own tools go in extra_tools=")
    from .sources.mcp import read_config

    return read_config(given)


def _provided(provider: Callable[[], Iterable[SkillDef]] | None) -> list[SkillDef]:
    if provider is None:
        return []
    check_blocking(provider, "skill_provider")
    try:
        skills = provider()
        refuse_awaitable(skills, "skill_provider")
        return _listed(skills, "what skill_provider returns")
    except UsageError:
        raise
    except Exception as error:  # isolated, like a server that fails
        _warn("skill_provider failed, so its skills are missing: %r", error)
        return []


def _builtins(config: Any, extras: Toolkit) -> list[Tool]:
    if config is None or config is False:
        return []
    from .sources.builtins import select_builtins

    return [tool for tool in select_builtins(config) if extras.get(tool.name) is None]


def _merge(tools: list[Tool], disabled: list[str]) -> list[Tool]:
    kept: dict[str, Tool] = {}
    for tool in tools:
        first = kept.setdefault(tool.name, tool)
        if first is not tool and tool.name not in disabled:
            message = "the %s tool %r is hidden by the %s tool of that name; rename one of them"
            _warn(message, tool.source, tool.name, first.source)
    for name in disabled:
        if name not in kept:  # no error: its server may be down, or its source switched off
            _warn("disable_tools names %r, but the tools are: %s", name, ", ".join(kept))
    return [tool for name, tool in kept.items() if name not in disabled]


def _warn(message: str, *values: object) -> None:
    from logging import getLogger

    getLogger(__name__).warning(message, *values)
