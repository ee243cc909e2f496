"""Sockets on which every wait is bounded, in the shape that http.client reads, and their pool."""

from __future__ import annotations

import io
import os
import selectors
import socket
import ssl
import time
import weakref
from collections.abc import Iterator, Sequence
from http.client import HTTPException, HTTPResponse, IncompleteRead
from itertools import groupby
from typing import TYPE_CHECKING, Any, Callable, TypeVar, cast

from ..base.clock import Deadline
from ..base.errors import ToolnexusError, ignoring, interruption_in, is_interruption
from .waiting import BLOCK_BYTES, Silence, broke, next_slice, went_silent
from .wire import Origin, Url, encode_head

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

T = TypeVar("T")
Address = tuple[Any, ...]  # one row of getaddrinfo

_ATTEMPT_SECONDS = 3.0  # for an address that has others behind it, such as a dead IPv6 route
_MAX_IDLE = 100
_MAX_IDLE_SECONDS = 60  # routers forget a quiet connection without telling either end
_FAILURES = (OSError, HTTPException, ValueError)

_SOCKETS: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_inherited() -> None:
    """Close, in a forked child, the parent's sockets.

    Under gevent a greenlet that is reading goes on in the child, and would take the parent's bytes.
    """
    for sock in list(_SOCKETS):
        sock.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited)


class BoundedSocket(io.RawIOBase):
    """A socket that never blocks for longer than the current request allows.

    Attributes:
        deadline: Ends any wait when the run times out or is cancelled.
        silence: For how many seconds one wait may last. With 0, a read takes only what has arrived.
        at_end: The last read found that the server has hung up.
        hang_up: Closes the socket. It waits for nothing, and may be called twice.
    """

    closed = False  # a buffered reader asks before every read, and a plain attribute is quickest

    def __init__(self, deadline: Deadline, silence: float) -> None:
        self.deadline = deadline
        self.silence = silence
        self.at_end = False
        self.hang_up: Callable[[], object] = lambda: None

    def connect(self, addresses: Sequence[Address]) -> None:
        """Connect to the first of the addresses that answers, or raise the last one's error."""
        for address in addresses[:-1]:
            with ignoring(OSError):
                return self._connect(address, min(self.silence, _ATTEMPT_SECONDS))
            self.deadline.check()
        return self._connect(addresses[-1], self.silence)

    def _connect(self, address: Address, seconds: float) -> None:
        sock = self._own(socket.socket(*address[:3]))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A model may think for minutes, longer than a router remembers a quiet connection.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        with ignoring(AttributeError, OSError):  # not every system has this option
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _MAX_IDLE_SECONDS)
        sock.setblocking(False)
        try:
            sock.connect(address[4])
        except BlockingIOError:
            end = time.monotonic() + seconds
            with selectors.DefaultSelector() as selector:
                selector.register(sock, selectors.EVENT_WRITE)
                while not selector.select(next_slice(self.deadline, end - time.monotonic())):
                    pass
            if code := sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(code, os.strerror(code)) from None

    def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        """Do the handshake, and check that the certificate is the host's."""
        name = host.rstrip(".")
        sock = context.wrap_socket(self._sock, server_hostname=name, do_handshake_on_connect=False)
        self._own(sock)
        self._patiently(sock.do_handshake)

    def _own(self, sock: socket.socket) -> socket.socket:
        self.hang_up()
        self._sock = sock
        # A finalizer closes a dropped socket. __del__ could run too late inside a reference
        # cycle, after the socket has given its ResourceWarning.
        self.hang_up = weakref.finalize(self, sock.close)
        _SOCKETS.add(sock)
        return sock

    def abandon(self, peer: Origin, error: BaseException) -> BaseException:
        """Hang up after a failure, and return the error to raise in its place."""
        self.hang_up()
        if isinstance(error, ToolnexusError) or not isinstance(error, _FAILURES):
            return error
        if interruption := interruption_in(error):  # http.client may have wrapped it.
            return interruption
        if isinstance(error, Silence):
            return went_silent(peer.address, self.silence)
        return broke(peer.address, error)

    def _patiently(self, operation: Callable[..., T], *arguments: object) -> T:
        """Do a blocking operation in short waits, looking at the deadline between them."""
        left, start = self.silence, time.monotonic()
        while True:
            seconds = next_slice(self.deadline, left)
            if seconds != self._sock.gettimeout():
                self._sock.settimeout(seconds)
            try:
                return operation(*arguments)
            except socket.timeout as error:
                # The end of a short wait has no errno. With one, the system gave up. A signal
                # handler's TimeoutError is of this class too, and must reach the host.
                if error.errno or is_interruption(error):
                    raise
                left = self.silence - (time.monotonic() - start)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int | None:
        if self.silence:
            count = self._patiently(self._sock.recv_into, buffer)
        else:
            self._sock.settimeout(0)
            try:
                count = self._sock.recv_into(buffer)
            except (BlockingIOError, ssl.SSLWantReadError):
                return None
        self.at_end = not count
        return count

    def readall(self) -> bytes:
        # http.client asks for this when a chunk's size is -1, and no limit would bound the read.
        raise HTTPException

    def send(self, data: bytes | bytearray) -> None:
        """Send all of the data."""
        sent = self._patiently(self._sock.send, data)
        while sent < len(data):
            # Released at once: while a view lives, its owner cannot grow a bytearray.
            with memoryview(data)[sent:] as rest:
                sent += self._patiently(self._sock.send, rest)


