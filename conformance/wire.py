"""Turning a case's model turns into the bytes that a provider of each style would send."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from .parsing import parse
from .report import Json


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


class Message(NamedTuple):
    pieces: list[str]
    calls: list[Call]
    finish: str
    usage: list[int] | None  # prompt and completion tokens


def number_calls(turns: list[Json]) -> list[Json]:
    """Spell out each call, and name those with no id c1, c2 and so on by their place."""
    numbers = count(1)

    def spell(call: Json) -> Json:
        return {"id": f"c{next(numbers)}", **({"name": call} if isinstance(call, str) else call)}

    return [{**turn, "calls": [spell(call) for call in turn.get("calls", [])]} for turn in turns]


def render(turn: Json, style: str, streaming: bool) -> tuple[str, list[bytes]]:
    """The content type, and the body in the pieces in which it is written."""
    if "chunks" in turn:
        # A lone surrogate from U+DC80 up stands for one raw byte, so a character can be split.
        pieces = [chunk.encode(errors="surrogateescape") for chunk in turn["chunks"]]
        return "text/event-stream", pieces
    if "sse" in turn:
        return "text/event-stream", [_event(data) for data in turn["sse"]]
    if "json" in turn or "body" in turn or "status" in turn:
        body = _dumps(turn["json"]) if "json" in turn else turn.get("body", "")
        return "application/json", [body.encode()]
    whole, events = _STYLES[style]
    if streaming:
        return "text/event-stream", [_event(data) for data in events(_message(turn))]
    return "application/json", [_dumps(whole(_message(turn))).encode()]


def _dumps(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _event(data: Json) -> bytes:
    name = f"event: {data['type']}\n" if isinstance(data, dict) and "type" in data else ""
    return f"{name}data: {data if isinstance(data, str) else _dumps(data)}\n\n".encode()


def _message(turn: Json) -> Message:
    text = turn.get("text", [])
    calls = [
        Call(call["id"], call["name"], call.get("rawArgs", _dumps(call.get("args", {}))))
        for call in turn["calls"]
    ]
    finish = turn.get("finish", "tool_calls" if calls else "stop")
    pieces = [text] if isinstance(text, str) else text
    return Message(pieces, calls, finish, turn.get("usage", [3, 2]))


def _halves(text: str) -> tuple[str, str]:
    return text[: len(text) // 2], text[len(text) // 2 :]


def _usage(message: Message, *keys: str) -> Json:
    if message.usage is None:
        return {}
    return {"usage": dict(zip(keys, [*message.usage, sum(message.usage)]))}


def _openai_call(call: Call, arguments: str) -> Json:
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def _openai(message: Message) -> Json:
    said: Json = {"role": "assistant", "content": "".join(message.pieces)}
    if message.calls:
        calls = [_openai_call(call, call.arguments) for call in message.calls]
        said.update(content=said["content"] or None, tool_calls=calls)
    choice = {"index": 0, "message": said, "finish_reason": message.finish}
    usage = _usage(message, "prompt_tokens", "completion_tokens", "total_tokens")
    return {"id": "reply", "object": "chat.completion", "choices": [choice], **usage}


def _openai_events(message: Message) -> Iterator[Json]:
    def chunk(finish: str | None = None, **delta: Json) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"id": "reply", "object": "chat.completion.chunk", "choices": [choice]}

    yield chunk(role="assistant")
    yield from (chunk(content=piece) for piece in message.pieces)
    for index, call in enumerate(message.calls):
        yield chunk(tool_calls=[{"index": index, **_openai_call(call, "")}])
        for half in _halves(call.arguments):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
    yield chunk(message.finish)
    if message.usage is not None:
        yield {**chunk(), "choices": [], "usage": _openai(message)["usage"]}
    yield "[DONE]"


_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}


def _tool_use(call: Call) -> Json:
    try:
        args = parse(call.arguments)
    except ValueError:
        args = {}  # what the provider sends, outside a stream, for a call that was cut short
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": args}


def _anthropic(message: Message) -> Json:
    text = [{"type": "text", "text": "".join(message.pieces)}] if message.pieces else []
    return {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "content": [*text, *map(_tool_use, message.calls)],
        "stop_reason": _STOP_REASONS.get(message.finish, message.finish),
        **_usage(message, "input_tokens", "output_tokens"),
    }


def _anthropic_events(message: Message) -> Iterator[Json]:
    whole = _anthropic(message)
    start: Json = {**whole, "content": [], "stop_reason": None}
    end = {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}}
    if "usage" in whole:
        start["usage"] = {**whole["usage"], "output_tokens": 0}
        end["usage"] = {"output_tokens": whole["usage"]["output_tokens"]}
    blocks: list[tuple[Json, Json]] = []
    if message.pieces:
        deltas = [{"type": "text_delta", "text": piece} for piece in message.pieces]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for call in message.calls:
        deltas = [{"type": "input_json_delta", "partial_json": s} for s in _halves(call.arguments)]
        blocks.append(({**_tool_use(call), "input": {}}, deltas))
    yield {"type": "message_start", "message": start}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield end
    yield {"type": "message_stop"}


def _responses(message: Message) -> Json:
    cut = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(message.finish)
    status = "incomplete" if cut else "completed"
    part = {"type": "output_text", "text": "".join(message.pieces), "annotations": []}
    said = {"type": "message", "role": "assistant", "content": [part]}
    items: list[Json] = [said] if message.pieces else []
    items += [
        {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
        for id, name, arguments in message.calls
    ]
    return {
        "id": "reply",
        "object": "response",
        "status": status,
        "incomplete_details": {"reason": cut} if cut else None,
        "output": [{**item, "id": f"item{n}", "status": status} for n, item in enumerate(items)],
        **_usage(message, "input_tokens", "output_tokens", "total_tokens"),
    }


def _responses_events(message: Message) -> Iterator[Json]:
    whole = _responses(message)
    start: Json = {**whole, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": start}
    for index, item in enumerate(whole["output"]):
        said = item["type"] == "message"
        empty = {**item, **({"content": []} if said else {"arguments": ""})}
        kind = "output_text" if said else "function_call_arguments"
        place = {"output_index": index, "item_id": item["id"]}
        yield {"type": "response.output_item.added", "output_index": index, "item": empty}
        for piece in message.pieces if said else _halves(item["arguments"]):
            yield {"type": f"response.{kind}.delta", **place, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{whole['status']}", "response": whole}


_STYLES: dict[str, tuple[Callable[[Message], Json], Callable[[Message], Iterator[Json]]]] = {
    "openai": (_openai, _openai_events),
    "anthropic": (_anthropic, _anthropic_events),
    "responses": (_responses, _responses_events),
}
