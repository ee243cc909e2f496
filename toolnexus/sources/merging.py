"""Making one toolkit of several sources. A vendored copy may lack any that is not used."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from ..base.errors import UsageError
from ..base.logs import logger
from ..base.tokens import TokenStore
from ..base.types import JSONObject, Tool, ToolContext, WaitFor
from ..tools.toolkit import Toolkit

if TYPE_CHECKING:
    from .mcp import McpSource
    from .mcp.config import Config
    from .skills.loading import SkillSource


class Merger:
    """The steps of `create_toolkit`, whose docstring describes their arguments."""

    def __init__(self, extras: Toolkit, mcp_config: Config | None, disabled: list[str]) -> None:
        self._extras, self._disabled = extras, disabled
        self._toolkit = Toolkit()
        self._found: list[Tool] = []
        self._skill_folders: list[str] = []
        self._servers: McpSource | None = None
        self._config: JSONObject = {}
        if mcp_config is not None:
            if not isinstance(mcp_config, (str, os.PathLike, Mapping)):
                raise UsageError(
                    "mcp_config must be a path or a dict; your own tools go in extra_tools="
                )
            from .mcp import read_config

            self._config = read_config(mcp_config)

    def add_skills(self, skills: SkillSource) -> None:
        """Add the skill tool."""
        self._found.append(skills.tool)
        self._skill_folders = skills.folders()
        if "skill" not in self._disabled:  # or their prompt would name a tool that is missing
            self._toolkit.skills = skills

    def add_builtins(self, builtins: bool | Mapping[str, Any] | None) -> None:
        """Add the built-in tools, if they are switched on, but for those that the host replaces."""
        builtins = self._config.get("builtins") if builtins is None else builtins
        if builtins is not None and builtins is not False:
            from .builtins.define import select_builtins

            tools = select_builtins(builtins, self._skill_folders)
            self._found += [tool for tool in tools if not self._extras.get(tool.name)]

    def start_servers(
        self,
        cancel: threading.Event | None,
        wait_for: WaitFor | None,
        token_store: TokenStore | None,
        token_owner: str | Callable[[ToolContext], object] | None,
        open_url: Callable[[str], object] | None,
    ) -> None:
        """Start the config's MCP servers, whose tools come first."""
        if self._config:
            from .mcp import HostOptions, McpSource

            host = HostOptions(wait_for, token_store, token_owner, open_url)
            servers = McpSource(self._config, host, cancel, self._disabled)
            self._toolkit.servers = self._servers = servers
            self._found[:0] = servers.tools

    def finish(self) -> Toolkit:
        """The toolkit. If this raises, it has stopped the servers."""
        try:
            tools = self._without_disabled(self._found + self._extras.tools())
            return self._toolkit.register(*_first_of_each_name(tools))
        except BaseException:
            self._toolkit.close()
            raise

    def _without_disabled(self, tools: list[Tool]) -> list[Tool]:
        """A misspelt name must not leave its tool switched on."""
        known = {tool.name for tool in tools}
        left = [tool for tool in tools if tool.name not in self._disabled]
        for name in self._disabled:
            # A tool that only a search would find is left out by its server.
            if name not in known and not (self._servers and self._servers.may_hide(name)):
                _report_unmatched(name, dict.fromkeys(tool.name for tool in left))
        return left


def _first_of_each_name(tools: list[Tool]) -> Iterable[Tool]:
    kept: dict[str, Tool] = {}
    for tool in tools:
        if (first := kept.setdefault(tool.name, tool)) is not tool:
            message = "the %s tool %r is hidden by the %s tool of that name; rename one of them"
            logger().warning(message, tool.source, tool.name, first.source)
    return kept.values()


def _report_unmatched(name: str, left: Collection[str]) -> None:
    """Refuse a name that is plainly meant for a tool, since that tool would stay on."""
    for other in left:
        if fnmatchcase(_loosely(other), _loosely(name)):
            raise UsageError(
                f"cannot disable {name!r}: give a tool's exact name, such as {other!r}"
            )
    # Any other name is no error: its server may be down, or its source switched off.
    logger().warning("disable_tools names %r, but the tools are: %s", name, ", ".join(left))


def _loosely(name: str) -> str:
    return re.sub(r"[-_./: ]", "", name.lower())
