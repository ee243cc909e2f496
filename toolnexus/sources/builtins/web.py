"""The webfetch tool, and the addresses that it may reach. Its docstring is what the model reads."""

from __future__ import annotations

from contextlib import closing
from typing import Literal

from ...base.errors import RunTimeout, UsageError
from ...base.types import ToolContext, ToolResult
from ..charset import text_of
from ..limits import capped
from .settings import Settings, deadline_for

MAX_PAGE_BYTES = 5 << 20


def check_public(address: str) -> None:
    """Refuse an IP address that is not on the public internet."""
    from ...transport.environment import is_public

    if not is_public(address):
        raise UsageError(f"{address} is not a public address, and allow_private_addresses is off")


def webfetch(
    settings: Settings,
    ctx: ToolContext,
    url: str,
    format: Literal["text", "markdown", "html"] = "markdown",
    timeout: float = 30,
) -> ToolResult:
    """Fetch a web page or other text with an HTTP GET.

    Args:
        url: An http or https URL.
        format: "markdown", the default, has a page's links; "text" has none; "html" is its source.
        timeout: How long it may take, in seconds; 30 if left out.
    """
    from ...transport import redirects
    from ...transport.bodies import read_body
    from ...transport.stdlib import StdlibTransport

    deadline = deadline_for(timeout * 1000, ctx)
    check = None if settings.allow_private_addresses else check_public
    try:
        with StdlibTransport(check_address=check) as transport:
            response, url = redirects.follow(transport, "GET", url, {}, (), deadline, timeout + 1)
            with closing(response):
                status, content_type = response.status, response.header("content-type") or ""
                if not 200 <= status < 300:
                    return ToolResult(f"HTTP {status}", True, {"status": status})
                body = read_body(response, MAX_PAGE_BYTES)
    except RunTimeout:
        raise ValueError(f"timed out after {deadline.timeout_ms}ms") from None
    text = _readable(body, content_type, url, format, settings.max_output_chars)
    return ToolResult(text, metadata={"status": status, "format": format})


def _readable(body: bytes, content_type: str, url: str, format: str, room: int) -> str:
    from . import page

    text = text_of([body], content_type)
    if "\0" in text:
        raise ValueError(f"the reply is not text ({content_type or 'no Content-Type'})")
    if format != "html" and (not content_type or "html" in content_type.lower()):
        text = page.as_text(text, room) if format == "text" else page.as_markdown(text, url, room)
    return capped(text, room)
