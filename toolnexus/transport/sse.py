"""Server-sent events, as the HTML standard defines them. No I/O."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator

from .bodies import too_large

# Some servers report a failure on a line that is no field of the standard. Skipping it, as the
# standard says, would let a failed reply pass for a whole one, so it becomes an "error" event.
_STRAY_ERRORS = (b"error", b'{"error"')


class Cursor:
    """What a client needs in order to reconnect: the last `id:` and `retry:` of a stream."""

    last_id: str = ""
    retry_ms: int | None = None


def read_events(
    blocks: Iterable[bytes], max_event_bytes: int, cursor: Cursor | None = None, option: str = ""
) -> Iterator[tuple[str, str]]:
    """Parse a stream's body.

    Args:
        blocks: The body, cut anywhere.
        max_event_bytes: The limit on one event: its lines, comments aside, and a byte for each
            line end.
        cursor: Kept up to date with the stream's `id:` and `retry:` fields.
        option: The setting that raises the limit, for the error's message.

    Yields:
        Each event's name ("" if it has none) and data. One that the stream's end cuts is dropped.

    Raises:
        LimitExceeded: An event is over the limit.
    """
    cursor = cursor or Cursor()
    name, last_id, size = "", cursor.last_id, 0
    data: list[bytes] = []
    for lines, unfinished in _split(blocks):
        for line in lines:
            if not line:
                cursor.last_id = last_id
                if data:
                    yield name, b"\n".join(data).decode("utf-8", "replace")
                    data = []
                name, size = "", 0
                continue
            field, _, value = line.partition(b":")
            size += len(line) + 1
            if size > max_event_bytes:
                raise too_large("an event", max_event_bytes, option)
            value = value.removeprefix(b" ")
            if field == b"data":
                data.append(value)
            elif field == b"event":
                name = value.decode("utf-8", "replace")
            elif not field:
                size -= len(line) + 1  # keep-alive comments must not add up
            elif field == b"id" and b"\0" not in value:
                last_id = value.decode("utf-8", "replace")
            elif field == b"retry" and value.isdigit() and len(value) < 19:
                cursor.retry_ms = int(value)
            elif field in _STRAY_ERRORS:
                name = "error"
                data.append(line)
        if size + unfinished > max_event_bytes + len(BOM_UTF8):
            raise too_large("an event", max_event_bytes, option)


def _split(blocks: Iterable[bytes]) -> Iterator[tuple[list[bytes], int]]:
    """For each block, the lines that it ends, and the length of the line that is still open."""
    tail = bytearray()
    first, after_cr = True, False
    for block in filter(None, blocks):
        if after_cr:
            block = block.removeprefix(b"\n")
        after_cr = block.endswith(b"\r")
        lines = block.splitlines()  # on bytes: at CR, LF and CRLF only
        rest = lines.pop() if block and block[-1] not in b"\r\n" else b""
        if lines and tail:
            lines[0] = b"".join((tail, lines[0]))
            tail.clear()
        if lines and first:
            lines[0], first = lines[0].removeprefix(BOM_UTF8), False
        tail += rest
        yield lines, len(tail)
