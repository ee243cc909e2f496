"""Anthropic's Messages API."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from hashlib import sha256

from ...base.types import JSONObject
from ..model import COMPLETION_TOKENS, PROMPT_TOKENS, ScriptedReply
from ..rules import Round, blocks_of, call_faults, calls_of, messages_of

_KEY = "[a-zA-Z0-9_.-]{1,64}"
_TOKENS = {"input_tokens": PROMPT_TOKENS, "output_tokens": COMPLETION_TOKENS}


def whole(reply: ScriptedReply, model: str) -> JSONObject:
    """A whole reply of the Messages API."""
    blocks: list[JSONObject] = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.signature:
        blocks.insert(0, {"type": "thinking", "thinking": "", "signature": reply.signature})
    for name, arguments, id in reply.calls:
        blocks.append({"type": "tool_use", "id": id, "name": name, "input": _input(arguments)})
    return {
        "id": "msg_scripted",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": blocks,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "usage": _TOKENS,
    }


def _input(arguments: str) -> object:
    """A call's arguments as an object, or as the text itself if that is broken."""
    try:
        value = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        return arguments
    return value if isinstance(value, dict) else arguments


def rounds(body: JSONObject) -> Iterator[Round]:
    """A message's results are the first blocks of the next one."""
    calls: list[object] = []
    for message in messages_of(body):
        blocks = blocks_of(message)
        yield calls, _results_in(blocks[: len(calls)])
        yield [], _results_in(blocks[len(calls) :])
        calls = [id for id, _ in calls_of(message)]
    yield calls, []


def _results_in(blocks: list[JSONObject]) -> list[object]:
    return [block.get("tool_use_id") for block in blocks if block.get("type") == "tool_result"]


def faults(body: JSONObject) -> Iterator[str]:
    """Each reason for which this API alone would refuse a request."""
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    if json.dumps(body).count('"cache_control": {') > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."
    for index, tool in enumerate(body.get("tools") or ()):
        for name in tool.get("input_schema", {}).get("properties", ()):
            if not re.fullmatch(_KEY, name):
                yield f"tools.{index}: invalid schema: property keys should match ^{_KEY}$"
    ids = [id for message in messages_of(body) for id, _ in calls_of(message)]
    if len(set(ids)) < len(ids):
        yield "`tool_use` ids must be unique"
    yield from _blank_faults(blocks_of(body, "system") if body.get("system") else [], "system")
    for index, message in enumerate(messages_of(body)):
        where, blocks = f"messages.{index}", blocks_of(message)
        if message.get("role") not in ("user", "assistant"):
            yield f'{where}: Unexpected role "{message.get("role")}".'
        if not blocks:
            yield f"{where}: all messages must have non-empty content"
        elif blocks[-1].get("type") == "thinking":
            yield f"{where}: The final block in an assistant message cannot be `thinking`."
        signed = [at for at, block in enumerate(blocks) if block.get("type") == "thinking"] or [0]
        yield from _blank_faults(blocks[: signed[0]] + blocks[signed[-1] :], where)
        yield from call_faults(message, f"{where}.tool_use.id", "[a-zA-Z0-9_-]+")
        for block in blocks:
            if block.get("type") == "tool_use" and not isinstance(block.get("input"), dict):
                yield f"{where}.tool_use.input: Input should be a valid dictionary"
            elif block.get("type") == "tool_result":
                inner = blocks_of(block) if block.get("content") else []
                yield from _blank_faults(inner, where)
                if block.get("is_error") and {b["type"] for b in inner} != {"text"}:
                    yield f"{where}: content must be text, and not empty, if `is_error` is true"
            elif block.get("type") == "thinking" and _is_bound_elsewhere(block, body, index):
                yield (
                    f"{where}: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation."
                )


def _blank_faults(blocks: list[JSONObject], where: str) -> Iterator[str]:
    if any(b.get("type") == "text" and not (b.get("text") or "").strip() for b in blocks):
        yield f"{where}: text content blocks must contain non-whitespace text"


def signature(body: JSONObject, count: int | None = None) -> str:
    """What binds a thinking block to all that came before it: the first `count` messages."""

    def bare(blocks: list[JSONObject]) -> list[JSONObject]:
        unmarked = ({k: v for k, v in b.items() if k != "cache_control"} for b in blocks)
        return [block for block in unmarked if block.get("type") != "thinking"]

    messages = [[m.get("role"), bare(blocks_of(m))] for m in messages_of(body)[:count]]
    prefix = [bare(blocks_of(body, "system")), bare(body.get("tools") or []), messages]
    return "scripted-" + sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def _is_bound_elsewhere(block: JSONObject, body: JSONObject, index: int) -> bool:
    given = str(block.get("signature") or "scripted-")  # A real provider's cannot be checked.
    return given.startswith("scripted-") and given != signature(body, index)
