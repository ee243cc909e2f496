"""The log of a run that `runs.history` gives: who was asked what, who answered, and what ran."""

from __future__ import annotations

from .record import Call, Run


def note(outermost: Run, time: float, event: str, call: Call, **details: object) -> None:
    """Add an entry about a call. A nested run's entries go to the run that a store holds."""
    entry = {"at": time, "event": event, "tool": call["name"], "key": call["key"], **details}
    outermost["history"].append(entry)


def take_back(outermost: Run, length: int) -> None:
    """Drop what was noted since the history had this length, as it has not happened after all."""
    kept = outermost["history"][:length]
    outermost.update({"history": kept, "revision": outermost["revision"] + 1})
