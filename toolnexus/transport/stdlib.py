"""The default transport: http.client's parser over a pool of kept-alive connections."""

from __future__ import annotations

import os
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from http.client import HTTPResponse, IncompleteRead
from typing import Callable

from ..base.clock import Deadline
from ..base.errors import ToolnexusError, is_interruption
from .connection import Address, BoundedSocket, HttpConnection, Pool
from .waiting import BLOCK_BYTES, CLOSE_GRACE, CONNECT_SECONDS, broke, closed_early
from .wire import Origin, Url, check_method, names_a_proxy, parse_url, request_headers


class StdlibTransport:
    """The default transport. It is safe to share between threads and across a fork.

    It starts no thread. Use it in a `with` block, or call `close`, to close its idle connections.

    Args:
        ssl_context: Replaces the default one, for instance to present a client certificate.
        check_address: Is given every IP address of a host before any is connected to. It raises to
            refuse the host.
    """

    def __init__(
        self,
        *,
        ssl_context: ssl.SSLContext | None = None,
        check_address: Callable[[str], object] | None = None,
    ) -> None:
        self._ssl_context = ssl_context
        self._check_address = check_address
        self._pool = Pool()
        self._last_headers: tuple[str, dict[str, str], dict[str, str]] = "", {}, {}

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Sequence[bytes | bytearray],
        deadline: Deadline,
        read_timeout: float,
    ) -> StdlibResponse:
        """Send one request, and return its reply once the head has arrived.

        `HttpTransport.request` describes `method`, `url`, `headers`, `body`, `deadline` and
        `read_timeout`, and the errors.
        """
        check_method(method)
        place = parse_url(url)
        last = self._last_headers  # A model is sent the same ones each time, so check them once.
        if last[0] != url or last[1] != headers:
            last = self._last_headers = url, dict(headers), request_headers(place, headers)
        fields = last[2].copy()
        try:
            deadline.check()
            connection = self._pool.take(place.origin) or self._open(place, deadline, read_timeout)
        except ToolnexusError as error:
            error.unsent = True
            raise
        sock = connection.sock
        sock.deadline, sock.silence = deadline, read_timeout
        try:
            reply = connection.exchange(method, place, fields, body)
        except BaseException as error:
            raise sock.abandon(place.origin, error) from None
        return StdlibResponse(reply, connection, self._pool)

    def _open(self, url: Url, deadline: Deadline, read_timeout: float) -> HttpConnection:
        origin, proxy = url.origin, None
        if names_a_proxy(origin):
            from .environment import proxy_for

            proxy = proxy_for(origin)
        hop = proxy.origin if proxy else origin
        addresses = _resolve(hop)
        if self._check_address:
            for address in _resolve(origin) if proxy else addresses:
                self._check_address(address[4][0])
        sock = BoundedSocket(deadline, min(read_timeout, CONNECT_SECONDS))
        connection = HttpConnection(origin, sock)
        try:
            sock.connect(addresses)
            if proxy:
                from .proxies import go_through

                go_through(proxy, connection)
            if origin.scheme == "https":
                from .certificates import tls_context

                hop = origin
                sock.start_tls(self._ssl_context or tls_context(), origin.host)
        except BaseException as error:
            raise sock.abandon(hop, error) from None
        return connection

    def close(self) -> None:
        """Close the idle connections. The transport can still be used."""
        self._pool.trim(0)

    def __enter__(self) -> StdlibTransport:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _resolve(origin: Origin) -> Sequence[Address]:
    try:
        # As bytes, or the idna codec is loaded for a name that is ASCII already.
        return socket.getaddrinfo(origin.host.encode(), origin.port, type=socket.SOCK_STREAM)
    except OSError as error:
        if is_interruption(error):
            raise
        raise broke(origin.address, error) from None


class StdlibResponse:
    """A `Response` whose connection goes back to the pool once its body has been read."""

    def __init__(self, reply: HTTPResponse, connection: HttpConnection, pool: Pool) -> None:
        self.status = reply.status
        self._reply = reply
        self._connection: HttpConnection | None = connection  # until the body ends
        self._pool = pool
        self._ended = False

    def header(self, name: str) -> str | None:
        return self._reply.headers.get(name)

    def blocks(self) -> Iterator[bytes]:
        blocks = iter(self._read, b"")
        # We ask for no compression, but a file store sends what it holds.
        if (self.header("content-encoding") or "").lower() in ("gzip", "x-gzip"):
            from .gunzip import gunzip

            return gunzip(blocks)
        return blocks

    def _read(self) -> bytes:
        connection, reply = self._connection, self._reply
        if connection is None:
            if self._ended:
                return b""
            raise closed_early()
        try:
            block = _next_block(reply, connection)
        except BaseException as error:
            self._connection = None
            raise connection.sock.abandon(connection.origin, error) from None
        if not block or reply.length == 0:
            self._connection, self._ended = None, True
            if reply.will_close:
                connection.sock.hang_up()
            else:
                self._pool.give(connection)
        return block

    def close(self) -> None:
        connection = self._connection
        if connection is None:
            return
        worth_keeping = not self._reply.will_close and (self._reply.length or 0) <= BLOCK_BYTES
        try:
            # After a fork, the rest of the body is the parent's to read.
            if worth_keeping and connection.process == os.getpid():
                connection.sock.deadline = Deadline(CLOSE_GRACE * 1000)
                with suppress(ToolnexusError):
                    while self._read():
                        pass
        finally:
            self.abandon()

    def abandon(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.sock.hang_up()


def _next_block(reply: HTTPResponse, connection: HttpConnection) -> bytes:
    """Some of the body, or nothing at its end. It waits only when it has nothing to give."""
    if reply.length == 0:
        return b""
    if reply.chunked:
        # read1() gives one chunk a call, which costs a stream of small events a seventh more CPU.
        # read() gives many, but waits until it has all that was asked, which would hold text back.
        # So it is asked only for what must be in the buffer: a chunk of one byte takes six with
        # its framing, which makes at least a sixth of the buffered bytes part of the body.
        arrived = len(connection.peek()) // 6 - 2
        if arrived > max(256, reply.chunk_left or 0):
            return reply.read(arrived)
    block = reply.read1(BLOCK_BYTES)
    if not block and reply.length:
        raise IncompleteRead(b"")
    return block
