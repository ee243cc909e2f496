"""What a tool returned, if it is not text already, as text for the model."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator

from ..base.jsontext import encode, simplify


def written(value: object) -> str:
    """Bytes as their text, and anything else as compact JSON. The value's own code may raise."""
    if isinstance(value, (bytes, bytearray, memoryview)):
        return str(simplify(value))
    try:
        return _encode_strictly(value)
    except (TypeError, ValueError):
        return encode(_repair(value, set()))


def _simplify_reusable(value: object) -> object:
    if isinstance(value, Iterator):
        raise TypeError  # it can be read only once, so leave it to `_repair`
    return simplify(value)


_encode_strictly = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=_simplify_reusable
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
        repaired = {_key(key, parents): _repair(item, parents) for key, item in value.items()}
    elif isinstance(value, (list, tuple, Iterator)):
        repaired = [_repair(item, parents) for item in value]
    else:
        repaired = _repair(simplify(value), parents)
    parents.remove(id(value))
    return repaired


def _key(key: object, parents: set[int]) -> str:
    plain = _repair(key, parents)
    return str.__str__(plain) if isinstance(plain, str) else encode(plain)
