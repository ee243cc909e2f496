"""Whatever a tool returned, as text for the model."""

from __future__ import annotations

import json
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
            from .odd_values import repair

            return encode(repair(value, set()))
    except Exception as error:
        if is_interruption(error):
            raise
        return f"the tool ran, but its {type(value).__name__} result is not JSON: {error!r}"


def _simplify_reusable(value: object) -> object:
    if isinstance(value, Iterator):
        raise TypeError  # it can be read only once, so leave it to odd_values.py
    return simplify(value)


_encode_strictly = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), allow_nan=False, default=_simplify_reusable
).encode
