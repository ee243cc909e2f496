"""Starting the servers of a config, and stopping them."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Callable, Literal

from ...base.checks import check_blocking
from ...base.clock import Deadline
from ...base.errors import RunTimeout, UsageError, is_interruption
from ...base.logs import logger
from ...base.tokens import TokenStore
from ...base.types import Tool, ToolContext, WaitFor
from .config import Config, folder_of, parse_mcp_config, read_config
from .errors import Unauthorized
from .exchange import ListExchange
from .listing import ToolInfo
from .offer import Offer
from .server import PROGRAM, HostOptions, Owner, Server, TokenOwner
from .settings import is_enabled, read_settings
from .waiting import POLL_SECONDS, background

McpStatus = Literal["connected", "disabled", "failed"]


class McpSource:
    """Running MCP servers and their tools. `load_mcp` makes one; close it to stop the servers.

    Args:
        config: The path of an mcp.json, or a dict of the same shape.
        host: The functions and the token store that `load_mcp` was given.
        cancel: Set it from another thread to give up on starting.
        disabled: The names of tools that the toolkit leaves out. They are not found by searching
            either, nor added when a server's list changes.
    """

    def __init__(
        self,
        config: Config,
        host: HostOptions,
        cancel: threading.Event | None,
        disabled: Collection[str] = (),
    ) -> None:
        _check(host)
        whole = read_config(config)
        entries = parse_mcp_config(whole)
        self._names = list(entries)
        self._servers: dict[str, Server] = {}
        self._not_started: dict[str, str] = {}  # the reason, by name
        for name, entry in entries.items():
            try:
                if is_enabled(entry):
                    self._servers[name] = Server(name, read_settings(entry, folder_of(whole)), host)
            except (UsageError, OSError, ValueError) as error:
                if is_interruption(error):
                    raise
                self._not_started[name] = str(error)
        # The threads have an event of their own, so that Ctrl-C also ends a wait for a login.
        caller, give_up = Deadline(cancel=cancel), threading.Event()
        try:
            caller.check()
            threads = [background(self._start, each, give_up) for each in self._servers.values()]
            for thread in threads:
                while thread.is_alive():
                    thread.join(POLL_SECONDS)
                    caller.check()
            caller.check()
            self._started = [s for s in self._servers.values() if s.name not in self._not_started]
            self._offer = Offer(self._started, disabled)
        except BaseException:
            give_up.set()
            self.close()
            raise
        for name, reason in self.failures.items():
            logger().warning("MCP server %r failed: %s", name, reason)

    def _start(self, server: Server, cancel: threading.Event) -> None:
        """List a server's tools. It runs on its own thread, where no signal raises."""
        limit = server.settings.timeout_ms
        try:
            if not server.is_per_owner:
                ctx = ToolContext(signal=cancel)
                ListExchange(server, ctx).proceed(ctx)
                return
            try:
                server.shared.list_tools(Deadline(limit, cancel))
            except Unauthorized:
                server.shared.close()  # each owner is told their own tools, after their own login
        except BaseException as error:  # whatever one server does, the others go on
            server.close()
            reason = str(error)
            if isinstance(error, RunTimeout):
                reason = (
                    f'no reply within {limit:.0f} ms; if it starts slowly, raise its "timeout", '
                    "which is in milliseconds: 60000 is 60 seconds"
                )
            self._not_started[server.name] = server.shared.explain(reason)

    @property
    def tools(self) -> list[Tool]:
        """The tools of every server that started, in the order of the config.

        A server that has announced a change is asked for its list again first.
        """
        return self._offer.refresh()

    def updated(self, tools: Mapping[str, Tool]) -> dict[str, Tool] | None:
        """For `Toolkit`: its `tools` after a change that a server has announced, or else None."""
        return self._offer.updated(tools)

    def may_hide(self, name: str) -> bool:
        """For `create_toolkit`: whether `name` may be a tool that only a search finds."""
        return self._offer.may_hide(name)

    @property
    def failures(self) -> dict[str, str]:
        """Why each failed server is down, with its last lines of stderr."""
        since = {name: server.shared.failure() for name, server in self._servers.items()}
        reasons = {**since, **self._not_started}
        return {name: reason for name in self._names if (reason := reasons.get(name)) is not None}

    @property
    def status(self) -> dict[str, McpStatus]:
        """Each server's state, by name: "connected", "disabled" or "failed"."""
        status: dict[str, McpStatus] = dict.fromkeys(self._names, "disabled")
        status.update(dict.fromkeys(self._servers, "connected"))
        status.update(dict.fromkeys(self.failures, "failed"))
        return status

    def close(self) -> None:
        """Stop every server. A call that is still open ends with an error result."""
        for server in self._servers.values():
            server.hang_up()  # all first, so that they exit side by side
        for server in self._servers.values():
            server.close()

    def __enter__(self) -> McpSource:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _check(host: HostOptions) -> None:
    for name in ("wait_for", "open_url"):
        if getattr(host, name) is not None:
            check_blocking(getattr(host, name), name)
    if not (host.token_owner is None or isinstance(host.token_owner, str)):
        check_blocking(host.token_owner, "token_owner")
    if host.token_store is not None and not hasattr(host.token_store, "swap"):
        raise UsageError("token_store needs load() and swap(); an SQL store has one as its .tokens")


