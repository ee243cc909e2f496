"""What may go into a request, checked alike for every transport. No I/O.

URLs and header values hold secrets, so no message here repeats one.
"""

from __future__ import annotations

import os
import re
from base64 import b64encode
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

from ..base.errors import UsageError
from ..base.version import VERSION

_PORTS = {"http": 80, "https": 443}
_DEFAULT_FIELDS = {
    "user-agent": ("User-Agent", f"toolnexus/{VERSION}"),
    "accept-encoding": ("Accept-Encoding", "identity"),
}
is_token = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
_is_host = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?|[0-9a-f.]*:[0-9a-f:.]+").fullmatch


class Origin(NamedTuple):
    """The scheme, host and port of a URL. Credentials must never pass from one to another."""

    scheme: str
    host: str  # ASCII and lower case; an IPv6 address has no brackets
    port: int

    @property
    def address(self) -> str:
        """The host and port, as they are written in a URL."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Url(NamedTuple):
    """A URL, in the pieces that a request needs."""

    origin: Origin
    authority: str  # the Host header
    target: str  # path and query, percent-encoded
    credentials: str | None  # "user:password@", as an Authorization header

    def absolute(self) -> str:
        """The URL without its credentials and fragment."""
        return f"{self.origin.scheme}://{self.authority}{self.target}"


@lru_cache(maxsize=64)
def parse_url(url: str) -> Url:
    """Check and split a URL.

    Raises:
        UsageError: It is not an http or https URL that can be requested.
    """
    # urlsplit would drop these without a word.
    if re.search(r"[\0-\x1f\x7f]", url.strip()):
        raise UsageError("the URL holds a line break or another control character")
    try:
        parts = urlsplit(url.strip())
        origin = _origin_of(parts)
        target = (parts.path or "/") + ("?" + parts.query if parts.query else "")
        target = quote(target, safe="%/?:@!$&'()*+,;=[]")
        authority = origin.address.removesuffix(f":{_PORTS[origin.scheme]}")
        return Url(origin, authority, target, _credentials_of(parts))
    except UsageError:
        raise
    except ValueError:
        raise UsageError("the URL is malformed: check its host and port") from None


def names_a_proxy(origin: Origin) -> bool:
    """Whether a variable that could name a proxy for the origin is set. Mostly none is."""
    names = (f"{origin.scheme}_proxy", "all_proxy")
    return any(name in os.environ or name.upper() in os.environ for name in names)


def _origin_of(parts: SplitResult) -> Origin:
    if parts.scheme not in _PORTS:
        raise UsageError("the URL must start with http:// or https://")
    host = parts.hostname or ""
    if not host.isascii():
        host = host.encode("idna").decode()
    # Browsers end the host at a backslash, so a person would read another host than we do.
    if not _is_host(host) or parts.port == 0 or "\\" in parts.netloc:
        raise ValueError
    return Origin(parts.scheme, host, parts.port or _PORTS[parts.scheme])


def _credentials_of(parts: SplitResult) -> str | None:
    if parts.username is None:
        return None
    pair = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return "Basic " + b64encode(pair).decode()


def check_method(method: str) -> None:
    """Raise `UsageError` unless the method is one word that HTTP allows."""
    if not isinstance(method, str) or not is_token(method):
        raise UsageError(f"method must be an HTTP method such as 'GET', not {method!r}")


def request_headers(url: Url, headers: Mapping[str, str]) -> dict[str, str]:
    """The headers to send. Of names that differ only in case, the last one counts."""
    fields = {"host": ("Host", url.authority), **_DEFAULT_FIELDS}
    if url.credentials:
        fields["authorization"] = ("Authorization", url.credentials)
    for name, value in headers.items():
        value = header_value(name, value)
        fields[name.lower()] = (name, value)
    # The body alone decides where the request ends.
    fields.pop("content-length", None)
    fields.pop("transfer-encoding", None)
    return dict(fields.values())


def header_value(name: str, value: str) -> str:
    """Check a header.

    Returns:
        The value without the white space around it, which a key read from a file often has.

    Raises:
        UsageError: The name or the value could break out of its line, or cannot be encoded.
    """
    if not isinstance(name, str) or not is_token(name):
        raise UsageError("a header's name may hold only letters, digits and '-': no ':' or space")
    if not isinstance(value, str):
        raise UsageError(f"header {name!r} must be a str, not {type(value).__name__}")
    value = value.strip()
    plain = value.isascii() and value.isprintable()
    if not plain and re.search(r"[^\t -~\xa0-\xff]", value):
        raise UsageError(
            f"header {name!r} holds a line break or another character that HTTP cannot carry"
        )
    return value


def encode_head(method: str, target: str, headers: Mapping[str, str]) -> bytes:
    """The request line and the headers, which must have been checked already."""
    lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
    return f"{method} {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1")
