"""What a call meets before its tool: its approval, and then the hook `before_tool`.

This file has their order. `approvals.py` and `before_tool.py` each have one gate's work.
"""

from __future__ import annotations

from ..base.types import JSONObject, ToolResult
from ..run import states
from ..tools.toolkit import UnguardedTool
from .place import Place


def pass_gates(place: Place) -> None:
    """Take a call through each gate that is still ahead of it, until it is ready, waits or ends."""
    call, hook = place.call, place.scope.hooks.before_tool
    if call["state"] == "new" and call["fault"]:
        refuse(place, call["fault"])
    if call["state"] == "new" and not stop_for_approval(place, call["args"]):
        states.pass_gate(call, call["args"])
    if call["state"] == "cleared" and hook and not isinstance(place.tool, UnguardedTool):
        from .before_tool import ask_hook

        ask_hook(place, hook)
    elif call["state"] == "cleared":
        states.pass_gate(call, call["args"])


def stop_for_approval(place: Place, args: JSONObject) -> bool:
    """If these arguments need approval, ask for it. Returns whether the call was stopped."""
    if place.tool is None or not place.tool.needs_approval:
        return False
    from .approvals import ask_if_needed

    return ask_if_needed(place, place.tool, args)


def refuse(place: Place, fault: str) -> None:
    """End a call whose arguments cannot be used, and tell the model why."""
    finish_at_gate(place, ToolResult(f"Invalid arguments for {place.call['name']}: {fault}", True))


def finish_at_gate(place: Place, result: ToolResult) -> None:
    """End a call without running its tool. Observers are told of it as of any other."""
    with place.open_span() as span:
        place.finish(result)
        span.facts.update(result=result, is_pending=False)
