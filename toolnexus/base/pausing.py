"""How a tool says "not yet", and what it needs from the host."""

from __future__ import annotations

import re

from .checks import check_kind
from .clock import CURRENT_CLOCK
from .errors import UsageError
from .types import JSONObject, Request, ToolResult

RELAY_KIND = "tool_call"  # the kind of a request that the host itself run some calls
_LOGIN_PROMPT = "Authorization required to continue"


def pending(
    *,
    kind: str,
    prompt: str,
    id: str | None = None,
    url: str | None = None,
    data: JSONObject | None = None,
    expiresAt: str | None = None,
) -> ToolResult:
    """Make a result that pauses the call until the host answers the request in it.

    The tool then runs again from its top, so return this before any side effect.

    Args:
        kind, prompt, url, data, expiresAt: The fields of the `Request`.
        id: The request's id. By default a random one, from the client's clock.

    Returns:
        A result for a tool, or for a tool hook, to return.

    Raises:
        UsageError: A field has the wrong type, or a login's link is not http or https.
    """
    request = Request(id or CURRENT_CLOCK.get().request_id(), kind, prompt, url, data, expiresAt)
    _check_login_link(request)
    return ToolResult(f"{prompt}\n{url}" if url else prompt, True, {"pending": request})


def auth_required(url: str, prompt: str = _LOGIN_PROMPT) -> ToolResult:
    """Make a result that pauses the call until the user has logged in.

    Args:
        url: Where the user logs in.
        prompt: What to tell the user.

    Returns:
        What `pending` returns, with the kind "authorization".

    Raises:
        UsageError: The link is not http or https.
    """
    return pending(kind="authorization", prompt=prompt or _LOGIN_PROMPT, url=url)


def pending_of(result: ToolResult) -> Request | None:
    """Find the request that a result pauses on.

    Args:
        result: Any tool's result.

    Returns:
        The request, or None if the result is final.

    Raises:
        UsageError: `metadata["pending"]` is not a valid request.
    """
    request = result.metadata.get("pending") if result.metadata else None
    if request is None:
        return None
    if isinstance(request, dict):
        request = Request.from_dict(request)
    check_kind(request, Request, "metadata['pending'] must be a Request")
    _check_login_link(request)
    return request


def _check_login_link(request: Request) -> None:
    """Hosts show this link to be clicked, and a "javascript:" one would run in their page.

    `Request` itself does not check, since a stored run must open whatever link it holds.
    """
    link = request.url if request.kind == "authorization" else None
    if link and not re.match(r"https?://[^\s/]", link, re.IGNORECASE):
        raise UsageError("a login link must be a whole URL that starts with https:// or http://")
