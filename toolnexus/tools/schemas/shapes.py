"""Shapes: a kind of JSON value's schema beside its converter, so that the two cannot drift apart.

This file has what every tool needs: the scalars, and the object that holds a call's arguments.
Models often quote numbers and booleans, so a spelling that has only one meaning is converted.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from inspect import Parameter
from typing import Any, Callable, NamedTuple

from ...base.jsontext import encode, plain_json
from ...base.types import JSONObject, JSONSchema

Converter = Callable[[Any], Any]
_NUMBER = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?"
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


class Mismatch(ValueError):
    """A value that does not fit. Its path grows as it passes out through each container."""

    def __init__(self, problem: str, path: str = "") -> None:
        self.problem = problem
        self.path = path

    def __str__(self) -> str:
        return f"{self.path.removeprefix('.')}: {self.problem}" if self.path else self.problem


class Shape(NamedTuple):
    """What the model is told to send for one hint, and how that becomes the function's value."""

    schema: JSONSchema
    convert: Converter  # raises `Mismatch`
    wanted: str  # completes the message "expected ..."
    kinds: tuple[type, ...]  # the JSON types that it takes as they are; a union picks by these

    def noted(self, **keywords: object) -> Shape:
        """The same shape, with more keywords in its schema."""
        return self._replace(schema={**self.schema, **keywords})


class Field(NamedTuple):
    """One named member of an object."""

    name: str
    shape: Shape
    required: bool


def field_of(parameter: Parameter, shape: Shape, note: str | None) -> Field:
    """A parameter as a field, whose schema shows its docstring note and its default."""
    shape, default = with_note(shape, note), parameter.default
    if default is parameter.empty:
        return Field(parameter.name, shape, True)
    from .defaults import with_default

    return Field(parameter.name, with_default(shape, parameter.name, default), False)


def with_note(shape: Shape, note: str | None) -> Shape:
    """Describe a shape by a docstring's note, unless its hint describes it already."""
    return shape.noted(description=note) if note and "description" not in shape.schema else shape


def root_of(shape: Shape, defs: dict[str, JSONSchema]) -> Shape:
    """A shape whose schema stands alone: it holds what it refers to, and shares nothing."""
    schema = {**shape.schema, "$defs": defs} if defs else shape.schema
    # Every tool uses the same schemas for the scalars, and the host may change this one's.
    return shape._replace(schema=plain_json(schema))


def convert_whole(shape: Shape, value: object) -> object:
    """Convert all that the model sent for a root shape. Raises `Mismatch`."""
    try:
        try:
            return shape.convert(value)
        except Mismatch:
            from ..quoted import unquote

            unquoted = unquote(value, shape.schema)
            if unquoted == value:
                raise
            return shape.convert(unquoted)
    except RecursionError:
        raise Mismatch("nested too deeply") from None


def brief(text: str, limit: int = 60) -> str:
    """Text that is short enough to quote in a message."""
    return text if len(text) <= limit else text[:limit] + "..."


def expected(wanted: str, value: object) -> Mismatch:
    """The error for a value of the wrong kind."""
    got = "an object" if isinstance(value, dict) else "an array" if isinstance(value, list) else ""
    return Mismatch(f"expected {wanted}, got {got or brief(encode(value))}")


def scalar(schema: JSONSchema, wanted: str, kinds: tuple[type, ...], read: Converter) -> Shape:
    """A shape from a function that raises on any value that it cannot read."""

    def convert(value: object) -> object:
        try:
            return read(value)
        except (ValueError, TypeError, KeyError, ArithmeticError):
            raise expected(wanted, value) from None

    return Shape(schema, convert, wanted, kinds)


def text(value: object) -> str:
    """A string, and nothing else: the number 5 may have been meant as "5" or as "005"."""
    if not isinstance(value, str):
        raise TypeError
    return value


def numeral(value: Any) -> Any:
    """A finite number, or a string that spells one as JSON does."""
    if isinstance(value, bool) or (isinstance(value, str) and not re.fullmatch(_NUMBER, value)):
        raise TypeError
    if not math.isfinite(float(value)):
        raise ValueError
    return value


def _integer(value: Any) -> int:
    if type(value) is int:
        return value
    whole = int(numeral(value))
    # Past 2**53, a float no longer holds every digit that the model wrote.
    if isinstance(value, float) and (whole != value or abs(whole) > 2**53):
        raise ValueError
    return whole


_TRUTH = {"true": True, "false": False, "True": True, "False": False}
ANY = Shape({}, lambda value: value, "any value", (*JSON_TYPES, list, dict))
NULL = scalar({"type": "null"}, "null", (type(None),), {None: None}.__getitem__)
STRING = scalar({"type": "string"}, "a string", (str,), text)
INTEGER = scalar({"type": "integer"}, "an integer", (int,), _integer)
NUMBER = scalar({"type": "number"}, "a number", (float, int), lambda value: float(numeral(value)))
BOOLEAN = scalar(
    {"type": "boolean"},
    "true or false",
    (bool,),
    lambda value: value if isinstance(value, bool) else _TRUTH[value],
)
PLAIN: dict[object, Shape] = {
    str: STRING,
    int: INTEGER,
    float: NUMBER,
    bool: BOOLEAN,
    None: NULL,
    type(None): NULL,
    Any: ANY,
    object: ANY,
    Parameter.empty: ANY,
}


def record(
    fields: Sequence[Field], rest: Shape | None = None, hidden: Collection[str] = ()
) -> Shape:
    """An object with named fields, whose value is a dict.

    Args:
        fields: Its members.
        rest: The shape of any other member, as for `**kwargs`. Without one, those are refused.
        hidden: Names that `rest` refuses too, because the host fills those parameters.
    """
    properties = {field.name: field.shape.schema for field in fields}
    required = {field.name: field.shape.wanted for field in fields if field.required}
    # Fields with fixed values are checked first, since they often tell a union's options apart.
    # Otherwise each wrong option would convert the nested fields, in exponential time.
    steps = [
        (name, shape.convert, not needed and type(None) not in shape.kinds)
        for name, shape, needed in sorted(fields, key=lambda f: "enum" not in f.shape.schema)
    ]

    def convert(value: object) -> object:
        if not isinstance(value, dict):
            raise expected("an object", value)
        converted: JSONObject = {}
        try:
            if not value.keys() <= properties.keys():
                for name in value:
                    if name not in properties:
                        converted[name] = convert_other(name, value[name])
            for name in required:
                if name not in value:
                    raise Mismatch(f"missing; expected {required[name]}")
            for name, convert_field, null_is_absent in steps:
                if name in value and not (null_is_absent and value[name] is None):
                    converted[name] = convert_field(value[name])
        except Mismatch as mismatch:
            mismatch.path = f".{brief(str(name))}{mismatch.path}"
            raise
        return converted

    def convert_other(name: str, value: object) -> object:
        if rest is None or name in hidden:
            raise Mismatch(f"unknown name; the names are: {', '.join(properties) or '(none)'}")
        return rest.convert(value)

    schema: JSONSchema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = list(required)
    if rest is not ANY:
        schema["additionalProperties"] = rest.schema if rest else False
    return Shape(schema, convert, "an object", (dict,))
