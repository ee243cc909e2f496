"""Which parameters of a function the model fills in, and how they are passed."""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from inspect import Parameter
from typing import TYPE_CHECKING, Any, Callable, cast

from ...base.errors import UsageError
from ...base.types import JSONObject, JSONSchema, ToolContext
from .shapes import ANY, JSON_TYPES, PLAIN, Field, Shape, convert_whole, field_of, record, root_of

if TYPE_CHECKING:
    from .hints import Describer
    from .scopes import Scope

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
# Under `from __future__ import annotations`, a hint arrives as its name.
_SCALARS = PLAIN | {kind.__name__: PLAIN[kind] for kind in (str, int, float, bool)}


class Parameters:
    """A function's signature and docstring, read once, when the tool is defined.

    Attributes:
        name: The function's name.
        description: What its docstring says that it does.
        schema: The schema that was given, or else the one that its hints describe.
        defaults: The default of each parameter that the model may leave out.
        needs_instance: Whether it is a method that still lacks its `self`.
    """

    def __init__(self, function: Callable[..., object], given_schema: JSONSchema | None) -> None:
        inner: Any = function
        positions, bound = 0, set[str]()
        if not inspect.isfunction(function) or hasattr(function, "__wrapped__"):
            from .callables import peel

            inner, positions, bound = peel(function)
        self.name: str = getattr(function, "__name__", None) or _name_of(inner)
        body = inner if inspect.isroutine(inner) or inspect.isclass(inner) else type(inner).__call__
        self.description, notes = _read_docstring(body.__doc__ or inner.__doc__)
        self._body, self._given_schema = body, given_schema
        self._describer: Describer | None = None

        # The host fills `self`, the context, and whatever a partial binds. The model gets the rest.
        every = _signature(inner)
        leading = [p.name for p in every if p.kind <= p.POSITIONAL_OR_KEYWORD]
        bound.update(leading[:positions])
        self.needs_instance = (
            bool(leading) and leading[0] not in bound and _is_self(leading[0], body)
        )
        bound.update(leading[: self.needs_instance])
        free = [p for p in every if p.name not in bound or p.kind is p.VAR_KEYWORD]
        self._positional = [p for p in free if p.kind is p.POSITIONAL_ONLY]
        self._contexts = [p.name for p in free if self._takes_context(p)]
        free = [p for p in free if p.name not in self._contexts]

        self._takes_whole = len(free) == 1 and _takes_whole(free[0])
        if self._takes_whole:
            free = [Parameter("args", Parameter.VAR_KEYWORD)]
        hidden = set() if self._takes_whole else {*bound, *self._contexts}

        self.defaults = {p.name: p.default for p in free if p.default is not p.empty}
        self._shape = self._describe(free, notes, hidden)
        self.schema = self._shape.schema if given_schema is None else given_schema

    def convert(self, args: JSONObject) -> JSONObject:
        """The arguments as the function gets them. Raises `Mismatch` if they do not fit."""
        if self._given_schema is not None:  # It may describe values that no hint checks.
            from ..quoted import unquote

            args = unquote(args, self._given_schema)
        return cast(JSONObject, convert_whole(self._shape, args))

    def call(
        self, function: Callable[..., object], values: JSONObject, ctx: ToolContext | None
    ) -> object:
        """Call the function with values that `convert` gave, and with the context."""
        if self._takes_whole:
            values = {"args": values}
        for name in self._contexts:
            values[name] = ctx or ToolContext()
        return function(*[values.pop(p.name, p.default) for p in self._positional], **values)

    def _describe(
        self, parameters: Sequence[Parameter], notes: Mapping[str, str], hidden: Collection[str]
    ) -> Shape:
        fields, rest = [], None
        for parameter in parameters:
            if parameter.kind is parameter.VAR_KEYWORD:
                rest = self._field(parameter, None).shape
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                fields.append(self._field(parameter, notes.get(parameter.name)))
            elif parameter.annotation is not parameter.empty and parameter is parameters[-1]:
                raise self._refusal(parameter, "a model cannot fill *arguments; take a list")
        defs = self._describer.defs if self._describer else {}
        return root_of(record(fields, rest=rest, hidden=hidden), defs)

    def _field(self, parameter: Parameter, note: str | None) -> Field:
        hint = bool if _is_flag(parameter, self._given_schema) else parameter.annotation
        is_plain = parameter.default is parameter.empty or type(parameter.default) in JSON_TYPES
        if is_plain and isinstance(hint, (type, str)) and hint in _SCALARS:
            return field_of(parameter, _SCALARS[hint], note)
        from .hints import Describer

        self._describer = self._describer or Describer()
        try:
            return self._describer.field(parameter.replace(annotation=hint), self._scope, note)
        except UsageError as error:
            if self._given_schema is None:
                raise self._refusal(parameter, str(error)) from None
            # The given schema describes this parameter, so its value is passed as it came.
            return Field(parameter.name, ANY, parameter.default is parameter.empty)

    def _refusal(self, parameter: Parameter, why: str) -> UsageError:
        return UsageError(f"parameter {parameter.name!r} of {self.name}: {why}")

    def _takes_context(self, parameter: Parameter) -> bool:
        if parameter.kind in _VARIADIC:
            return False
        hint = parameter.annotation
        if parameter.name == "ctx" or hint is parameter.empty:
            return parameter.name in ("ctx", "context")
        if isinstance(hint, str) and hint not in _SCALARS:
            try:
                hint = self._scope.resolve(hint)
            except UsageError:  # ToolContext may be imported only under TYPE_CHECKING
                return bool(re.search(r"\bToolContext\b", hint))
        return ToolContext in (hint, *getattr(hint, "__args__", ()))

    @cached_property
    def _scope(self) -> Scope:
        from .scopes import Scope

        return Scope(self._body)


def _read_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """One sentence on one line is a description, and has no sections to look for."""
    text = (docstring or "").strip()
    if not text or (text.isprintable() and text.endswith(".") and not text.startswith(":")):
        return " ".join(text.split()), {}
    from .docstrings import parse

    return parse(docstring)


def _name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _signature(function: Callable[..., object]) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        raise UsageError(f"{_name_of(function)} has no signature; call it from a `def`") from None


def _is_self(first: str, body: Any) -> bool:
    """Whether a first parameter of this name awaits an instance. A class method is refused."""
    if first == "cls" and (method := re.search(r"\w+\.\w+$", body.__qualname__)):
        raise UsageError(f"for a class method, write define_tool({method[0]}), not @tool")
    return first == "self"


def _takes_whole(parameter: Parameter) -> bool:
    """Whether this is `args` with no hint, which gets the whole object, as in the other ports."""
    plain = parameter.kind not in _VARIADIC and parameter.annotation is parameter.empty
    return plain and parameter.name == "args"


def _is_flag(parameter: Parameter, schema: JSONSchema | None) -> bool:
    """Whether this is a boolean with no hint. Unconverted, the text "false" would count as true."""
    if parameter.annotation is not parameter.empty or parameter.kind in _VARIADIC:
        return False
    try:
        return schema["properties"][parameter.name]["type"] == "boolean"  # type: ignore[index,no-any-return]
    except (KeyError, TypeError):
        return isinstance(parameter.default, bool)
