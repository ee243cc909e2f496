"""The arguments that start or resume a run, checked, and made into plain JSON."""

from __future__ import annotations

import json
from typing import Literal

from ..base.checks import check_kind, check_names
from ..base.errors import UsageError
from ..base.jsontext import plain_json
from ..base.types import Answer, ContentPart, JSONObject, Message, Prompt, as_answer
from ..durable.lifecycle import Start
from ..loop.scope import Scope

IfPending = Literal["close", "refuse"]


def read_start(
    scope: Scope,
    prompt: Prompt,
    history: list[Message] | None,
    conversation: str | None,
    run_id: str | None,
    context: JSONObject | None,
    if_pending: IfPending = "close",
) -> Start:
    """What a lifecycle starts from, or a `UsageError`."""
    if not isinstance(prompt, str) and not (
        isinstance(prompt, (list, tuple)) and all(isinstance(p, ContentPart) for p in prompt)
    ):
        raise UsageError("prompt must be a str or a list of parts; messages go in history=")
    if run_id is not None and not (isinstance(run_id, str) and run_id):
        raise UsageError(f"run_id must be a str that is not empty, not {run_id!r}")
    check_names([if_pending], ("close", "refuse"), "if_pending")
    if scope.output:
        prompt = scope.output.asked_for(prompt)
    return Start(
        scope.model.dialect.user_message(prompt),
        None if history is None else read_history(history),
        conversation,
        run_id,
        None if context is None else _read_context(context),
        if_pending == "refuse",
    )


def read_answers(given: object, run_id: str | None) -> list[Answer]:
    """The arguments of `resume`, checked: one answer, a list of them, or none and a run's id."""
    items = given if isinstance(given, (list, tuple)) else [given]
    answers = [as_answer(item, "each answer") for item in items]
    if len({answer.id for answer in answers}) < len(answers):
        raise UsageError("two of the answers have the same id; give one for each request")
    check_kind(run_id, str, "run_id must be a str", optional=True)
    if not answers and run_id is None:
        raise UsageError("resume needs an answer, or the run_id of a stalled run")
    return answers


def read_history(history: object) -> list[Message]:
    """A copy of a transcript that the host has given."""
    if not isinstance(history, list) or not all(isinstance(message, dict) for message in history):
        raise UsageError("history must be a list of messages, such as an earlier result.messages")
    messages: list[Message] = plain_json(history)
    return messages


def _read_context(context: object) -> JSONObject:
    """Nothing is converted here: a user object that came back as its `str` would be a trap."""
    try:
        copy: JSONObject = json.loads(json.dumps(context, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"context must be JSON, so pass an id, not an object: {error}") from None
    check_kind(context, dict, "context must be a dict, as in {'user': 7}")
    return copy
