"""The host's hooks, checked once: what each is told, and what it may hand back."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import Callable

from ..base.checks import check_blocking, check_kind, check_names, refuse_awaitable
from ..base.clock import REAL_CLOCK, Clock, call_with_clock
from ..base.errors import UsageError
from ..base.jsontext import copy_json
from ..base.types import JSONObject, ToolHints, ToolResult
from ..run.record import Run
from ..tools.running import to_result
from .hook_objects import hooks_of
from .place import Place
from .scope import CheckedHooks, Scope

_Fired = Callable[[JSONObject], JSONObject]  # a hook whose answer is checked

# For each hook, the keys that it may return, and their types.
_OVERRIDES: dict[str, dict[str, type]] = {
    "before_llm": {"messages": list, "tools": list, "model": str},
    "after_llm": {},
    "before_tool": {"result": ToolResult, "args": dict},
    "after_tool": {"result": ToolResult},
    "after_round": {"inject": list},
    "on_tool_error": {"result": ToolResult},
    "around_tool": {},  # it returns a context manager, not overrides
}


def run_payload(run: Run, scope: Scope, turn: int | None = None) -> JSONObject:
    """What every hook is told. The turn is the last one, unless another is given."""
    outermost = scope.outermost or run
    return {
        "turn": max(run["turns"] - 1, 0) if turn is None else turn,
        "run_id": outermost["id"],
        "context": copy_json(outermost["context"]),
    }


def call_payload(place: Place) -> JSONObject:
    """What a tool hook is told."""
    call, tool = place.call, place.tool
    hints = tool and (tool.hints or (ToolHints(read_only=True) if tool.read_only else None))
    about = {"name": call["name"], "args": copy_json(call["args"]), "id": call["id"]}
    return {**about, "hints": hints, **run_payload(place.run, place.scope)}


def _around(hook: _Fired, place: Place) -> object:
    return hook(call_payload(place))


def _on_error(hook: _Fired, place: Place, result: ToolResult, error: Exception) -> ToolResult:
    override = hook({**call_payload(place), "error": error, "result": result})
    return to_result(override.get("result", result))


def _after(hook: _Fired, place: Place, result: ToolResult) -> ToolResult:
    return to_result(hook({**call_payload(place), "result": result}).get("result", result))


# The loop gives these hooks the call's `Place`, and not a payload.
_OF_A_CALL: dict[str, Callable[..., object]] = {
    "around_tool": _around,
    "on_tool_error": _on_error,
    "after_tool": _after,
}


def check_hooks(given: object, clock: Clock = REAL_CLOCK) -> CheckedHooks:
    """The `hooks` option as the loop calls it, or a `UsageError`."""
    found = {} if given is None else given
    if not isinstance(found, Mapping):
        found = hooks_of(found, _OVERRIDES)
    check_names(found, _OVERRIDES, "hook")
    checked: JSONObject = {}
    for name, function in found.items():
        if function is not None:
            check_blocking(function, f"hook {name}")
            fire = _open if name == "around_tool" else _fire
            hook = partial(call_with_clock, clock, fire, name, function)
            checked[name] = partial(_OF_A_CALL[name], hook) if name in _OF_A_CALL else hook
    return CheckedHooks(**checked)


def _open(name: str, function: Callable[[JSONObject], object], payload: JSONObject) -> object:
    returned = function(payload)
    if returned is not None and not isinstance(returned, AbstractContextManager):
        refuse_awaitable(returned, f"hook {name}")
        raise UsageError(
            f"hook {name} must return None or a context manager, not {type(returned).__name__}; "
            "if it yields, decorate it with contextlib.contextmanager"
        )
    return returned


def _fire(name: str, function: Callable[[JSONObject], object], payload: JSONObject) -> JSONObject:
    returned = function(payload)
    refuse_awaitable(returned, f"hook {name}")
    kinds = _OVERRIDES[name]
    if returned is None or not kinds:
        return {}
    # Ignoring a malformed override would let a call through that the host meant to stop (HOOK-15).
    if not isinstance(returned, Mapping):
        raise UsageError(
            f"hook {name} must return None or a dict with {' or '.join(map(repr, kinds))}, "
            f"not {type(returned).__name__}"
        )
    check_names((key for key in returned if key not in payload), kinds, f"key from hook {name}:")
    overrides = {key: returned[key] for key in kinds if returned.get(key) is not None}
    for key, value in overrides.items():
        check_kind(value, kinds[key], f"{key!r} from hook {name} must be a {kinds[key].__name__}")
    return overrides
