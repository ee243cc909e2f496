"""Answering a request while the run waits, through the host's `wait_for`, in place of a halt."""

from __future__ import annotations

from ..base.answering import ask_host
from ..base.jsontext import copy_json
from ..base.types import Request, WaitFor
from ..run.queries import request_of, waiting
from ..run.record import Run
from .answers import apply_answer, note_asked, places_by_key
from .scope import Scope, Steps


def answer_inline(run: Run, scope: Scope, wait_for: WaitFor) -> Steps[None]:
    """Put the first open request to `wait_for`. It may be that of a nested run's call."""
    call = next(waiting(run))
    request = Request.from_dict(copy_json(request_of(call)))
    note_asked(scope.outermost or run, call, scope)
    scope.recorder.save(scope.route)
    if scope.streaming:
        yield {"type": "pending", "request": request}
    scope.deadline.check()
    answer = ask_host(wait_for, request)
    apply_answer(places_by_key(run, scope)[call["key"]], answer)
    scope.recorder.save(scope.route)
