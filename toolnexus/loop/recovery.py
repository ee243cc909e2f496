"""`stop_recovery`: answer a bad reply with one fixed message, and ask again."""

from __future__ import annotations

from ..base.types import Reply
from ..run import transcript
from ..run.record import Run
from .scope import Scope

# How often each may be tried in one run, and its message. The ports fix both.
_REMEDIES = {
    "malformed": (
        1,
        "Your previous tool call could not be used: its arguments were not a valid JSON object. "
        "Call the tool again with arguments that are a single valid JSON object matching its "
        "input schema.",
    ),
    "truncated": (
        3,
        "Your previous response was cut off at the output token limit. Continue exactly where it "
        "stopped, without repeating anything.",
    ),
    "empty": (1, "Your previous response contained no answer. Continue and give your answer."),
}


def retry_bad_reply(run: Run, scope: Scope, reply: Reply) -> bool:
    """If the reply is bad, and may be asked for again, add the message that does so.

    Returns whether it did. Only a reply that was cut short is kept, since the next goes on from it.
    """
    flaw = _flaw(reply)
    # After such a refusal, the model would be asked about the note that replaced the prompt.
    if flaw is None or (
        reply.finish_reason == "content_filter" and scope.model.dialect.keeps_refusing
    ):
        return False
    budget, message = _REMEDIES[flaw]
    used = run["recoveries"].get(flaw, 0)
    if used == budget:
        return False
    run["recoveries"][flaw] = used + 1
    if flaw == "truncated":
        transcript.add_reply(run, reply, {})
    transcript.add_user_texts(run, [message], scope.model.dialect)
    return True


def _flaw(reply: Reply) -> str | None:
    if reply.calls:
        return "malformed" if any(call.fault for call in reply.calls) else None
    if reply.finish_reason == "length":
        return "truncated"
    return None if reply.text.strip() or reply.finish_reason == "pause_turn" else "empty"
