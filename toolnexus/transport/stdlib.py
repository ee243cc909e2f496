"""The default transport: http.client's parser over a pool of kept-alive connections."""

from __future__ import annotations

import os
import socket
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import Callable

from ..clock import Deadline
from ..errors import NetworkError, ToolnexusError
from .connection import Address, Channel, Connection
from .environment import proxy_for, tls_context
from .waiting import BLOCK_BYTES, CLOSE_GRACE, broke, went_silent
from .wire import Origin, Url, check_method, encode_head, parse_url, request_headers

_MAX_IDLE = 100
_MAX_IDLE_SECONDS = 60  # routers forget a quiet connection without telling either end
_FAILURES = (OSError, HTTPException, ValueError)


class StdlibTransport:
    """Safe to share between threads and across a fork. It starts no thread.

    `check_address` sees every IP address of a host before any is connected to, and raises to
    refuse it. `ssl_context` replaces the default one, for a client certificate, say.
    """

    def __init__(
        self,
        *,
        ssl_context: ssl.SSLContext | None = None,
        check_address: Callable[[str], object] | None = None,
    ) -> None:
        self._ssl_context = ssl_context
        self._check_address = check_address
        self._pool = _Pool()

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Sequence[bytes | bytearray],
        deadline: Deadline,
        read_timeout: float,
    ) -> _Response:
        check_method(method)
        place = parse_url(url)
        fields = request_headers(place, headers)
        deadline.check()
        connection = self._pool.take(place.origin) or self._open(place, deadline, read_timeout)
        channel = connection.channel
        channel.deadline, channel.silence = deadline, read_timeout
        try:
            reply = _exchange(connection, method, place, fields, body)
        except BaseException as error:
            raise _abandon(channel, place.origin, error) from None
        return _Response(reply, connection, self._pool)

    def _open(self, url: Url, deadline: Deadline, read_timeout: float) -> Connection:
        origin = url.origin
        proxy = proxy_for(origin)
        hop = proxy.origin if proxy else origin
        addresses = _resolve(hop)
        if self._check_address:
            for address in _resolve(origin) if proxy else addresses:
                self._check_address(address[4][0])
        channel = Channel(deadline, read_timeout)
        connection = Connection(origin, channel)
        try:
            channel.connect(addresses)
            if origin.scheme == "http":
                connection.forwarder = proxy
                return connection
            if proxy:
                _tunnel(connection, proxy)
            hop = origin
            channel.start_tls(self._ssl_context or tls_context(), origin.host)
        except BaseException as error:
            raise _abandon(channel, hop, error) from None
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
        raise broke(origin.address, error) from None


def _proxy_headers(proxy: Url) -> dict[str, str]:
    return {"Proxy-Authorization": proxy.credentials} if proxy.credentials else {}


def _tunnel(connection: Connection, proxy: Url) -> None:
    address = connection.origin.address
    head = encode_head("CONNECT", address, {"Host": address, **_proxy_headers(proxy)})
    connection.channel.send(head)
    status = connection.read_head("CONNECT").status
    if not 200 <= status < 300:
        raise NetworkError(f"the proxy {proxy.authority} refused to reach {address}: HTTP {status}")


def _exchange(
    connection: Connection,
    method: str,
    url: Url,
    fields: dict[str, str],
    body: Sequence[bytes | bytearray],
) -> HTTPResponse:
    target, size = url.target, sum(map(len, body))
    if "host" not in map(str.lower, fields):
        fields = {"Host": url.authority, **fields}
    if size or method not in ("GET", "HEAD"):
        fields["Content-Length"] = str(size)
    if connection.forwarder:
        target = url.absolute()
        fields.update(_proxy_headers(connection.forwarder))
    try:
        for packet in _packets([encode_head(method, target, fields), *body]):
            connection.channel.send(packet)
    except (ConnectionError, ssl.SSLEOFError):
        # A server may refuse a long body and hang up. Its reply says why.
        reply = connection.read_head(method)
        reply.will_close = True
        return reply
    return connection.read_head(method)


