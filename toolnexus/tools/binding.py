"""Whether stored arguments still mean what they meant, now that their tool's schema has changed.

A deploy must not strand a waiting approval over a reworded description or a new optional
parameter. But an approval was given for certain values, so it must not be carried over to a tool
that would read the same JSON as other ones.
"""

from __future__ import annotations

from typing import Any

from ..base.errors import ResumeError
from ..base.jsontext import encode, plain_json, same_json
from ..base.types import JSONObject, JSONSchema, Tool

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}
_MAX_REFERENCES = 32  # in a row; only a schema that refers to itself and nothing else has more


def check_same_meaning(tool: Tool, args: JSONObject, old: JSONSchema, is_checked: bool) -> None:
    """Raise a `ResumeError` if an argument that was written for `old` would now be another value.

    `is_checked` says that the arguments have passed the tool's `check`, and so must pass it still.
    """
    new = plain_json(tool.input_schema)
    if new == old:
        return
    try:
        _compare(args, (old, old), (new, new), "")
        if tool.check and is_checked:
            tool.check(plain_json(args))
    except ValueError as error:
        raise ResumeError(
            f"the schema of {tool.name!r} has changed since the run halted, and the call's "
            f"arguments no longer mean the same ({error}); decline it, or resume with the tool "
            "as it was"
        ) from None


def _compare(value: Any, old: tuple[Any, JSONSchema], new: tuple[Any, JSONSchema], at: str) -> None:
    """`old` and `new` are each a part of a schema, with the root that its references start from."""
    before, after = _resolve(value, *old), _resolve(value, *new)
    if _reading(value, before) != _reading(value, after) and _types(after):
        raise ValueError(f"{at or 'the arguments'} has another type")
    if "enum" in after and value in before.get("enum", [value]) and value not in after["enum"]:
        raise ValueError(f"{at} may no longer be {encode(value):.80}")
    if isinstance(value, list):
        for index, item in enumerate(value):
            parts = (_item(before, index), old[1]), (_item(after, index), new[1])
            _compare(item, *parts, f"{at}[{index}]")
    elif isinstance(value, dict):
        known, now = before.get("properties") or {}, after.get("properties") or {}
        for name in {**value, **now, **dict.fromkeys(sorted(_required(after)))}:
            place = f"{at}.{name}" if at else name
            was = known.get(name, before.get("additionalProperties"))
            part = now.get(name, after.get("additionalProperties"))
            if name in value and (part is False or name in known.keys() - now.keys()):
                raise ValueError(f"{place} is no longer a parameter")
            if name not in value and name in _required(after) - _required(before):
                raise ValueError(f"{place} is now required")
            # A null stands for the default too, unless the schema allows it.
            if (
                value.get(name) is None
                and name in known
                and not same_json(*map(_default, (was, part)))
            ):
                raise ValueError(f"{place} has another default")
            if name in value:
                _compare(value[name], (was, old[1]), (part, new[1]), place)


def _resolve(value: object, part: Any, root: JSONSchema) -> JSONSchema:
    """The plain schema that applies to the value: no reference, and one branch of any union."""
    for _ in range(_MAX_REFERENCES):
        if not isinstance(part, dict):
            break
        if str(part.get("$ref")).startswith("#"):
            keys, part = part["$ref"].split("/")[1:], root
            for key in keys:
                part = part.get(key) if isinstance(part, dict) else None
        elif branches := part.get("anyOf") or part.get("oneOf"):
            named = [b for b in branches if isinstance(b, dict) and _kind(value) in _types(b)]
            part = (named or branches)[0]
        else:
            return part
    return {}


def _reading(value: object, schema: JSONSchema) -> object:
    """What the tool makes of the value: the kind that it is, or those that it is converted to."""
    types = _types(schema)
    fits = not types or _kind(value) in types
    return _kind(value) if fits else types - {"null"}, schema.get("format")


def _types(schema: JSONSchema) -> set[str]:
    declared = schema.get("type", [])
    names = [declared] if isinstance(declared, str) else declared
    return {"number" if name == "integer" else name for name in names}


def _kind(value: object) -> str:
    return "null" if value is None else _KINDS.get(type(value), "object")


def _item(schema: JSONSchema, index: int) -> object:
    first = schema.get("prefixItems") or []
    return first[index] if index < len(first) else schema.get("items")


def _required(schema: JSONSchema) -> set[str]:
    return set(schema.get("required") or ())


def _default(part: object) -> object:
    return part.get("default") if isinstance(part, dict) else None
