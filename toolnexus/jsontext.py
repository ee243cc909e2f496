"""JSON in the one form that this package writes: compact, with non-ASCII kept."""

from __future__ import annotations

import json
import marshal
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any, TypeVar, cast

T = TypeVar("T")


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
