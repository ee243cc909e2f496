"""OpenAI's Chat Completions, as it is spoken by OpenAI and by the many servers that copy it."""

from __future__ import annotations

from collections.abc import Iterable

from ..base.adapters import dicts, to_openai
from ..base.types import JSONObject, Message, Tool, ToolResult
from .dialect import Assembly, ParsedReply, WireDialect
from .reading import arguments_text, bad_reply, count, field, objects, text_of, usage


class OpenAIDialect(WireDialect):
    """The style "openai"."""

    name = "openai"
    call_key = "id"
    result_key = "tool_call_id"

    def path(self, base: str) -> str:
        return base.removesuffix("/chat/completions") + "/chat/completions"

    def declare(self, tools: Iterable[Tool]) -> list[JSONObject]:
        return to_openai(tools)

    def opening(self, system: str) -> list[Message]:
        return [{"role": "system", "content": system}] if system else []

    def calls_in(self, message: Message) -> list[JSONObject]:
        return dicts(message.get("tool_calls"))

    def function_of(self, call: JSONObject) -> JSONObject:
        function = call.get("function")
        return function if isinstance(function, dict) else {}

    def result(self, call_id: str, result: ToolResult) -> JSONObject:
        return {"role": "tool", "tool_call_id": call_id, "content": result.output}

    def settings(self, system: str, has_tools: bool, streaming: bool) -> JSONObject:
        settings: JSONObject = {"tool_choice": "auto"} if has_tools else {}
        if streaming:
            settings.update(stream=True, stream_options={"include_usage": True})
        return settings

    def to_wire(self, turn: list[Message], after: list[Message]) -> list[Message]:
        wire = [self._assistant(message) for message in turn]
        results, rest = self.split_all(after)
        if any("parts" in sent or isinstance(sent.get("content"), list) for sent in after):
            from .openai_media import with_media

            return wire + with_media(self, results, rest, self.calls_of(turn))
        return wire + results + rest

    def _assistant(self, message: Message) -> Message:
        wire = dict(message)
        calls = dicts(wire.pop("tool_calls", None))
        if calls:
            wire["tool_calls"] = [
                {**call, "function": self.sendable(self.function_of(call))} for call in calls
            ]
        elif not wire.get("content"):
            wire["content"] = ""  # null is refused unless there are calls
        return wire

    def media_block(self, part: JSONObject) -> JSONObject | None:
        from .openai_media import media_block

        return media_block(part)

    def read(self, payload: JSONObject) -> ParsedReply:
        choice = next(iter(objects(payload, "choices")), {})
        reason = field(choice, "finish_reason", str)
        if reason.startswith("content_filter:"):  # Gemini adds its own reason.
            reason = "content_filter"
        # Azure and Gemini leave the message out when their filter has withheld it.
        if choice.get("message") is None and reason != "content_filter":
            raise bad_reply("the reply holds no message")
        message = {**field(choice, "message", dict), "role": "assistant"}
        if message.get("tool_calls"):
            message["tool_calls"] = _real_calls(objects(message, "tool_calls"))
            if message.get("content") == "":  # A stream cannot tell "" from null.
                message["content"] = None
        content = message.get("content")
        text = text_of(content) if isinstance(content, list) else field(message, "content", str)
        if refusal := field(message, "refusal", str):
            text, reason = text + refusal, "content_filter"
        counts = payload.get("usage")
        tokens = usage(
            count(counts, "prompt_tokens"),
            count(counts, "completion_tokens"),
            count(counts, "total_tokens"),
            cache_read_tokens=count(counts, "prompt_tokens_details", "cached_tokens")
            or count(counts, "prompt_cache_hit_tokens"),  # DeepSeek
            cache_write_tokens=count(counts, "prompt_tokens_details", "cache_write_tokens"),
            reasoning_tokens=count(counts, "completion_tokens_details", "reasoning_tokens"),
        )
        return ParsedReply([message], text, tokens, reason)

    def assembly(self) -> Assembly:
        from .openai_stream import ChunkAssembly

        return ChunkAssembly()


def _real_calls(calls: list[JSONObject]) -> list[JSONObject]:
    """The calls in their standard shape, without the blank ones that some servers add."""
    real = []
    for call in calls:
        function = field(call, "function", dict)
        name, arguments = field(function, "name", str), arguments_text(function.get("arguments"))
        if name or arguments.strip():
            function = {**function, "name": name, "arguments": arguments}
            real.append({"id": "", **call, "type": "function", "function": function})
            real[-1].pop("index", None)
    return real


DIALECT = OpenAIDialect
