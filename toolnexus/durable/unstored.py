"""An answer's data that is never stored, such as a token, must reach its tool in this process."""

from __future__ import annotations

from itertools import takewhile

from ..base.errors import ResumeError
from ..base.types import Answer
from ..run.queries import has_begun, is_blocked, unfinished_calls
from ..run.record import Call, Run


def check_can_start(answer: Answer, owner: Run, call: Call) -> None:
    """Refuse data that is never stored, if the run would halt before its call could use it."""
    if call["state"] == "done" or has_begun(call):
        return
    for earlier in takewhile(lambda other: other["key"] != call["key"], unfinished_calls(owner)):
        if is_blocked(earlier):
            raise ResumeError(
                f"the answer to {answer.id!r} has data that is never stored, and its call must "
                f"wait for {earlier['name']!r}; answer that first, or both together"
            )
