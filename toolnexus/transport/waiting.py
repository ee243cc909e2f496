"""How long a transport may wait for the network, and what it raises when that fails."""

from __future__ import annotations

import ssl
from http.client import HTTPException, IncompleteRead

from ..base.clock import Deadline
from ..base.errors import NetworkError

BLOCK_BYTES = 1 << 16
# A model may think for minutes before it replies, but a healthy host connects within seconds.
CONNECT_SECONDS = 10.0
# The end of a stream often trails its last event. Waiting for it is cheaper than a new handshake.
CLOSE_GRACE = 0.02
# An Event cannot be waited on together with a socket, so a wait is cut into slices.
_CANCEL_SLICE = 0.02
_PLAIN_SLICE = 1.0  # Windows delivers Ctrl-C only between socket calls


class Silence(OSError):
    """The server has said nothing for as long as it may."""


def next_slice(deadline: Deadline, silence_left: float) -> float:
    """How many seconds to block before looking at the deadline again.

    Args:
        deadline: The run's deadline.
        silence_left: For how many more seconds the server may be silent.

    Raises:
        Silence: That time is over.
        RunTimeout: The deadline passed.
        RunCancelled: The run was cancelled.
    """
    deadline.check()
    if silence_left <= 0:
        raise Silence
    longest = _PLAIN_SLICE if deadline.cancel is None else _CANCEL_SLICE
    remaining = deadline.remaining()
    if remaining is not None:
        longest = min(longest, max(remaining, 0.001))
    return min(longest, silence_left)


def went_silent(address: str, read_timeout: float) -> NetworkError:
    """The error for a server that said nothing for as long as it may."""
    return NetworkError(f"{address} timed out: it was silent for {read_timeout:g} s")


def closed_early() -> NetworkError:
    """The error for reading a body after its reply was closed."""
    return NetworkError("the reply was closed before its end")


def broke(address: str, cause: BaseException) -> NetworkError:
    """The error for a connection that failed. It quotes no URL, header or body."""
    if isinstance(cause, ssl.SSLCertVerificationError):
        reason = (
            f"its certificate was refused ({cause.verify_message}); "
            "to trust a private authority, name its file in SSL_CERT_FILE"
        )
    elif isinstance(cause, IncompleteRead):
        reason = "the reply was cut short"
    elif isinstance(cause, OSError):
        reason = cause.strerror or str(cause) or type(cause).__name__
    elif isinstance(cause, HTTPException):
        reason = f"the reply is not valid HTTP ({type(cause).__name__})"
    else:  # its text may quote a URL, or whatever the server sent
        reason = type(cause).__name__
    return NetworkError(f"the connection to {address} failed: {reason}")
