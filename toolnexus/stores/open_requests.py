"""The requests that wait for an answer, as a store lists them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from ..base.types import Request
from .runs import RunSummary


class _OpenRequest(NamedTuple):
    run_id: str
    conversation: str | None
    request: Request


class OpenRequest(_OpenRequest):
    """A request that waits for an answer. It unpacks as `(run_id, conversation, request)`.

    Attributes:
        context: The JSON that its run was given as `context=`, or None.
    """

    context: Any = None


def open_requests_of(run: RunSummary) -> Iterator[OpenRequest]:
    """Those of one run."""
    for request in run.requests:
        found = OpenRequest(run.run_id, run.conversation, Request.from_dict(request))
        found.context = run.context
        yield found
