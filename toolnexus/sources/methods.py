"""A method under `@tool`, which has no `self` to be called with until it is looked up."""

from __future__ import annotations

from functools import update_wrapper
from types import MethodType
from typing import Any, Callable

from ..base.types import Tool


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
