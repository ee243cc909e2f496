"""Which shape a type hint stands for. A tool that takes only scalars never loads this file."""

from __future__ import annotations

import inspect
from collections import abc
from collections.abc import Sequence
from dataclasses import InitVar, is_dataclass
from enum import Enum
from inspect import Parameter
from typing import Annotated, Any, Callable, ForwardRef, Union, get_args, get_origin

from ...base.errors import UsageError
from ...base.times import plain_iso
from ...base.types import JSONSchema, ToolContext
from . import containers, docstrings, shapes
from .scopes import Scope
from .shapes import ANY, Field, Shape, field_of, with_note

_ARRAYS: dict[object, type] = {
    **dict.fromkeys((list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable), list),
    **dict.fromkeys((set, abc.Set, abc.MutableSet), set),
    frozenset: frozenset,
    tuple: tuple,
}
_MARKERS = ("Required", "NotRequired", "ReadOnly", "Final")
_ADVICE = (
    "use str, int, float, bool, a date, Literal, Enum, list, dict, a dataclass, a TypedDict "
    "or a pydantic 2 model; bind it with functools.partial; or pass input_schema="
)


class Describer:
    """Builds the shapes of one tool's hints.

    Attributes:
        defs: The schemas that others refer to, such as that of a type that contains itself.
            They belong under `$defs` at the root.
    """

    def __init__(self) -> None:
        self.defs: dict[str, JSONSchema] = {}
        self._open: set[object] = set()  # the named types whose shapes are being built
        self._done: dict[object, Shape] = {}
        self._labels: dict[object, str] = {}  # each type's key in `defs`

    def field(self, parameter: Parameter, scope: Scope, note: str | None) -> Field:
        """A parameter as a field. Raises `UsageError` if its hint has no JSON form."""
        # Left out by the model, such a parameter would get the Field object as its value.
        if type(parameter.default).__name__ == "FieldInfo":
            raise UsageError(
                "put Field(...) in the hint, as in `n: Annotated[int, Field(gt=0)] = 1`"
            )
        return field_of(parameter, self.shape(parameter.annotation, scope), note)

    def shape(self, hint: Any, scope: Scope) -> Shape:
        """The shape of a hint. Raises `UsageError` if it has no JSON form."""
        if isinstance(hint, (str, ForwardRef)):
            label = hint if isinstance(hint, str) else hint.__forward_arg__
            hint = scope.resolve(hint)
            if get_origin(hint) and label.isidentifier():  # an alias, which may name itself
                return self._once(id(hint), label, lambda: self.shape(hint, scope))
        if get_origin(hint):
            return self._generic(get_origin(hint), get_args(hint), scope)
        if isinstance(hint, abc.Hashable) and hint in shapes.PLAIN:
            return shapes.PLAIN[hint]
        if isinstance(hint, InitVar):
            return self.shape(hint.type, scope)
        if hasattr(hint, "__supertype__"):  # NewType
            return self.shape(hint.__supertype__, scope)
        if type(hint).__name__ == "TypeAliasType":
            return self._once(hint, hint.__name__, lambda: self.shape(hint.__value__, scope))
        if isinstance(hint, type) and hint is not ToolContext:
            return self._class(hint, scope)
        raise _undescribable(hint)

    def _class(self, cls: type, scope: Scope) -> Shape:
        if hasattr(cls, "__pydantic_validator__"):  # a model, or one of its dataclasses
            return self._pydantic(cls)
        if issubclass(cls, Enum):
            return _choice(list(cls), cls)
        if issubclass(cls, dict) and hasattr(cls, "__required_keys__"):
            return self._once(cls, cls.__name__, lambda: self._typed_dict(cls))
        if is_dataclass(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
            return self._once(cls, cls.__name__, lambda: self._constructor(cls))
        if _is_pydantic(cls):  # such as HttpUrl
            return self._pydantic(cls)
        return _standard(cls) or self._generic(cls, (), scope)

    def _generic(self, origin: Any, args: tuple[Any, ...], scope: Scope) -> Shape:
        if origin is Annotated:
            if any(_library(type(extra)) == "msgspec" for extra in args[1:]):
                raise UsageError(
                    "a msgspec constraint would not be enforced; check it in the function"
                )
            if any(map(_is_pydantic, args[1:])):
                shape = self._pydantic(Annotated[(scope.resolve(args[0]), *args[1:])])
            else:
                shape = self.shape(args[0], scope)
            texts = [extra for extra in args[1:] if isinstance(extra, str)]
            return shape.noted(description=texts[-1]) if texts else shape
        if _form(origin) == "Literal":
            return _choice(args, f"Literal{list(args)}")
        if _form(origin) in _MARKERS:
            return self.shape(args[0], scope)
        if origin is Union or getattr(origin, "__name__", "") == "UnionType":
            return containers.union([self.shape(arg, scope) for arg in args])
        if origin is tuple and args and args[-1] is not ...:
            return containers.row([self.shape(arg, scope) for arg in args])
        if origin in _ARRAYS:
            shape = containers.array(self.shape(args[0], scope) if args else ANY, _ARRAYS[origin])
            return shape.noted(uniqueItems=True) if issubclass(origin, abc.Set) else shape
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            key, item = [self.shape(arg, scope) for arg in args] or (ANY, ANY)
            if str not in key.kinds and key is not shapes.INTEGER:
                raise UsageError(f"a JSON object's keys are text, not {key.wanted}; use str keys")
            return containers.mapping(key, item)
        if args and is_dataclass(origin):
            raise UsageError("a generic dataclass is not supported; give its fields plain types")
        raise _undescribable(origin)

    def _pydantic(self, hint: object) -> Shape:
        from .pydantic_types import shape_of

        return shape_of(hint, self.defs)

    def _typed_dict(self, cls: Any) -> Shape:
        _, notes = docstrings.parse(cls.__doc__)
        fields = []
        for name, hint in cls.__annotations__.items():
            # An inherited field's hint was written in the module of the base class.
            scope = Scope(cls, getattr(hint, "__forward_module__", None))
            # __required_keys__ cannot see a Required or NotRequired that is inside a string.
            markers = _markers(scope.resolve(hint))
            required = "Required" in markers or (
                name in cls.__required_keys__ and "NotRequired" not in markers
            )
            shape = with_note(self.shape(hint, scope), notes.get(name))
            fields.append(Field(name, shape, required))
        return shapes.record(fields)

    def _constructor(self, cls: type) -> Shape:
        _, notes = docstrings.parse(cls.__doc__)
        # A field's hint is evaluated where the class that declares it was written.
        scopes = {
            name: Scope(base)
            for base in reversed(cls.__mro__)
            for name in getattr(base, "__annotations__", ())
        }
        fields = [
            self.field(parameter, scopes.get(name) or Scope(cls), notes.get(name))
            for name, parameter in inspect.signature(cls).parameters.items()
        ]
        return containers.instance(cls, shapes.record(fields))

    def _once(self, key: object, label: str, build: Callable[[], Shape]) -> Shape:
        """Build a named type's shape. Meeting the type again meanwhile gives a reference to it."""
        if key in self._open:
            return self._reference(key, label)
        if key not in self._done:
            self._open.add(key)
            try:
                self._done[key] = build()
            except UsageError:
                # Beside `input_schema=` the tool is still made, and a reference may look here.
                self._done[key] = ANY
                raise
            finally:
                self._open.remove(key)
        shape = self._done[key]
        if key not in self._labels:
            return shape
        self.defs[self._labels[key]] = shape.schema
        return shape._replace(schema=self._reference(key, label).schema)

    def _reference(self, key: object, label: str) -> Shape:
        if key not in self._labels:
            taken = label in self.defs
            self._labels[key] = f"{label}{len(self._labels)}" if taken else label
            self.defs[self._labels[key]] = {}  # holds the name until the type's schema is built
        schema = {"$ref": f"#/$defs/{self._labels[key]}"}
        kinds = (dict,) if isinstance(key, type) else ANY.kinds
        wanted = "an object" if isinstance(key, type) else label
        return Shape(schema, lambda value: self._done[key].convert(value), wanted, kinds)


def _undescribable(hint: object) -> UsageError:
    return UsageError(f"{getattr(hint, '__name__', hint)} has no JSON form; {_ADVICE}")


def _is_pydantic(thing: object) -> bool:
    """Whether pydantic should read this class, or this extra of an `Annotated` hint."""
    if hasattr(thing, "__get_pydantic_core_schema__"):
        return True
    return any(_library(base) in ("pydantic", "annotated_types") for base in type(thing).__mro__)


def _library(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _form(origin: object) -> str | None:
    """A special form's name, which is the same in typing and in typing_extensions."""
    return getattr(origin, "_name", None)


def _markers(hint: object) -> list[str | None]:
    """The names of the forms, such as `Required`, that are wrapped around a hint."""
    origin = get_origin(hint)
    if origin is Annotated or _form(origin) in _MARKERS:
        return [_form(origin), *_markers(get_args(hint)[0])]
    return []


def _choice(members: Sequence[object], hint: object) -> Shape:
    options = [(m.value if isinstance(m, Enum) else m, m) for m in members]
    if not options or not all(type(wire) in shapes.JSON_TYPES for wire, _ in options):
        name = getattr(hint, "__name__", hint)
        raise UsageError(f"{name} needs values that are strings, numbers or booleans")
    return containers.choice(options)


def _standard(cls: Any) -> Shape | None:
    """The shape of a date, a UUID, a path or a decimal, or None for any other class.

    They are told by name, so that a tool which uses none of them does not import their modules.
    """
    module = _library(cls)
    if module == "decimal":
        return shapes.scalar(
            {"type": "number"}, "a number", (float, int), lambda v: cls(str(shapes.numeral(v)))
        )
    if module == "pathlib":
        return shapes.scalar({"type": "string"}, "a path", (str,), cls)
    if (module, cls.__name__) not in _FORMATS:
        return None
    form, wanted = _FORMATS[module, cls.__name__]
    read = cls if module == "uuid" else lambda value: cls.fromisoformat(plain_iso(value))
    schema = {"type": "string", "format": form}
    return shapes.scalar(schema, wanted, (str,), lambda value: read(shapes.text(value)))


_FORMATS = {
    ("datetime", "date"): ("date", "a date such as 2030-01-31"),
    ("datetime", "datetime"): ("date-time", "a date and time such as 2030-01-31T12:00:00Z"),
    ("datetime", "time"): ("time", "a time such as 12:00:00"),
    ("uuid", "UUID"): ("uuid", "a UUID"),
}
