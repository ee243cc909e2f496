"""Options that are read once, so that a guard assigned later would be silently ignored."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import Any, TypeVar

C = TypeVar("C", bound=type)

_GUARDS = {"hooks", "guardrails", "completion", "budget", "wait_for"}


def fixed_options(*, kept: tuple[str, ...], free: tuple[str, ...] = ()) -> Callable[[C], C]:
    """Make it an error to assign a class's parameters.

    A subclass may keep attributes of its own under those names, unless they name a guard.

    Args:
        kept: Those that `__init__` keeps as attributes, and so may assign once.
        free: Those that are read at each use, and so may be assigned at any time.
    """

    def decorate(cls: Any) -> Any:
        parameters = signature(cls).parameters.values()
        fixed = {p.name for p in parameters if p.kind is not p.VAR_KEYWORD} - set(free)

        def assign(self: Any, name: str, value: object) -> None:
            is_fixed = name in fixed and (type(self) is cls or name in _GUARDS)
            if is_fixed and (name not in kept or name in vars(self)):
                fix = f"{cls.__name__}(..., {name}=...)"
                raise AttributeError(f"{name} cannot be changed; use {fix}")
            super(cls, self).__setattr__(name, value)

        cls.__setattr__ = assign
        return cls

    return decorate
