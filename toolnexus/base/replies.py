"""What a model has said, in the same form for every provider."""

from __future__ import annotations

from typing import NamedTuple

from .types import JSONObject, Message, Usage


class ModelCall(NamedTuple):
    """One tool call. Its id is not empty, and unique within its turn."""

    id: str
    name: str
    args: JSONObject  # shares nothing with the transcript; {} when `fault` is set
    fault: str | None = None  # why the arguments cannot be used


class Reply(NamedTuple):
    """One whole answer from the model, the same whether or not it was streamed."""

    messages: list[Message]  # what the transcript gains
    text: str
    calls: list[ModelCall]
    usage: Usage
    finish_reason: str  # stop, tool_calls, length, content_filter, pause_turn, or the provider's
    model: str  # the model that was sent, after any fallback
    raw: JSONObject | None  # the provider's payload; None when streamed
