"""One model call from start to end, the same for a model behind HTTP and one in this process."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator
from itertools import count
from typing import TYPE_CHECKING, Generic, TypeVar, Union

from ..base.clock import Deadline
from ..base.errors import ProviderError, interruption_in
from ..base.logs import logger
from ..base.types import Event, JSONObject, Message, Reply
from ..dialects.dialect import WireDialect
from .body import RequestBody
from .options import ModelOptions, RepairMemory
from .retry import Failed, is_worth_retrying, next_delay_ms, report_retry, spare_model

if TYPE_CHECKING:
    from ..base.protocols import Compact
    from .repairs.repairer import Repairer

Prepared = TypeVar("Prepared")
# The last model that was tried, and its reply or a refusal that a repair might mend.
Sent = tuple[str, Union[Reply, ProviderError]]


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
        # A toolkit gives each of its runs the same list of tools, so one is kept with its text.
        self.last_tools: tuple[object, bytes] = None, b""


class BaseExchange(ABC, Generic[Prepared]):
    """One run's model calls. A subclass says how a single attempt is made.

    After a failure, `send` tries the same request again, and then a fallback model. After a
    refusal, `repairs/mending.py` tries the host's `compact_on_overflow`, and then a repair. If none
    applies, the failure's error is raised.
    """

    def __init__(
        self,
        model: BaseModel,
        deadline: Deadline,
        streaming: bool,
        params: JSONObject | None,
        verbatim: bool,
    ) -> None:
        self.model, self.dialect, self.options = model, model.dialect, model.options
        self.deadline, self.streaming, self.verbatim = deadline, streaming, verbatim
        self.params = {**(params or {}), **model.request_params}
        self.body = RequestBody(model, self.params, streaming)
        self.repairer: Repairer | None = None
        # Once the consumer has some of a reply's text, another attempt would repeat that text.
        self.spoke = False

    @abstractmethod
    def prepare(self, model: str) -> Prepared:
        """The request for a model. Retries send it again, so `body_transform` runs only once."""

    @abstractmethod
    def attempt(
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
        self.body.update(system, messages, tools, edited)
        if self.model.repairs:  # Earlier runs needed some, so this request may too.
            self.repairs()
        model, reply = yield from self.send(model, messages)
        if self.repairer or not isinstance(reply, Reply) or reply.finish_reason == "length":
            from .repairs.mending import mend

            reply = yield from mend(self, reply, model, system, messages, tools, compact)
        if self.streaming and reply.text and not self.spoke:  # The reply came whole.
            yield {"type": "text", "delta": reply.text}
        if tools and not reply.calls and _may_hold_a_call(reply.text):
            from ..dialects.mistakes import note_call_in_text

            return note_call_in_text(reply, self.dialect.declared(tools), self.verbatim)
        return reply

    def expect(self, schema: JSONObject, may_call: bool) -> None:
        """Use the provider's schema mode, as `Exchange.expect` describes."""
        from ..dialects.formats import schema_mode, takes_schema_beside_tools

        is_on = not may_call or takes_schema_beside_tools(self.options.base_url)
        mode = schema_mode(self.dialect.name, schema, self.params) if is_on else {}
        self.body.schema_mode = mode

    def send(
        self, model: str, messages: list[Message], tried: tuple[str, ...] = ()
    ) -> Generator[Event, None, Sent]:
        """Send the request, retry it, and then go on to a fallback model that was not `tried`."""
        request, self.spoke, options = self.prepare(model), False, self.options
        for used in count():
            self.deadline.check()
            try:
                return model, (yield from self.attempt(request, model, messages))
            except Failed as caught:
                failed = caught
            # A signal handler's exception may have been wrapped by the code that it struck.
            if interruption := interruption_in(failed.error):
                raise interruption
            if self.spoke:
                raise failed.error
            if not is_worth_retrying(failed, used, options):
                break
            if (delay_ms := next_delay_ms(failed, used, options, self.deadline.clock)) is not None:
                event = report_retry(failed, model, used + 1, options.retries, delay_ms)
                if self.streaming:
                    yield event
                self.deadline.sleep(delay_ms / 1000)
            elif spare := spare_model(failed, (*tried, model), options):
                logger().warning("%s is overloaded, so %s is tried", model, spare)
                if self.streaming:
                    yield {"type": "fallback", "from": model, "to": spare}
                return (yield from self.send(spare, messages, (*tried, model)))
            else:
                break
        if failed.status and isinstance(failed.error, ProviderError):
            return model, failed.error
        raise failed.error

    def repairs(self) -> Repairer:
        """The run's repairer. From now on each body is built whole, so that it can be edited."""
        if not self.repairer:
            from .repairs.repairer import Repairer

            self.repairer = Repairer(self.model, self.verbatim)
        return self.repairer


def _may_hold_a_call(text: str) -> bool:
    """A quick test that most answers fail, which spares them the patterns of `mistakes.py`."""
    marks = ("<", "[TOOL_", '":', "':", "```tool", "to=", "Action Input", ")]", "})", '")')
    return any(mark in text for mark in marks) or text.endswith(")")
