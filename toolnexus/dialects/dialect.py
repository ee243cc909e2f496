"""What the three dialects share: reading a transcript, and the steps from a payload to a reply."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ..base.adapters import dicts, split_results
from ..base.checks import legal_name
from ..base.errors import UsageError
from ..base.types import ContentPart, JSONObject, Message, ModelCall, Reply, Tool, ToolResult, Usage
from .reading import arguments_text, bad_reply, finish_reason, parse_arguments

if TYPE_CHECKING:
    from ..base.protocols import LastTurn

# OpenAI and Anthropic refuse the whole request if one tool has any of these at its schema's root.
REFUSED_AT_ROOT = frozenset(("oneOf", "anyOf", "allOf", "not", "enum", "const", "$ref"))


def dialect_named(style: str, options: DialectOptions | None = None) -> WireDialect:
    """The dialect of a style: "openai", "anthropic" or "responses". Each has its module."""
    module = import_module("." + style, __package__)
    dialect: WireDialect = module.DIALECT(options)
    return dialect


class DialectOptions(NamedTuple):
    """The client's options that a dialect obeys."""

    max_json_depth: int = 128
    max_part_bytes: int | None = None
    on_unsupported_part: str | None = None


class ParsedReply(NamedTuple):
    """What a provider's payload holds, before its ids and arguments are checked."""

    messages: list[Message]
    text: str
    usage: Usage
    reason: str  # Why the model stopped, in the provider's words.


class Assembly(Protocol):
    """Builds, from a stream's events, the payload that the same reply has when sent whole."""

    ended: bool  # the terminal event has come

    def add(self, event: JSONObject) -> str:
        """Take in one event, and return the text that it adds to the answer."""

    def payload(self, done: bool) -> JSONObject | None:
        """None if the stream was cut short. `done` says that it ended with [DONE]."""