class _Reply(HTTPResponse):
    # The inherited finalizer has nothing to close here. But it runs Python code, and would discard
    # a Ctrl-C that arrived meanwhile. This one is a built-in that does nothing.
    __del__ = bool  # type: ignore[assignment]


class HttpConnection(io.BufferedReader):
    """A socket to one origin, with a buffer that lasts from one reply to the next.

    It stands in for the socket that `http.client.HTTPResponse` expects, and for that socket's file.
    """

    def __init__(self, origin: Origin, sock: BoundedSocket) -> None:
        super().__init__(sock, BLOCK_BYTES)
        self.origin = origin
        self.sock = sock
        self.proxy_headers: dict[str, str] | None = None  # set if a proxy is sent whole URLs
        self.process = os.getpid()
        self.idle_since = 0.0

    def exchange(
        self, method: str, url: Url, fields: dict[str, str], body: Sequence[bytes | bytearray]
    ) -> HTTPResponse:
        """Send a request whose `fields` have been checked, and read the head of its reply."""
        target, size = url.target, sum(map(len, body))
        if size or method not in ("GET", "HEAD"):
            fields["Content-Length"] = str(size)
        if self.proxy_headers is not None:
            target = url.absolute()
            fields.update(self.proxy_headers)
        pieces = [encode_head(method, target, fields), *body]
        try:
            for packet in _packets(pieces) if size > BLOCK_BYTES else [b"".join(pieces)]:
                self.sock.send(packet)
        except (ConnectionError, ssl.SSLEOFError):
            # A server may refuse a long body and hang up. Its reply says why.
            reply = self.read_head(method)
            reply.will_close = True
            return reply
        return self.read_head(method)

    def read_head(self, method: str) -> HTTPResponse:
        """Read a reply's status and headers, skipping any interim reply."""
        while True:
            reply = _Reply(cast(socket.socket, self), method=method)
            reply.begin()
            if self.sock.at_end:  # http.client takes a head that was cut for a whole one
                raise IncompleteRead(b"")
            if not 102 <= reply.status < 200:  # http.client skips 100, but not 103 Early Hints
                return reply

    def is_quiet(self) -> bool:
        """False if the server has hung up, or has sent bytes that answer no request."""
        self.sock.silence = 0
        with ignoring(OSError):
            return not self.peek() and not self.sock.at_end
        return False

    def makefile(self, mode: str) -> HttpConnection:
        return self

    # These do nothing. http.client flushes and closes its file after each reply, but only
    # `sock.hang_up` ends the connection. They are built-ins for the reason that `_Reply` gives.
    close = flush = bool  # type: ignore[assignment]


def _packets(pieces: Sequence[bytes | bytearray]) -> Iterator[bytes | bytearray]:
    """Small pieces joined, to save system calls; large ones as they are, to save copying."""
    for is_large, alike in groupby(pieces, lambda piece: len(piece) > BLOCK_BYTES):
        run = list(alike)
        yield from run if is_large else [b"".join(run)]


class Pool:
    """Idle connections, oldest first.

    It has no lock, because a fork could copy one while it is held. A thread owns a connection once
    its `list.remove` has succeeded, which can happen for only one thread.
    """

    def __init__(self) -> None:
        self._idle: list[HttpConnection] = []

    def take(self, origin: Origin) -> HttpConnection | None:
        """The newest idle connection to the origin that is still usable, if there is one."""
        for connection in self._idle[::-1]:
            if connection.origin == origin and self._claim(connection):
                if (
                    connection.process == os.getpid()
                    and time.monotonic() - connection.idle_since < _MAX_IDLE_SECONDS
                    and connection.is_quiet()
                ):
                    return connection
                connection.sock.hang_up()
        return None

    def give(self, connection: HttpConnection) -> None:
        """Keep a connection whose last reply has been read to its end."""
        connection.idle_since = time.monotonic()
        self._idle.append(connection)
        if len(self._idle) > _MAX_IDLE:
            self.trim(_MAX_IDLE)

    def trim(self, keep: int) -> None:
        """Close all idle connections but the newest `keep`."""
        for connection in self._idle[::-1][keep:]:
            if self._claim(connection):
                connection.sock.hang_up()

    def _claim(self, connection: HttpConnection) -> bool:
        try:
            self._idle.remove(connection)
        except ValueError:
            return False
        return True
