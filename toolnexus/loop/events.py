"""The events by which a stream tells the host of a call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base.jsontext import copy_json
from ..run.record import Call

if TYPE_CHECKING:
    from ..base.events import ToolCallEvent, ToolResultEvent


def call_event(call: Call) -> ToolCallEvent:
    """Says that the model has made the call."""
    args = copy_json(call["args"])
    event: ToolCallEvent = {
        "type": "tool_call",
        "id": call["id"],
        "name": call["name"],
        "args": args,
    }
    if call["via"]:
        event["via"] = call["via"]["name"]
    return event


def result_event(call: Call) -> ToolResultEvent:
    """Gives the result of a call that is done."""
    result = call["result"]
    assert result
    event: ToolResultEvent = {
        "type": "tool_result",
        "id": call["id"],
        "name": call["name"],
        "output": result["output"],
        "is_error": result["is_error"],
    }
    if call["via"]:
        event["via"] = call["via"]["name"]
    if result["metadata"]:
        event["metadata"] = copy_json(result["metadata"])
    return event
