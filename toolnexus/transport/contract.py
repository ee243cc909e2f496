"""What every transport must do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from ..base.clock import Deadline


class Response(Protocol):
    """A reply whose head has arrived. Whoever asked for it must close it.

    A reply may also have an `abandon()` method, which hangs up without waiting for the network
    or for a lock. It is called in place of `close` when a stream is dropped, because that may
    happen inside the garbage collector, on any thread.

    Attributes:
        status: The HTTP status.
    """

    status: int

    def header(self, name: str) -> str | None:
        """The value of a header, whatever the case of its name, or None if there is none."""

    def blocks(self) -> Iterator[bytes]:
        """The body, in pieces as it arrives.

        Raises:
            NetworkError: The body was cut short, or the server went silent.
        """

    def close(self) -> None:
        """Keep the connection for reuse if the body ends within a moment; otherwise drop it."""


class HttpTransport(Protocol):
    """Carries HTTP requests. One transport serves many threads, and survives a fork."""

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Sequence[bytes | bytearray],
        deadline: Deadline,
        read_timeout: float,
    ) -> Response:
        """Send one request. Follow no redirect, and repeat nothing that a server may have read.

        Args:
            method: Such as "POST".
            url: An http or https URL.
            headers: The request's headers. The transport adds those that frame the body.
            body: Pieces to send in order, so that a long body never has to be joined.
            deadline: Bounds every wait, including those for the reply's body.
            read_timeout: For how many seconds the server may be silent.

        Returns:
            The reply, whatever its status, as soon as its head has arrived.

        Raises:
            UsageError: HTTP cannot carry the method, the URL or a header. Nothing was sent.
            NetworkError: The connection could not be made, went silent, or broke.
            RunTimeout: The deadline passed.
            RunCancelled: The deadline's `cancel` event was set.
        """
