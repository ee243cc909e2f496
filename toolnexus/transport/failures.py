"""The errors of a connection that has failed, worded alike for every transport."""

from __future__ import annotations

import ssl
from http.client import HTTPException, IncompleteRead

from ..base.errors import NetworkError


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
