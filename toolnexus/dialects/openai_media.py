"""Images, files and audio in Chat Completions."""

from __future__ import annotations

from ..base.adapters import dicts
from ..base.types import JSONObject, Message
from .dialect import WireDialect
from .parts import media_url, message_to_wire, part_to_wire, result_to_wire

AUDIO_FORMATS = {"audio/mpeg": "mp3", "audio/mp3": "mp3", "audio/wav": "wav", "audio/x-wav": "wav"}


def media_block(part: JSONObject) -> JSONObject | None:
    """A media part in this API's shape, or None if it has no shape for it."""
    if part["type"] == "image":
        return {"type": "image_url", "image_url": {"url": media_url(part)}}
    if part.get("url"):
        return None
    if part["type"] == "file":
        file = {"filename": part.get("name") or "file", "file_data": media_url(part)}
        return {"type": "file", "file": file}
    audio = {"data": part["data"], "format": AUDIO_FORMATS.get(part["mimeType"])}
    return {"type": "input_audio", "input_audio": audio} if audio["format"] else None


def with_media(
    dialect: WireDialect, results: list[JSONObject], rest: list[Message], calls: list[JSONObject]
) -> list[Message]:
    """A turn's results and the `rest` of its round, with their parts in this API's shape."""
    if any("parts" in result for result in results):
        results = _move_media(dialect, results, calls)
    return results + [message_to_wire(dialect, message) for message in rest]


def _move_media(
    dialect: WireDialect, results: list[JSONObject], calls: list[JSONObject]
) -> list[Message]:
    """A tool message takes only text, so media follows the last one in a user message."""
    names = {str(call.get("id")): dialect.function_of(call).get("name") for call in calls}
    wire, moved = [], []
    for result in results:
        id, parts = str(result.get("tool_call_id")), dicts(result.get("parts"))
        kept = {key: value for key, value in result.items() if key != "name"}
        texts = [part for part in parts if part.get("type") == "text"]
        wire.append(result_to_wire(dialect, {**kept, "parts": texts}))
        label = dialect.text_block(f"Output of tool {names.get(id)} ({id}):")
        for part in parts:
            if part.get("type") != "text":
                moved += [label, part_to_wire(dialect, part, attached=False)]
    return [*wire, {"role": "user", "content": moved}] if moved else wire
