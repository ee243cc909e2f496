"""OpenAI's Responses API."""

from __future__ import annotations

from collections.abc import Iterator

from ...base.types import JSONObject
from ..model import COMPLETION_TOKENS, PROMPT_TOKENS, ScriptedReply
from ..rules import Round, call_faults, calls_of, messages_of

_TOKENS = {"input_tokens": PROMPT_TOKENS, "output_tokens": COMPLETION_TOKENS}


def whole(reply: ScriptedReply, model: str) -> JSONObject:
    """A whole reply of the Responses API."""
    calls: list[JSONObject] = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        for name, arguments, id in reply.calls
    ]
    message = {
        "type": "message",
        "id": "msg_scripted",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
    }
    sealed = {"id": "rs_scripted", "summary": [], "encrypted_content": reply.signature}
    reasoning: list[JSONObject] = [{"type": "reasoning", **sealed}] if reply.signature else []
    return {
        "id": "resp_scripted",
        "object": "response",
        "model": model,
        "status": "completed",
        "output": [*reasoning, *(calls or [message])],
        "usage": {**_TOKENS, "total_tokens": sum(_TOKENS.values())},
    }


def rounds(body: JSONObject) -> Iterator[Round]:
    """A turn may go on after a call, so a call's result may come behind more of its items."""
    waiting: list[object] = []
    for item in messages_of(body):
        if item.get("type") == "function_call_output":
            result = item.get("call_id")
            yield [id for id in waiting if id == result], [result]
            waiting = [id for id in waiting if id != result]
        elif item.get("type") not in ("function_call", "reasoning", "message"):
            yield waiting, []
        waiting += [id for id, _ in calls_of(item)]
    yield waiting, []


def faults(body: JSONObject) -> Iterator[str]:
    """Each reason for which this API alone would refuse a request."""
    items = messages_of(body)
    for index, (item, following) in enumerate(zip(items, [*items[1:], {"role": "user"}])):
        if item.get("type") == "reasoning":
            if following.get("role") == "user" or following.get("type") == "function_call_output":
                yield "Item of type 'reasoning' was provided without its required following item."
            if body.get("store") is False and not item.get("encrypted_content"):
                yield f"Item with id '{item.get('id')}' not found."
        yield from call_faults(item, f"input[{index}].call_id", ".{1,64}")