class WireDialect(ABC):
    """A `Dialect` that also writes requests and reads replies. It does no I/O.

    A *turn* is what the model said in one reply. A *round* is a turn and the messages that follow
    it, up to the next turn. `base.protocols.Dialect` describes the methods that the loop uses.

    Attributes:
        name: The style.
        messages_key: The key of the transcript in a request.
        schema_key: The key of the input schema in a tool's definition.
        call_key: The key of a call's id.
        result_key: The key under which a result has its call's id.
        arguments_key: The key of a call's arguments.
        output_key: The key of a result's text.
        text_type: The type of a block of text that is sent to the model.
        turn_spans_messages: Whether one reply may add several messages.
    """

    name: str
    messages_key = "messages"
    schema_key = "parameters"
    call_key: str
    result_key: str
    arguments_key = "arguments"
    output_key = "content"
    text_type = "text"
    turn_spans_messages = False
    keeps_refusing = False

    def __init__(self, options: DialectOptions | None = None) -> None:
        self.options = options or DialectOptions()
        self.max_depth = self.options.max_json_depth
        self.has_warned = False  # Of a part that cannot be sent. It would recur on every turn.

    # The transcript.

    def from_model(self, message: Message) -> bool:
        """Whether a message is part of a turn."""
        return message.get("role") == "assistant"

    @abstractmethod
    def calls_in(self, message: Message) -> list[JSONObject]:
        """The tool calls in one of the model's messages, not copied."""

    def function_of(self, call: JSONObject) -> JSONObject:
        """The object that holds a call's name and arguments."""
        return call

    @abstractmethod
    def result(self, call_id: str, result: ToolResult) -> JSONObject:
        """A call's result in the dialect's shape, without its parts."""

    def gather(self, results: list[JSONObject]) -> list[Message]:
        """The messages that carry a turn's results."""
        return results

    def in_place(self, results: list[JSONObject], after: list[Message]) -> bool:
        """Whether `after` begins with these results."""
        return after[: len(results)] == results

    def result_messages(self, results: Sequence[tuple[str, ToolResult]]) -> list[Message]:
        entries = [self.result(call_id, result) for call_id, result in results]
        for entry, (_, result) in zip(entries, results):
            if result.parts:
                entry["parts"] = [part.to_dict() for part in result.parts]
        return self.gather(entries)

    def paired(self, messages: list[Message], filler: ToolResult) -> list[Message]:
        from .matching import paired

        return paired(self, messages, filler)

    def last_turn(self, messages: list[Message]) -> LastTurn | None:
        from .matching import last_turn

        return last_turn(self, messages)

    def rounds(self, messages: list[Message]) -> Iterator[tuple[list[Message], list[Message]]]:
        """Each round, as its turn and the messages after it. The first turn may be empty.

        Raises:
            UsageError: A message is not a dict.
        """
        turn: list[Message] = []
        after: list[Message] = []
        for message in messages:
            if not isinstance(message, dict):
                raise UsageError(f"each message must be a dict, not {type(message).__name__}")
            if not self.from_model(message):
                after.append(message)
            elif after or (turn and not self.turn_spans_messages):
                yield turn, after
                turn, after = [message], []
            else:
                turn.append(message)
        if turn or after:
            yield turn, after

    def model_calls(self, turn: list[Message]) -> list[ModelCall]:
        """A turn's calls, with their arguments parsed."""
        calls = []
        for call in self.calls_of(turn):
            name, arguments = self.name_and_arguments(call)
            args, fault = parse_arguments(arguments, self.max_depth)
            calls.append(ModelCall(call.get(self.call_key, ""), str(name or ""), args, fault))
        return calls

    def name_and_arguments(self, call: JSONObject) -> tuple[object, object]:
        """A call's name and arguments as the model wrote them."""
        function = self.function_of(call)
        return function.get("name"), function.get(self.arguments_key)

    def calls_of(self, turn: list[Message]) -> list[JSONObject]:
        """A turn's calls as the transcript holds them, not copied."""
        return [call for message in turn for call in self.calls_in(message)]

    def split_all(self, after: list[Message]) -> tuple[list[JSONObject], list[Message]]:
        """The results in the messages after a turn, and those messages without them."""
        results: list[JSONObject] = []
        rest: list[Message] = []
        for message in after:
            found, left = split_results(message)
            results += found
            rest += left
        return results, rest

    # Requests and replies.

    @abstractmethod
    def path(self, base: str) -> str:
        """The endpoint's path, given that of the base URL."""

    def headers(self, key: str | None) -> dict[str, str]:
        """The headers that the API needs, with the key if there is one."""
        return {"Authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def declare(self, tools: Iterable[Tool]) -> list[JSONObject]:
        """The tools' definitions, as a request's `tools` holds them."""

    @abstractmethod
    def settings(self, system: str, has_tools: bool, streaming: bool) -> JSONObject:
        """A request's keys besides the model, messages and tools."""

    @abstractmethod
    def to_wire(self, turn: list[Message], after: list[Message]) -> list[Message]:
        """One round as a provider will take it. The transcript itself is never changed."""

    @abstractmethod
    def media_block(self, part: JSONObject) -> JSONObject | None:
        """A media part in the provider's shape, or None if the API has no shape for it."""

    @abstractmethod
    def read(self, payload: JSONObject) -> ParsedReply:
        """What a whole reply holds. The payload is not changed.

        Raises:
            ProviderError: The payload holds no message, or a field has the wrong type.
        """

    @abstractmethod
    def assembly(self) -> Assembly:
        """A new reader for one stream."""

    def declared(self, definitions: list[JSONObject]) -> dict[str, object]:
        return {
            function["name"]: function.get(self.schema_key)
            for definition in dicts(definitions)
            if definition.get("type") in (None, "function", "custom")
            and "name" in (function := definition.get("function") or definition)
        }

    def tools_to_wire(self, definitions: list[JSONObject]) -> list[JSONObject]:
        """The definitions, each with a plain object at its schema's root (SEND-22)."""
        wire = list(definitions)
        for index, definition in enumerate(definitions):
            function = definition.get("function") if isinstance(definition, dict) else {}
            schema = (function if isinstance(function, dict) else definition).get(self.schema_key)
            is_object = isinstance(schema, dict) and schema.get("type") == "object"
            if schema is not None and not (is_object and REFUSED_AT_ROOT.isdisjoint(schema)):
                from .schemas import rewritten, with_object_root

                wire[index] = rewritten(definition, self.schema_key, with_object_root)
        return wire

    def opening(self, system: str) -> list[Message]:
        return []

    def user_message(self, prompt: str | Sequence[ContentPart]) -> Message:
        if isinstance(prompt, str):
            return {"role": "user", "content": prompt}
        from .parts import check_prompt

        return check_prompt(self, {"role": "user", "content": [part.to_dict() for part in prompt]})

    def reply(self, payload: JSONObject, model: str, earlier: list[Message], whole: bool) -> Reply:
        """Check a provider's payload, and put it in the form that the loop works with.

        Args:
            payload: The reply's JSON, or what `Assembly.payload` made of its stream.
            model: The model that was asked.
            earlier: The transcript so far, from which spare call ids are derived.
            whole: Whether the payload is the provider's own, and so belongs in `Reply.raw`.

        Raises:
            ProviderError: The payload is not an answer.
        """
        parsed = self.read(payload)
        calls = self.mend_calls(parsed.messages, earlier)
        if (
            parsed.reason in ("tool_calls", "tool_use", "function_call")
            and not calls
            and not parsed.text
        ):
            raise bad_reply("the model stopped to call a tool, but the reply holds no call")
        reason = finish_reason(parsed.reason, bool(calls))
        if calls and reason in ("length", "content_filter"):
            fault = calls[-1].fault or "the reply was cut off inside the arguments"
            calls[-1] = calls[-1]._replace(args={}, fault=fault)
        raw = payload if whole else None
        return Reply(parsed.messages, parsed.text, calls, parsed.usage, reason, model, raw)

    def mend_calls(self, turn: list[Message], earlier: list[Message]) -> list[ModelCall]:
        """A reply's calls, once their repeats, ids and arguments have been mended in place."""
        calls = self.model_calls(turn)
        sound = {c.id for c in calls if not c.fault and isinstance(c.id, str) and c.id.strip()}
        if len(sound) == len(calls):
            return calls
        from .mistakes import mend

        mend(self, turn, earlier)
        return self.model_calls(turn)

    def text_block(self, text: object) -> JSONObject:
        """A block of text in the provider's shape."""
        return {"type": self.text_type, "text": text}

    def sendable(self, function: JSONObject) -> JSONObject:
        """A past call with a legal name and valid arguments, since many servers check both."""
        name, arguments = function.get("name"), function.get("arguments")
        args, _ = parse_arguments(arguments, self.max_depth)
        text = arguments_text(arguments) if args else "{}"
        return {**function, "name": legal_name(name), "arguments": text}
