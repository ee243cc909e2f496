"""What a run is told of a nested run that failed, was stopped, or met a limit."""

from __future__ import annotations

from ..base.jsontext import encode
from .record import Run
from .results import NOT_RUN, outcome_of

_ACCOUNT = "\nBefore it stopped, it made these calls:"
_LONGEST_IN_ACCOUNT = 1000


def account_of(run: Run) -> str:
    """A list of the calls of a nested run that did not reach its answer, or "" if it made none.

    Without this its parent would know only that it failed, and would have the work done again.
    A call that waits is left out, since a tool pauses before its side effects.
    """
    made = [(report["name"], report["args"], report["output"]) for report in run["tool_calls"]]
    for call in run["calls"]:
        if call["state"] in ("started", "delegated", "done"):
            made.append((call["name"], call["args"], outcome_of(call).output))
    lines = [
        f"\n- {name} {_cut(encode(args))}: {output if _ACCOUNT in output else _cut(output)}"
        for name, args, output in made
        if output != NOT_RUN.output
    ]
    return _ACCOUNT + "".join(lines) if lines else ""


def _cut(text: str) -> str:
    """Both ends are kept, since a result says last that its outcome is unknown."""
    half = _LONGEST_IN_ACCOUNT // 2
    return text if len(text) <= _LONGEST_IN_ACCOUNT else f"{text[:half]} … {text[-half:]}"
