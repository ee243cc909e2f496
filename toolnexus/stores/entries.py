"""The text of a stored run: its whole record first, and then each list of changes to it.

An entry is `{"version": 2, "crc": N, "data": ...}`. Its data is an object, which replaces the
record, or a list of changes to it. docs/stores.md describes the format.
"""

from __future__ import annotations

import json
from functools import reduce
from operator import getitem
from typing import Any
from zlib import crc32

from ..base.errors import StoreError, interruption_in
from ..base.jsontext import simplify
from ..base.types import JSONObject
from ..base.version import FORMAT_VERSION

# The text is ASCII, because databases refuse a NUL or half a surrogate pair.
# A run holds only plain JSON, so looking for circles in it would be wasted work.
to_text = json.JSONEncoder(separators=(",", ":"), default=simplify, check_circular=False).encode


def seal(text: str, version: int = FORMAT_VERSION) -> str:
    """The entry that holds this JSON text."""
    return f'{{"version":{version},"crc":{crc32(text.encode())},"data":{text}}}'


def replay(entries: list[str], run_id: str) -> JSONObject:
    """The record that a run's entries add up to. Raises `StoreError` if they are damaged or new."""
    record: Any = None
    try:
        for entry in entries:
            record = apply(record, _unseal(entry, run_id))
        if record["id"] != run_id:
            raise ValueError("it is not this run's record")
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise interruption_in(error) or damaged(run_id, error) from None
    return dict(record)


def damaged(run_id: str, cause: object) -> StoreError:
    """The error for a record that cannot be read."""
    return StoreError(f"the record of run {run_id} is damaged: {cause}")


def apply(record: Any, data: Any) -> Any:
    """The record after one entry's data. A list of changes is made in place."""
    if isinstance(data, dict):
        return data
    for kind, path, *rest in data:
        if kind == "set":
            (reduce(getitem, path[:-1], record)[path[-1]],) = rest
        elif kind == "delete":
            del reduce(getitem, path[:-1], record)[path[-1]]
        elif kind == "tail":
            start, items = rest
            reduce(getitem, path, record)[start:] = items
        else:
            raise ValueError(f"unknown change {kind!r}")
    return record


def _unseal(entry: str, run_id: str) -> Any:
    sealed = json.loads(entry)
    if not 1 <= sealed["version"] <= FORMAT_VERSION:
        raise StoreError(
            f"run {run_id} is stored in format {sealed['version']!r}, and this release reads "
            f"formats up to {FORMAT_VERSION}; upgrade to resume it"
        )
    if seal(entry.partition('"data":')[2][:-1], sealed["version"]) != entry:
        raise ValueError("an entry fails its checksum")
    return sealed["data"]
