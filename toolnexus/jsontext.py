"""JSON in the one form that this package writes: compact, with non-ASCII kept."""

from __future__ import annotations

import json
import marshal
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any, TypeVar, cast

T = TypeVar("T")
_DECODER = json.JSONDecoder()


def _simplify(value: Any) -> object:
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "to_dict") and not isinstance(value, type):
        return value.to_dict()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=encode)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return str(value)  # Decimal, UUID, Path


encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_simplify).encode


def encode_bytes(value: object) -> bytes:
    # A lone surrogate has no UTF-8 form; its backslash escape is valid JSON.
    return encode(value).encode("utf-8", "backslashreplace")


def copy_json(value: T) -> T:
    """A deep copy that holds only JSON's own types, about ten times faster than deepcopy."""
    try:
        return cast(T, marshal.loads(marshal.dumps(cast(Any, value))))
    except ValueError:
        return cast(T, json.loads(encode(value)))


class TooDeep(ValueError):
    """JSON that nests past the limit."""


def decode(text: str, max_depth: int, decoder: json.JSONDecoder = _DECODER) -> Any:
    """Parse JSON from outside. Raises `ValueError`, never `RecursionError`."""
    text = text.strip()
    try:
        value, end = decoder.raw_decode(text)
    except RecursionError:
        raise TooDeep from None
    if end != len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    # Each level takes two brackets, so most texts are cleared without a walk.
    if end > 2 * max_depth and text.count("{") + text.count("[") > max_depth:
        _check_depth(value, max_depth)
    return value


def _check_depth(value: object, max_depth: int) -> None:
    level: list[Any] = [[value]]
    for _ in range(max_depth + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise TooDeep


def fingerprint(value: object) -> bytes | None:
    """Bytes that differ whenever the value's JSON would, at a fraction of the cost of encoding.

    None for a value that holds other than Python's plain types.
    """
    try:
        return marshal.dumps(cast(Any, value), 2)  # later versions also record object identity
    except ValueError:
        return None
