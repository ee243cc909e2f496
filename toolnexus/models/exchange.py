"""One model call from start to end, the same for a model behind HTTP and one in this process."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import TYPE_CHECKING, Generic, TypeVar

from ..base.adapters import dicts
from ..base.clock import Deadline
from ..base.errors import ProviderError, interruption_in
from ..base.logs import logger
from ..base.protocols import Compact, Reply
from ..base.types import Event, JSONObject, Message, Usage, add_usage
from ..dialects.dialect import THINKING, WireDialect
from .body import RequestBody, ToolTexts
from .options import ModelOptions, RepairMemory

if TYPE_CHECKING:
    from .repairs.repairer import Repairer

Prepared = TypeVar("Prepared")


class Failed(Exception):
    """An attempt that may be worth repeating. It never leaves this folder: `error` does.

    Attributes:
        error: What to raise if the call is given up.
        status: The HTTP status, or None if no reply came.
        retryable: Whether to try again. None leaves that to the status.
        retry_after_ms: The header of that name, as it came.
    """

    def __init__(self, error: Exception, status: int | None) -> None:
        self.error, self.status = error, status
        self.retryable: bool | None = None
        self.retry_after_ms: str | None = None


class BaseModel:
    """What a client keeps about its model from one run to the next."""

    def __init__(self, dialect: WireDialect, options: ModelOptions, repairs: RepairMemory) -> None:
        self.dialect, self.options, self.repairs = dialect, options, repairs
        self.request_params = dict(options.request_params or {})
        for key in ("messages", dialect.messages_key, "tools", "stream"):
            if key in self.request_params:  # The loop could not work with these replaced.
                del self.request_params[key]
                logger().warning("request_params[%r] is ignored: use body_transform", key)
        self.cache = None
        if options.prompt_cache:
            from ..dialects.caching import PromptCache

            self.cache = PromptCache(dialect.name, options.prompt_cache)
        self.tool_texts = ToolTexts(dialect, self.cache)


class BaseExchange(ABC, Generic[Prepared]):
    """One run's model calls. A subclass says how a single attempt is made.

    After a failure, each of these is tried in turn: the same request again, a fallback model, the
    host's `compact_on_overflow`, and a repair. If none applies, the failure's error is raised.
    """

    def __init__(
        self,
        model: BaseModel,
        deadline: Deadline,
        streaming: bool,
        params: JSONObject | None,
        verbatim: bool,
    ) -> None:
        self._model, self._dialect, self._options = model, model.dialect, model.options
        self._deadline, self._streaming, self._verbatim = deadline, streaming, verbatim
        self._params = {**(params or {}), **model.request_params}
        transform = model.options.body_transform
        self._body = RequestBody(
            model.dialect, self._params, streaming, model.cache, transform, model.tool_texts
        )
        self._repairer: Repairer | None = None
        # Once the consumer has some of a reply's text, another attempt would repeat that text.
        self._spoke = False

    @abstractmethod
    def _prepare(self, model: str) -> Prepared:
        """The request for a model. Retries send it again, so `body_transform` runs only once."""

    @abstractmethod
    def _attempt(
        self, request: Prepared, model: str, earlier: list[Message]
    ) -> Generator[Event, None, Reply]:
        """Send a request once, yield the reply's text as it comes, and return the reply."""

    def ask(
        self,
        model: str,
        system: str,
        messages: list[Message],
        tools: list[JSONObject],
        edited: bool,
        compact: Compact | None = None,
    ) -> Generator[Event, None, Reply]:
        """Get one reply, as `Exchange.ask` describes."""
        self._body.update(system, messages, tools, edited)
        if self._model.repairs:
            self._repairs()
        discarded: list[Usage] = []
        while True:
            model, outcome = yield from self._send(model, messages)
            if isinstance(outcome, Reply):
                if self._repairer:
                    self._repairer.remember()
                if not (yield from self._make_room_to_think(outcome)):
                    break
                discarded.append(outcome.usage)
            elif compact and (compacted := self._repairs().compact(outcome, compact)):
                messages = compacted
                self._body.update(system, messages, tools, edited=True)
            elif not (yield from self._repair(model, outcome.status, outcome.body or str(outcome))):
                raise self._repairs().final_error(outcome, has_compact_hook=bool(compact))
        if self._streaming and outcome.text and not self._spoke:  # The reply came whole.
            yield {"type": "text", "delta": outcome.text}
        for usage in discarded:  # Those tokens were paid for too.
            add_usage(outcome.usage, usage)
        return self._note_call_in_text(outcome, tools) if tools and not outcome.calls else outcome

    def expect(self, schema: JSONObject, may_call: bool) -> None:
        """Use the provider's schema mode, as `Exchange.expect` describes."""
        from ..dialects.formats import schema_mode, takes_schema_beside_tools

        is_on = not may_call or takes_schema_beside_tools(self._options.base_url)
        mode = schema_mode(self._dialect.name, schema, self._params) if is_on else {}
        self._body.schema_mode = mode

    def _send(
        self, model: str, messages: list[Message]
    ) -> Generator[Event, None, tuple[str, Reply | ProviderError]]:
        """The last model that was tried, and its reply or a refusal that a repair might mend."""
        request, retries, self._spoke = self._prepare(model), None, False
        while True:
            self._deadline.check()
            try:
                return model, (yield from self._attempt(request, model, messages))
            except Failed as caught:
                failed = caught
            # A signal handler's exception may have been wrapped by the code that it struck.
            if interruption := interruption_in(failed.error):
                raise interruption
            if self._spoke:
                raise failed.error
            from .retry import Retries

            retries = retries or Retries(self._options, self._deadline, model, self._streaming)
            if (yield from retries.wait(failed)):
                continue
            if (yield from retries.fall_back()):
                model = retries.model
                request = self._prepare(model)
            elif failed.status and isinstance(failed.error, ProviderError):
                return model, failed.error
            else:
                raise failed.error

    def _repairs(self) -> Repairer:
        """The run's repairer. From now on each body is built whole, so that it can be edited."""
        if not self._repairer:
            from .repairs.repairer import Repairer

            self._repairer = Repairer(self._model, self._verbatim)
            self._body.repair = self._repairer.apply
        return self._repairer

    def _repair(self, model: str, status: int, said: str) -> Generator[Event, None, bool]:
        """Repair the next request, and say whether a repair was found."""
        event = self._repairs().repair(self._body.draft(model), status, said)
        if event and self._streaming:
            yield event
        return bool(event)

    def _make_room_to_think(self, reply: Reply) -> Generator[Event, None, bool]:
        """Raise our own `max_tokens` if thinking used it all before any text, and say if we did."""
        if reply.finish_reason != "length" or reply.text or "max_tokens" in self._params:
            return False
        blocks = (block for message in reply.messages for block in dicts(message.get("content")))
        if not any(block.get("type") in THINKING for block in blocks):
            return False
        from .repairs.table import THINKING_USED_THE_LIMIT

        return (yield from self._repair(reply.model, 400, THINKING_USED_THE_LIMIT))

    def _note_call_in_text(self, reply: Reply, tools: list[JSONObject]) -> Reply:
        """A call that came as text is never run, but the host is told of it (READ-14)."""
        marks = ("<", "[TOOL_", '":', "':", "```tool", "to=", "Action Input", ")]", "})", '")')
        if not any(mark in reply.text for mark in marks) and not reply.text.endswith(")"):
            return reply
        from ..dialects.mistakes import holds_call

        if not holds_call(reply.text, self._dialect.declared(tools)):
            return reply
        message = "%s wrote a tool call as text, so it was not run: check the chat template"
        logger().warning(message, reply.model)
        is_plain_end = reply.finish_reason == "stop" and not self._verbatim
        return reply._replace(finish_reason="call_as_text") if is_plain_end else reply
