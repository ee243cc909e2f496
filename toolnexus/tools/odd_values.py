"""The slow way to write a tool's result, for odd keys, NaN, iterators and cycles."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ..base.jsontext import simplify
from .outputs import as_text


def repair(value: object, parents: set[int]) -> object:
    """The value as one that JSON can hold. `parents` has the id of each container around it."""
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
            as_text(repair(key, parents)): repair(item, parents) for key, item in value.items()
        }
    elif isinstance(value, (list, tuple, Iterator)):
        repaired = [repair(item, parents) for item in value]
    else:
        repaired = repair(simplify(value), parents)
    parents.remove(id(value))
    return repaired
