"""The second gate: the host's hook `before_tool`."""

from __future__ import annotations

from collections.abc import Callable

from ..base.jsontext import plain_json, same_json
from ..base.pausing import pending_of
from ..base.types import JSONObject
from ..run import states
from ..tools.running import to_result
from .gates import finish_at_gate, stop_for_approval
from .hooks import call_payload
from .place import Place


def ask_hook(place: Place, hook: Callable[[JSONObject], JSONObject]) -> None:
    """It may let a `cleared` call pass, rewrite its arguments, or give a result or a request."""
    call = place.call
    place.scope.deadline.check()
    payload = call_payload(place)
    override = hook(payload)
    if "result" not in override:
        args = plain_json(override.get("args", payload["args"]))
        if same_json(args, call["args"]) or not stop_for_approval(place, args):
            states.pass_gate(call, args)
        return
    result = to_result(override["result"])
    request = pending_of(result)
    if request is None:
        finish_at_gate(place, result)
    elif call["grant"]:
        # The call came from another port's halt with its answer, and this may be the very request
        # that it answers. To ask it again would never end (HANDOFF-2).
        states.pass_gate(call, call["args"])
    else:
        with place.open_span() as span:
            states.ask(call, place.as_raised(request))
            span.facts["is_pending"] = True
