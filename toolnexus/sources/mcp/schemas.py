"""Checking a tool's schema against its dialect of JSON Schema, as MCP demands of a client.

Only the schema is checked. Arguments are the server's to check, so no `$ref` is ever followed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Callable

from ...base.types import JSONSchema

_NEWEST = "2020-12"
_DIALECT = re.compile(
    r"https?://json-schema\.org/(?:draft[-/](0[467]|2019-09|2020-12)/)?schema#?"
    r"|https://spec\.openapis\.org/oas/3\.[12]/dialect/.*"  # It only adds to 2020-12.
)
_TYPES = {"string", "number", "integer", "boolean", "array", "object", "null"}
_ONE_SCHEMA = {"items", "contains", "additionalProperties", "propertyNames", "not", "if", "then"}
_ONE_SCHEMA |= {"else", "unevaluatedItems", "unevaluatedProperties", "contentSchema"}
_SCHEMA_LISTS = {"allOf", "anyOf", "oneOf", "prefixItems"}
_SCHEMA_MAPS = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _are_names(value: Any) -> bool:
    are_strings = isinstance(value, list) and all(isinstance(name, str) for name in value)
    return are_strings and len(set(value)) == len(value)


def _are_types(value: Any) -> bool:
    names = value if isinstance(value, list) else [value]
    return bool(names) and _are_names(names) and _TYPES.issuperset(names)


# What the value must be, for the keywords that hold no schema. Any other keyword may hold anything.
_CHECKS: dict[str, Callable[[Any], bool]] = {
    keyword: check
    for keywords, check in (
        ("type", _are_types),
        ("required", _are_names),
        ("dependentRequired", lambda v: isinstance(v, dict) and all(map(_are_names, v.values()))),
        ("enum examples", lambda v: isinstance(v, list)),
        ("minimum maximum exclusiveMinimum exclusiveMaximum", _is_number),
        ("multipleOf", lambda v: _is_number(v) and v > 0),
        (
            "minLength maxLength minItems maxItems minContains maxContains minProperties "
            "maxProperties",
            lambda v: _is_number(v) and v >= 0 and v % 1 == 0,
        ),
        ("uniqueItems deprecated readOnly writeOnly", lambda v: isinstance(v, bool)),
        (
            "$id $schema $ref $dynamicRef $anchor $dynamicAnchor $comment title description "
            "pattern format contentEncoding contentMediaType",
            lambda v: isinstance(v, str),
        ),
    )
    for keyword in keywords.split()
}


def dialect_of(schema: JSONSchema) -> str:
    """The draft that a schema is written in, such as "07". An unknown one is a `ValueError`."""
    declared = schema.get("$schema")
    if declared is None:
        return _NEWEST
    if known := _DIALECT.fullmatch(str(declared)):
        return known[1] or _NEWEST
    raise ValueError(f"the JSON Schema dialect {declared!r:.200} is not supported")


def flaws(schema: object, dialect: str, path: str = "#") -> Iterator[str]:
    """The path of each value in a schema that its dialect forbids."""
    if not isinstance(schema, (dict, bool)):
        yield path
    for keyword, value in schema.items() if isinstance(schema, dict) else ():
        where = f"{path}/{keyword}"
        takes_list = keyword in _SCHEMA_LISTS or (keyword == "items" and dialect != _NEWEST)
        if takes_list and isinstance(value, list) and value:
            for index, inner in enumerate(value):
                yield from flaws(inner, dialect, f"{where}/{index}")
        elif keyword in _SCHEMA_MAPS and isinstance(value, dict):
            for name, inner in value.items():
                yield from flaws(inner, dialect, f"{where}/{name}")
        elif keyword in _ONE_SCHEMA:
            yield from flaws(value, dialect, where)
        elif dialect == "04" and keyword.startswith("exclusive"):
            yield from () if isinstance(value, bool) else [where]
        elif keyword in _CHECKS:
            yield from () if _CHECKS[keyword](value) else [where]
        elif keyword in _SCHEMA_LISTS or keyword in _SCHEMA_MAPS:
            yield where
