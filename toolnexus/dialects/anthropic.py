"""Anthropic's Messages API. Blocks are kept as they came, since thinking must go back unchanged."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterable
from typing import Any

from ..base.adapters import dicts, to_anthropic
from ..base.checks import legal_name
from ..base.types import JSONObject, Message, Reply, Tool, ToolResult
from .dialect import Assembly, ParsedReply, WireDialect
from .parts import message_to_wire, result_to_wire
from .reading import bad_reply, count, field, index_of, objects, parse_arguments, text_of, usage

EMPTY_TEXT = "(empty)"  # Sent in place of blank text, where that is refused.
THINKING = ("thinking", "redacted_thinking")  # The types of Anthropic's reasoning blocks.
_BASE64_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp", "application/pdf")


class AnthropicDialect(WireDialect):
    """The style "anthropic"."""

    name = "anthropic"
    call_key = "id"
    result_key = "tool_use_id"
    arguments_key = "input"
    schema_key = "input_schema"
    keeps_refusing = True

    def path(self, base: str) -> str:
        return base.removesuffix("/v1/messages").removesuffix("/v1") + "/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}

    def declare(self, tools: Iterable[Tool]) -> list[JSONObject]:
        return to_anthropic(tools)

    def calls_in(self, message: Message) -> list[JSONObject]:
        return [block for block in dicts(message.get("content")) if block.get("type") == "tool_use"]

    def result(self, call_id: str, result: ToolResult) -> JSONObject:
        return {
            "type": "tool_result",
            "tool_use_id": call_id,
            "content": result.output,
            "is_error": result.is_error,
        }

    def gather(self, results: list[JSONObject]) -> list[Message]:
        return [{"role": "user", "content": results}] if results else []

    def in_place(self, results: list[JSONObject], after: list[Message]) -> bool:
        return super().in_place(results, dicts(after[0].get("content")))

    def settings(self, system: str, has_tools: bool, streaming: bool) -> JSONObject:
        system = "" if system.isspace() else system
        return {"max_tokens": 4096, "system": system, **({"stream": True} if streaming else {})}

    def to_wire(self, turn: list[Message], after: list[Message]) -> list[Message]:
        wire = []
        for message in turn:
            content = _without_blanks(message.get("content"))
            if isinstance(content, list):
                content = list(map(_sendable, content))
                # A reply that the token limit cut may end in thinking, which is refused.
                while content and (content[-1].get("type") in THINKING or is_blank(content[-1])):
                    content.pop()
            if content:  # An empty turn is refused. The API joins the user turns around it.
                wire.append({**message, "content": content})
        for message in after:
            content = _without_blanks(message_to_wire(self, message).get("content"))
            if isinstance(content, list):
                content = list(map(self._user_block, content))
            wire.append({**message, "content": content or EMPTY_TEXT})
        return wire

    def _user_block(self, block: JSONObject) -> JSONObject:
        if block.get("type") != "tool_result":
            return block
        block = result_to_wire(self, block)
        given, failed = block.get("content"), block.get("is_error")
        content = _without_blanks(given)
        if not content:  # Only a success may have no content, and none may be white space.
            return {**block, "content": "(no output)"} if given or failed else block
        if failed and any(inner.get("type") != "text" for inner in dicts(content)):
            # An error may hold only text, so one with media says in words that it is an error.
            note = self.text_block("The tool failed.")
            return {**block, "is_error": False, "content": [note, *content]}
        return block if content is given else {**block, "content": content}

    def media_block(self, part: JSONObject) -> JSONObject | None:
        mime_type = part["mimeType"]
        if part["type"] == "audio":
            return None
        if part.get("url"):
            source = {"type": "url", "url": part["url"]}
        elif mime_type in _BASE64_TYPES:
            source = {"type": "base64", "media_type": mime_type, "data": part["data"]}
        elif mime_type.startswith("text/"):
            text = b64decode(part["data"]).decode("utf-8-sig")
            source = {"type": "text", "media_type": "text/plain", "data": text}
        else:
            return None
        return {"type": "image" if mime_type.startswith("image/") else "document", "source": source}

    def read(self, payload: JSONObject) -> ParsedReply:
        if payload.get("content") is None:
            raise bad_reply("the reply holds no message")
        blocks = [dict(block) for block in objects(payload, "content")]
        counts = payload.get("usage")
        read = count(counts, "cache_read_input_tokens")
        written = count(counts, "cache_creation_input_tokens")
        tokens = usage(
            count(counts, "input_tokens"),
            count(counts, "output_tokens"),
            0,
            cache_read_tokens=read,
            cache_write_tokens=written,
            extra_input_tokens=read + written,
            reasoning_tokens=count(counts, "output_tokens_details", "thinking_tokens"),
        )
        message = {"role": "assistant", "content": blocks}
        return ParsedReply([message], text_of(blocks), tokens, field(payload, "stop_reason", str))

    def reply(self, payload: JSONObject, model: str, earlier: list[Message], whole: bool) -> Reply:
        reply = super().reply(payload, model, earlier, whole)
        # A stream leaves each input as text. The API takes back only an object.
        for block in reply.messages[0]["content"]:
            if "input" in block or block.get("type") == "tool_use":
                block["input"] = parse_arguments(block.get("input"), self.max_depth)[0]
        return reply

    def assembly(self) -> Assembly:
        return _BlockAssembly()


def is_blank(block: JSONObject) -> bool:
    """Whether a block is text that holds nothing but white space."""
    return block.get("type") == "text" and not str(block.get("text") or "").strip()


def _without_blanks(content: object) -> Any:
    """A message's content without its blank text, which is refused (SEND-20)."""
    if not isinstance(content, list):
        return "" if isinstance(content, str) and content.isspace() else content
    blocks = dicts(content)
    # Spaces between two thinking blocks are part of what was signed, so they stay.
    thoughts = [at for at, block in enumerate(blocks) if block.get("type") in THINKING]
    signed = range(thoughts[0], thoughts[-1]) if thoughts else ()
    return [b for at, b in enumerate(blocks) if not is_blank(b) or (at in signed and b.get("text"))]


