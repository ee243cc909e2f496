"""Work with a server that may stop for the host: for the answer to a question, or for a login.

The work is written as a generator that yields each `Question` and is sent its `Answer`. A call
that is paused is then simply a generator that nobody is stepping.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar, cast

from ...base.answering import ask_host
from ...base.clock import Deadline
from ...base.errors import HostFailure, is_interruption
from ...base.pausing import pending, pending_of
from ...base.types import Answer, JSONObject, Request, ToolContext, WaitFor
from .errors import LoginFailed, Unauthorized
from .listing import Listing
from .server import Server
from .session import Session

T = TypeVar("T")

_MAX_RENEWALS = 2  # one for a token that was in the store all along, and one for a refresh
_MAX_LOGINS = 3


class Question(NamedTuple):
    """A request for the host, with what another process needs in order to use its answer."""

    request: Request
    place: JSONObject  # stored in the request, as data["mcp"]


Steps = Generator[Question, Answer, T]


def new_request(
    kind: str,
    prompt: str,
    url: str | None = None,
    data: JSONObject | None = None,
    expires_at: str | None = None,
) -> Request:
    """A request with a new id, which `pending` takes from the clock of the run."""
    paused = pending(kind=kind, prompt=prompt, url=url, data=data, expiresAt=expires_at)
    return cast(Request, pending_of(paused))


def place_of(ctx: ToolContext) -> JSONObject | None:
    """Where this call stopped, if it is running again with the answer to a question of ours.

    A call may also run with the answer to a hook's request, which is not the server's business.
    """
    place = (ctx.request.data or {}).get("mcp") if ctx.request and ctx.answer else None
    return place if isinstance(place, dict) else None


class Exchange(Generic[T]):
    """One piece of work for one owner. A subclass sets `steps`.

    Attributes:
        waited_ms: How long the latest request was allowed, for the message if it times out.
    """

    steps: Steps[T]

    def __init__(self, server: Server, ctx: ToolContext) -> None:
        self.waited_ms = server.settings.timeout_ms
        self._server = server
        self._owner = server.owner_of(ctx)
        self._renewals = 0
        # The issuer and the scopes of each login so far, or None for one that nobody finished.
        self._logins: list[list[str] | None] = []

    @property
    def _session(self) -> Session:
        return self._server.session(self._owner)

    def proceed(self, ctx: ToolContext, answer: Answer | None = None) -> T | Request:
        """Go on until the work is done, or has a request that the run must pause for."""
        self._run = Deadline(None if ctx.timeout is None else ctx.timeout * 1000, ctx.signal)
        wait_for = self._server.host.wait_for
        try:
            while True:
                request, place = next(self.steps) if answer is None else self.steps.send(answer)
                # The user must be able to see which server is asking.
                place = {"server": self._server.name, **place}
                request = replace(request, data={**(request.data or {}), "mcp": place})
                if wait_for is None:
                    return request
                answer = _ask(wait_for, request)
        except StopIteration as done:
            return cast(T, done.value)
        except BaseException:
            self.steps.close()
            raise

    def _deadline(self) -> Deadline:
        """The time for one reply: the server's timeout, or the rest of the run if that is less."""
        left, limit = self._run.remaining(), self._server.settings.timeout_ms
        self.waited_ms = limit if left is None else min(limit, left * 1000)
        self._run.check()
        return Deadline(self.waited_ms, self._run.cancel)

    def _authorize(
        self, refusal: Unauthorized, may_ask: bool = True, **place: object
    ) -> Steps[None]:
        """Get a token with which a refused request is worth sending again, or raise."""
        oauth, owner, deadline = self._server.oauth(refusal), self._owner, self._deadline()
        resource = oauth.confirm_issuer(refusal, deadline)
        self._renewals += 1
        if self._renewals <= _MAX_RENEWALS and oauth.renew(owner, resource, refusal, deadline):
            return
        if not may_ask:
            raise refusal
        scopes = oauth.scopes_for(owner, resource, refusal)
        if self._logins == [None] * _MAX_LOGINS:
            raise LoginFailed(f'{refusal}; answer its login with data={{"callbackUrl": ...}}')
        if [resource.issuer, *scopes] in self._logins or len(self._logins) == _MAX_LOGINS:
            raise LoginFailed(f"{refusal}, even after a login")
        self._logins.append([resource.issuer, *scopes])
        if self._server.is_per_owner:
            link = oauth.begin_login(owner, resource, scopes, self._deadline())
            request = new_request("authorization", link.prompt, link.url, None, link.expires_at)
            answer = yield Question(
                request, {**place, "login": link.state, "logins": [*self._logins]}
            )
            self._finish_login(link.state, answer)
        else:
            # A person's time counts against the run, but not against the server's timeout.
            oauth.log_in_with_browser(owner, resource, refusal, scopes, self._run)
            self._renewals = 0

    def _resume_login(self, place: JSONObject, answer: Answer) -> None:
        """Finish a login whose generator is gone, as it is in another process."""
        self._logins = list(place.get("logins") or ())
        self._finish_login(place["login"], answer)

    def _finish_login(self, state: str, answer: Answer) -> None:
        self._renewals = 0
        if self._server.oauth().finish_login(self._owner, state, answer):
            self._session.listing = None  # the account behind it may be another one now
        if self._logins and "callbackUrl" not in (answer.data or {}):
            self._logins[-1] = None


class ListExchange(Exchange[Listing]):
    """Fetching an owner's tools, after a login if the server wants one first."""

    def __init__(
        self, server: Server, ctx: ToolContext, wanted: str | None = None, may_pause: bool = True
    ) -> None:
        """Prepare the work, which `proceed` does.

        Args:
            server: Whose tools to list.
            ctx: Says who is asking, and may hold the answer that finishes their login.
            wanted: The one tool that is needed. An expired list that has it is good enough.
            may_pause: If False, a login that would pause the run raises `Unauthorized` instead.
        """
        super().__init__(server, ctx)
        self._may_ask = may_pause or not server.is_per_owner or server.host.wait_for is not None
        self.steps = self._list(ctx, wanted)

    def _list(self, ctx: ToolContext, wanted: str | None) -> Steps[Listing]:
        place = place_of(ctx)
        if place and "login" in place and ctx.answer:
            self._resume_login(place, ctx.answer)
        kept = self._session.listing
        is_current = not self._session.tools_changed
        if kept and kept.is_private and self._server.has_header_functions:
            is_current = False  # They may have named another user when it was fetched.
        if kept and is_current and (wanted in kept.tools or not kept.has_expired):
            return kept
        while True:
            try:
                return self._session.list_tools(self._deadline())
            except Unauthorized as refusal:
                yield from self._authorize(refusal, self._may_ask)


def _ask(wait_for: WaitFor, request: Request) -> Answer:
    try:
        return ask_host(wait_for, request)
    except Exception as error:
        if is_interruption(error):
            raise
        # Unwrapped, it would pass for the tool's own failure, and the model would read it.
        raise HostFailure(error) from None
