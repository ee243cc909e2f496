"""Which parameters of a function the model fills in, and how they are passed."""

from __future__ import annotations

import inspect
import re
from functools import partial
from inspect import Parameter
from typing import Any, Callable

from ...errors import UsageError
from ...types import JSONObject, Tool, ToolContext
from . import docstrings, shapes
from .hints import Describer
from .scopes import Scope


class Parameters:
    """A signature, read once. With `describe` off, a hint that has no schema checks nothing."""

    def __init__(self, function: Callable[..., object], describe: bool) -> None:
        inner, given, bound = _peel(function)
        self.name: str = getattr(function, "__name__", None) or _name_of(inner)
        body = inner if inspect.isroutine(inner) or inspect.isclass(inner) else type(inner).__call__
        self.summary, notes = docstrings.parse(body.__doc__ or inner.__doc__)
        scope = Scope(body)

        every = self._signature(inner)
        first = every[0].name if every else None
        self.needs_instance = first == "self" and not given and first not in bound
        leading = [p.name for p in every if p.kind <= p.POSITIONAL_OR_KEYWORD]
        bound.update(leading[: given + self.needs_instance])
        free = [p for p in every if p.name not in bound or p.kind is p.VAR_KEYWORD]

        self._positional = [p.name for p in free if p.kind is p.POSITIONAL_ONLY]
        self._contexts = [p.name for p in free if _takes_context(p, scope)]
        free = [p for p in free if p.name not in self._contexts]
        self._takes_whole = [(p.name, p.annotation, p.kind < p.VAR_POSITIONAL) for p in free] == [
            ("args", Parameter.empty, True)
        ]
        if self._takes_whole:
            self._defaults: JSONObject = {}
            shape = shapes.record([], rest=shapes.ANY)
        else:
            self._defaults = {p.name: p.default for p in free if p.default is not p.empty}
            describer = Describer(self.name, strict=describe)
            shape = describer.arguments(free, scope, notes, hidden={*bound, *self._contexts})
        self.schema = shape.schema
        self._convert = shape.convert

    def _signature(self, function: Callable[..., object]) -> list[Parameter]:
        try:
            return list(inspect.signature(function).parameters.values())
        except ValueError:
            raise UsageError(f"{self.name} has no signature; call it from a `def`") from None

    def convert(self, args: JSONObject) -> JSONObject:
        """The arguments as the function gets them, with its defaults. Raises `Mismatch`."""
        try:
            return {**self._defaults, **self._convert(args)}
        except RecursionError:
            raise shapes.Mismatch("nested too deeply") from None

    def call(
        self, function: Callable[..., object], values: JSONObject, ctx: ToolContext | None
    ) -> object:
        if self._takes_whole:
            values = {"args": values}
        for name in self._contexts:
            values[name] = ctx or ToolContext()
        return function(*[values.pop(name) for name in self._positional], **values)


def _peel(function: Any) -> tuple[Any, int, set[str]]:
    """The innermost callable, and how many positions and which keywords are bound on the way."""
    given = 0
    bound: set[str] = set()
    while True:
        if isinstance(function, Tool):  # its needs_approval would be lost without a word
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


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _takes_context(parameter: Parameter, scope: Scope) -> bool:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return False
    hint = parameter.annotation
    if parameter.name == "ctx" or hint is parameter.empty:
        return parameter.name in ("ctx", "context")
    try:
        hint = scope.resolve(hint)
    except UsageError:  # perhaps imported under TYPE_CHECKING
        return bool(re.search(r"\bToolContext\b", str(hint)))
    return ToolContext in (hint, *getattr(hint, "__args__", ()))
