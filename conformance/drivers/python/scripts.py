"""Playing scripts, and translating between the wire's JSON and a Python port's values."""

from __future__ import annotations

import copy
import dataclasses
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import chain, repeat
from types import GenericAlias
from typing import Any

from ...report import Json

# Inside these the keys are the user's or the provider's, so they keep their spelling.
_VERBATIM = {
    "output",
    "messages",
    "args",
    "arguments",
    "data",
    "metadata",
    "tools",
    "response",
    "raw",
}
_OF_THE_RUN = ("run_id", "context", "hints")  # reported only in a run that has a context
_TYPES = {"string": str, "integer": int, "opaque": socket.socket}
_NOT_IN_PROTOCOL = {"extra_input_tokens", "reasoning_tokens"}


@cache
def snake(name: str) -> str:
    return re.sub("([A-Z]+)", r"_\1", name).lower()


def snake_keys(fields: Mapping[str, Json]) -> dict[str, Any]:
    return {snake(key): value for key, value in fields.items()}


def to_wire(value: Any, rename: bool = True) -> Json:
    """A copy as plain JSON, with the port's names in camelCase and unset fields left out."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if type(value) is list:
        return [to_wire(item, rename) for item in value]
    if type(value) is dict:
        if not rename:
            return {key: to_wire(item, False) for key, item in value.items()}
    elif dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        fields.pop("runtime", None)  # of an agent's result
        value, rename = fields, True
    elif hasattr(value, "_asdict"):
        value, rename = value._asdict(), True
    if isinstance(value, Mapping):
        return {
            _camel(key) if rename else key: to_wire(item, rename and key not in _VERBATIM)
            for key, item in value.items()
            if not rename or key == "args" or (item is not None and key not in _NOT_IN_PROTOCOL)
        }
    if isinstance(value, (list, tuple)):
        return [to_wire(item, rename) for item in value]
    return str(value) if isinstance(value, BaseException) else value


@cache
def _camel(name: str) -> str:
    return re.sub("_([a-z])", lambda found: found[1].upper(), name)


def to_type(shape: Json) -> Any:
    """The type that a step's `output` describes."""
    if isinstance(shape, dict):
        fields = [(name, to_type(inner)) for name, inner in shape.items()]
        return dataclasses.make_dataclass("Output", fields)
    return GenericAlias(list, to_type(shape[0])) if isinstance(shape, list) else _TYPES[shape]


def traced_input(call: str, given: Any) -> Json:
    if call.startswith("generate"):
        given = {key: given[key] for key in ("messages", "tools", "model")}
    if call.startswith(("before", "after", "around", "onMetric", "onToolError")):
        given = {key: given[key] for key in given if given.get("context") or key not in _OF_THE_RUN}
    seen = to_wire(given, rename=call not in ("bodyTransform", "summarize"))
    if call == "afterLLM" and seen["response"].get("streamed"):
        seen["response"] = to_wire(seen["response"])
    return seen


def actions(script: list[Json]) -> Iterator[Json]:
    return map(copy.deepcopy, chain(script, repeat(script[-1])))


def outcome(port: Any, call: str, action: Json, given: Any) -> Any:
    """What the tool or callback `call` returns for this action."""
    makers: dict[str, Callable[[Json], Any]] = {
        "result": lambda fields: port.ToolResult(**snake_keys(fields)),
        "pending": lambda fields: port.pending(**fields),
        "authRequired": lambda fields: port.auth_required(**fields),
    }
    if "throw" in action:
        raise RuntimeError(action["throw"])
    if "timeOut" in action:
        raise TimeoutError(action["timeOut"])
    for key in makers.keys() & action.keys():
        result = makers[key](action[key])
        return result if call in ("tool", "approvalRule") else {"result": result}
    if "answer" in action:
        return port.Answer(**{"id": to_wire(given).get("id"), **action["answer"]})
    if "merge" in action:
        return {**given, **action["merge"]}
    value = action.get("return")
    if call.startswith("generate"):
        value = snake_keys(value)
        if "usage" in value:
            value["usage"] = snake_keys(value["usage"])
    return value


def emitting(generate: Callable[[Any], Json]) -> Callable[[Any, Callable[[Json], None]], Json]:
    """A scripted `generate` as a `generate_stream`."""

    def generate_stream(request: Any, emit: Callable[[Json], None]) -> Json:
        reply = generate(request)
        deltas = reply.pop("deltas", [])
        for delta in deltas:
            emit({"type": "text", "delta": delta})
        return {"content": "".join(deltas), **reply}

    return generate_stream
