"""Options that are read once, so that a guard assigned later would be silently ignored."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import Any, TypeVar

C = TypeVar("C", bound=type)


def fixed_options(*, but_for: tuple[str, ...]) -> Callable[[C], C]:
    """Make it an error to assign any of a class's parameters, but for those that it keeps."""

    def decorate(cls: Any) -> Any:
        fixed = signature(cls).parameters.keys() - set(but_for)

        def assign(self: object, name: str, value: object) -> None:
            if name in fixed:
                raise AttributeError(
                    f"{name} cannot be changed; use {cls.__name__}(..., {name}=...)"
                )
            object.__setattr__(self, name, value)

        cls.__setattr__ = assign
        return cls

    return decorate
