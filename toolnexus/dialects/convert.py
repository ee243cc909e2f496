"""A request in OpenAI's chat shapes, put into each dialect's. Only `translate` needs this."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from ..base.adapters import SYSTEM_ROLES, dicts
from ..base.content import split_data_url
from ..base.types import JSONObject, Message, ToolResult
from .dialect import dialect_named
from .reading import parse_arguments, text_of

_CHAT = dialect_named("openai")


class ToChat:
    """Converts a request for the style "openai", which takes it almost as it is.

    Attributes:
        limit_key: The style's name for the limit on output tokens.
    """

    limit_key = "max_tokens"

    def messages(
        self, messages: list[Message], system: str | None, default: str | None
    ) -> tuple[list[Message], str]:
        """The transcript and the system text: the caller's, else the messages', else `default`."""
        own = [message for message in messages if message.get("role") in SYSTEM_ROLES]
        if own and not system:
            return messages, ""
        rest = [message for message in messages if message.get("role") not in SYSTEM_ROLES]
        return _CHAT.opening(system or default or "") + rest, ""

    def tool(self, definition: JSONObject) -> JSONObject:
        """A tool's definition in the style's shape."""
        return definition

    def tool_choice(self, choice: object) -> object:
        """`tool_choice` in the style's shape, or None to leave it out."""
        return choice


class _ToNative(ToChat):
    """For the APIs that take the system text apart from the messages."""

    style: str

    def messages(
        self, messages: list[Message], system: str | None, default: str | None
    ) -> tuple[list[Message], str]:
        converted: list[Message] = []
        hoisted: list[str] = []
        for role, neighbours in groupby(messages, lambda message: message.get("role")):
            if role in SYSTEM_ROLES:
                hoisted += filter(None, (text_of(m.get("content")) for m in neighbours))
            elif role in ("tool", "function"):
                converted += self._results(list(neighbours))
            elif role == "assistant":
                converted += [item for message in neighbours for item in self.assistant(message)]
            else:
                contents = (_content(message.get("content")) for message in neighbours)
                converted += [{"role": "user", "content": c} for c in contents if c]
        return converted, system or "\n\n".join(hoisted) or default or ""

    def _results(self, messages: list[Message]) -> list[Message]:
        dialect, results = dialect_named(self.style), []
        for message in messages:
            content = message.get("content")
            result = dialect.result(message.get("tool_call_id", ""), ToolResult(text_of(content)))
            result.pop("is_error", None)  # A chat message does not say.
            if media := [_part(block) for block in dicts(content) if block.get("type") != "text"]:
                result["parts"] = media
            results.append(result)
        return dialect.gather(results)

    def assistant(self, message: Message) -> list[Message]:
        """An assistant's message as the style's turn."""
        raise NotImplementedError


class ToAnthropic(_ToNative):
    """Converts a request for the style "anthropic"."""

    style = "anthropic"

    def assistant(self, message: Message) -> list[Message]:
        text = text_of(message.get("content"))
        blocks: list[JSONObject] = [{"type": "text", "text": text}] if text else []
        for id, name, arguments in _calls(message):
            args, _ = parse_arguments(arguments, _CHAT.max_depth)
            blocks.append({"type": "tool_use", "id": id, "name": name, "input": args})
        return [{"role": "assistant", "content": blocks}]

    def tool(self, definition: JSONObject) -> JSONObject:
        function = definition.get("function")
        if not isinstance(function, dict):
            return definition
        named = {key: function[key] for key in ("name", "description") if function.get(key)}
        schema = function.get("parameters") or {"type": "object", "properties": {}}
        return {**named, "input_schema": schema}

    def tool_choice(self, choice: object) -> object:
        if name := _chosen(choice):
            return {"type": "tool", "name": name}
        if choice in ("required", "any", "none"):
            return {"type": "none" if choice == "none" else "any"}
        return None if choice == "auto" else choice


class ToResponses(_ToNative):
    """Converts a request for the style "responses"."""

    style = "responses"
    limit_key = "max_output_tokens"

    def assistant(self, message: Message) -> list[Message]:
        text = text_of(message.get("content"))
        items: list[Message] = [{"role": "assistant", "content": text}] if text else []
        for id, name, arguments in _calls(message):
            item = {"call_id": id, "name": name, "arguments": arguments}
            items.append({"type": "function_call", **item})
        return items

    def tool(self, definition: JSONObject) -> JSONObject:
        function = definition.get("function")
        if not isinstance(function, dict):
            return definition
        return {"type": "function", "parameters": None, "strict": False, **function}

    def tool_choice(self, choice: object) -> object:
        name = _chosen(choice)
        return {"type": "function", "name": name} if name else choice


CONVERTERS = {"openai": ToChat(), "anthropic": ToAnthropic(), "responses": ToResponses()}


def _calls(message: Message) -> Iterator[tuple[object, object, object]]:
    """The id, name and arguments of each call in a chat message."""
    for call in _CHAT.calls_in(message):
        yield call.get("id"), *_CHAT.name_and_arguments(call)


def _chosen(choice: object) -> object:
    return _CHAT.function_of(choice).get("name") if isinstance(choice, dict) else None


def _content(content: object) -> str | list[JSONObject]:
    if all(block.get("type") == "text" for block in dicts(content)):
        return text_of(content)
    return [_part(block) for block in dicts(content)]


def _part(block: JSONObject) -> JSONObject:
    """One of OpenAI's media blocks as a content part. Any other block is left as it is."""
    kind = block.get("type")
    inner = block.get(str(kind))
    if kind == "input_audio" and isinstance(inner, dict):
        return {
            "type": "audio",
            "mimeType": f"audio/{inner.get('format')}",
            "data": inner.get("data"),
        }
    if kind == "image_url":
        url = str(inner.get("url") if isinstance(inner, dict) else inner)
        if not url.startswith("data:"):
            return {"type": "image", "mimeType": "image/*", "url": url}
        mime_type, data = split_data_url(url)
        return {"type": "image", "mimeType": mime_type, "data": data}
    if kind == "file" and isinstance(inner, dict):
        mime_type, data = split_data_url(str(inner.get("file_data")))
        name = inner.get("filename") or "file"
        return {"type": "file", "mimeType": mime_type, "data": data, "name": name}
    return block
