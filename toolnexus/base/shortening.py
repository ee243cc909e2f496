"""Leaving out of a transcript what a model cannot take: long texts, and a refused history."""

from __future__ import annotations

from collections.abc import Iterator

from .adapters import REFUSED_HISTORY, SYSTEM_ROLES
from .types import JSONObject, Message

SUMMARY_HEADING = "[Summary of earlier conversation]\n"
SHORTEST_CUT = 500  # Characters. Less than this would tell the model nothing.
# A signature covers reasoning, and a call's arguments are the model's own JSON.
_OPAQUE = ("thinking", "reasoning", "tool_use", "server_tool_use")


def objects_in(value: object) -> Iterator[JSONObject]:
    """Each message and block in a transcript of any style, but for reasoning and calls."""
    for item in value if isinstance(value, list) else ():
        if isinstance(item, dict) and item.get("type") not in _OPAQUE:
            yield item
            yield from objects_in(item.get("content") or item.get("output"))
            yield from objects_in(item.get("parts"))


def texts_in(messages: list[JSONObject]) -> list[tuple[JSONObject, str]]:
    """Where the messages hold text: each object, with the key of its text."""
    keys = ("content", "output", "text")
    return [(o, key) for o in objects_in(messages) for key in keys if isinstance(o.get(key), str)]


def cut(text: str, limit: int) -> str:
    """The start and end of a text, about `limit` characters in all, around a note that says so."""
    note = f"\n[cut: the middle of these {len(text):,} characters did not fit the model's window]\n"
    if len(text) <= limit + len(note):
        return text
    tail = limit // 4  # The end of a log or a report often holds its outcome.
    return text[: limit - tail] + note + text[len(text) - tail :]


def sendable(messages: list[Message]) -> list[Message]:
    """The transcript without what comes before its last mark of a refused history.

    That history stays in the transcript, since only some of it can have been at fault.
    """
    marks = (at for at, message in enumerate(messages) if message == REFUSED_HISTORY)
    start = max(marks, default=0)
    system = (m for m in messages[:start] if m.get("role") in SYSTEM_ROLES)
    # A compactor's summary may have a system's role, but it is history.
    kept = [m for m in system if not str(m.get("content")).startswith(SUMMARY_HEADING)]
    return kept + messages[start:]
