"""JSON in the one form that this package writes: compact, with non-ASCII kept."""

from __future__ import annotations

import json
import marshal
from base64 import b64encode
from collections.abc import Callable, Iterable, Sized
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any, TypeVar, cast

from .errors import UsageError

T = TypeVar("T")
_dump: Callable[..., bytes] = marshal.dumps  # which raises ValueError on other types
_DECODER = json.JSONDecoder()
# Ours and pandas', pydantic's, SQLAlchemy's, NumPy's, and that of dates.
_CONVERTERS = ("to_dict", "model_dump", "_asdict", "tolist", "isoformat")


def simplify(value: Any) -> object:
    """One step towards JSON, for a type that it lacks."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, (bytes, bytearray, memoryview)):
        try:
            return bytes(value).decode()
        except UnicodeDecodeError:
            return "base64:" + b64encode(value).decode()
    for method in _CONVERTERS:
        if hasattr(type(value), method):
            return getattr(value, method)()
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=encode)
    is_text = hasattr(value, "casefold")  # such as a lazily translated string
    if isinstance(value, Sized) and isinstance(value, Iterable) and not is_text:
        is_keyed = hasattr(value, "keys")  # any mapping, or an sqlite3.Row
        return dict(cast(Any, value)) if is_keyed else list(value)
    return str(value)  # Decimal, UUID, Path


encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=simplify).encode


def encode_bytes(value: object) -> bytes:
    """Compact JSON in UTF-8."""
    # A lone surrogate has no UTF-8 form; its backslash escape is valid JSON.
    return encode(value).encode("utf-8", "backslashreplace")


def plain_json(value: object) -> Any:
    """A copy of the value as it would come back from a store, or a `UsageError`.

    This is the one door by which a host's values enter a run: prompts, histories, tool definitions,
    hooks' overrides, requests, answers and results. A `Decimal` or a lazy string becomes what the
    model would be sent, so a run that works inline can also be stored.
    """
    try:
        return _DECODER.raw_decode(encode(value))[0]
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"a run can hold only JSON: {error}") from None


def same_json(one: object, other: object) -> bool:
    """Whether two values are the same JSON, in any order of keys. Unlike ==, 1 is not True."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def digest(*values: object) -> str:
    """A short text that stands for these JSON values, whatever the order of their keys."""
    from hashlib import sha256  # slow to import, and most runs never need it

    return sha256(json.dumps(values, sort_keys=True, default=simplify).encode()).hexdigest()[:32]


def copy_json(value: T) -> T:
    """A deep copy that holds only built-in types, about ten times faster than deepcopy."""
    try:
        copy: T = marshal.loads(_dump(value))
    except ValueError:
        copy = json.loads(encode(value))
    return copy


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
        members = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for some in members for child in some if isinstance(child, (dict, list))]
        if not level:
            return
    raise TooDeep


def is_identical(one: object, other: object) -> bool:
    """Whether two values give the same text. `==` takes 1 for True, and ignores the keys' order."""
    return one == other and (type(one) is str or fingerprint(one) == fingerprint(other))


def fingerprint(value: object) -> bytes | None:
    """Bytes that differ whenever the value's JSON would, at a fraction of the cost of encoding.

    None for a value that holds other than Python's plain types.
    """
    try:
        return _dump(value, 2)  # later versions also record object identity
    except ValueError:
        return None
