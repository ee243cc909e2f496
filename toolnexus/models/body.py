"""A request's body. A transcript mostly grows at its end, so each message is encoded only once."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Callable

from ..base.checks import refuse_awaitable
from ..base.errors import UsageError
from ..base.jsontext import encode, simplify
from ..base.types import JSONObject, Message
from ..dialects.dialect import WireDialect

if TYPE_CHECKING:
    from ..dialects.caching import PromptCache

_encode_strictly = json.JSONEncoder(
    ensure_ascii=False, separators=(",", ":"), default=simplify, allow_nan=False
).encode


class ToolTexts:
    """Encodes tool definitions. A toolkit gives each of its runs the same list, so one is kept."""

    def __init__(self, dialect: WireDialect, cache: PromptCache | None) -> None:
        self._dialect, self._cache = dialect, cache
        self._last: tuple[object, bytes] = None, b""

    def of(self, tools: list[JSONObject], edited: bool) -> bytes:
        """The text of the array, without its brackets. Unless `edited`, a list never changes."""
        last = self._last
        if edited or last[0] is not tools:
            wire = self._dialect.tools_to_wire(tools)
            text = _encode(self._cache.tools(wire) if self._cache else wire)[1:-1]
            last = self._last = tools, text
        return last[1]


class RequestBody:
    """The body of a run's next request.

    Args:
        dialect: The wire format.
        params: Keys that replace the dialect's own. A value of None removes a key.
        streaming: Whether to ask for a stream.
        cache: Adds the marks of the `prompt_cache` option.
        transform: The `body_transform` option.
        tool_texts: What the client's earlier runs have encoded.

    Attributes:
        repair: Changes the body in place, once a refusal has shown that it needs repairs.
        schema_mode: The keys that hold the answer to a schema, merged with the host's own.
    """

    def __init__(
        self,
        dialect: WireDialect,
        params: JSONObject,
        streaming: bool,
        cache: PromptCache | None = None,
        transform: Callable[[JSONObject], JSONObject | None] | None = None,
        tool_texts: ToolTexts | None = None,
    ) -> None:
        self._tool_texts = tool_texts or ToolTexts(dialect, cache)
        # What the text before the messages was made for, and that text.
        self._start: tuple[object, bytes] = None, b""
        self._dialect, self._params, self._streaming = dialect, params, streaming
        self._cache, self._transform = cache, transform
        self.repair: Callable[[JSONObject, str], None] | None = None
        self.schema_mode: JSONObject = {}
        self._system = ""
        self._tools: bytes | None = None  # A JSON array's text, without its brackets.
        self._blocks: list[bytes] = []  # The same for the messages, in pieces.
        self._newest: list[Message] = []  # The last message, if it is held back for a cache mark.
        self._taken = 0  # How many of the transcript's messages those two hold.

    def update(
        self, system: str, messages: list[Message], tools: list[JSONObject], edited: bool
    ) -> None:
        """Take in what has changed since the last request. `Exchange.ask` has the arguments."""
        dialect, cache, self._system = self._dialect, self._cache, system
        if edited or self._tools is None:
            self._tools = self._tool_texts.of(tools, edited)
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
        while len(blocks) > 1 and len(blocks[-2]) < 8 * len(blocks[-1]):
            blocks[-2:] = [blocks[-2] + blocks[-1]]

    def pieces(self, model: str) -> list[bytes]:
        """The bytes to send to a model."""
        if self._transform or self.repair:
            return [_encode(self.value(model))]
        return self._pieces(model, self._marked(self._newest))

    def value(self, model: str) -> JSONObject:
        """The same body as a value, which shares nothing with the run."""
        body = self.draft(model)
        messages = body[self._dialect.messages_key]
        messages[-1:] = self._marked(messages[-1:])
        returned = self._transform(body) if self._transform else None
        refuse_awaitable(returned, "body_transform")
        if returned is not None and not isinstance(returned, Mapping):
            raise UsageError(
                f"body_transform must return a dict or None, not {type(returned).__name__}"
            )
        return body if returned is None else dict(returned)

    def draft(self, model: str) -> JSONObject:
        """The body with its repairs, before the last cache mark and `body_transform`."""
        body: JSONObject = json.loads(b"".join(self._pieces(model, self._newest)))
        if self.repair:
            self.repair(body, model)
        return body

    def _marked(self, last: list[Message]) -> list[Message]:
        return list(map(self._cache.newest, last)) if self._cache else last

    def _as_block(self, messages: list[Message]) -> list[bytes]:
        return [(b"," if self._blocks else b"") + _encode(messages)[1:-1]] if messages else []

    def _pieces(self, model: str, last: list[Message]) -> list[bytes]:
        assert self._tools is not None
        made_for = model, self._system, bool(self._tools), self.schema_mode
        if self._start[0] != made_for:
            self._start = made_for, self._encode_start(model)
        end = [b'],"tools":[', self._tools, b"]}"] if self._tools else [b"]}"]
        return [self._start[1], *self._blocks, *self._as_block(last), *end]

    def _encode_start(self, model: str) -> bytes:
        settings = self._dialect.settings(self._system, bool(self._tools), self._streaming)
        if self._cache:
            settings = self._cache.settings(settings)
        head = {"model": model, **settings, **self._params, **self.schema_mode}
        if not self._tools:  # Providers refuse these without tools, which a hook may take away.
            head.update(tool_choice=None, parallel_tool_calls=None)
        head = {key: value for key, value in head.items() if value is not None}
        return _encode({**head, self._dialect.messages_key: []})[: -len(b"]}")]


def _encode(value: object) -> bytes:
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
