"""Getting a halted run ready to be stored and shown."""

from __future__ import annotations

import re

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
    for call in walk(run):
        states.ask_again_if_data_is_lost(call)
    taken, shared = set(run["requests"]), _shared_fields(run)
    for call in waiting(run):
        if call["is_shown"]:
            continue
        request, fields = request_of(call), shared.get(call["key"], {})
        if "id" not in fields:  # otherwise an earlier call has the same request
            # A tool may use one id twice, and the old answer must not fit the new request.
            is_usable = request["id"] and request["id"] not in taken
            fields["id"] = request["id"] if is_usable else scope.clock.request_id()
            taken.add(fields["id"])
            run["requests"].append(fields["id"])
        states.show(call, {**request, **fields})
        note_asked(run, call, scope)


def _shared_fields(run: Run) -> dict[str, JSONObject]:
    """The host gets all of a turn's relay calls in one request (RELAY-1)."""
    new = [call for call in run["calls"] if call["state"] in WAITING and not call["is_shown"]]
    if not any(request_of(call)["kind"] == RELAY_KIND for call in new):
        return {}
    from ..tools.relay import join_requests

    return join_requests({call["key"]: request_of(call) for call in new})


def is_unique(request_id: str) -> bool:
    """Whether the id is one of our random ones, which no other halt can share."""
    return re.fullmatch(r"pnd-[0-9a-z]+-[0-9a-z]{16,}", request_id) is not None
