"""Content parts on their way to a provider."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base.adapters import dicts
from ..base.content import check_part, check_size, describe, with_true_type
from ..base.errors import ContentPartError
from ..base.logs import logger
from ..base.types import JSONObject, Message

if TYPE_CHECKING:
    from .dialect import WireDialect


def check_prompt(dialect: WireDialect, message: Message) -> Message:
    """Return the message, or refuse a part that cannot be sent while it can be mended (PART-3).

    Raises:
        ContentPartError: Unless `on_unsupported_part` asks for a placeholder.
    """
    for part in filter(_is_part, dicts(message.get("content"))):
        part_to_wire(dialect, part, attached=True, default="error")
    return message


def message_to_wire(dialect: WireDialect, message: Message) -> Message:
    """The message with its parts in the provider's shape. Its own blocks pass unchanged."""
    items = message.get("content")
    if not isinstance(items, list):
        return message
    blocks = [part_to_wire(dialect, item, True) if _is_part(item) else item for item in items]
    return {**message, "content": blocks}


def part_to_wire(
    dialect: WireDialect, part: JSONObject, attached: bool, default: str = "text"
) -> JSONObject:
    """A part in the provider's shape, or a placeholder for one that cannot be sent.

    Args:
        dialect: Has the provider's shapes.
        part: The part's wire fields.
        attached: Whether the part is in a prompt, and not in a tool's result.
        default: What to do with such a part if `on_unsupported_part` is not set. A part that is
            in the transcript must not raise, or it would do so on every later ask.

    Raises:
        ContentPartError: The part cannot be sent, and the choice is "error".
    """
    try:
        check_part(part)
        if part["type"] == "text":
            return dialect.text_block(part["text"])
        check_size(part, dialect.options.max_part_bytes)
        sendable = attached or not _is_link(part)
        block = dialect.media_block(with_true_type(part)) if sendable else None
        if block is None:
            form = " by URL" if part.get("url") else ""
            raise ContentPartError(f"style {dialect.name!r} cannot send {describe(part)}{form}")
        return block
    except ValueError as error:  # It is ours, or comes from decoding the part's data.
        cause = str(error)
        if isinstance(error, UnicodeError):
            cause = f"{describe(part)} is not UTF-8 text: save it as UTF-8"
        if (dialect.options.on_unsupported_part or default) == "error":
            raise ContentPartError(cause) from None
        if not dialect.has_warned:
            dialect.has_warned = True
            logger().warning("%s; the model gets a placeholder", cause)
    placeholder = f"[{describe(part, 'unsupported {} part')}]"
    url = str(part.get("url") or "")
    return dialect.text_block(f"{placeholder} {url:.2000}" if url else placeholder)


def _is_link(part: JSONObject) -> bool:
    """A URL that a provider would not fetch, so that it would refuse the whole request."""
    url, viewable = (
        part.get("url"),
        part["type"] == "image" or part["mimeType"] == "application/pdf",
    )
    return bool(url and not (viewable and url.startswith(("http:", "https:", "data:"))))


def result_to_wire(dialect: WireDialect, result: JSONObject) -> JSONObject:
    """A result with its parts in the provider's shape, after its text."""
    if "parts" not in result:
        return result
    result = dict(result)
    blocks = [part_to_wire(dialect, part, False) for part in dicts(result.pop("parts"))]
    output = result.get(dialect.output_key)
    if blocks:
        result[dialect.output_key] = [dialect.text_block(output), *blocks] if output else blocks
    return result


def media_url(part: JSONObject) -> str:
    """A part's URL, or its bytes as a data: URL."""
    return str(part.get("url") or f"data:{part['mimeType']};base64,{part['data']}")


def _is_part(item: object) -> bool:
    """Whether an item of a message's content is a part of ours, and not a provider's block."""
    return isinstance(item, dict) and (
        "mimeType" in item or (item.get("type") == "text" and len(item) == 2)
    )
