"""The difference between any two JSON values, for the parts of a run that a host may rewrite."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..base.jsontext import is_identical


def diff(old: Any, new: Any, path: list[Any]) -> Iterator[list[Any]]:
    """The changes that turn one JSON value into another, in the form that changes.py gives."""
    if is_identical(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict) and _keeps_order(old, new):
        for key in old.keys() - new.keys():
            yield ["delete", [*path, key]]
        for key, value in new.items():
            if key in old:
                yield from diff(old[key], value, [*path, key])
            else:
                yield ["set", [*path, key], value]
    elif isinstance(old, list) and isinstance(new, list):
        shared = min(len(old), len(new))
        if not is_identical(old[:shared], new[:shared]):
            for index in range(shared):
                yield from diff(old[index], new[index], [*path, index])
        if len(old) != len(new):
            yield ["tail", path, shared, new[shared:]]
    else:
        yield ["set", path, new]


def _keeps_order(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether changes key by key would give `new`. A path cannot name a key that is not text."""
    kept = [key for key in old if key in new]
    return kept == list(new)[: len(kept)] and set(map(type, old | new)) <= {str}
