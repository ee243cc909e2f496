"""A scripted turn as a stream of server-sent events, in each style."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.jsontext import encode_bytes
from ..base.types import JSONObject
from .model import ScriptedReply


def stream_of(reply: ScriptedReply, payload: JSONObject, style: str) -> bytes:
    """The body of a streamed reply, given the `payload` that the style would send whole."""
    frames = b"".join(map(_frame, EVENTS[style](reply, payload)))
    return frames + (b"data: [DONE]\n\n" if style == "openai" else b"")


def _frame(event: JSONObject) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return b"%sdata: %s\n\n" % (name.encode(), encode_bytes(event))


def _openai(reply: ScriptedReply, payload: JSONObject) -> Iterator[JSONObject]:
    choice = payload["choices"][0]
    chunk = {**payload, "object": "chat.completion.chunk", "usage": None}
    deltas: list[JSONObject] = [{"role": "assistant"}, *({"content": p} for p in reply.pieces())]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        deltas.append({"tool_calls": [{"index": index, **call}]})
    for delta in [*deltas, {}]:
        reason = None if delta else choice["finish_reason"]
        yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
    yield {**chunk, "choices": [], "usage": payload["usage"]}


def _anthropic(reply: ScriptedReply, payload: JSONObject) -> Iterator[JSONObject]:
    yield {"type": "message_start", "message": {**payload, "content": [], "stop_reason": None}}
    calls = iter(reply.calls)
    for index, block in enumerate(payload["content"]):
        if block["type"] == "thinking":
            start = {**block, "signature": ""}
            deltas = [{"type": "signature_delta", "signature": reply.signature}]
        elif reply.calls:
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": next(calls).arguments}]
        else:
            start = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in reply.pieces()]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": payload["stop_reason"]},
        "usage": payload["usage"],
    }
    yield {"type": "message_stop"}


def _responses(reply: ScriptedReply, payload: JSONObject) -> Iterator[JSONObject]:
    yield {
        "type": "response.created",
        "response": {**payload, "status": "in_progress", "output": []},
    }
    for index, item in enumerate(payload["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        for piece in reply.pieces() if item["type"] == "message" else ():
            place = {"output_index": index, "content_index": 0}
            yield {"type": "response.output_text.delta", **place, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": payload}


EVENTS = {"openai": _openai, "anthropic": _anthropic, "responses": _responses}
