"""Whether to try a model call again, when, and on which model."""

from __future__ import annotations

import os

from ..base.checks import check_names, refuse_awaitable
from ..base.clock import Clock
from ..base.errors import ProviderError
from ..base.logs import logger
from ..base.types import Event
from .options import ModelOptions

_RETRIED = (429, 500, 502, 503, 504, 529)
_OVERLOADED = (503, 529)
_LONGEST_WAIT_S = 120


class Failed(Exception):
    """An attempt that may be worth repeating. It never leaves this folder: `error` does.

    Attributes:
        error: What to raise if the call is given up.
        status: The HTTP status, or None if no reply came.
        retryable: Whether to try again. None leaves that to the status.
        retry_after_ms: The header of that name, as it came.
    """

    retryable: bool | None = None
    retry_after_ms: str | None = None

    def __init__(self, error: Exception, status: int | None) -> None:
        self.error, self.status = error, status


def is_worth_retrying(failed: Failed, used: int, options: ModelOptions) -> bool:
    """Whether another attempt could succeed, after `used` retries. `on_error` has the last word."""
    status, retryable = failed.status, failed.retryable
    if retryable is None:
        retryable = status in (None, *_RETRIED, *(options.retryable_statuses or ()))
    if options.on_error is None:
        return retryable
    cause = {"error": failed.error} if status is None else {"status": status}
    verdict = options.on_error({**cause, "attempt": used, "retryable": retryable})
    refuse_awaitable(verdict, "on_error")
    if verdict is None:
        return retryable
    check_names([verdict], ("retry", "fail"), "answer from on_error:")
    return verdict == "retry"


def next_delay_ms(failed: Failed, used: int, options: ModelOptions, clock: Clock) -> float | None:
    """How long to wait before a retry, or None if none is left or the provider puts it too far."""
    if used == options.retries:
        return None
    if failed.retry_after_ms or getattr(failed.error, "retry_after", None):
        from .failures import seconds_asked

        if (asked := seconds_asked(failed, clock.now())) is not None:
            return round(asked * 1000) if asked <= _LONGEST_WAIT_S else None
    delay_ms = options.retry_base_ms * 2.0 ** min(used, 64)
    return min(delay_ms, _LONGEST_WAIT_S * 1000) + clock.jitter() * 100


def report_retry(failed: Failed, model: str, attempt: int, most: int, delay_ms: float) -> Event:
    """Log a retry, and return its event."""
    # A host's exception is named only by its type, since its text may hold anything.
    error = failed.error
    cause = str(error) if isinstance(error, ProviderError) else type(error).__name__
    if request_id := getattr(error, "request_id", None):
        cause += f" (request {request_id})"
    message = "retry %d of %d for %s in %d ms, after %s"
    logger().warning(message, attempt, most, model, delay_ms, cause)
    event = {"type": "retry", "attempt": attempt, "max": most, "delay_ms": delay_ms}
    if failed.status is None:
        return {**event, "reason": "network"}
    return {**event, "status": failed.status, "reason": f"HTTP {failed.status}"}


def spare_model(failed: Failed, tried: tuple[str, ...], options: ModelOptions) -> str | None:
    """The next fallback model, if the retries ended on an overload and one is left."""
    is_off = os.getenv("TOOLNEXUS_DISABLE_MODEL_FALLBACK", "").lower() in ("1", "true")
    spares = () if is_off or failed.status not in _OVERLOADED else options.fallback_models or ()
    return next((spare for spare in spares if spare and spare not in tried), None)
