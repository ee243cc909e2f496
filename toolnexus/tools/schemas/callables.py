"""Callables other than a plain function: partials, wrapped functions, methods and objects."""

from __future__ import annotations

import inspect
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, Callable

from ...base.errors import UsageError
from ...base.types import Tool


def peel(function: Any) -> tuple[Any, int, set[str]]:
    """The innermost callable, and how many positions and which keywords are bound on the way."""
    given = 0
    bound: set[str] = set()
    while True:
        if isinstance(function, Tool):  # wrapping it again would drop its needs_approval
            raise UsageError(f"{function.name!r} is a tool already; pass its .function")
        if isinstance(function, partial):
            given += len(function.args)
            bound.update(function.keywords)
            function = function.func
        elif inspect.ismethod(function):
            given += 1
            function = function.__func__
        elif hasattr(function, "__wrapped__") and not hasattr(function, "__signature__"):
            function = function.__wrapped__
        else:
            return function, given, bound


class Method:
    """A decorated method. It becomes a tool once it has an instance."""

    def __init__(self, function: Callable[..., object], build: Callable[[Any], Tool]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._build = build

    def __get__(self, instance: object, owner: type | None = None) -> object:
        return self if instance is None else self._build(MethodType(self._function, instance))

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self._function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<method {self._function.__qualname__}, which must be taken from an instance>"
