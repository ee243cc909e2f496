"""The images and files in a request, and what hosted providers refuse in them."""

from __future__ import annotations

import re
import struct
from base64 import b64decode
from collections.abc import Iterator

from ..base.types import JSONObject
from .rules import blocks_of, messages_of

_STARTS = {
    "image/png": (b"\x89PNG",),
    "image/jpeg": (b"\xff\xd8\xff",),
    "image/gif": (b"GIF87a", b"GIF89a"),
    "image/webp": (b"RIFF",),
    "application/pdf": (b"%PDF-",),
}
_STAND_IN_BYTES = 16  # Shorter data, such as b"...", is taken for a test's stand-in for a file.
_TOKENS_EACH = 1000


def faults(body: JSONObject, style: str) -> Iterator[str]:
    """Each reason for which a provider of the style would refuse a request's media."""
    media = list(_media_in(body))
    for where, mime_type, data in media:
        yield from (f"{where}: {fault}" for fault in _media_faults(mime_type, data, style))
    most = 100 if style == "anthropic" else 500
    if len(media) > most:
        yield f"too much media: {len(media)} images and documents > {most}"


def tokens(body: JSONObject, length: int) -> int:
    """The tokens of a request of this many characters. Each image or file has a flat price."""
    sizes = [len(data) for _, _, data in _media_in(body)]
    return (length - sum(sizes)) // 4 + _TOKENS_EACH * len(sizes)


def _media_in(body: JSONObject) -> Iterator[tuple[str, str, str]]:
    """Where each image or file is, the type that it is said to have, and its base64."""
    for index, message in enumerate(messages_of(body)):
        for position, outer in enumerate(blocks_of(message) or blocks_of(message, "output")):
            where = f"messages.{index}.content.{position}"
            for block in blocks_of(outer) if outer.get("type") == "tool_result" else [outer]:
                source = block.get("source") or {}
                url = block.get("image_url") or (block.get("file") or block).get("file_data")
                url = url.get("url") if isinstance(url, dict) else url
                if source.get("type") == "base64":
                    yield where, source["media_type"], source["data"]
                elif found := re.fullmatch("data:([^;]*);base64,(.*)", url or "", re.DOTALL):
                    yield where, found[1], found[2]


def _media_faults(mime_type: str, data: str, style: str) -> Iterator[str]:
    try:
        raw = b64decode(data, validate=True)
    except ValueError:
        yield "invalid base64 data"
        return
    if mime_type not in _STARTS:
        if style != "responses" or mime_type.startswith("image/"):
            yield f"unsupported media type {mime_type!r}"
    elif len(raw) >= _STAND_IN_BYTES and not raw.startswith(_STARTS[mime_type]):
        yield f"the data does not match the media type {mime_type}"
    elif mime_type.startswith("image/"):
        megabytes = 5 if style == "anthropic" else 20
        if len(data) > megabytes << 20:
            yield f"image exceeds {megabytes} MB maximum"
        sides = struct.unpack(">II", raw[16:24].ljust(8)) if raw[12:16] == b"IHDR" else (0,)
        if style == "anthropic" and max(sides) > 8000:
            yield "At least one of the image dimensions exceed max allowed size: 8000 pixels"
