"""A transport over a user's own `requests.Session`: client certificates, adapters, auth."""

from __future__ import annotations

import contextvars
import os
import queue
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from http.client import IncompleteRead
from http.cookiejar import DefaultCookiePolicy
from typing import Callable, Union

from ..base.checks import check_kind
from ..base.clock import Deadline
from ..base.errors import MissingExtra, ToolnexusError, ignoring, interruption_in
from ..base.threads import start_thread
from .certificates import ca_bundle
from .environment import is_loopback
from .waiting import (
    BLOCK_BYTES,
    CLOSE_GRACE,
    CONNECT_SECONDS,
    broke,
    closed_early,
    next_slice,
    went_silent,
)
from .wire import check_method, parse_url, request_headers

try:
    import requests
    import urllib3

    urllib3.HTTPResponse.shutdown  # noqa: B018 - new in 2.3; without it a read cannot be cancelled
except (ImportError, AttributeError):
    raise MissingExtra.named("requests", "requests 'urllib3>=2.3'") from None

_WRAPPERS = (requests.RequestException, urllib3.exceptions.HTTPError)
_NOT_CONNECTED = (urllib3.exceptions.ConnectTimeoutError, ssl.SSLCertVerificationError)
_FOREVER = float("inf")
_Outcome = queue.Queue[Union[requests.Response, BaseException]]


class RequestsTransport:
    """A transport that sends through a `requests.Session`, with its auth, adapters and hooks.

    Args:
        session: The session, which stays yours to close. Without one, the transport makes a plain
            session that keeps no cookies and ignores ~/.netrc.

    Raises:
        UsageError: `session` is something else.
    """

    def __init__(self, session: requests.Session | None = None) -> None:
        check_kind(session, requests.Session, "session must be a requests.Session", optional=True)
        self._owned = session is None
        self._session = _plain_session() if session is None else session
        self._process = os.getpid()
        self._abandoned: deque[requests.Response] = deque()

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Sequence[bytes | bytearray],
        deadline: Deadline,
        read_timeout: float,
    ) -> _Response:
        """Send one request, and return its reply once the head has arrived.

        `HttpTransport.request` describes `method`, `url`, `headers`, `body`, `deadline` and
        `read_timeout`, and the errors.
        """
        check_method(method)
        place = parse_url(url)
        if self._process != os.getpid():
            self._session.close()  # only empties its pools, whose sockets are the parent's
            self._process = os.getpid()
        with suppress(IndexError):
            while True:
                self._abandoned.pop().close()  # This gives its place in the pool back.
        # The deadline has an error of its own, so the socket's timeout comes a second after it.
        timeout = min(read_timeout, (deadline.remaining() or _FOREVER) + 1)
        fields = request_headers(place, headers)
        if fields.get("Host") == place.authority:
            del fields["Host"]  # left to the session, whose adapter may send the request elsewhere
        hooks = self._session.hooks["response"]
        send = partial(
            self._session.request,
            method,
            place.absolute(),
            headers=fields,
            data=b"".join(body),
            stream=True,
            timeout=(min(timeout, CONNECT_SECONDS), None if timeout == _FOREVER else timeout),
            allow_redirects=False,
            hooks={"response": [*([hooks] if callable(hooks) else hooks), _hide_redirect]},
            proxies={"no_proxy": place.origin.host} if is_loopback(place.origin.host) else None,
            verify=ca_bundle() if self._owned and place.origin.scheme == "https" else None,
        )
        return _Response(send, place.origin.address, deadline, read_timeout, self._abandoned)

    @cached_property
    def anonymous(self) -> RequestsTransport:
        """For a redirect to another origin: the same network, without the session's credentials."""
        if self._owned:
            return self
        session = _plain_session()
        for setting in ("verify", "proxies", "trust_env"):
            setattr(session, setting, getattr(self._session, setting))
        return RequestsTransport(session)

    def close(self) -> None:
        """Close the session's connections, unless the session is the caller's."""
        if self._owned:
            self._session.close()

    def __enter__(self) -> RequestsTransport:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _plain_session() -> requests.Session:
    session = requests.Session()
    session.auth = lambda request: request  # or ~/.netrc would replace our Authorization header
    session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=()))
    return session


def _hide_redirect(reply: requests.Response, **_: object) -> None:
    """Even when told not to follow one, requests reads a redirect's whole body, with no limit."""
    if "location" in reply.headers:
        vars(reply)["hidden_location"] = reply.headers.pop("location")


