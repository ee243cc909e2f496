"""Questions about where a run has got to. Nothing here changes it."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.jsontext import copy_json
from ..base.types import JSONObject
from .record import Call, Run

APPROVING = ("approving", "reapproving")
WAITING = (*APPROVING, "asking", "asking_first")


def unfinished_calls(run: Run) -> Iterator[Call]:
    """The run's own calls that have no result yet, in call order."""
    calls = run["calls"]
    return (calls[i] for i in range(run["settled"], len(calls)) if calls[i]["state"] != "done")


def walk(run: Run) -> Iterator[Call]:
    """Every call with no result yet, nested ones too, in call order."""
    for call in unfinished_calls(run):
        yield call
        if call["child"]:
            yield from walk(call["child"])


def waiting(run: Run) -> Iterator[Call]:
    """Every call that waits on a request of its own, nested ones too, in call order."""
    return (call for call in walk(run) if call["state"] in WAITING)


def request_of(call: Call) -> JSONObject:
    """The last request of a call that has raised one."""
    assert call["request"] is not None
    return call["request"]


def open_requests(run: Run) -> list[JSONObject]:
    """Copies of the requests that the host has been shown and can still answer.

    That includes one whose answer has data that no tool has used yet, since a crash would lose it.
    """
    requests: dict[str, JSONObject] = {}
    for call in walk(run):
        given, state = call["grant"], call["state"]
        is_at_risk = given and given["is_partial"] and state not in ("started", "delegated")
        if call["is_shown"] and (state in WAITING or is_at_risk):
            request = request_of(call)
            requests.setdefault(request["id"], request)  # several calls may share one
    return copy_json(list(requests.values()))


def has_begun(call: Call) -> bool:
    """Whether the call's tool has run at least once, if only to raise a request."""
    return bool(call["prompts"]) or call["state"] == "delegated"


def is_blocked(call: Call) -> bool:
    """Whether the call can do nothing until a request is answered."""
    if call["child"] is None:
        return call["state"] in WAITING
    # A nested run's later calls wait behind its first one, unless they began beside it.
    inner = list(unfinished_calls(call["child"]))
    return bool(inner) and all(map(is_blocked, [inner[0], *filter(has_begun, inner)]))
