"""One configured server: whose session a call goes through, and the login that it may need."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, NamedTuple, Union

from ...base.checks import refuse_awaitable
from ...base.clock import Deadline
from ...base.jsontext import encode
from ...base.threads import ProcessLock
from ...base.tokens import TokenStore
from ...base.types import ToolContext, WaitFor
from .errors import LoginFailed, Unauthorized
from .session import Session
from .settings import Endpoint, Settings
from .waiting import background

if TYPE_CHECKING:
    from .calls import CallExchange
    from .oauth import OAuthClient

_MAX_SESSIONS = 100  # each may hold a thread and a socket; the least recently used is closed

TokenOwner = Union[str, Callable[[ToolContext], object], None]


class HostOptions(NamedTuple):
    """What the host gave `load_mcp`, which describes each one."""

    wait_for: WaitFor | None = None
    token_store: TokenStore | None = None
    token_owner: TokenOwner = None
    open_url: Callable[[str], object] | None = None


class Owner(NamedTuple):
    """Whom a login belongs to."""

    kind: str  # "user", "conversation", "run", or "program" in auto mode
    id: str

    @classmethod
    def user(cls, user: object) -> Owner:
        """The owner that stands for a run's `context["user"]`, which may be any JSON."""
        return cls("user", encode(user))


PROGRAM = Owner("program", "")


class Server:
    """A server's settings and its sessions.

    In pause mode each owner has a session, and `shared` only fetches what the server tells
    anybody, with no token. Otherwise `shared` is the only session.

    Attributes:
        paused: The calls that wait for an answer, by the id of their request.
    """

    def __init__(self, name: str, settings: Settings, host: HostOptions) -> None:
        self.name = name
        self.settings = settings
        self.host = host
        self.is_per_owner = settings.auth is not None and settings.auth.mode == "pause"
        headers = settings.place.headers if isinstance(settings.place, Endpoint) else {}
        self.has_header_functions = any(map(callable, headers.values()))
        self.shared = self._new_session(None if self.is_per_owner else PROGRAM)
        self.paused: dict[str, CallExchange] = {}
        self._sessions: dict[Owner, Session] = {}  # the most recently used comes last
        self._oauth: OAuthClient | None = None
        self._lock = ProcessLock()
        self._closed = False

    def _new_session(self, owner: Owner | None) -> Session:
        def token(deadline: Deadline) -> str | None:
            return self._oauth.token(owner, deadline) if self._oauth and owner else None

        return Session(self.name, self.settings, token, self.host.wait_for is not None)

    def owner_of(self, ctx: ToolContext) -> Owner:
        """Whose login a call uses. With nobody to name, it raises: a guess could share a token."""
        if not self.is_per_owner:
            return PROGRAM
        chosen = self.host.token_owner
        if chosen is not None:
            user = chosen(ctx) if callable(chosen) else chosen
            refuse_awaitable(user, "token_owner")
            if user is None or user == "":
                raise LoginFailed("token_owner named nobody, so no login can be used")
            return Owner.user(user)
        user = ctx.context.get("user") if isinstance(ctx.context, dict) else None
        if user is not None and user != "":
            return Owner.user(user)
        if ctx.conversation_id:
            return Owner("conversation", ctx.conversation_id)
        if ctx.run_id:
            return Owner("run", ctx.run_id)
        raise LoginFailed(
            f"MCP server {self.name!r} keeps a login for each user, and this call is in no run: "
            'pass ToolContext(context={"user": ...}), or give the toolkit a token_owner'
        )

    def session(self, owner: Owner) -> Session:
        """The session of one owner, made now if there is none."""
        if not self.is_per_owner:
            return self.shared
        with self._lock():
            if self._closed:
                return self.shared  # which is closed too, and says so when it is used
            session = self._sessions.pop(owner, None) or self._new_session(owner)
            for oldest in list(self._sessions)[: max(0, len(self._sessions) + 1 - _MAX_SESSIONS)]:
                if not self._sessions[oldest].is_calling:
                    background(self._sessions.pop(oldest).close)
            self._sessions[owner] = session
            return session

    def oauth(self, refusal: Unauthorized | None = None) -> OAuthClient:
        """The server's OAuth client, loaded on first use. Raises if the config rules one out."""
        place, auth = self.settings.place, self.settings.auth
        if auth is None or not isinstance(place, Endpoint):
            raise LoginFailed(
                f'{refusal or "no login is possible"}; check its "headers", or set "auth": {{}} '
                "to log in with OAuth"
            )
        from .oauth import OAuthClient

        with self._lock():
            self._oauth = self._oauth or OAuthClient(self.name, place.url, auth, self.host)
            return self._oauth

    def hang_up(self) -> None:
        """Let a child process know that `close` is coming, without waiting."""
        self.shared.hang_up()

    def close(self) -> None:
        """End every session."""
        with self._lock():
            self._closed = True
            sessions, self._sessions = list(self._sessions.values()), {}
        self.shared.close()
        for thread in [background(session.close) for session in sessions]:
            thread.join()
