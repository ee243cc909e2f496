"""Whatever a tool returned, as text for the model."""

from __future__ import annotations

import json
import math
from collections.abc import ItemsView, Iterator, KeysView, Sequence, ValuesView
from typing import Any

from .jsontext import _simplify, encode

_BINARY = (bytes, bytearray, memoryview)


def as_text(value: object) -> str:
    """Text as it is, and anything else as compact JSON. Never raises: the tool has run."""
    if isinstance(value, str):
        return str.__str__(value)  # the characters, even of an Enum that is a str
    if isinstance(value, _BINARY):
        return _decode(bytes(value))
    try:
        try:
            return _encode_strictly(value)
        except (TypeError, ValueError):
            return encode(_repair(value, set()))
    except Exception as error:
        return f"the tool ran, but its {type(value).__name__} result is not JSON: {error!r}"


def _unwrap(value: Any) -> object:
    """One step towards JSON, for a type that it lacks."""
    if isinstance(value, _BINARY):
        return _decode(bytes(value))
    if isinstance(value, Iterator):
        raise TypeError  # it can be read only once, so leave it to `_repair`
    for method in ("model_dump", "tolist"):  # pydantic, NumPy
        if hasattr(type(value), method):
            return getattr(value, method)()
    if isinstance(value, (Sequence, KeysView, ValuesView, ItemsView)):
        items = list(value)
        return dict(zip(value.keys(), items)) if hasattr(value, "keys") else items  # sqlite3.Row
    return _simplify(value)


_encode_strictly = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=_unwrap
).encode


def _repair(value: object, parents: set[int]) -> object:
    """The slow way, for odd keys, NaN, iterators and cycles."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None  # as JavaScript writes it
    if value is None or isinstance(value, (str, int)):
        return value
    if id(value) in parents:
        return "[circular]"
    parents.add(id(value))
    repaired: object
    if isinstance(value, dict):
        repaired = {
            as_text(_repair(key, parents)): _repair(item, parents) for key, item in value.items()
        }
    elif isinstance(value, (list, tuple, Iterator)):
        repaired = [_repair(item, parents) for item in value]
    else:
        repaired = _repair(_unwrap(value), parents)
    parents.remove(id(value))
    return repaired


def _decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        from base64 import b64encode

        return "base64:" + b64encode(data).decode()
