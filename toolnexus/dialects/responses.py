"""OpenAI's Responses API, used without state: the transcript is its list of items, resent whole."""

from __future__ import annotations

from collections.abc import Iterable

from ..base.adapters import to_openai
from ..base.types import JSONObject, Message, Tool, ToolResult
from .dialect import Assembly, ParsedReply, WireDialect
from .parts import media_url, message_to_wire, result_to_wire
from .reading import arguments_text, bad_reply, count, field, index_of, objects, text_of, usage


class ResponsesDialect(WireDialect):
    """The style "responses"."""

    name = "responses"
    call_key = result_key = "call_id"
    output_key = "output"
    messages_key = "input"
    text_type = "input_text"
    turn_spans_messages = True

    def path(self, base: str) -> str:
        return base.removesuffix("/responses") + "/responses"

    def declare(self, tools: Iterable[Tool]) -> list[JSONObject]:
        # Unless told otherwise, this API makes every optional parameter a required one.
        return [{"type": "function", **t["function"], "strict": False} for t in to_openai(tools)]

    def from_model(self, message: Message) -> bool:
        if "role" in message:
            return super().from_model(message)
        return message.get("type") != "function_call_output"

    def calls_in(self, message: Message) -> list[JSONObject]:
        return [message] if message.get("type") == "function_call" else []

    def result(self, call_id: str, result: ToolResult) -> JSONObject:
        return {"type": "function_call_output", "call_id": call_id, "output": result.output}

    def settings(self, system: str, has_tools: bool, streaming: bool) -> JSONObject:
        # With nothing stored, reasoning can be carried on only in its encrypted form.
        settings: JSONObject = {"store": False, "include": ["reasoning.encrypted_content"]}
        if system:
            settings["instructions"] = system
        if has_tools:
            settings["tool_choice"] = "auto"
        if streaming:
            settings["stream"] = True
        return settings

    def to_wire(self, turn: list[Message], after: list[Message]) -> list[Message]:
        wire = [self.sendable(i) if self.calls_in(i) else i for i in turn if not _is_reference(i)]
        while wire and wire[-1].get("type") == "reasoning":  # refused without the item it led to
            wire.pop()
        return wire + [result_to_wire(self, message_to_wire(self, item)) for item in after]

    def media_block(self, part: JSONObject) -> JSONObject | None:
        if part["type"] == "audio":
            return None
        if part["type"] == "image":
            return {"type": "input_image", "image_url": media_url(part), "detail": "auto"}
        if part.get("url"):
            return {"type": "input_file", "file_url": part["url"]}
        name = part.get("name") or "file"
        return {"type": "input_file", "filename": name, "file_data": media_url(part)}

    def read(self, payload: JSONObject) -> ParsedReply:
        reason = field(payload, "status", str)
        if payload.get("output") is None or reason in ("queued", "in_progress"):
            raise bad_reply("the reply holds no message")
        items, text = [dict(item) for item in objects(payload, "output")], []
        if reason == "incomplete":
            reason = field(field(payload, "incomplete_details", dict), "reason", str) or reason
        for item in items:
            if item.get("type") == "function_call":
                item["arguments"] = arguments_text(item.get("arguments"))
                if item.get("status") == "incomplete":
                    reason = "content_filter" if reason == "content_filter" else "length"
            elif item.get("type") == "message":
                for block in objects(item, "content"):
                    text += [text_of([block], "output_text"), field(block, "refusal", str)]
                    reason = "content_filter" if block.get("refusal") else reason
        counts = payload.get("usage")
        tokens = usage(
            count(counts, "input_tokens"),
            count(counts, "output_tokens"),
            count(counts, "total_tokens"),
            cache_read_tokens=count(counts, "input_tokens_details", "cached_tokens"),
            cache_write_tokens=count(counts, "input_tokens_details", "cache_write_tokens"),
            reasoning_tokens=count(counts, "output_tokens_details", "reasoning_tokens"),
        )
        return ParsedReply(items, "".join(text), tokens, reason)

    def assembly(self) -> Assembly:
        return _ItemAssembly()


def _is_reference(item: Message) -> bool:
    """Reasoning that is only an id, which the server cannot look up since it stored nothing."""
    return item.get("type") == "reasoning" and not (
        item.get("encrypted_content") or item.get("content")
    )


_TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _ItemAssembly:
    """An `Assembly` that only passes deltas on, since each item is sent again whole at its end."""

    ended = _spoke = False

    def __init__(self) -> None:
        self._items: list[JSONObject] = []
        self._response: JSONObject = {}

    def add(self, event: JSONObject) -> str:
        kind = event.get("type")
        if kind in _TEXT_EVENTS:
            self._spoke = True
            return field(event, "delta", str)
        if kind == "response.output_item.done":
            self._items.append(event)
        elif kind in _LAST_EVENTS:
            self.ended = True
            self._response = {"status": kind.partition(".")[2], **field(event, "response", dict)}
        return ""

    def payload(self, done: bool) -> JSONObject | None:
        if not self.ended:
            return None
        # The item events are preferred to the final response, which may lack the encrypted
        # reasoning. Some servers send no item events, though.
        if len(self._items) < len(objects(self._response, "output")):
            return self._response
        if self._spoke and not self._items and self._response["status"] == "completed":
            return None  # or the text would pass for an empty answer
        self._items.sort(key=lambda event: index_of(event, "output_index") or 0)
        return {**self._response, "output": [field(event, "item", dict) for event in self._items]}


DIALECT = ResponsesDialect
