"""A model that says what its script says, and is as strict about transcripts as a hosted one."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import chain
from typing import TYPE_CHECKING, Any, Callable, Literal, NamedTuple, Union

from ..base.checks import check_names
from ..base.errors import ProviderError, UsageError
from ..base.jsontext import copy_json, encode
from ..base.types import JSONObject
from . import rules

if TYPE_CHECKING:
    from .. import Client

PROMPT_TOKENS, COMPLETION_TOKENS = 10, 5  # what every reply reports


class ScriptedCall(NamedTuple):
    """A tool call in a script. `call` makes one."""

    name: str
    arguments: str
    id: str | None


class ScriptedReply(NamedTuple):
    """What the model says in one turn: text, or calls."""

    text: str
    calls: list[ScriptedCall]
    signature: str = ""  # That of the thinking before them, if there is any.

    def pieces(self) -> list[str]:
        """The text as it is streamed: a word at a time."""
        return re.findall(r"\s*\S+|\s+", self.text)


Fixed = Union[str, ScriptedCall, "list[ScriptedCall]"]
Turn = Union[Fixed, Callable[[JSONObject], Fixed]]


def call(name: str, args: JSONObject | str | None = None, id: str | None = None) -> ScriptedCall:
    """Make a tool call for a script.

    Args:
        name: The tool's name.
        args: Its arguments. A str is sent as it is, to test broken arguments.
        id: The call's id. By default the model numbers its calls.

    Returns:
        A turn for `ScriptedModel`. A list of them is one turn with several calls.
    """
    return ScriptedCall(name, args if isinstance(args, str) else encode(args or {}), id)


class ScriptedModel:
    """A model for tests, which answers each request with the next turn of a script.

    If the first request's transcript ends with the script's first turns, the model goes on after
    them. So a second process can resume a run with the same script.

    Args:
        turns: The script. A turn is text, a `call`, a list of calls, or a function that is given
            the request's body and returns one of those. A function in place of the whole script
            answers every request.
        strict: Whether to refuse what hosted providers refuse. A call without its result is
            refused either way.
        context_window: The most tokens in a request, at four characters each.
        thinking: Whether each reply in the Anthropic and Responses styles begins with reasoning.
            Anthropic's is bound to the request, as on Claude's newer models.
        provider: In the style "openai", also refuse what this provider alone refuses.

    Attributes:
        requests: The body of each request so far, but for those that a provider would refuse.
        refusals: Why each of those was refused. The client may have repaired it since.

    Raises:
        UsageError: A turn is none of those things, or the provider is unknown.
    """

    def __init__(
        self,
        turns: Iterable[Turn] | Callable[[JSONObject], Fixed],
        *,
        strict: bool = True,
        context_window: int = 1_000_000,
        thinking: bool = False,
        provider: Literal["mistral", "gemini", "deepseek"] | None = None,
    ) -> None:
        if isinstance(turns, (str, ScriptedCall)):
            raise UsageError("ScriptedModel takes a list of turns, as in ScriptedModel(['Hi'])")
        self.requests: list[JSONObject] = []
        self.refusals: list[str] = []
        self._strict, self._context_window, self._thinking = strict, context_window, thinking
        self._quirks: Callable[[JSONObject], Iterable[str]] | None = None
        if provider is not None:
            from .quirks import QUIRKS

            check_names([provider], QUIRKS, "provider")
            self._quirks = QUIRKS[provider]
        self._always = turns if callable(turns) else None
        self._turns = [] if callable(turns) else [t if callable(t) else _as_reply(t) for t in turns]
        self._next = 0
        self._lock = threading.RLock()

    def client(self, **options: Any) -> Client:
        """Make a client that calls this model directly, in the style "openai".

        Args:
            **options: Any options of `create_client` that do not concern HTTP.

        Raises:
            UsageError: An option is unknown or wrong.
        """
        from .. import create_in_process_client

        mine = {"generate": self.generate, "generate_stream": self.generate_stream}
        return create_in_process_client(**{"model": "scripted", **mine, **options})

    def serve(self) -> AbstractContextManager[str]:
        """Serve the model on loopback, in every style.

        Returns:
            A context manager that gives the base URL. When it ends, it raises any exception that a
            turn's function raised, other than `ProviderError`, which is sent as a status.
        """
        from .server import serving

        return serving(self)

    def generate(self, request: JSONObject) -> JSONObject:
        """Answer one request, as the `generate` option of an in-process client.

        Args:
            request: What such a function is given.

        Raises:
            ProviderError: As from `answer`.
        """
        return self.generate_stream(request, None)

    def generate_stream(
        self, request: JSONObject, emit: Callable[[JSONObject], None] | None
    ) -> JSONObject:
        """Answer one request a word at a time, as the `generate_stream` option.

        Args:
            request: What such a function is given.
            emit: Is given each word as a text event.

        Raises:
            ProviderError: As from `answer`.
        """
        reply = self.answer(request["body"], "openai")
        if emit is not None:
            for piece in reply.pieces():
                emit({"type": "text", "delta": piece})
        usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": COMPLETION_TOKENS}
        calls = [made._asdict() for made in reply.calls]
        return {"content": reply.text, "tool_calls": calls, "usage": usage}

    def answer(self, body: JSONObject, style: str) -> ScriptedReply:
        """Record a request, and take the turn that answers it.

        Args:
            body: The request's JSON.
            style: The API that it was sent to.

        Raises:
            ProviderError: A provider would refuse the request, or the script has no turn left.
        """
        faults = rules.faults(body, style, self._context_window) if self._strict else ()
        quirks = self._quirks(body) if self._quirks and style == "openai" else ()
        if fault := next(chain(rules.unpaired(body, style), faults, quirks), None):
            self.refusals.append(fault)
            raise _refusal(fault)
        with self._lock:
            self.requests.append(copy_json(body))
            if self._next == 0 and len(messages := rules.messages_of(body)) > 1:
                from .resuming import already_said

                self._next = already_said(self._turns, messages, style)
            if not self._always and self._next == len(self._turns):
                raise _refusal(f"the script has only {len(self._turns)} turn(s), all used")
            turn = self._always or self._turns[self._next]
            self._next += 1
            number = len(self.requests) if self._always else self._next
        reply = turn if isinstance(turn, ScriptedReply) else _as_reply(turn(body))
        calls = [
            made if made.id is not None else made._replace(id=f"call_{number}_{position}")
            for position, made in enumerate(reply.calls, 1)
        ]
        signature = rules.api_of("anthropic").signature(body) if self._thinking else ""
        return ScriptedReply(reply.text, calls, signature)


def _as_reply(turn: object) -> ScriptedReply:
    if isinstance(turn, str):
        return ScriptedReply(turn, [])
    calls: list[Any] = turn if isinstance(turn, list) else [turn]
    if not all(isinstance(made, ScriptedCall) for made in calls):
        raise UsageError(f"a turn must be a str, a call(...) or a list of calls, not {turn!r}")
    return ScriptedReply("", calls)


def _refusal(reason: str) -> ProviderError:
    return ProviderError(f"LLM 400: scripted model: {reason}", 400, f"scripted model: {reason}")
