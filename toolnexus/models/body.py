"""A request's body. A transcript mostly grows at its end, so each message is encoded only once."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ..base.errors import UsageError
from ..base.jsontext import encode, simplify
from ..base.types import JSONObject, Message

if TYPE_CHECKING:
    from .exchange import BaseModel

# Copying a block of this size into a larger one would cost more than sending it by itself.
_FULL_BLOCK_BYTES = 1 << 19
_encode_strictly = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), default=simplify, allow_nan=False
).encode


class RequestBody:
    """The body of a run's next request.

    Args:
        model: Has the wire format, the cache marks, and the tools that an earlier run encoded.
        params: Keys that replace the dialect's own. A value of None removes a key.
        streaming: Whether to ask for a stream.

    Attributes:
        schema_mode: The keys that hold the answer to a schema, merged with the host's own.
    """

    def __init__(self, model: BaseModel, params: JSONObject, streaming: bool) -> None:
        # What the text before the messages was made for, and that text.
        self._start: tuple[object, bytes] = None, b""
        self._model, self._params, self._streaming = model, params, streaming
        self._dialect, self._cache = model.dialect, model.cache
        self.schema_mode: JSONObject = {}
        self._system = ""
        self._tools = b""  # A JSON array's text, without its brackets.
        self._blocks: list[bytes] = []  # The same for the messages, in pieces.
        self._newest: list[Message] = []  # The last message, if it is held back for a cache mark.
        self._taken = 0  # How many of the transcript's messages those two hold.

    def update(
        self, system: str, messages: list[Message], tools: list[JSONObject], edited: bool
    ) -> None:
        """Take in what has changed since the last request. `Exchange.ask` has the arguments."""
        dialect, cache, self._system = self._dialect, self._cache, system
        if edited or not self._taken:
            self._tools = self._encode_tools(tools, edited)
            self._blocks, self._newest, self._taken = [], [], 0
        rounds = dialect.rounds(messages[self._taken :])
        new = [sent for turn, after in rounds for sent in dialect.to_wire(turn, after)]
        self._taken = len(messages)
        if cache:
            new = [*self._newest, *map(cache.markable, new)]
            new, self._newest = new[:-1], new[-1:]
        blocks = self._blocks
        blocks += self._as_block(new)
        # Joining everything on each turn would copy the whole transcript, and joining nothing
        # would leave a piece to send for each turn. So only pieces of a similar size are joined.
        while len(blocks) > 1 and len(blocks[-2]) < min(4 * len(blocks[-1]), _FULL_BLOCK_BYTES):
            blocks[-2:] = [blocks[-2] + blocks[-1]]

    def pieces(self, model: str, *, is_final: bool = True) -> list[bytes]:
        """The bytes to send to a model. Unless `is_final`, the last cache mark is left out."""
        made_for = model, self._system, bool(self._tools), self.schema_mode
        if self._start[0] != made_for:
            self._start = made_for, self._encode_start(model)
        cache, newest = self._cache, self._newest
        last = list(map(cache.newest, newest)) if cache and is_final else newest
        end = [b'],"tools":[', self._tools, b"]}"] if self._tools else [b"]}"]
        return [self._start[1], *self._blocks, *self._as_block(last), *end]

    def _as_block(self, messages: list[Message]) -> list[bytes]:
        return [(b"," if self._blocks else b"") + encode_body(messages)[1:-1]] if messages else []

    def _encode_tools(self, tools: list[JSONObject], edited: bool) -> bytes:
        """The text of the array, without its brackets. Unless `edited`, a list never changes."""
        last = self._model.last_tools
        if edited or last[0] is not tools:
            wire = self._dialect.tools_to_wire(tools)
            text = encode_body(self._cache.tools(wire) if self._cache else wire)[1:-1]
            last = self._model.last_tools = tools, text
        return last[1]

    def _encode_start(self, model: str) -> bytes:
        settings = self._dialect.settings(self._system, bool(self._tools), self._streaming)
        if self._cache:
            settings = self._cache.settings(settings)
        head = {"model": model, **settings, **self._params, **self.schema_mode}
        if not self._tools:  # Providers refuse these without tools, which a hook may take away.
            head.update(tool_choice=None, parallel_tool_calls=None)
        head = {key: value for key, value in head.items() if value is not None}
        return encode_body({**head, self._dialect.messages_key: []})[: -len(b"]}")]


def encode_body(value: object) -> bytes:
    """JSON that any parser takes. Python's own allows NaN, and half of a surrogate pair."""
    try:
        try:
            text = _encode_strictly(value)
        except ValueError:
            text = encode(json.loads(encode(value), parse_constant=lambda name: None))
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"the request cannot be written as JSON: {error}") from None
    try:
        return text.encode()
    except UnicodeEncodeError:  # Halves that make a pair are joined, and the others become U+FFFD.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
