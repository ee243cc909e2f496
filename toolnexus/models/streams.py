"""Reading a model's reply as it streams over HTTP."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from itertools import chain

from ..base.types import Event, JSONObject, Message, Reply
from ..dialects.reading import bad_reply
from ..transport.sse import read_events
from .http import HttpExchange


def read_stream(
    exchange: HttpExchange, blocks: Iterator[bytes], model: str, earlier: list[Message]
) -> Generator[Event, None, Reply]:
    """Yield the text in a reply's body as it comes, and return the reply."""
    first, blocks = _first_byte(blocks)
    # JSON or HTML means that the server ignored "stream", or is not the API at all.
    if first in (b"{", b"[", b"<"):
        return exchange.read_whole(b"".join(blocks), model, earlier)
    payload = yield from _assemble(exchange, blocks)
    return exchange.dialect.reply(payload, model, earlier, whole=False)


def _assemble(
    exchange: HttpExchange, blocks: Iterator[bytes]
) -> Generator[Event, None, JSONObject]:
    """Yield a stream's text, and return the payload that the reply would have had if whole."""
    assembly, parse = exchange.dialect.assembly(), exchange.parse
    done = False
    events = read_events(blocks, exchange.options.max_event_bytes, option="max_event_bytes")
    for name, data in events:
        event = parse(data)
        if name == "error":
            raise exchange.error(200, data)
        if isinstance(event, dict):
            if name and "type" not in event:
                event["type"] = name
            if delta := assembly.add(event):
                exchange.spoke = True
                yield {"type": "text", "delta": delta}
            if assembly.ended:
                break
        elif done := data.strip() == "[DONE]":
            break
        elif data.lstrip().startswith("{"):  # Unlike a keep-alive, it held part of the reply.
            raise exchange.error(200, data, "an event of the stream is not valid JSON")
    payload = assembly.payload(done)
    if payload is None:
        raise bad_reply("the stream ended before the reply was complete")
    return payload


def _first_byte(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The body's first byte that is not blank, and the whole body."""
    seen = []
    for block in blocks:
        seen.append(block)
        if first := block.lstrip(BOM_UTF8 + b" \t\r\n")[:1]:
            return first, chain(seen, blocks)
    return b"", iter(seen)
