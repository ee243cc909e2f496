"""What has changed in a run since it was stored, so that a write costs only that much.

A change is ["set", path, value], ["delete", path], or ["tail", path, start, items], which
replaces a list from `start` on. A path is a list of keys and indexes.

A run is compared with a copy of it as it was stored. That copy shares with the run whatever is
never changed in place: the items of the lists that only grow, the verdicts, and a call's fields.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..base.jsontext import copy_json, is_identical
from ..run.record import RUN_KEYS

Change = list[Any]

_GROWING = ("messages", "tool_calls", "files", "tools", "history", "requests", "halts")
_FREE_FORM = ("owner", "notes")  # a host's JSON of any size, which it changes in place
_APART = (*_GROWING, "calls", "verdicts", "holder", "lease_until", "seen")
_OTHERS = [key for key in RUN_KEYS if key not in _APART]


def copy_run(run: Any) -> Any:
    """A copy that later changes to the run do not reach."""
    copy = {**run, "calls": _copy_calls(run)}
    for key in (*_GROWING, "verdicts"):
        copy[key] = run[key].copy()
    return copy | copy_json({key: run[key] for key in _OTHERS if isinstance(run[key], dict)})


def _copy_calls(run: Any) -> list[Any]:
    return [{**call, "child": call["child"] and copy_run(call["child"])} for call in run["calls"]]


def update_copy(copy: Any, run: Any, route: tuple[int, ...], path: list[Any]) -> Iterator[Change]:
    """Bring a run's copy up to date, and give each change. The transcript is not read again.

    With a route, only the call at each of its indexes is looked at. Otherwise every call is.
    """
    is_revised = copy["revision"] != run["revision"]
    for key in _GROWING:
        if is_revised:
            yield from diff(copy[key], run[key], [*path, key])
            copy[key] = run[key].copy()
        elif len(run[key]) > len(copy[key]):
            added = run[key][len(copy[key]) :]
            yield ["tail", [*path, key], len(copy[key]), added]
            copy[key] += added
    for key in _OTHERS:
        if copy[key] != run[key]:
            old, new = copy[key], run[key]
            copy[key] = copy_json(new) if isinstance(new, dict) else new
            if key in _FREE_FORM:
                yield from diff(old, copy[key], [*path, key])
            else:
                yield ["set", [*path, key], copy[key]]
    # Only a claim gives verdicts, and that is stored with no route.
    for id, verdict in () if route else run["verdicts"].items():
        if copy["verdicts"].get(id) != verdict:
            copy["verdicts"][id] = verdict
            yield ["set", [*path, "verdicts", id], verdict]
    before, calls = copy["calls"], run["calls"]
    if before and calls and before[0]["key"] == calls[0]["key"]:
        for index in route[:1] or range(len(calls)):
            yield from _update_call(before[index], calls[index], route[1:], [*path, "calls", index])
    elif before or calls:  # they are another turn's
        copy["calls"] = _copy_calls(run)
        yield ["set", [*path, "calls"], copy["calls"]]


def _update_call(copy: Any, call: Any, route: tuple[int, ...], path: list[Any]) -> Iterator[Change]:
    for key in [key for key in call if call[key] is not copy[key]]:
        old, new = copy[key], call[key]
        if key == "child" and old and new:
            yield from update_copy(old, new, route, [*path, key])
        elif not is_identical(old, new):
            copy[key] = copy_run(new) if key == "child" and new else new
            yield ["set", [*path, key], copy[key]]


def diff(old: Any, new: Any, path: list[Any]) -> Iterator[Change]:
    """The changes that turn one JSON value into another, for what a host may rewrite."""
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
