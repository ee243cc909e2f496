"""A server behind a URL: streamable HTTP in both generations, and the older SSE transport."""

from __future__ import annotations

from contextlib import closing, suppress
from threading import Event
from typing import Callable, NamedTuple, Optional
from urllib.parse import urljoin

from ...base.checks import refuse_awaitable
from ...base.clock import Deadline
from ...base.errors import NetworkError, RunCancelled, ToolnexusError
from ...base.jsontext import decode, encode_bytes
from ...base.logs import logger
from ...base.types import JSONObject
from ...transport.bodies import read_body
from ...transport.contract import Response
from ...transport.environment import is_public, proxy_for
from ...transport.redaction import Redactor
from ...transport.redirects import follow, same_origin
from ...transport.sse import Cursor, read_events
from ...transport.stdlib import StdlibTransport
from ...transport.wire import parse_url
from .errors import Broken, McpError, Refused, SessionExpired, Unauthorized
from .headers import bearer_challenge, routing_headers
from .rpc import MAX_DEPTH, MAX_MESSAGE_BYTES, STATELESS, RpcChannel, SentRequest, refusal
from .settings import Endpoint
from .waiting import background

_EVENTS = "text/event-stream"
_FOREVER = float("inf")  # silence is no fault: the caller of each request keeps its own time
_NOTICE_MS = 10_000  # for a message that nobody waits on
_COURTESY_MS = 1000  # for a step that we can do without
_RECONNECT_MS = 1000  # unless the server says otherwise

TokenSource = Callable[[Deadline], Optional[str]]


class _Credentials(NamedTuple):
    """Who one request is from: the config's headers, and the token of a login."""

    headers: dict[str, str]
    token: str | None


class _While(Deadline):
    """Allows waiting for as long as a condition holds."""

    def __init__(self, condition: Callable[[], bool]) -> None:
        super().__init__(cancel=Event())  # given an event, a transport calls `check` often
        self._condition = condition

    def check(self) -> None:
        if not self._condition():
            raise RunCancelled("nobody is waiting")


def _is_stream(response: Response) -> bool:
    return (response.header("content-type") or "").lower().startswith(_EVENTS)


def _text(response: Response) -> str:
    return read_body(response, MAX_MESSAGE_BYTES).decode(errors="replace")


