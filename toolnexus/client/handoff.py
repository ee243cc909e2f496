"""The arguments of `run_with_answer` and `ask_with_answer`, checked, and the run that follows."""

from __future__ import annotations

from ..base.answering import check_echo
from ..base.errors import cannot_resume
from ..base.types import JSONObject, Message, Request, RunResult, as_answer
from ..durable.handoff import adopt
from ..durable.lifecycle import Lifecycle
from ..loop.scope import drain
from .arguments import read_history


def finish_halt(
    life: Lifecycle,
    history: list[Message] | None,
    conversation: str | None,
    pending: Request | JSONObject,
    given: object,
) -> RunResult:
    """Answer the request that a transcript is halted on, and go on from there."""
    request = pending if isinstance(pending, Request) else Request.from_dict(pending)
    answer = as_answer(given, "answer")
    check_echo(answer, request.id)
    if not history:
        raise cannot_resume("no transcript supplied")
    return drain(life.live(adopt, life, read_history(history), conversation, request, answer))
