"""What all hosted providers refuse, so that a test fails where production would.

The rules are written from the providers' documentation, and the words are close to theirs. They
share no code with the dialects, which they are here to check.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from ..base.types import JSONObject, Message

Round = tuple[list[object], list[object]]  # the ids of some calls, and those of their results
_UNPAIRED = "each tool call must be followed by exactly one result"
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def api_of(style: str) -> ModuleType:
    """The style's module in `apis/`."""
    return import_module(".apis." + style, __package__)


def messages_of(body: JSONObject) -> list[Message]:
    """A request's transcript, in any style."""
    return body.get("messages") or body.get("input") or []


def blocks_of(holder: JSONObject, key: str = "content") -> list[JSONObject]:
    """The blocks under a key. A string counts as one block of text."""
    content = holder.get(key)
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def faults(body: JSONObject, style: str, context_window: int) -> Iterator[str]:
    """Each reason for which a provider of the style would refuse a request."""
    text = json.dumps(body, ensure_ascii=False)
    if re.search("[\ud800-\udfff]", text):
        yield "The request body is not valid JSON: no low surrogate in string"
    try:
        json.dumps(body, allow_nan=False)
    except ValueError:
        yield "The request body is not valid JSON: NaN and Infinity are not numbers"
    if not messages_of(body):
        yield "messages: at least one message is required"
    yield from _tool_faults(body.get("tools") or [], style)
    yield from api_of(style).faults(body)
    tokens = len(text) // 4
    if "base64" in text:
        from . import media

        yield from media.faults(body, style)
        tokens = media.tokens(body, len(text))
    if tokens > context_window and style == "anthropic":
        yield f"prompt is too long: {tokens} tokens > {context_window} maximum"
    elif tokens > context_window:
        yield f"This model's maximum context length is {context_window} tokens. You sent {tokens}."


def unpaired(body: JSONObject, style: str) -> Iterator[str]:
    """The one fault that even a lenient model reports: a call without its one result."""
    unclaimed = sum(map(_count_results, messages_of(body)))
    for calls, results in api_of(style).rounds(body):
        unclaimed -= len(results)
        if set(calls) != set(results) or not len(set(calls)) == len(calls) == len(results):
            yield _UNPAIRED
    if unclaimed:  # A result in another style's shape, which answers no call of this one.
        yield _UNPAIRED


def _count_results(message: Message) -> int:
    if message.get("role") == "tool" or message.get("type") == "function_call_output":
        return 1
    return sum(block.get("type") == "tool_result" for block in blocks_of(message))


def calls_of(message: Message) -> list[tuple[Any, Any]]:
    """The id and name of each call in a message of any style."""
    if message.get("type") == "function_call":
        return [(message.get("call_id"), message.get("name"))]
    uses = [(b.get("id"), b.get("name")) for b in blocks_of(message) if b.get("type") == "tool_use"]
    return uses + [
        (c.get("id"), c["function"].get("name")) for c in message.get("tool_calls") or ()
    ]


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch("[a-zA-Z0-9_-]{1,64}", name))


def _tool_faults(tools: list[JSONObject], style: str) -> Iterator[str]:
    names = set()
    for index, tool in enumerate(tools):
        if tool.get("type") not in (None, "function", "custom"):  # One of the provider's own.
            continue
        function = tool.get("function", tool)
        if not _is_name(function.get("name")) or function["name"] in names:
            yield f"tools.{index}.name: names must be unique, and match ^[a-zA-Z0-9_-]{{1,64}}$"
        names.add(function.get("name"))
        schema = function.get("input_schema" if style == "anthropic" else "parameters")
        if schema is not None or style == "anthropic":
            yield from (f"tools.{index}: invalid schema: {f}" for f in _root_faults(schema, style))


def _root_faults(schema: Any, style: str) -> Iterator[str]:
    if not isinstance(schema, dict) or schema.get("type") != "object":
        yield "it must have type 'object'"
        return
    if schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
        yield "it must not have oneOf, anyOf, allOf, enum or not at the top level"
    yield from _schema_faults(schema, style)


def _schema_faults(schema: Any, style: str) -> Iterator[str]:
    if not isinstance(schema, dict):
        yield from [] if isinstance(schema, bool) else ["it must match JSON Schema draft 2020-12"]
        return
    kinds = schema.get("type", [])
    kinds = kinds if isinstance(kinds, list) else [kinds]
    shapes = {"required": list, "properties": dict, "enum": list, "description": str}
    shapes |= {"anyOf": list, "oneOf": list, "allOf": list, "$defs": dict}
    limits = [schema[key] for key in schema if key.lower().endswith(("minimum", "maximum"))]
    if (
        any(kind not in _TYPES for kind in kinds)
        or any(not isinstance(schema.get(key, shape()), shape) for key, shape in shapes.items())
        or any(type(limit) not in (int, float) for limit in limits)
    ):
        yield "it must match JSON Schema draft 2020-12"
        return
    if style != "anthropic" and "array" in kinds and "items" not in schema:
        yield "array schema missing items"
    if style != "anthropic" and "\\p{" in str(schema.get("pattern")):
        yield "its pattern is not a 'regex'"
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += [schema[key] for key in ("items", "additionalProperties") if key in schema]
    for branch in inner + [b for key in ("anyOf", "oneOf", "allOf") for b in schema.get(key, ())]:
        yield from _schema_faults(branch, style)


def call_faults(message: Message, where: str, id_form: str) -> Iterator[str]:
    """What is wrong with the ids and names of a message's calls."""
    for id, name in calls_of(message):
        if not re.fullmatch(id_form, str(id or ""), re.DOTALL):
            yield f"{where}: a tool call's id must match ^{id_form}$"
        if not _is_name(name):
            yield f"{where}: a name must match ^[a-zA-Z0-9_-]{{1,64}}$"
