"""The tools that a source offers now. They change when a server announces a new list."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING
from weakref import WeakSet

from ...base.checks import sanitize
from ...base.clock import Deadline
from ...base.errors import ToolnexusError
from ...base.logs import logger
from ...base.threads import ProcessLock
from ...base.types import Tool
from .listing import Listing
from .server import Server
from .tools import Chosen, choose_tools, make_tool, toolkit_names

if TYPE_CHECKING:
    from .search import SearchTools


class Offer:
    """Turns the servers' lists into `Tool`s, and keeps each `Tool` for as long as it is listed.

    Attributes:
        tools: The current tools. A change replaces the list, so its identity shows whether one
            has happened.
    """

    def __init__(self, servers: list[Server], disabled: Collection[str]) -> None:
        self._servers = servers
        self._disabled = disabled
        self._ever_offered: WeakSet[Tool] = WeakSet()
        self._lock = ProcessLock()
        self._searches: dict[Server, SearchTools] = {}
        self._direct: dict[Server, tuple[Listing, list[Chosen]]] = {}
        self._made: dict[tuple[str, str], tuple[Chosen, Tool]] = {}
        for server in servers:
            listing = server.shared.listing
            if listing is None or server.settings.tool_search:
                from .search import OWN_NAMES, SearchTools

                names = toolkit_names((server.name, name) for name in OWN_NAMES)
                self._searches[server] = SearchTools(server, names, disabled)
            else:
                self._direct[server] = listing, choose_tools(server, listing)
        self.tools = self._in_toolkit = self._make_tools()

    def may_hide(self, name: str) -> bool:
        """Whether a name may be that of a tool behind some server's two search tools."""
        prefixes = tuple(f"{sanitize(server.name)}_" for server in self._searches)
        return name == sanitize(name) and name.startswith(prefixes)

    def refresh(self) -> list[Tool]:
        """List again whichever servers have announced a change, and return the tools."""
        for server in self._direct:
            if server.shared.tools_changed:
                self._list_again(server)
        return self.tools

    def updated(self, tools: Mapping[str, Tool]) -> dict[str, Tool] | None:
        """A toolkit's tools with ours replaced, or None if ours are as it last saw them."""
        current = self.refresh()
        if current is self._in_toolkit:
            return None
        self._in_toolkit = current
        others = {name: tool for name, tool in tools.items() if tool not in self._ever_offered}
        # The host's tools come last in the merge, so that a server cannot take over a name.
        return {tool.name: tool for tool in current if tool.name not in self._disabled} | others

    def _list_again(self, server: Server) -> None:
        try:
            server.shared.list_tools(Deadline(server.settings.timeout_ms))
        except ToolnexusError as error:
            logger().warning("MCP server %r keeps its old tools: %s", server.name, error)
            return
        with self._lock():
            listing = server.shared.listing
            if listing and listing.tools != self._direct[server][0].tools:
                self._direct[server] = listing, choose_tools(server, listing)
                self.tools = self._make_tools()

    def _make_tools(self) -> list[Tool]:
        chosen = [each for _, kept in self._direct.values() for each in kept]
        keys = [(each.server.name, each.info.name) for each in chosen]
        # The host may have put tools behind approval in code, where it could name only those that
        # it saw. A server must not get around that by adding a tool, or by changing one.
        guarded = {
            was.server
            for was, tool in self._made.values()
            if tool.needs_approval and not was.needs_approval
        }
        made = {}
        by_server: dict[Server, list[Tool]] = {server: [] for server in self._direct}
        for key, name, each in zip(keys, toolkit_names(keys), chosen):
            was, old = self._made.get(key, (None, None))
            tool = old if old and was == each and old.name == name else make_tool(name, each)
            if old is None:
                tool.needs_approval = tool.needs_approval or each.server in guarded
            elif tool is not old:
                tool.needs_approval = old.needs_approval or tool.needs_approval
            made[key] = each, tool
            by_server[each.server].append(tool)
        self._made |= made  # a tool that is dropped and listed again keeps its approval too
        by_server |= {server: search.tools for server, search in self._searches.items()}
        tools = [tool for server in self._servers for tool in by_server[server]]
        self._ever_offered.update(tools)
        return tools
