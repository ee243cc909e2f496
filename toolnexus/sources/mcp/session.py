"""One owner's line to a server: a channel that is replaced when it ends, and that owner's tools."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Callable

from ...base.clock import Deadline
from ...base.threads import ProcessLock
from .errors import McpError, SessionExpired
from .handshake import Greeting, open_channel
from .listing import Listing, fetch_pages
from .rpc import STATELESS, RpcChannel, SentRequest
from .settings import Endpoint, Settings
from .waiting import holding

if TYPE_CHECKING:
    from .http import TokenSource

_RESUBSCRIBE_SECONDS = 30  # so that a server which ends every subscription is not asked each turn


class Session:
    """Everything that a server may know a caller by. Two owners never share one.

    A channel that has ended is replaced on the next use, also in a forked child.

    Attributes:
        listing: The tools as they were last listed, if they have been.
    """

    def __init__(
        self, name: str, settings: Settings, token_source: TokenSource, any_call_answers: bool
    ) -> None:
        self.listing: Listing | None = None
        self._name = name
        self._settings = settings
        self._token_source = token_source
        self._any_call_answers = any_call_answers
        self._ready: RpcChannel | None = None
        self._newest: RpcChannel | None = None  # the same, or one that is still opening
        self._subscription: SentRequest | None = None
        self._opening = ProcessLock()
        self._fetching = ProcessLock()
        self._closed = False

    def channel(self, deadline: Deadline) -> RpcChannel:
        """A working channel, opened now if there is none."""
        if self._ready and self._ready.alive:
            return self._ready
        with holding(self._opening(), deadline):
            if not (self._ready and self._ready.alive):
                channel = open_channel(
                    self._settings,
                    self._token_source,
                    lambda create, greet: self._attempt(create, greet, deadline),
                )
                # Whatever the server announced while we had no channel is lost.
                channel.tools_changed = channel.announces_changes
                self._subscription, self._ready = None, channel
            return self._ready

    def _attempt(
        self, create: Callable[[], RpcChannel], greet: Greeting, deadline: Deadline
    ) -> RpcChannel:
        if self._newest:
            self._newest.close()
        self._check_open()
        self._newest = channel = create()
        channel.any_call_answers = self._any_call_answers
        try:
            self._check_open()  # again, since a `close` just now may have missed this channel
            channel.connect(deadline)
            greet(channel, deadline)
        except BaseException:
            channel.close()
            raise
        return channel

    def _check_open(self) -> None:
        if self._closed:
            raise McpError(f"MCP server {self._name!r} has been closed")

    @property
    def tools_changed(self) -> bool:
        """Whether the server has announced other tools, or may have without our hearing it."""
        channel, subscription, listing = self._ready, self._subscription, self.listing
        if not (channel and channel.alive and listing):
            return False
        is_deaf = subscription is not None and not channel.is_open(subscription)
        if is_deaf and time.monotonic() - listing.fetched_at > _RESUBSCRIBE_SECONDS:
            channel.tools_changed, self._subscription = True, None
        return channel.tools_changed

    def list_tools(self, deadline: Deadline) -> Listing:
        """Fetch the tools anew, and keep them as `listing`."""
        with holding(self._fetching(), deadline):
            try:
                self.listing = self._fetch(deadline)
            except SessionExpired:
                self.listing = self._fetch(deadline)
            return self.listing

    def _fetch(self, deadline: Deadline) -> Listing:
        channel = self.channel(deadline)
        # Both steps come before the fetch, so that a change in the middle of it is not missed.
        channel.tools_changed = False
        if channel.version == STATELESS and channel.announces_changes and not self._subscription:
            wanted = {"notifications": {"toolsListChanged": True}}
            self._subscription = channel.start("subscriptions/listen", wanted, deadline)
        has_headers = isinstance(self._settings.place, Endpoint)
        return Listing(self._name, fetch_pages(channel, deadline), has_headers)

    @property
    def is_calling(self) -> bool:
        """Whether closing it now would cut a call short."""
        return self._newest is not None and self._newest.is_calling

    def explain(self, reason: str) -> str:
        """A reason for a failure, followed by the last lines that the server logged."""
        log = self._newest.log() if self._newest else ""
        return f"{reason}\n{log}" if log else reason

    def failure(self) -> str | None:
        """Why the channel has ended, unless we ended it."""
        reason = self._newest and not self._closed and self._newest.ended
        return self.explain(reason) if reason else None

    def hang_up(self) -> None:
        """Let the server know that `close` is coming, without waiting."""
        self._closed = True
        if self._newest:
            self._newest.hang_up()

    def close(self) -> None:
        """End the channel, and open no other."""
        self._closed = True
        if self._newest:
            self._newest.close()
