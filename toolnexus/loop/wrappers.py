"""Calls that reach their real tool through a wrapper, such as `call_tool`.

The record, approvals and hooks must all see the real tool, or a wrapper would be a way around
them. Only the transcript keeps the wrapper.
"""

from __future__ import annotations

from ..base.errors import HostFailure, is_interruption
from ..base.jsontext import copy_json, plain_json
from ..base.logs import logger
from ..base.types import JSONObject, Tool
from ..run import states
from .place import Place


def look_inside(place: Place) -> Tool | None:
    """The real tool, if the wrapper can find it now. This changes nothing."""
    layers = _layers(place)
    return layers[-1][0] if layers else None


def _layers(place: Place) -> list[tuple[Tool, JSONObject]]:
    """What the wrapper holds, and what that holds in turn, as far as each can find it."""
    tool, args = place.outer_tool, (place.call["via"] or place.call)["args"]
    layers = []
    while tool and (found := _open(tool, args, place)):
        layers.append(found)
        tool, args = found
    return layers


def _open(wrapper: Tool, args: JSONObject, place: Place) -> tuple[Tool, JSONObject] | None:
    try:
        return wrapper.unwrap(copy_json(args), place.context()) if wrapper.unwrap else None
    except HostFailure as failure:
        raise failure.error from failure.error.__cause__
    except Exception as error:
        if is_interruption(error):
            raise
        logger().exception("%s could not find the tool that it was asked for", wrapper.name)
        return None


def unwrap(place: Place) -> None:
    """Put the real tool in the wrapper's place, in a call that is on its way to its tool.

    If there is none to be found, the wrapper itself runs, to say so or to ask for a login. Once
    that has been answered, this is tried again.
    """
    call = place.call
    if call["state"] not in ("new", "cleared", "ready", "delegated") or call["fault"]:
        return
    layers = _layers(place)
    found = layers[-1] if layers else None
    if call["state"] == "delegated":  # its nested run is under way, so the record stays as it is
        place.tool = found[0] if found else place.tool
        return
    if any(_is_hidden(tool, place) for tool, _ in layers):
        found = None
    if call["via"] and (not found or found[0].name != call["name"]):
        states.wrap_again(call)
    if found and not call["via"]:
        tool, args = found
        place.scope.whole_answers.pop(call["key"], None)  # the wrapper has had it
        states.unwrap(call, tool.name, plain_json(args), plain_json(tool.input_schema))
    place.tool = found[0] if found else place.outer_tool


def _is_hidden(tool: Tool, place: Place) -> bool:
    """A wrapper must not reach a tool of the toolkit's that `before_llm` took away (HOOK-4)."""
    toolkit, definitions = place.scope.toolkit, place.run["tools"]
    if toolkit is None or toolkit.get(tool.name) is not tool:
        return False
    shown = place.scope.model.dialect.declared(definitions)
    return not toolkit.offers(tool.name, shown, definitions)
