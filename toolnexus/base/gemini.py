"""Tools for Gemini's own API, which takes only a part of JSON Schema as `parameters`."""

from __future__ import annotations

from collections.abc import Iterable

from .adapters import declare
from .types import JSONObject, Tool

# The keywords of Gemini's subset of JSON Schema that hold a plain value, by the type of that value.
_KEYS: dict[type | tuple[type, ...], str] = {
    str: "title description format pattern",
    int: "minLength maxLength minItems maxItems minProperties maxProperties",
    (int, float): "minimum maximum",
    bool: "nullable",
    object: "default example",
}
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def to_gemini(tools: Iterable[Tool]) -> list[JSONObject]:
    """Declare tools for Gemini's own API.

    Args:
        tools: The tools, such as `toolkit.tools()`.

    Returns:
        The value of a request's `tools`. It shares each schema with its tool. A schema is under
        `parameters` if it keeps to Gemini's subset, and otherwise under `parametersJsonSchema`.
    """
    keys = {True: "parameters", False: "parametersJsonSchema"}
    declared = [declare(tool, keys[is_in_subset(tool.input_schema)]) for tool in tools]
    return [{"functionDeclarations": declared}]


def is_in_subset(schema: object) -> bool:
    """Whether the `Schema` type of Google's SDK takes a schema."""
    if not isinstance(schema, dict):
        return False
    for key, value in schema.items():
        if key == "properties":
            fits = isinstance(value, dict) and all(map(is_in_subset, value.values()))
        elif key == "items":
            fits = is_in_subset(value)
        elif key == "anyOf":
            fits = isinstance(value, list) and all(map(is_in_subset, value))
        elif key in ("enum", "required"):
            fits = isinstance(value, list) and all(isinstance(item, str) for item in value)
        elif key == "additionalProperties":
            fits = value is False
        elif key == "type":
            fits = str(value).lower() in _TYPES
        else:
            fits = any(key in keys.split() and isinstance(value, t) for t, keys in _KEYS.items())
        if not fits:
            return False
    return True
