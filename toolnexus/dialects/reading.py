"""Reading what a provider sent, where any field may be missing or of the wrong type.

No message here quotes the reply, which may hold a secret.
"""

from __future__ import annotations

import json
from typing import Any, TypeVar, cast

from ..base.errors import ProviderError
from ..base.jsontext import TooDeep, decode, encode
from ..base.types import JSONObject, Usage

T = TypeVar("T", str, list[Any], JSONObject)

_SAME_REASONS = {
    "stop": "stop end_turn stop_sequence eos eos_token end complete completed",
    "tool_calls": "tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded",
    "content_filter": "content_filter refusal safety recitation prohibited_content sensitive",
    "error": "error failed abort cancelled network_error insufficient_system_resource "
    "schema_enforcement_failed",
}
_REASONS = {name: ours for ours, names in _SAME_REASONS.items() for name in names.split()}


def bad_reply(flaw: str) -> ProviderError:
    """The error for a 200 that is not an answer."""
    return ProviderError(f"LLM 200: {flaw}", 200)


def field(holder: JSONObject, key: str, kind: type[T]) -> T:
    """The value under `key`, or an empty one if it is absent or null."""
    value = holder.get(key)
    if isinstance(value, kind):
        return value
    if value is None:
        return kind()
    raise bad_reply(f"the reply's {key!r} is of type {type(value).__name__}, not {kind.__name__}")


def objects(holder: JSONObject, key: str) -> list[JSONObject]:
    """The list of objects under `key`. Raises `ProviderError` if it is anything else."""
    items = holder.get(key)
    if not isinstance(items, list):  # tested here to spare each event of a stream a call
        return field(holder, key, list)
    for item in items:
        if not isinstance(item, dict):
            raise bad_reply(f"the reply's {key!r} holds a {type(item).__name__}, not an object")
    return items


def index_of(holder: JSONObject, key: str = "index") -> int | None:
    """A stream event's position, if it gives one."""
    index = holder.get(key)
    return index if isinstance(index, int) else None


def text_of(content: object, kind: str = "text") -> str:
    """The text in a message's content, which may be a string or a list of blocks."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    blocks = (block for block in content if isinstance(block, dict) and block.get("type") == kind)
    return "".join([field(block, "text", str) for block in blocks])


def finish_reason(given: str, has_calls: bool) -> str:
    """The reason in OpenAI's words. A reply with calls says so, even if the provider said "stop".

    Raises:
        ProviderError: The reason reports a failure.
    """
    reason = _REASONS.get(given.lower(), given) if given else "stop"
    if reason == "error":
        raise bad_reply(f"the provider failed while answering (finish reason {given!r})")
    if reason in ("stop", "tool_calls"):
        return "tool_calls" if has_calls else "stop"
    return reason


def count(holder: object, *path: str) -> int:
    """The token count at a path, or 0. A malformed count must not cost the user a good answer."""
    for key in path:
        if not isinstance(holder, dict) or key not in holder:
            return 0
        holder = holder[key]
    return int(holder) if isinstance(holder, (int, float)) and 0 < holder < 1e18 else 0


def usage(prompt: int, completion: int, total: int, **details: int) -> Usage:
    """A reply's token counts. `details` are the optional keys of `Usage`, dropped when zero."""
    counts = {"prompt_tokens": prompt, "completion_tokens": completion}
    counts["total_tokens"] = total or prompt + completion
    counts.update({key: value for key, value in details.items() if value})
    return cast(Usage, counts)


def _finite(text: str) -> float:
    number = float(text)
    if number - number != 0:
        raise ValueError(f"{text:.20} is not a JSON number")
    return number


_STRICT = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_JSON_NAMES = {list: "an array", str: "a string", bool: "a boolean"}


def arguments_text(arguments: object) -> str:
    """A call's arguments as JSON text. Some servers send an object instead, and some nothing."""
    if isinstance(arguments, str):
        return arguments
    return "" if arguments is None else encode(arguments)


def parse_arguments(arguments: object, max_depth: int) -> tuple[JSONObject, str | None]:
    """A call's arguments as a new object, or {} and the reason why they cannot be used."""
    try:
        value = decode(arguments_text(arguments).strip() or "null", max_depth, _STRICT)
    except TooDeep:
        return {}, f"the arguments are nested deeper than max_json_depth ({max_depth})"
    except ValueError as error:
        return {}, f"the arguments are not valid JSON ({error})"
    if value is None or isinstance(value, dict):
        return value or {}, None
    kind = _JSON_NAMES.get(type(value), "a number")
    return {}, f"the arguments must be a JSON object, not {kind}"
