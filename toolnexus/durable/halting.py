"""Getting a halted run ready to be stored and shown."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..base.jsontext import digest
from ..base.pausing import RELAY_KIND
from ..base.types import JSONObject, RunResult
from ..loop.answers import note_asked
from ..loop.scope import Scope
from ..run import states
from ..run.queries import WAITING, request_of, waiting, walk
from ..run.record import Run
from ..run.results import result_of


def prepare_halt(run: Run, scope: Scope) -> RunResult:
    """Make the run's requests ready to be answered, and return the result that shows them."""
    _show_requests(run, scope)
    result = result_of(run, scope.model.dialect)
    # If the halt comes back as a transcript, an id that a tool chose cannot say whose it is.
    if not all(is_unique(request.id) for request in result.pendings):
        run["halts"].append(digest(result.messages))
    return result


def _show_requests(run: Run, scope: Scope) -> None:
    """Give each request that is new at this halt the form in which the host can answer it."""
    for _, call in walk(run):
        states.ask_again_if_data_is_lost(call)
    # The host gets all of a turn's relay calls in one request (RELAY-1).
    relays = {
        call["key"]: request_of(call)
        for call in run["calls"]
        if call["state"] in WAITING and not call["is_shown"] and _is_lone_relay(request_of(call))
    }
    taken, shared = set(run["requests"]), None
    for call in waiting(run):
        if call["is_shown"]:
            continue
        request, is_relay = request_of(call), call["key"] in relays
        if not (is_relay and shared):
            # A tool may use one id twice, and the old answer must not fit the new request.
            is_usable = request["id"] and request["id"] not in taken
            request = {**request, "id": request["id"] if is_usable else scope.clock.request_id()}
            taken.add(request["id"])
            run["requests"].append(request["id"])
        if is_relay:
            shared = shared or {"id": request["id"], "data": _merged_data(relays.values())}
            request = {**request, **shared}
        states.show(call, request)
        note_asked(run, call, scope)


def _is_lone_relay(request: JSONObject) -> bool:
    """Whether a request holds relay calls and nothing else, so that it can be joined to others."""
    return request["kind"] == RELAY_KIND and list(request.get("data", ())) == ["calls"]


def _merged_data(requests: Iterable[JSONObject]) -> JSONObject:
    """The data of one request that asks for all the calls of these."""
    return {"calls": [made for request in requests for made in request["data"]["calls"]]}


def is_unique(request_id: str) -> bool:
    """Whether the id is one of our random ones, which no other halt can share."""
    return re.fullmatch(r"pnd-[0-9a-z]+-[0-9a-z]{16,}", request_id) is not None
