"""Following redirects, so that nothing meant for one origin reaches another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from urllib.parse import quote, urljoin

from ..base.clock import Deadline
from ..base.errors import ProviderError, UsageError
from .contract import HttpTransport, Response
from .wire import parse_url

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)


def follow(
    transport: HttpTransport,
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: Sequence[bytes | bytearray],
    deadline: Deadline,
    read_timeout: float,
    *,
    first: Response | None = None,
    statuses: Sequence[int] = _REDIRECTS,
) -> tuple[Response, str]:
    """Send a request and follow its redirects.

    The headers stop for good at the first change of origin.

    Args:
        transport: Sends each request. The next six arguments are those of its `request`.
        first: The reply to the request, if the caller has sent it already.
        statuses: The redirects to follow. Any other is returned as the reply.

    Returns:
        The last reply, which the caller closes, and its URL.

    Raises:
        ProviderError: A redirect is malformed, is one too many, or would carry a body or a method
            other than GET or HEAD to another origin.
    """
    for _ in range(MAX_REDIRECTS + 1):
        response = first or transport.request(method, url, headers, body, deadline, read_timeout)
        first, status, location = None, response.status, response.header("location")
        if status not in statuses or not location:
            return response, url
        response.close()
        old, url = parse_url(url).origin, _resolve(url, location, status)
        new = parse_url(url).origin
        if (status == 303 and method != "HEAD") or (status < 303 and method == "POST"):
            method, body = "GET", ()
            headers = {k: v for k, v in headers.items() if not k.lower().startswith("content-")}
        if new != old:
            if any(body) or method not in ("GET", "HEAD"):
                raise ProviderError(
                    f"HTTP {status} redirects this {method} to another origin, "
                    f"{new.scheme}://{new.address}; if you trust it, use its URL",
                    status,
                )
            headers = {}
            # A transport may add credentials of its own, as a requests.Session does.
            transport = getattr(transport, "anonymous", transport)
    raise ProviderError(f"gave up after {MAX_REDIRECTS} redirects", status)


def same_origin(a: str, b: str) -> bool:
    """Whether two URLs share scheme, host and port. One that cannot be requested shares none."""
    try:
        return parse_url(a).origin == parse_url(b).origin
    except UsageError:
        return False


def _resolve(url: str, location: str, status: int) -> str:
    try:
        # Headers are read as Latin-1, so this restores the bytes of a UTF-8 location.
        escaped = quote(location.strip(), safe="%/?#:@!$&'()*+,;=[]", encoding="latin-1")
        target = urljoin(url, escaped)
        parse_url(target)
    except ValueError as error:
        raise ProviderError(f"HTTP {status} has a bad Location: {error}", status) from None
    return target