def _packets(pieces: Sequence[bytes | bytearray]) -> Iterator[bytes | bytearray]:
    """Small pieces joined, to save system calls; large ones as they are, to save copying."""
    packet = bytearray()
    for piece in pieces:
        if packet and len(packet) + len(piece) > BLOCK_BYTES:
            yield packet
            packet = bytearray()
        if len(piece) > BLOCK_BYTES:
            yield piece
        else:
            packet += piece
    if packet:
        yield packet


def _abandon(channel: Channel, peer: Origin, error: BaseException) -> BaseException:
    """Hang up, and give the error to raise."""
    channel.hang_up()
    if isinstance(error, ToolnexusError) or not isinstance(error, _FAILURES):
        return error
    if isinstance(error, TimeoutError) and not error.args:
        return went_silent(peer.address, channel.silence)
    return broke(peer.address, error)


class _Pool:
    """Idle connections, oldest first. `list.remove` is the claim, so a fork can copy no lock."""

    def __init__(self) -> None:
        self._idle: list[Connection] = []

    def take(self, origin: Origin) -> Connection | None:
        for connection in self._idle[::-1]:
            if connection.origin == origin and self._claim(connection):
                if (
                    connection.process == os.getpid()
                    and time.monotonic() - connection.idle_since < _MAX_IDLE_SECONDS
                    and connection.is_quiet()
                ):
                    return connection
                connection.channel.hang_up()
        return None

    def give(self, connection: Connection) -> None:
        connection.idle_since = time.monotonic()
        self._idle.append(connection)
        if len(self._idle) > _MAX_IDLE:
            self.trim(_MAX_IDLE)

    def trim(self, keep: int) -> None:
        for connection in self._idle[::-1][keep:]:
            if self._claim(connection):
                connection.channel.hang_up()

    def _claim(self, connection: Connection) -> bool:
        try:
            self._idle.remove(connection)
        except ValueError:
            return False
        return True


class _Response:
    def __init__(self, reply: HTTPResponse, connection: Connection, pool: _Pool) -> None:
        self.status = reply.status
        self._reply = reply
        self._connection: Connection | None = connection  # until the body ends
        self._pool = pool
        self._ended = False

    def header(self, name: str) -> str | None:
        return self._reply.headers.get(name)

    def blocks(self) -> Iterator[bytes]:
        while block := self._read():
            yield block

    def _read(self) -> bytes:
        connection, reply = self._connection, self._reply
        if connection is None:
            if self._ended:
                return b""
            raise NetworkError("the reply was closed before its end")
        try:
            block = _next_block(reply, connection)
        except BaseException as error:
            self._connection = None
            raise _abandon(connection.channel, connection.origin, error) from None
        if not block or reply.length == 0:
            self._connection, self._ended = None, True
            if reply.will_close:
                connection.channel.hang_up()
            else:
                self._pool.give(connection)
        return block

    def close(self) -> None:
        connection = self._connection
        if connection is None:
            return
        try:
            if not self._reply.will_close and (self._reply.length or 0) <= BLOCK_BYTES:
                cancel = connection.channel.deadline.cancel
                connection.channel.deadline = Deadline(CLOSE_GRACE * 1000, cancel)
                with suppress(ToolnexusError):
                    while self._read():
                        pass
        finally:
            if self._connection:
                self._connection = None
                connection.channel.hang_up()


def _next_block(reply: HTTPResponse, connection: Connection) -> bytes:
    """Some of the body, or nothing at its end. It waits only when it has nothing to give."""
    if reply.length == 0:
        return b""
    if reply.chunked:
        # read1() gives one chunk a call, which is slow for many tiny ones, and read() waits until
        # it has all that was asked. Framing takes at most five of every six bytes, so this much
        # of the body has arrived already.
        arrived = len(connection.peek()) // 6 - 2
        if arrived > max(256, reply.chunk_left or 0):
            return reply.read(arrived)
    block = reply.read1(BLOCK_BYTES)
    if not block and reply.length:
        raise IncompleteRead(b"")
    return block
