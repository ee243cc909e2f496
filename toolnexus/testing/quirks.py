"""What one provider of the style "openai" refuses, though OpenAI itself takes it.

The words are those that the providers' users have reported.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..base.types import JSONObject, Message
from .rules import blocks_of, calls_of, messages_of


def _mistral(body: JSONObject) -> Iterator[str]:
    for before, message in _with_earlier_role(body):
        if (before, message.get("role")) == ("tool", "user"):
            yield "Unexpected role 'user' after role 'tool'"
        if message.get("role") == "assistant" and not (message.get("content") or calls_of(message)):
            yield "Assistant message must have either content or tool_calls, but not none."
        for id, _ in calls_of(message):
            if not re.fullmatch("[a-zA-Z0-9]{9}", str(id)):
                yield f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."


def _gemini(body: JSONObject) -> Iterator[str]:
    is_unsigned = False  # Only the calls since the last prompt are checked.
    for before, message in _with_earlier_role(body):
        calls = message.get("tool_calls")
        if calls and before not in ("user", "tool"):
            yield "Please ensure that function call turn comes immediately after a user turn."
        if not calls and any(block.get("text") == "" for block in blocks_of(message)):
            yield "Unable to submit request because it must have a text parameter."
        if message.get("role") == "user":
            is_unsigned = False
        elif calls and not calls[0].get("extra_content"):
            is_unsigned = True
    if is_unsigned:
        yield "Function call is missing a thought_signature in functionCall parts."


def _deepseek(body: JSONObject) -> Iterator[str]:
    for index, (before, message) in enumerate(_with_earlier_role(body)):
        for block in blocks_of(message):
            if block.get("type") != "text":
                yield f"messages[{index}]: unknown variant `{block.get('type')}`, expected `text`"
        if before == message.get("role") and before in ("user", "assistant"):
            yield "The model does not support successive user or assistant messages."
        if message.get("tool_calls") and not message.get("reasoning_content"):
            yield "The `reasoning_content` in the thinking mode must be passed back to the API."


def _with_earlier_role(body: JSONObject) -> Iterator[tuple[object, Message]]:
    messages = messages_of(body)
    return zip([None, *(message.get("role") for message in messages)], messages)


QUIRKS = {"mistral": _mistral, "gemini": _gemini, "deepseek": _deepseek}
