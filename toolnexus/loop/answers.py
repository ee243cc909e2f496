"""What an answer does to the call that waits for it, whether it comes inline or days later."""

from __future__ import annotations

from dataclasses import replace

from ..base.jsontext import plain_json, same_json
from ..base.types import Answer, Request, ToolResult
from ..run import history, states
from ..run.queries import APPROVING, request_of
from ..run.record import Call, Run
from ..run.results import with_remarks
from .place import Place
from .scope import Nesting, Scope

# The keys of an answer's data that are stored: a result that the host supplies. Any other key may
# hold a token, and so reaches the tool and nothing else (RESUME-8).
_STORED_KEYS = ("output", "isError", "results")


def apply_answer(place: Place, answer: Answer) -> None:
    """Close the request of a waiting call. If this raises, the call is as it was."""
    call, request = place.call, request_of(place.call)
    is_yes = is_granted(call, answer, place.scope.clock.now())
    args = worded = None
    if is_yes and call["state"] in APPROVING:
        from .approvals import approved_args

        args = approved_args(call, answer.data or {}, place.tool)
    elif not answer.ok and place.tool and place.tool.refusal:
        worded = place.tool.refusal(Request.from_dict(request), answer)
    note_answered(place, answer, is_yes)
    if answer.message:
        call["remarks"] = [*call["remarks"], str(answer.message)]
    if not is_yes:
        declined = ToolResult(worded or f"declined/expired: {request['prompt']}", True)
        states.finish(call, with_remarks(call, declined))
    elif args is None:
        _grant(place, answer)
    elif same_json(args, call["args"]):
        states.approve(call)  # the tool is never handed this, lest it take it for a login (GATE-2)
    else:
        states.approve_edit(call, args)


def _grant(place: Place, answer: Answer) -> None:
    call = place.call
    data = answer.data and {key: answer.data[key] for key in _STORED_KEYS if key in answer.data}
    stored = plain_json((replace(answer, data=data) if answer.data else answer).to_dict())
    is_partial = has_unstored_data(call, answer)
    if is_partial:
        place.scope.whole_answers[call["key"]] = answer
    states.grant(call, {"request": request_of(call), "answer": stored, "is_partial": is_partial})


def note_asked(outermost: Run, call: Call, scope: Scope) -> None:
    """Add to the run's history that the host is being given the call's request."""
    request = request_of(call)
    about = {"request_id": request["id"], "kind": request["kind"], "prompt": request["prompt"]}
    history.note(outermost, scope.clock.now(), "asked", call, args=call["args"], **about)


def note_answered(place: Place, answer: Answer, is_yes: bool) -> None:
    """Add an answer to the run's history. Its data is left out, since it may hold a token."""
    has_expired = _has_expired(place.call, place.scope.clock.now())
    outcome = "approved" if is_yes else "expired" if has_expired else "declined"
    said = plain_json({"by": answer.by, "message": answer.message})
    place.note("answered", request_id=answer.id, outcome=outcome, **said)


def is_granted(call: Call, answer: Answer, now: float) -> bool:
    """Whether the answer says yes, and comes before its request has expired (WAIT-12)."""
    return answer.ok and not _has_expired(call, now)


def _has_expired(call: Call, now: float) -> bool:
    request = request_of(call)
    return "expiresAt" in request and Request.from_dict(request).has_expired(now)


def has_unstored_data(call: Call, answer: Answer) -> bool:
    """Whether the answer to this waiting call holds anything that may not be stored."""
    stored = ("args",) if call["state"] in APPROVING else _STORED_KEYS
    return any(key not in stored for key in answer.data or ())


def places_by_key(run: Run, scope: Scope) -> dict[str, Place]:
    """Each call with no result yet, nested ones too, with the tool that would run it."""
    places: dict[str, Place] = {}
    for index, call in enumerate(run["calls"]):
        if call["state"] == "done":
            continue
        place = places[call["key"]] = Place(run, index, scope)
        if call["via"]:
            from .wrappers import look_inside

            place.tool = look_inside(place) or place.tool
        if child := call["child"]:
            nesting = place.tool and place.tool.execute
            toolkit = nesting.toolkit_for(child) if isinstance(nesting, Nesting) else None
            inner = scope._replace(toolkit=toolkit, outermost=place.outermost)
            places.update(places_by_key(child, inner))
    return places