def _sendable(block: JSONObject) -> JSONObject:
    if block.get("type") != "tool_use":
        return block
    given = block.get("input")
    name = legal_name(block.get("name"))
    return {**block, "name": name, "input": given if isinstance(given, dict) else {}}


# By the type of a delta: its key, and the key of the block that it extends.
_PIECES = {
    "text_delta": ("text", "text"),
    "thinking_delta": ("thinking", "thinking"),
    "input_json_delta": ("partial_json", "input"),
}


class _BlockAssembly:
    """An `Assembly` for a stream in which each block starts, grows by deltas, and stops."""

    ended = False

    def __init__(self) -> None:
        self._started = False
        self._blocks: list[tuple[JSONObject, dict[str, list[str]]]] = []  # each with its pieces
        self._open: dict[int | None, tuple[JSONObject, dict[str, list[str]]]] = {}
        self._usage: JSONObject = {}
        self._reason = ""

    def add(self, event: JSONObject) -> str:
        kind = event.get("type")
        if kind == "content_block_delta":
            return self._extend(index_of(event), field(event, "delta", dict))
        if kind == "content_block_start":
            return self._start(index_of(event), field(event, "content_block", dict))
        if kind == "message_start":
            message = field(event, "message", dict)
            self._note(message, message)
            return "".join([self._start(*pair) for pair in enumerate(objects(message, "content"))])
        if kind == "message_delta":
            self._note(event, field(event, "delta", dict))
        elif kind == "content_block_stop" and event.get("incomplete"):
            # The API withdrew the block, as it does when another model takes over the reply.
            # The same reply, sent whole, would not hold it.
            block, pieces = self._open.pop(index_of(event), ({}, {}))
            block.clear()
            pieces.clear()
        self.ended = kind == "message_stop"
        return ""

    def _note(self, with_usage: JSONObject, with_reason: JSONObject) -> None:
        counts = field(with_usage, "usage", dict)  # running totals
        self._usage.update({key: value for key, value in counts.items() if value})
        self._reason = field(with_reason, "stop_reason", str) or self._reason
        self._started = True

    def _start(self, index: int | None, block: JSONObject) -> str:
        self._started = True
        self._open[index] = block, {}
        self._blocks.append(self._open[index])
        return text_of([block])

    def _extend(self, index: int | None, delta: JSONObject) -> str:
        kind = field(delta, "type", str)
        if index not in self._open:
            if kind != "text_delta":
                raise bad_reply("the stream extends a block that it never started")
            self._start(index, {"type": "text"})
        block, pieces = self._open[index]
        if kind in _PIECES:
            source, target = _PIECES[kind]
            piece = field(delta, source, str)
            pieces.setdefault(target, []).append(piece)
            return piece if target == "text" == block.get("type") else ""
        if kind == "citations_delta":
            citations = block["citations"] = field(block, "citations", list)
            citations.append(delta.get("citation"))
        else:  # a signature, for one, comes whole
            block.update({key: value for key, value in delta.items() if key != "type"})
        return ""

    def payload(self, done: bool) -> JSONObject | None:
        if not (self.ended or self._reason):
            return None
        for block, pieces in self._blocks:
            for key, more in pieces.items():
                text = "".join(more)
                if key != "input":
                    block[key] = field(block, key, str) + text
                elif text.strip():
                    block[key] = text
        content = [block for block, _ in self._blocks if block] if self._started else None
        return {"content": content, "usage": self._usage, "stop_reason": self._reason}


DIALECT = AnthropicDialect