class _HttpChannel(RpcChannel):
    """Each message is a POST on a thread of its own, since the reply may come by another way."""

    def __init__(self, endpoint: Endpoint, token_source: TokenSource) -> None:
        self._url, self._headers = endpoint
        self._token_source = token_source
        self._latest = _Credentials({}, None)
        # A server may quote the token in an error or a result, which the model would read.
        self._secrets = Redactor()
        self._session: str | None = None
        # A login must know where the server really is. Asking DNS again later would let a public
        # server pass for a private one. Behind a proxy we cannot tell, so it counts as public.
        self._addresses: set[str] = set()
        is_direct = proxy_for(parse_url(self._url).origin) is None
        self._transport = StdlibTransport(check_address=self._addresses.add if is_direct else None)
        super().__init__()

    def _credentials(self, deadline: Deadline) -> _Credentials:
        headers = {}
        for name, value in self._headers.items():
            headers[name] = value if isinstance(value, str) else value()
            refuse_awaitable(headers[name], f"the function for header {name!r}")
        token = self._token_source(deadline)
        if token:
            headers["Authorization"] = f"Bearer {token}"
        self._secrets.learn(headers)
        credentials = self._latest = _Credentials(headers, token)
        return credentials

    def receive_text(self, text: str, sent: SentRequest | None = None) -> bool:
        return super().receive_text(self._secrets.redact(text), sent)

    def _open(
        self,
        method: str,
        credentials: _Credentials,
        headers: dict[str, str],
        body: list[bytes],
        deadline: Deadline,
    ) -> tuple[Response, str]:
        ours = {"MCP-Protocol-Version": self.version, "Mcp-Session-Id": self._session}
        headers = {**credentials.headers, **{k: v for k, v in ours.items() if v}, **headers}
        response, url = follow(
            self._transport, method, self._url, headers, body, deadline, _FOREVER
        )
        if response.status >= 300:
            with closing(response):
                raise self._failure(response, credentials)
        return response, url

    def _failure(self, response: Response, credentials: _Credentials) -> McpError:
        status = response.status
        challenge = bearer_challenge(
            self._secrets.redact(response.header("www-authenticate") or "")
        )
        if status == 401 or (status == 403 and challenge.get("error") == "insufficient_scope"):
            addresses = list(self._addresses)
            is_private = bool(addresses) and not any(map(is_public, addresses))
            return Unauthorized(status, challenge, credentials.token, is_private)
        body = self._secrets.redact(_text(response))
        # The specification says 404, but servers that follow the SDKs' examples say 400.
        if self._session and (status == 404 or (status == 400 and "session" in body.lower())):
            return SessionExpired("the server has forgotten the session")
        try:
            error = refusal(decode(body, MAX_DEPTH)["error"])
        except (ValueError, LookupError, TypeError, AttributeError):
            error = Refused(f"the server answered HTTP {status}")
        error.status = status
        return error

    def _post(
        self,
        message: JSONObject,
        credentials: _Credentials,
        mirrored: dict[str, str],
        deadline: Deadline,
    ) -> Response:
        headers = {"Content-Type": "application/json", "Accept": f"application/json, {_EVENTS}"}
        if self.version == STATELESS:
            headers |= routing_headers(message) | mirrored
        return self._open("POST", credentials, headers, [encode_bytes(message)], deadline)[0]

    def _get(
        self, cursor: Cursor, credentials: _Credentials, deadline: Deadline
    ) -> tuple[Response, str]:
        resume = {"Last-Event-ID": cursor.last_id} if cursor.last_id else {}
        response, url = self._open("GET", credentials, {"Accept": _EVENTS, **resume}, [], deadline)
        if not _is_stream(response):
            response.close()
            raise McpError("the URL does not serve MCP: its reply is not an event stream")
        return response, url

    def _send(self, message: JSONObject) -> None:
        background(self._post_notice, message)

    def _post_notice(self, message: JSONObject) -> None:
        deadline = Deadline(_NOTICE_MS)
        try:
            self._post(message, self._credentials(deadline), {}, deadline).close()
        except Exception as error:  # perhaps from a header function; no caller is here to take it
            logger().debug("a message to an MCP server was lost: %s", type(error).__name__)

    def _send_request(
        self, message: JSONObject, sent: SentRequest, headers: dict[str, str], deadline: Deadline
    ) -> None:
        # The credentials are fetched on the caller's thread, which a header function or a token
        # store may need for its own state.
        background(self._post_request, message, sent, self._credentials(deadline), headers)

    def _post_request(
        self,
        message: JSONObject,
        sent: SentRequest,
        credentials: _Credentials,
        headers: dict[str, str],
    ) -> None:
        deadline = _While(lambda: self.alive and self.is_open(sent))
        try:
            with closing(self._post(message, credentials, headers, deadline)) as response:
                self._read_reply(response, sent, credentials, deadline)
        except SessionExpired as error:
            self.ended = str(error)  # set first, so that the caller's retry opens a new channel
            self.fail(sent, error)
        except McpError as error:
            self.fail(sent, error)
        except ToolnexusError as error:
            self.fail(sent, Broken(self.ended or str(error)))

    def _read_reply(
        self, response: Response, sent: SentRequest, credentials: _Credentials, deadline: Deadline
    ) -> None:
        """Read what the reply to a POST holds for its request, if anything."""

    def finish_handshake(self, deadline: Deadline) -> None:
        # It must arrive before the next request, so this one is waited for.
        message = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        self._post(message, self._credentials(deadline), {}, deadline).close()

    def _shut_down(self) -> None:
        if self._session is not None:
            # The program may be ending, with its token store closed, so nothing new is fetched.
            with suppress(ToolnexusError):
                self._open("DELETE", self._latest, {}, [], Deadline(_COURTESY_MS))[0].close()
            self._session = None
        self._transport.close()


