"""Checks on what callers pass, shared so that every entry point words them alike."""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, cast

from .errors import UsageError

MAX_NAME_LENGTH = 64  # The longest tool name that OpenAI and Anthropic take.


def sanitize(value: str) -> str:
    """Make text fit for a tool's name.

    Args:
        value: Any text.

    Returns:
        The text with "_" in place of each character but ASCII letters, digits, "_" and "-".
    """
    if value.isascii() and value.isidentifier():  # as most names are, on every turn
        return value
    return re.sub(r"[^a-zA-Z0-9_-]", "_", value)


def legal_name(name: object) -> str:
    """The nearest tool name that every provider takes. A legal name comes back unchanged."""
    return sanitize(str(name or "unnamed"))[:MAX_NAME_LENGTH]


def check_kind(value: object, kind: Any, rule: str, *, optional: bool = False) -> None:
    """Refuse a value that is not of the kind, or of one in a tuple. None passes if `optional`.

    The message states the rule and the value's type, but not the value, which may hold a secret.
    """
    if not isinstance(value, kind) and not (optional and value is None):
        raise UsageError(f"{rule}, not {type(value).__name__}")


def check_blocking(function: object, role: str) -> None:
    """Refuse anything but a plain callable."""
    if not callable(function):
        raise UsageError(f"{role} must be a function, not {type(function).__name__}")
    for body in (function, type(function).__call__):
        if inspect.iscoroutinefunction(body) or inspect.isasyncgenfunction(body):
            raise _not_blocking(role)


def refuse_awaitable(returned: object, role: str) -> None:
    """Catch an async function that a lambda or a decorator hid from `check_blocking`."""
    if inspect.iscoroutine(returned):
        returned.close()
        raise _not_blocking(role)


def _not_blocking(role: str) -> UsageError:
    return UsageError(f"{role} is async, but this library blocks: write `def`, not `async def`")


def check_names(given: Iterable[str], known: Collection[str], kind: str) -> None:
    """Refuse a name that is not known, and suggest the nearest one."""
    for name in given:
        if name not in known:
            from difflib import get_close_matches

            near = get_close_matches(str(name), list(known), n=1)
            fix = f"did you mean {near[0]!r}?" if near else f"use one of: {', '.join(known)}"
            raise UsageError(f"unknown {kind} {name!r}; {fix}")


def check_number(value: object, name: str, least: float = 0, *, whole: bool = True) -> None:
    """Refuse anything but a finite number, `least` or more. A bool is not a number."""
    is_number = isinstance(value, int) or (isinstance(value, float) and not whole)
    if isinstance(value, bool) or not is_number or not least <= cast(float, value) < float("inf"):
        wanted = "a whole number" if whole else "a number"
        raise UsageError(f"{name} must be {wanted}, {least} or more, not {value!r}")


def listed(given: Iterable[Any] | None, option: str, kind: type = object) -> list[Any]:
    """An option that takes several things of one kind, as a list. None is an empty one."""
    if given is None:
        return []
    if isinstance(given, (str, Mapping)) or not isinstance(given, Iterable):
        raise UsageError(f"{option} must be a list, not {type(given).__name__}: write [...]")
    items = list(given)
    if not all(isinstance(item, kind) for item in items):
        raise UsageError(f"{option} must be a list of {kind.__name__}")
    return items
