"""Where a script goes on, if another process has played its first turns."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.types import Message
from . import rules
from .model import ScriptedReply


def already_said(script: Sequence[object], messages: list[Message], style: str) -> int:
    """How many of the script's first turns the transcript ends with."""
    past = _past_turns(messages, style)
    for count in range(min(len(past), len(script) - 1), 0, -1):
        alike = [
            (turn.text, [made.name for made in turn.calls]) == seen
            for turn, seen in zip(script, past[-count:])
            if isinstance(turn, ScriptedReply)
        ]
        if alike and all(alike):
            return count
    return 0


def _past_turns(messages: list[Message], style: str) -> list[tuple[str, list[str]]]:
    """The text, and the names of the tools called, in each of the model's turns."""
    turns: list[tuple[str, list[str]]] = []
    was_ours = False
    for message in messages:
        is_item = message.get("type") in ("function_call", "reasoning")
        is_ours = is_item or message.get("role") == "assistant"
        if is_ours:
            text, names = turns.pop() if was_ours and style == "responses" else ("", [])
            text += "".join(block.get("text") or "" for block in rules.blocks_of(message))
            turns.append((text, names + [name for _, name in rules.calls_of(message)]))
        was_ours = is_ours
    return turns
