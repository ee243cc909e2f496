"""Which neighbouring calls run together (CALL-6). `overlap.py` runs them."""

from __future__ import annotations

from collections.abc import Iterator

from ..run.queries import has_begun, is_blocked
from .gates import pass_gates
from .place import Place


def admit_neighbours(places: list[Place], first: int) -> list[Place]:
    """Take a call that is safe to overlap, and those like it after it, through their gates.

    `first` is its index, and no call before it is unfinished. Returns those that may now run.
    """
    batch: list[Place] = []
    is_behind_request = False
    for place in _neighbours(places, first):
        # Nothing begins behind a request (HALT-5), but a call that began beside it may go on.
        if is_behind_request and not has_begun(place.call):
            continue
        pass_gates(place)
        if is_blocked(place.call):
            if place.scope.wait_for is not None:  # it is asked before a later call starts (WAIT-8)
                break
            is_behind_request = True
        elif place.call["result"] is None:
            if not place.may_overlap():  # asked again, since a gate may change the arguments
                return batch or ([] if is_behind_request else [place])
            batch.append(place)
            if place.scope.max_tool_concurrency == 1:
                break
    return batch


def _neighbours(places: list[Place], first: int) -> Iterator[Place]:
    """That call, and the unfinished ones after it, up to one that must run alone."""
    yield places[first]
    for index in range(first + 1, len(places)):
        place = places[index]
        if place.call["state"] != "done":
            place.unwrap()
            if not place.may_overlap():
                return
            yield place
