"""What the loop may ask of a model and its dialect, and a toolkit of its servers and skills."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Callable, NamedTuple, Optional, Protocol

from .clock import Deadline
from .types import ContentPart, Event, JSONObject, Message, ModelCall, Reply, Tool, ToolResult


class LastTurn(NamedTuple):
    """A transcript, split after its final assistant turn."""

    messages: list[Message]
    calls: list[ModelCall]
    results: dict[str, ToolResult]  # those that follow, by call id


class Dialect(Protocol):
    """The shape of a transcript. Pure: no I/O, and no argument is changed."""

    name: str
    # After a reply that is a refusal, the provider refuses until what drew it is taken out.
    keeps_refusing: bool

    def declare(self, tools: Iterable[Tool]) -> list[JSONObject]: ...

    def declared(self, definitions: list[JSONObject]) -> dict[str, object]:
        """Each function's input schema, by name. The provider's own tools are left out."""

    def opening(self, system: str) -> list[Message]:
        """What a transcript with no history starts with."""

    def user_message(self, prompt: str | Sequence[ContentPart]) -> Message: ...

    def result_messages(self, results: Sequence[tuple[str, ToolResult]]) -> list[Message]:
        """The messages that answer a turn's calls, given each call's id and result."""

    def paired(self, messages: list[Message], filler: ToolResult) -> list[Message]:
        """The transcript with exactly one result for each call, and none for any other.

        A gap gets `filler`. A transcript that is already sound is returned itself.
        """

    def last_turn(self, messages: list[Message]) -> LastTurn | None:
        """None unless the transcript ends with tool calls and, at most, their results."""


# Calls the host's `compact_on_overflow`, and gives the new transcript if that is shorter.
Compact = Callable[[], Optional[list[Message]]]


class Exchange(Protocol):
    """One run's model calls. It may remember how it encoded the earlier ones."""

    def ask(
        self,
        model: str,
        system: str,
        messages: list[Message],
        tools: list[JSONObject],
        edited: bool,
        compact: Compact | None = None,
    ) -> Generator[Event, None, Reply]:
        """When streaming, yield text, retry, fallback and repair events, and return the reply.

        Unless `edited`, `tools` is as it was on the last call and `messages` has only grown.
        `compact` is called if the provider says that the request is too long.
        """

    def expect(self, schema: JSONObject, may_call: bool) -> None:
        """Hold the next answer to an object schema, if the provider can.

        `may_call` says that the model must stay free to call tools instead.
        """


class Model(Protocol):
    @property
    def dialect(self) -> Dialect: ...

    def exchange(
        self, deadline: Deadline, streaming: bool, params: JSONObject | None, verbatim: bool
    ) -> Exchange:
        """`params` are keys for these requests alone. The client's `request_params` win.

        With `verbatim`, a transcript that is too long is never shortened.
        """


class Servers(Protocol):
    """The servers behind some of a toolkit's tools."""

    @property
    def status(self) -> Mapping[str, str]: ...

    @property
    def failures(self) -> Mapping[str, str]: ...

    def updated(self, tools: Mapping[str, Tool]) -> dict[str, Tool] | None:
        """A toolkit's tools with the servers' own replaced, or None if those have not changed."""

    def close(self) -> None: ...


class Skills(Protocol):
    """The skills behind a toolkit's `skill` tool."""

    def prompt(self) -> str: ...
