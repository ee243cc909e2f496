"""How a tool says "not yet", and how a host words its answer."""

from __future__ import annotations

import re

from .checks import refuse_awaitable
from .clock import CURRENT_CLOCK
from .errors import UsageError, cannot_resume
from .types import Answer, JSONObject, Request, ToolResult, WaitFor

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
    if not isinstance(request, Request):
        raise UsageError(f"metadata['pending'] must be a Request, not {type(request).__name__}")
    _check_login_link(request)
    return request


def _check_login_link(request: Request) -> None:
    """Hosts show this link to be clicked, and a "javascript:" one would run in their page.

    `Request` itself does not check, since a stored run must open whatever link it holds.
    """
    link = request.url if request.kind == "authorization" else None
    if link and not re.match(r"https?://[^\s/]", link, re.IGNORECASE):
        raise UsageError("a login link must be a whole URL that starts with https:// or http://")


def answer_output(id: str, output: str) -> Answer:
    """Make an answer that carries text, as `data["output"]`.

    Args:
        id: The request's id.
        output: The text. Unlike most of an answer's data, it is stored.

    Returns:
        An answer with `ok=True`.

    Raises:
        UsageError: The id is empty, or the output is not a str.
    """
    if not isinstance(output, str):
        raise UsageError(f"output must be a str, not {type(output).__name__}")
    return _answer(id, True, data={"output": output})


def answer_declined(id: str, reason: str = "declined") -> Answer:
    """Make an answer that refuses a request.

    Args:
        id: The request's id.
        reason: For the host's own use, and for an MCP server. The model is not told.

    Returns:
        An answer with `ok=False`.

    Raises:
        UsageError: The id is empty.
    """
    return _answer(id, False, reason=reason)


def _answer(id: str, ok: bool, data: JSONObject | None = None, reason: str | None = None) -> Answer:
    if not id:
        raise UsageError("an answer needs the id of its request")
    return Answer(id, ok, data, reason)


def as_answer(given: object, source: str) -> Answer:
    """An `Answer` or its wire form, checked. `source` names it in the error."""
    if isinstance(given, Answer):
        given = given.to_dict()  # checked again, since a field may have been set after it was made
    if not isinstance(given, dict):
        raise UsageError(f"{source} must be an Answer, not {type(given).__name__}")
    return Answer.from_dict(given)


def check_echo(answer: Answer, request_id: str) -> None:
    """Refuse an answer that is for another request (WAIT-11)."""
    if answer.id != request_id:
        raise cannot_resume(
            f'answer id "{answer.id}" does not echo the pending request id "{request_id}"'
        )


def ask_host(wait_for: WaitFor, request: Request) -> Answer:
    """Wait for the host's answer to a request. No answer at all is a refusal (WAIT-4)."""
    request_id = request.id
    given = wait_for(request)
    refuse_awaitable(given, "wait_for")
    if given is None:
        return Answer(request_id, False)
    answer = as_answer(given, "what wait_for returns")
    check_echo(answer, request_id)
    return answer
