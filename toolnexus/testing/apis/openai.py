"""OpenAI's Chat Completions API."""

from __future__ import annotations

from collections.abc import Iterator

from ...base.types import JSONObject
from ..model import COMPLETION_TOKENS, PROMPT_TOKENS, ScriptedReply
from ..rules import Round, blocks_of, call_faults, calls_of, messages_of

_TOKENS = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": COMPLETION_TOKENS}


def whole(reply: ScriptedReply, model: str) -> JSONObject:
    """A whole reply of the Chat Completions API."""
    message: JSONObject = {"role": "assistant", "content": None if reply.calls else reply.text}
    if reply.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for name, arguments, id in reply.calls
        ]
    reason = "tool_calls" if reply.calls else "stop"
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {**_TOKENS, "total_tokens": sum(_TOKENS.values())},
    }


def rounds(body: JSONObject) -> Iterator[Round]:
    """A message's results are the tool messages straight after it."""
    current: Round = [], []
    for message in messages_of(body):
        if message.get("role") == "tool":
            current[1].append(message.get("tool_call_id"))
        else:
            yield current
            current = [id for id, _ in calls_of(message)], []
    yield current


def faults(body: JSONObject) -> Iterator[str]:
    """Each reason for which this API alone would refuse a request."""
    if len(body.get("tools") or ()) > 128:
        yield "Invalid 'tools': array too long. Expected an array with maximum length 128."
    if "tool_choice" in body and not body.get("tools"):
        yield "'tool_choice' is only allowed when 'tools' are specified."
    for index, message in enumerate(messages_of(body)):
        if index and message.get("role") == "system":  # As many local servers' templates demand.
            yield "System message must be at the beginning."
        if message.get("content") is None and not message.get("tool_calls"):
            yield f"messages[{index}].content: expected a string, got null."
        if [] in (message.get("content"), message.get("tool_calls")):
            yield f"messages[{index}]: empty array. Expected an array with minimum length 1."
        if message.get("role") == "tool" and any(b["type"] != "text" for b in blocks_of(message)):
            yield f"messages[{index}]: only messages with role 'user' may hold an image."
        yield from call_faults(message, f"messages[{index}].tool_calls", ".{1,40}")
