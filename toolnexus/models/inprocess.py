"""A model that is a function of the host's. It is given OpenAI's shapes, and there is no wire."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from functools import partial
from typing import Any, Callable

from ..base.checks import check_names, refuse_awaitable
from ..base.clock import Deadline
from ..base.errors import ProviderError, RunCancelled, RunTimeout, UsageError
from ..base.jsontext import copy_json
from ..base.threads import start_thread
from ..base.types import Event, JSONObject, Message, Reply
from ..dialects.dialect import WireDialect
from .editing import final_body
from .exchange import BaseExchange, BaseModel
from .options import ModelOptions, RepairMemory
from .retry import Failed

_WIRE_OPTIONS = ("base_url", "api_key", "api_key_env", "http_transport", "style")
_ANSWER_KEYS = ("content", "tool_calls", "toolCalls", "usage", "finish_reason")
_USAGE_KEYS = ("prompt", "completion", "total")
_POLL_S = 0.02
_MAX_UNREAD_EVENTS = 256


class InProcessModel(BaseModel):
    """A `Model` that calls the options' `generate` or `generate_stream`.

    Raises:
        UsageError: An option that only concerns HTTP is set too.
    """

    def __init__(self, dialect: WireDialect, options: ModelOptions, repairs: RepairMemory) -> None:
        for name in _WIRE_OPTIONS:
            if getattr(options, name) != getattr(ModelOptions, name):
                raise UsageError(f"an in-process model takes no {name}: drop it, or drop generate")
        super().__init__(dialect, options, repairs)

    def exchange(
        self, deadline: Deadline, streaming: bool, params: JSONObject | None, verbatim: bool
    ) -> _InProcessExchange:
        """Begin one run's model calls, as `Model.exchange` describes."""
        if streaming and self.options.generate_stream is None:
            raise UsageError("streaming needs generate_stream=; with only generate=, use run()")
        return _InProcessExchange(self, deadline, streaming, params, verbatim)


class _InProcessExchange(BaseExchange[JSONObject]):
    _emitted: list[str]  # The text that this attempt has emitted.

    def prepare(self, model: str) -> JSONObject:
        body = final_body(self, model)
        return {key: body.get(key) for key in ("messages", "tools", "model")} | {"body": body}

    def attempt(
        self, request: JSONObject, model: str, earlier: list[Message]
    ) -> Generator[Event, None, Reply]:
        self._emitted = []
        try:
            answer = yield from self._generate(request)
        except (RunCancelled, RunTimeout, UsageError):
            raise
        except Exception as error:
            status = error.status if isinstance(error, ProviderError) else 0
            raise Failed(error, status or None) from None
        payload = _payload(answer, "".join(self._emitted))
        return self.dialect.reply(payload, model, earlier, whole=not self.streaming)

    def _generate(self, request: JSONObject) -> Generator[Event, None, object]:
        generate, generate_stream = self.options.generate, self.options.generate_stream
        if generate is not None and not self.streaming:
            return generate(request)
        assert generate_stream is not None
        if not self.streaming:
            return generate_stream(request, self._keep)
        return (yield from _pulled(partial(generate_stream, request), self._note, self.deadline))

    def _keep(self, event: Event) -> None:
        self._note(event)

    def _note(self, event: Event) -> bool:
        """Check an emitted event, and say whether it has anything to pass on."""
        if not isinstance(event, dict) or "type" not in event or event["type"] == "done":
            raise UsageError("emit takes an event such as {'type': 'text', 'delta': 'Hi'}")
        if event["type"] != "text":
            return True
        if not isinstance(event.get("delta"), str):
            raise UsageError("a text event needs a str under 'delta'")
        if event["delta"]:
            self._emitted.append(event["delta"])
            self.spoke = self.streaming
        return bool(event["delta"])


def _pulled(
    produce: Callable[[Callable[[Event], None]], object],
    wanted: Callable[[Event], bool],
    deadline: Deadline,
) -> Generator[Event, None, object]:
    """Yield events as `produce` emits them, which takes a thread, and return what it returns."""
    import contextvars
    import queue
    import time

    inbox: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
    has_thread, abandoned = True, False

    def emit(event: Event) -> None:
        while has_thread and inbox.qsize() >= _MAX_UNREAD_EVENTS and not abandoned:
            time.sleep(0.001)
        if abandoned:
            raise RunCancelled("nobody is reading this stream any more")
        if wanted(event):
            inbox.put(("event", dict(event)))

    def work() -> None:
        try:
            inbox.put(("returned", produce(emit)))
        except BaseException as error:
            inbox.put(("raised", error))

    if not start_thread(partial(contextvars.copy_context().run, work)):
        has_thread = False  # So the events come once `produce` has returned.
        work()
    try:
        while True:
            deadline.check()
            try:
                kind, value = inbox.get(timeout=_POLL_S)
            except queue.Empty:
                continue
            if kind == "raised":
                raise value
            if kind == "returned":
                return value
            yield value
    finally:
        # The garbage collector may run this on any thread, even the producer's while that holds
        # a lock. So the producer polls a plain flag, and is not woken through an Event.
        abandoned = True


def _payload(answer: object, spoken: str) -> JSONObject:
    """The host's answer as a chat completion."""
    refuse_awaitable(answer, "generate")
    if not isinstance(answer, Mapping) and not (answer is None and spoken):
        raise UsageError(
            "generate must return {'content': ...} or {'tool_calls': [...]}, "
            f"not {type(answer).__name__}"
        )
    fields: JSONObject = copy_json(dict(answer or {}))
    if not any(key in fields for key in _ANSWER_KEYS[:3]):  # or a typo would be an empty answer
        check_names(fields, _ANSWER_KEYS, "key from generate:")
    for key, kind in (("content", str), ("tool_calls", list), ("toolCalls", list), ("usage", dict)):
        if fields.get(key) is not None and not isinstance(fields[key], kind):
            raise UsageError(f"{key!r} from generate must be a {kind.__name__}")
    calls = fields.get("tool_calls") or fields.get("toolCalls")
    message: Message = {"role": "assistant"}
    if calls:
        message["tool_calls"] = [_call(position, call) for position, call in enumerate(calls)]
    else:
        message["content"] = fields.get("content") or spoken
    reason = fields.get("finish_reason") or ("tool_calls" if calls else "stop")
    given = fields.get("usage") or {}
    usage = {
        f"{k}_tokens": given.get(f"{k}_tokens") or given.get(f"{k}Tokens") or 0 for k in _USAGE_KEYS
    }
    usage["total_tokens"] = usage["total_tokens"] or sum(usage.values())
    return {"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}


def _call(position: int, call: object) -> JSONObject:
    if not isinstance(call, dict) or not call.get("name"):
        raise UsageError("each of generate's tool_calls must be {'name': ..., 'arguments': ...}")
    arguments = call.get("arguments")
    function = {"name": call["name"], "arguments": {} if arguments is None else arguments}
    return {"id": call.get("id") or f"call_{position}", "type": "function", "function": function}