class _Response:
    """A `Response` over a streamed reply from requests. Making one sends the request."""

    def __init__(
        self,
        send: Callable[[], requests.Response],
        address: str,
        deadline: Deadline,
        read_timeout: float,
        abandoned: deque[requests.Response],
    ) -> None:
        self._address, self._deadline, self._read_timeout = address, deadline, read_timeout
        self._closed = threading.Event()
        self._ended = self._left = False
        self._abandoned = abandoned
        deadline.check()
        try:
            with self._our_errors():
                self._reply = self._start(send)
        except BaseException:
            self._closed.set()
            raise
        if (location := vars(self._reply).pop("hidden_location", None)) is not None:
            self._reply.headers["Location"] = location
        self.status: int = self._reply.status_code
        self._body = _body_of(self._reply)

    def _start(self, send: Callable[[], requests.Response]) -> requests.Response:
        """A session cannot be interrupted, so a run that may end early lends it a thread."""
        if self._deadline.cancel is None and self._deadline.remaining() is None:
            return send()
        outcome: _Outcome = queue.Queue()
        work = partial(contextvars.copy_context().run, self._send_and_watch, send, outcome)
        if not start_thread(work):
            return send()  # the socket's timeout still holds
        while True:
            try:
                reply = outcome.get(timeout=next_slice(self._deadline, _FOREVER))
            except queue.Empty:
                continue
            if isinstance(reply, BaseException):
                self._deadline.check()
                raise reply
            return reply

    def _send_and_watch(self, send: Callable[[], requests.Response], outcome: _Outcome) -> None:
        """On the lent thread: send, then break off the reply if the run ends while it is read."""
        try:
            reply = send()
        except BaseException as error:
            outcome.put(error)
            return
        outcome.put(reply)
        try:
            while not (self._left or self._closed.wait(next_slice(self._deadline, _FOREVER))):
                pass
        except ToolnexusError:
            # It may have ended just now, or come from an adapter that has no socket.
            with ignoring(AttributeError, OSError, RuntimeError, ValueError):
                reply.raw.shutdown()
        with suppress(queue.Empty):
            outcome.get_nowait()  # If nobody took the reply, the caller has given up on it.
            outcome.put(closed_early())
            reply.close()

    @contextmanager
    def _our_errors(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        except _WRAPPERS as error:
            self._deadline.check()
            cause: BaseException = error
            unsent = False
            while isinstance(cause, _WRAPPERS) and (inner := cause.__cause__ or cause.__context__):
                cause = inner
                unsent = unsent or isinstance(cause, _NOT_CONNECTED)
            if interruption := interruption_in(cause):  # urllib3 wraps a handler's errors too.
                raise interruption from None
            if isinstance(cause, socket.timeout):
                waited = min(self._read_timeout, round(time.monotonic() - began, 1))
                failure = went_silent(self._address, waited)
            else:
                failure = broke(self._address, cause)
            failure.unsent = unsent
            raise failure from None

    def header(self, name: str) -> str | None:
        return self._reply.headers.get(name)

    def blocks(self) -> Iterator[bytes]:
        while not self._ended:
            if self._left or self._closed.is_set():
                raise closed_early()
            try:
                self._deadline.check()
                with self._our_errors():
                    block = next(self._body, b"")
                if not block:
                    self._deadline.check()  # a socket that was shut down reads as an end
            except BaseException:
                self._drop()
                raise
            if block:
                yield block
            else:
                self._ended = True
                self._drop()

    def close(self) -> None:
        if self._left or self._closed.is_set():
            return
        try:
            sock = getattr(getattr(self._reply.raw, "connection", None), "sock", None)
            end = time.monotonic() + CLOSE_GRACE
            with ignoring(OSError, *_WRAPPERS):
                while sock and (left := end - time.monotonic()) > 0:
                    sock.settimeout(left)
                    # At the end of the body the connection goes back to the pool by itself.
                    if not next(self._body, b"") or not self._reply.raw.connection:
                        break
        finally:
            self._drop()

    def abandon(self) -> None:
        # Setting an Event and returning a connection to urllib3's pool both take a lock, which
        # the thread that the garbage collector has interrupted may hold. So only the socket is
        # closed here, and the transport's next request does the rest.
        self._left = True
        if self._reply.raw is not None:
            self._reply.raw.close()
        self._abandoned.append(self._reply)

    def _drop(self) -> None:
        self._closed.set()
        if self._reply.raw is not None:
            self._reply.close()


def _body_of(reply: requests.Response) -> Iterator[bytes]:
    raw = reply.raw
    if not isinstance(raw, urllib3.HTTPResponse) or raw.isclosed():
        # A hook has read it already, or it comes from an adapter with no network behind it.
        yield from reply.iter_content(BLOCK_BYTES)
        return
    # Unlike iter_content, read1 does not hold bytes back until it has a full block.
    yield from iter(partial(raw.read1, BLOCK_BYTES, decode_content=True), b"")
    framed = raw.chunked or raw.length_remaining is not None or "connection" in reply.headers
    if raw.version == 11 and not framed and not raw.tell():
        # No length and no body: the head was cut, and http.client took it for a whole one.
        raise urllib3.exceptions.ProtocolError from IncompleteRead(b"")