@dataclass
class McpInventory:
    """What the servers of a config offer.

    Attributes:
        tools: Each server's tools under their own names, whatever its "tools" filter says. A
            server in pause mode that lists nothing before a login is left out.
        status: Each server's state: "connected", "disabled" or "failed".
        failures: Why each failed server failed.
    """

    tools: dict[str, list[ToolInfo]]
    status: dict[str, McpStatus]
    failures: dict[str, str]


def load_mcp(
    config: Config,
    wait_for: WaitFor | None = None,
    *,
    token_store: TokenStore | None = None,
    token_owner: TokenOwner = None,
    open_url: Callable[[str], object] | None = None,
    cancel: threading.Event | None = None,
) -> McpSource:
    """Start every enabled server. One that fails is left out, and reported in `failures`.

    Args:
        config: The path of an mcp.json, or a dict of the same shape.
        wait_for: Answers a server's questions in place. Without it, a question suspends the call.
        token_store: Keeps logins. The default is a `FileTokenStore` for servers in auto mode, and
            this process's memory for those in pause mode.
        token_owner: In pause mode, whose login a call uses: a name, or a function of the call's
            `ToolContext` that gives one. The default is the run's `context["user"]`, else its
            conversation, else the run.
        open_url: In auto mode, shows the user a login link. The default opens their browser.
        cancel: Set it from another thread to give up on starting.

    Returns:
        The running servers and their tools. Close it, or use it in a `with` block.

    Raises:
        UsageError: The config cannot be read, or an option is of the wrong kind.
        RunCancelled: `cancel` was set. The servers have been stopped.
    """
    return McpSource(config, HostOptions(wait_for, token_store, token_owner, open_url), cancel)


def list_mcp_tools(
    config: Config,
    *,
    token_store: TokenStore | None = None,
    open_url: Callable[[str], object] | None = None,
    cancel: threading.Event | None = None,
) -> McpInventory:
    """Start the servers, list their tools, and stop them.

    Args:
        config: The path of an mcp.json, or a dict of the same shape.
        token_store: As for `load_mcp`.
        open_url: As for `load_mcp`.
        cancel: Set it from another thread to give up.

    Returns:
        Each server's tools, its state, and the reason if it failed.

    Raises:
        UsageError: The config cannot be read.
        RunCancelled: `cancel` was set.
    """
    with load_mcp(config, token_store=token_store, open_url=open_url, cancel=cancel) as source:
        listings = {server.name: server.shared.listing for server in source._started}
        tools = {name: list(each.tools.values()) for name, each in listings.items() if each}
        return McpInventory(tools, source.status, source.failures)


def forget_mcp_login(
    config: Config, server: str, user: object = None, *, token_store: TokenStore | None = None
) -> bool:
    """Delete a stored login, so that the next call asks for a new one. Nothing is contacted.

    Args:
        config: The path of an mcp.json, or a dict of the same shape.
        server: The server's name in it.
        user: In pause mode, whose login: a `context["user"]`, or what `token_owner` gave. In auto
            mode there is only one.
        token_store: As for `load_mcp`.

    Returns:
        Whether there was a login to delete.

    Raises:
        UsageError: There is no such server with logins, or its mode needs a `user`.
        StoreError: The token store failed.
    """
    whole = read_config(config)
    entry = parse_mcp_config(whole).get(server)
    settings = read_settings(entry, folder_of(whole)) if isinstance(entry, dict) else None
    if settings is None or settings.auth is None:
        raise UsageError(f"the MCP config has no server {server!r} that takes logins")
    found = Server(server, settings, HostOptions(token_store=token_store))
    if found.is_per_owner and user is None:
        raise UsageError(f"MCP server {server!r} keeps a login for each user, so name one")
    return found.oauth().forget(Owner.user(user) if found.is_per_owner else PROGRAM)
