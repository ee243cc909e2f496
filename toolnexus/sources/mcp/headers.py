"""MCP's own HTTP headers: those that a gateway routes by, and a server's call for a login."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from ...base.jsontext import encode
from ...base.types import JSONObject, JSONSchema
from ...transport.wire import is_token
from .errors import McpError

Mirrors = dict[str, tuple[str, ...]]  # each header's name, and the path to its argument

_MARK = "x-mcp-header"
_MAX_SAFE_INTEGER = 2**53 - 1  # A gateway that is written in JavaScript would round a larger one.
_NOT_SCHEMAS = ("const", "default", "enum", "examples")
# One word of WWW-Authenticate: the name of a scheme, or a parameter with its value.
_CHALLENGE_WORD = re.compile(r'([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?')


def bearer_challenge(header: str) -> dict[str, str]:
    """The parameters of the Bearer challenge in a WWW-Authenticate header."""
    parameters: dict[str, str] = {}
    is_bearer = False
    for word in _CHALLENGE_WORD.finditer(header):
        name, quoted, bare = word[1].lower(), word[2], word[3]
        if quoted is None and bare is None:
            is_bearer = name == "bearer"
        elif is_bearer:
            parameters.setdefault(name, bare or re.sub(r"\\(.)", r"\1", quoted or ""))
    return parameters


def routing_headers(request: JSONObject) -> dict[str, str]:
    """The headers that repeat the method and the tool's name of a 2026-07-28 request."""
    name = request["params"].get("name")
    return {"Mcp-Method": request["method"], **({"Mcp-Name": _header_text(name)} if name else {})}


def mirrored_headers(mirrors: Mirrors, args: JSONObject) -> dict[str, str]:
    """The headers that repeat the arguments which the tool's schema marks."""
    headers = {}
    for name, path in mirrors.items():
        value: Any = args
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, (int, float)) and abs(value) > _MAX_SAFE_INTEGER:
            raise McpError(f"argument {'.'.join(path)!r} is too large to be sent as a header")
        if isinstance(value, float) and value.is_integer():  # JSON Schema takes 7.0 for an integer.
            value = int(value)
        if value is not None:
            headers[name] = _header_text(value if isinstance(value, str) else encode(value))
    return headers


def _header_text(text: str) -> str:
    """The text itself if a header can carry it unchanged, and otherwise its Base64 form."""
    is_plain = text.isascii() and text.isprintable() and text == text.strip()
    if is_plain and not (text.startswith("=?base64?") and text.endswith("?=")):
        return text
    return f"=?base64?{b64encode(text.encode(errors='replace')).decode()}?="


def find_mirrors(schema: JSONSchema) -> Mirrors:
    """The arguments that a schema marks. A forbidden mark is a `ValueError`."""
    mirrors: Mirrors = {}
    for path, marked in _marked(schema, ()):
        name = marked[_MARK]
        if not isinstance(name, str) or not is_token(name):
            raise ValueError(f"{_MARK} {name!r} is not a header name")
        if not path or marked.get("type") not in ("string", "integer", "boolean"):
            raise ValueError(f"{_MARK} {name!r} is not on a string, integer or boolean property")
        if mirrors.setdefault(f"mcp-param-{name.lower()}", path) != path:
            raise ValueError(f"{_MARK} {name!r} is used twice")
    return mirrors


def _marked(
    schema: object, path: tuple[str, ...] | None
) -> Iterator[tuple[tuple[str, ...] | None, JSONSchema]]:
    """Each marked schema, with its path if `properties` alone lead to it."""
    if isinstance(schema, list):
        for item in schema:
            yield from _marked(item, None)
    elif isinstance(schema, dict):
        for keyword, value in schema.items():
            if keyword == _MARK:
                yield path, schema
            elif keyword == "properties" and isinstance(value, dict):
                for name, inner in value.items():
                    yield from _marked(inner, None if path is None else (*path, name))
            elif keyword not in _NOT_SCHEMAS:
                yield from _marked(value, None)
