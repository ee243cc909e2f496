"""Whatever a tool returned, as text for the model."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator

from ..base.errors import is_interruption
from ..base.jsontext import encode, simplify


def as_text(value: object) -> str:
    """Text as it is, and anything else as compact JSON. It does not fail: the tool has run."""
    if isinstance(value, str):
        return str.__str__(value)  # the characters, even of an Enum that is a str
    if isinstance(value, (bytes, bytearray, memoryview)):
        return str(simplify(value))
    try:
        try:
            return _encode_strictly(value)
        except (TypeError, ValueError):
            return encode(_repair(value, set()))
    except Exception as error:
        if is_interruption(error):
            raise
        return f"the tool ran, but its {type(value).__name__} result is not JSON: {error!r}"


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
        repaired = {
            as_text(_repair(key, parents)): _repair(item, parents) for key, item in value.items()
        }
    elif isinstance(value, (list, tuple, Iterator)):
        repaired = [_repair(item, parents) for item in value]
    else:
        repaired = _repair(simplify(value), parents)
    parents.remove(id(value))
    return repaired
