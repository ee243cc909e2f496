"""Finding the turns, calls and results in a transcript, whatever its dialect."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..base.adapters import split_results
from ..base.errors import UsageError
from ..base.replies import ModelCall
from ..base.types import JSONObject, Message, ToolResult
from .reading import parse_arguments

if TYPE_CHECKING:
    from ..base.protocols import LastTurn


class Transcript(ABC):
    """Reads a transcript. A subclass says where its dialect keeps calls and results.

    A *turn* is what the model said in one reply. A *round* is a turn and the messages that follow
    it, up to the next turn. `base.protocols.Dialect` describes the methods that the loop uses.

    Attributes:
        call_key: The key of a call's id.
        result_key: The key under which a result has its call's id.
        arguments_key: The key of a call's arguments.
        output_key: The key of a result's text.
        turn_spans_messages: Whether one reply may add several messages.
        max_depth: How deeply a call's arguments may nest.
    """

    call_key: str
    result_key: str
    arguments_key = "arguments"
    output_key = "content"
    turn_spans_messages = False
    max_depth: int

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
            calls.append(ModelCall(call[self.call_key], str(name or ""), args, fault))
        return calls

    def name_and_arguments(self, call: JSONObject) -> tuple[object, object]:
        """A call's name and arguments as the model wrote them."""
        function = self.function_of(call)
        return function.get("name"), function.get(self.arguments_key)

    def calls_of(self, turn: list[Message]) -> list[JSONObject]:
        """A turn's calls as the transcript holds them, not copied."""
        return [call for message in turn for call in self.calls_in(message)]

    def ids_of(self, turn: list[Message]) -> list[object]:
        """The id of each of a turn's calls, usable or not."""
        return [call.get(self.call_key) for call in self.calls_of(turn)]

    def split_all(self, after: list[Message]) -> tuple[list[JSONObject], list[Message]]:
        """The results in the messages after a turn, and those messages without them."""
        results: list[JSONObject] = []
        rest: list[Message] = []
        for message in after:
            found, left = split_results(message)
            results += found
            rest += left
        return results, rest
