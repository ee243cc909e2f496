"""How a host words its answer to a request, and how it is asked for one."""

from __future__ import annotations

from .checks import check_kind, refuse_awaitable
from .errors import UsageError, cannot_resume
from .types import Answer, JSONObject, Request, WaitFor, as_answer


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
    check_kind(output, str, "output must be a str")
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
