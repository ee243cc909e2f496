"""Whether to try a model call again, when, and on which model. Loaded on the first failure."""

from __future__ import annotations

import os
import re
from collections.abc import Generator
from datetime import timezone
from email.utils import parsedate_to_datetime
from typing import Generic

from ..base.checks import check_names, refuse_awaitable
from ..base.errors import ProviderError, interruption_in
from ..base.logs import logger
from ..base.types import Event, Message
from .exchange import BaseExchange, Failed, Prepared, Sent

_RETRIED = (429, 500, 502, 503, 504, 529)
_OVERLOADED = (503, 529)
_LONGEST_WAIT_S = 120


class Retries(Generic[Prepared]):
    """The retries and fallback models that one model call has left, after asking `model`."""

    def __init__(self, exchange: BaseExchange[Prepared], model: str) -> None:
        self._exchange, self._model = exchange, model
        self._options, self._deadline = exchange.options, exchange.deadline
        self._used = 0
        self._overloaded = False
        is_off = os.getenv("TOOLNEXUS_DISABLE_MODEL_FALLBACK", "").lower() in ("1", "true")
        spares = dict.fromkeys(() if is_off else self._options.fallback_models or ())
        self._spares = [spare for spare in spares if spare and spare != model]

    def go_on(
        self, failed: Failed, request: Prepared, messages: list[Message]
    ) -> Generator[Event, None, Sent]:
        """Follow a failed attempt with others, until one gives a reply or none is left."""
        exchange = self._exchange
        while True:
            # A signal handler's exception may have been wrapped by the code that it struck.
            if interruption := interruption_in(failed.error):
                raise interruption
            if exchange.spoke:
                raise failed.error
            if not (yield from self._wait(failed)):
                if not (yield from self._fall_back()):
                    break
                request = exchange.prepare(self._model)
            self._deadline.check()
            try:
                return self._model, (yield from exchange.attempt(request, self._model, messages))
            except Failed as caught:
                failed = caught
        if failed.status and isinstance(failed.error, ProviderError):
            return self._model, failed.error
        raise failed.error

    def _wait(self, failed: Failed) -> Generator[Event, None, bool]:
        """Wait for the next attempt on the same model, or return False if there is to be none."""
        self._overloaded = False
        if not self._is_worth_retrying(failed):
            return False
        asked, most = _seconds_asked(failed, self._deadline.clock.now()), self._options.retries
        if self._used == most or (asked or 0) > _LONGEST_WAIT_S:
            self._overloaded = failed.status in _OVERLOADED
            return False
        delay_ms = self._backoff_ms() if asked is None else round(asked * 1000)
        self._used += 1
        # A host's exception is named only by its type, since its text may hold anything.
        error = failed.error
        cause = str(error) if isinstance(error, ProviderError) else type(error).__name__
        if request_id := getattr(error, "request_id", None):
            cause += f" (request {request_id})"
        message = "retry %d of %d for %s in %d ms, after %s"
        logger().warning(message, self._used, most, self._model, delay_ms, cause)
        if self._exchange.streaming:
            event = {"type": "retry", "attempt": self._used, "max": most, "delay_ms": delay_ms}
            if failed.status is None:
                yield {**event, "reason": "network"}
            else:
                yield {**event, "status": failed.status, "reason": f"HTTP {failed.status}"}
        self._deadline.sleep(delay_ms / 1000)
        return True

    def _fall_back(self) -> Generator[Event, None, bool]:
        """Move on to the next model if retries ended on an overload, and say if it did."""
        if not (self._overloaded and self._spares):
            return False
        logger().warning("%s is overloaded, so %s is tried", self._model, self._spares[0])
        if self._exchange.streaming:
            yield {"type": "fallback", "from": self._model, "to": self._spares[0]}
        self._model, self._used = self._spares.pop(0), 0
        return True

    def _is_worth_retrying(self, failed: Failed) -> bool:
        options, status, retryable = self._options, failed.status, failed.retryable
        if retryable is None:
            retryable = status in (None, *_RETRIED, *(options.retryable_statuses or ()))
        if options.on_error is None:
            return retryable
        cause = {"error": failed.error} if status is None else {"status": status}
        verdict = options.on_error({**cause, "attempt": self._used, "retryable": retryable})
        refuse_awaitable(verdict, "on_error")
        if verdict is None:
            return retryable
        check_names([verdict], ("retry", "fail"), "answer from on_error:")
        return verdict == "retry"

    def _backoff_ms(self) -> float:
        delay = self._options.retry_base_ms * 2.0 ** min(self._used, 64)
        return min(delay, _LONGEST_WAIT_S * 1000) + self._deadline.clock.jitter() * 100


def _seconds_asked(failed: Failed, now: float) -> float | None:
    """How long the provider asks us to wait, read as its own SDK would (RETRY-15)."""
    header = str(getattr(failed.error, "retry_after", None) or "").strip()
    for text, per_second in (((failed.retry_after_ms or "").strip(), 1000), (header, 1)):
        if re.fullmatch(r"[0-9]{0,20}\.?[0-9]{1,20}", text) and float(text) < 2**31:
            return float(text) / per_second
    try:
        date = parsedate_to_datetime(header)
    except (TypeError, ValueError, OverflowError):
        return None
    wait = date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() - now
    return wait if wait > 0 else None  # A past date may only mean that the two clocks differ.
