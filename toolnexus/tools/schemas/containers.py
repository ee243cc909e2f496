"""The shapes that are built from other values: choices, arrays, mappings and unions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat

from ...base.errors import is_interruption
from ...base.jsontext import encode
from ...base.types import JSONSchema
from .shapes import (
    ANY,
    INTEGER,
    JSON_TYPES,
    STRING,
    Converter,
    Mismatch,
    Shape,
    brief,
    expected,
    scalar,
)


def choice(options: Sequence[tuple[object, object]]) -> Shape:
    """One of a few values. Each option pairs what the model sends with what the function gets."""
    table: dict[tuple[type, object], object] = {}
    for wire, meant in options:
        if type(wire) in (int, float, bool):
            table[str, encode(wire)] = meant
    # Python takes True for 1, and JSON does not, so each key carries its type.
    table.update({(_kind(wire), wire): meant for wire, meant in options})
    values = [wire for wire, _ in options]
    kinds = tuple({type(wire): None for wire in values})
    schema: JSONSchema = {"type": JSON_TYPES[kinds[0]]} if len(kinds) == 1 else {}
    wanted = brief(", ".join(map(encode, values)), 400)
    return scalar(
        {**schema, "enum": values},
        f"one of {wanted}" if len(values) > 1 else wanted,
        kinds,
        lambda value: table[_kind(value), value],
    )


def _kind(value: object) -> type:
    """A value's type, where 1.0 and 1 are the same number, as they are in JSON."""
    return int if type(value) is float else type(value)


def _items(converters: Iterable[Converter], values: Iterable[object]) -> list[object]:
    items: list[object] = []
    try:
        for convert, value in zip(converters, values):
            items.append(convert(value))
    except Mismatch as mismatch:
        mismatch.path = f"[{len(items)}]{mismatch.path}"
        raise
    return items


def array(item: Shape, build: Converter) -> Shape:
    """An array of any length. `build` makes the list, set or tuple from its converted items."""

    def convert(value: object) -> object:
        if not isinstance(value, (list, tuple)):
            raise expected("an array", value)
        items = _items(repeat(item.convert), value)
        try:
            return build(items)
        except TypeError:  # a set of things that cannot be hashed
            raise Mismatch("expected an array of plain values") from None

    return Shape({"type": "array", "items": item.schema}, convert, "an array", (list,))


def row(items: Sequence[Shape]) -> Shape:
    """An array of fixed length, as a tuple."""
    size = len(items)
    wanted = f"an array of {size} items"
    converters = [item.convert for item in items]

    def convert(value: object) -> object:
        if not isinstance(value, (list, tuple)):
            raise expected(wanted, value)
        if len(value) != size:
            raise Mismatch(f"expected {wanted}, got {len(value)}")
        return tuple(_items(converters, value))

    # OpenAI refuses an array with no "items", even beside "prefixItems".
    schemas = [item.schema for item in items]
    schema: JSONSchema = {"type": "array", "items": schemas[0], "minItems": size, "maxItems": size}
    if schemas.count(schemas[0]) < size:
        schema.update(items={}, prefixItems=schemas)
    return Shape(schema, convert, wanted, (list,))


def mapping(key: Shape, item: Shape) -> Shape:
    """An object whose names the model chooses, as a dict."""

    def convert(value: object) -> object:
        if not isinstance(value, Mapping):
            raise expected("an object", value)
        converted = {}
        for name, member in value.items():
            try:
                converted[key.convert(name)] = item.convert(member)
            except Mismatch as mismatch:
                mismatch.path = f"[{brief(encode(name))}]{mismatch.path}"
                raise
        return converted

    schema: JSONSchema = {"type": "object"}
    if item.schema:
        schema["additionalProperties"] = item.schema
    if key is INTEGER:
        schema["propertyNames"] = {"pattern": "^(0|-?[1-9][0-9]*)$"}
    elif key not in (STRING, ANY):
        schema["propertyNames"] = key.schema
    return Shape(schema, convert, "an object", (dict,))


def union(options: Sequence[Shape]) -> Shape:
    """Any one of several shapes."""
    wanted = " or ".join(dict.fromkeys(option.wanted for option in options))
    kinds = tuple(dict.fromkeys(kind for option in options for kind in option.kinds))
    # Options that take the value's own type are tried first. Otherwise `int | str` would turn
    # the text "5" into a number, and `float | int` would turn 5 into 5.0.
    ranked = {
        kind: sorted(options, key=lambda o: (kind not in o.kinds, o.kinds[:1] != (kind,)))
        for kind in kinds
    }

    def convert(value: object) -> object:
        near: list[Mismatch] = []  # from the options that take this type of value
        for option in ranked.get(type(value), options):
            try:
                return option.convert(value)
            except Mismatch as mismatch:
                if type(value) in option.kinds:
                    near.append(mismatch)
        if len(near) > 1:
            reasons = "; or ".join(brief(str(mismatch), 200) for mismatch in near)
            raise Mismatch(f"fits none of its forms ({reasons})")
        raise near[0] if near else expected(wanted, value)

    return Shape({"anyOf": [option.schema for option in options]}, convert, wanted, kinds)


def instance(cls: type, arguments: Shape) -> Shape:
    """An object whose members are the arguments from which a class is made."""
    convert_arguments = arguments.convert

    def convert(value: object) -> object:
        given = convert_arguments(value)
        try:
            return cls(**given)
        except Exception as error:  # the class's own check, in __post_init__
            if is_interruption(error):
                raise
            raise Mismatch(str(error) or type(error).__name__) from error

    return arguments._replace(convert=convert)
