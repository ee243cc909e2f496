"""The log of a run that `runs.history` gives: who was asked what, who answered, and what ran."""

from __future__ import annotations

from .record import Call, Run


def note(outermost: Run, time: float, event: str, call: Call, **details: object) -> None:
    """Add an entry about a call. A nested run's entries go to the run that a store holds."""
    entry = {"at": time, "event": event, "tool": call["name"], "key": call["key"], **details}
    outermost["history"].append(entry)
