"""Reading a reply's body within a limit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..base.errors import LimitExceeded

if TYPE_CHECKING:
    from .contract import Response


def limited(response: Response, limit: int, option: str = "") -> Iterator[bytes]:
    """A reply's body in pieces, refused as soon as it is known to be too large.

    Args:
        response: The reply. The caller still closes it.
        limit: The most bytes to accept.
        option: The setting that raises the limit, for the error's message.

    Raises:
        LimitExceeded: The body, or the length that its head declares, is over the limit.
    """
    declared, size = response.header("content-length") or "", 0
    # int() would raise on a number of thousands of digits, and float() does not.
    if declared.isdecimal() and float(declared) > limit:
        raise too_large("the reply", limit, option, response.status)
    for block in response.blocks():
        size += len(block)
        if size > limit:
            raise too_large("the reply", limit, option, response.status)
        yield block


def read_body(response: Response, limit: int, option: str = "") -> bytes:
    """A reply's whole body. The arguments and errors are those of `limited`."""
    return b"".join(limited(response, limit, option))


def too_large(what: str, limit: int, option: str, status: int = 0) -> LimitExceeded:
    """The error for something over a limit, naming the option that raises it if there is one."""
    message = f"{what} is larger than the limit of {limit} bytes"
    return LimitExceeded(f"{message} ({option})" if option else message, status)
