"""A content part on its way to a provider. Loaded with the first part."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base.adapters import dicts
from ..base.content import check_part, check_size, describe, with_true_type
from ..base.errors import ContentPartError
from ..base.logs import logger
from ..base.types import JSONObject

if TYPE_CHECKING:
    from .dialect import WireDialect


def part_to_wire(
    dialect: WireDialect, part: JSONObject, attached: bool, on_unsupported: str
) -> JSONObject:
    """The work of `WireDialect.block`, once it has chosen between "error" and "text"."""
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
        if on_unsupported == "error":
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
    """The work of `WireDialect.with_result_blocks`, for a result that has parts."""
    result = dict(result)
    blocks = [dialect.block(part, False) for part in dicts(result.pop("parts"))]
    output = result.get(dialect.output_key)
    if blocks:
        result[dialect.output_key] = [dialect.text_block(output), *blocks] if output else blocks
    return result
