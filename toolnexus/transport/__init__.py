"""Bytes to and from an HTTP server. Nothing here knows what a model or a tool is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from ..clock import Deadline


class Response(Protocol):
    """A reply whose head has arrived. Always close it."""

    status: int

    def header(self, name: str) -> str | None: ...

    def blocks(self) -> Iterator[bytes]:
        """The body, as it arrives. A body cut short raises `NetworkError`."""

    def close(self) -> None:
        """Keep the connection for reuse if the body has ended; otherwise drop it. Never waits."""


class HttpTransport(Protocol):
    """Sends one request. It follows no redirect and repeats nothing that a server may have read.

    Only our own errors come out. Every wait is bounded by `deadline`, and silence by
    `read_timeout` seconds. One transport serves many threads, and survives a fork.
    """

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Sequence[bytes | bytearray],  # sent in order, so that a long one is never joined
        deadline: Deadline,
        read_timeout: float,
    ) -> Response: ...
