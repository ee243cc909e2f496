"""The first gate: asking for a call's approval, and reading which arguments were approved."""

from __future__ import annotations

from dataclasses import replace

from ..base.errors import ResumeError, is_interruption
from ..base.jsontext import copy_json, plain_json
from ..base.pausing import pending_of
from ..base.types import JSONObject, Request, Tool, ToolResult
from ..run import states
from ..run.record import Call
from ..tools.running import to_result
from .gates import refuse
from .place import Place
from .rules import judge

_MEANT_AS_ARGS = ("arg", "arguments", "input", "kwargs", "parameters", "params")


def ask_if_needed(place: Place, tool: Tool, args: JSONObject) -> bool:
    """The work of `stop_for_approval`, for a tool whose `needs_approval` is True or a rule."""
    call = place.call
    try:
        if tool.check:
            tool.check(copy_json(args))
    except ValueError as error:  # nobody is asked about a call that could not run (GATE-7)
        if is_interruption(error):
            raise
        call["args"] = args
        refuse(place, str(error))
        return True
    rule = tool.needs_approval
    wanted = rule if isinstance(rule, bool) else judge(place, rule, args, cautious=True)
    # Once one set of arguments has needed approval, a hook cannot swap in another unseen (GATE-9).
    if not wanted and not call["is_approved"]:
        return False
    # The rule may word the request itself, but not hide what is being approved (GATE-11).
    request = pending_of(to_result(wanted)) if isinstance(wanted, ToolResult) else None
    prompt = f"Approve the call to {call['name']}?"
    request = request or Request(place.scope.clock.request_id(), "approval", prompt)
    data = {**(request.data or {}), "tool": call["name"], "args": args}
    with place.open_span() as span:
        states.ask_approval(
            call, args, place.as_raised(replace(request, kind="approval", data=data))
        )
        span.facts["is_pending"] = True
    return True


def approved_args(call: Call, data: JSONObject, tool: Tool | None) -> JSONObject:
    """The arguments that an approval is for: those shown, or the approver's own (GATE-5)."""
    for key in data:
        # Passing over a misspelt edit would approve the very arguments that it meant to replace.
        if key in _MEANT_AS_ARGS or (key in call["args"] and "args" not in data):
            raise ResumeError(
                f"to edit arguments, answer with data={{'args': {{...}}}}, not {key!r}"
            )
    if "args" not in data:
        return call["args"]
    try:
        args = plain_json(data["args"])
        if not isinstance(args, dict):
            raise ValueError("they must be an object")
        if tool and tool.check and not tool.unwrap:
            tool.check(plain_json(args))
    except ValueError as error:
        raise ResumeError(f"the edited arguments for {call['name']}: {error}") from None
    return args