class StreamableChannel(_HttpChannel):
    """2025-03-26 and later: the reply to each POST is one message, or a stream of them."""

    def _read_reply(
        self, response: Response, sent: SentRequest, credentials: _Credentials, deadline: Deadline
    ) -> None:
        if sent.method == "initialize":
            self._session = response.header("mcp-session-id")
        if _is_stream(response):
            self._read_stream(response, sent, credentials, deadline)
        else:
            self.receive_text(_text(response))
            if self.is_open(sent):
                raise Refused(f"the server answered HTTP {response.status}, but not in MCP")

    def _read_stream(
        self,
        response: Response,
        sent: SentRequest | None,
        credentials: _Credentials,
        deadline: Deadline,
    ) -> None:
        """Read until the request has its reply. A broken stream is resumed, never sent again."""
        cursor = Cursor()
        while True:
            with closing(response), suppress(NetworkError):
                for _, data in read_events(response.blocks(), MAX_MESSAGE_BYTES, cursor):
                    self.receive_text(data, sent)
                    if sent and not self.is_open(sent):
                        return
            if sent and (self.version == STATELESS or not cursor.last_id):
                raise Broken("the server's stream ended before its reply")
            deadline.sleep((cursor.retry_ms or _RECONNECT_MS) / 1000)
            try:
                # The stream that belongs to no request outlives the token that opened it.
                response = self._get(cursor, credentials if sent else self._latest, deadline)[0]
            except McpError as error:
                # Even a lost session or token is no reason to send it again: it did arrive.
                raise Broken(f"the server's stream broke and cannot be resumed: {error}") from None

    def finish_handshake(self, deadline: Deadline) -> None:
        super().finish_handshake(deadline)
        if self._session is not None:
            listening = Event()
            background(self._listen, listening)
            listening.wait(_COURTESY_MS / 1000)

    def _listen(self, listening: Event) -> None:
        """Some servers send questions and notices on a stream of their own. Others have none."""
        deadline = _While(lambda: self.alive)
        with suppress(ToolnexusError):
            try:
                response = self._get(Cursor(), self._latest, deadline)[0]
            finally:
                listening.set()
            self._read_stream(response, None, self._latest, deadline)

    def _cancel(self, sent: SentRequest) -> None:
        if self.version != STATELESS:  # in which closing the request's stream cancels it
            super()._cancel(sent)


class SseChannel(_HttpChannel):
    """2024-11-05: everything from the server comes on one stream, which says where to POST."""

    def connect(self, deadline: Deadline) -> None:
        # Waiting for the stream's first event is like waiting for a reply, so it gets an inbox.
        opening = self._sent[0] = SentRequest(0, "endpoint")
        background(self._listen, opening, self._credentials(deadline))
        opening.wait(deadline)

    def _listen(self, opening: SentRequest, credentials: _Credentials) -> None:
        reason = "the server closed its stream"
        try:
            response, url = self._get(Cursor(), credentials, _While(lambda: self.alive))
            with closing(response):
                for name, data in read_events(response.blocks(), MAX_MESSAGE_BYTES):
                    if name != "endpoint":
                        self.receive_text(data)
                    elif same_origin(self._url, target := urljoin(url, data)):
                        self._url = target
                        self.receive({"id": opening.id})
                    else:
                        raise McpError("the server wants its messages sent to another origin")
        except (ToolnexusError, ValueError) as error:
            reason = str(error)
            if isinstance(error, Unauthorized):
                self.fail(opening, error)
        self.end(reason)
