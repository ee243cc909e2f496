"""Every error of ours, under one root. A host's own exceptions are never wrapped."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from .types import Request, RunResult


class ToolnexusError(Exception):
    """The root. When it ends a run, `result` is the run so far."""

    result: RunResult | None = None
    unsent = False  # A transport sets this if it failed before any of the request left.


class UsageError(ToolnexusError, TypeError, ValueError):
    """The caller passed something that cannot work. The message names the fix."""


class MissingExtra(ToolnexusError, ImportError):
    """A feature needs an optional package that is not installed."""

    @classmethod
    def named(cls, extra: str, package: str) -> MissingExtra:
        """The error for a missing `package`, which the `extra` of that name would install."""
        return cls(f"this needs the {extra!r} extra: pip install {package}")


class ProviderError(ToolnexusError):
    """The model's endpoint refused the request, or sent something that is not an answer.

    Args:
        message: What went wrong.
        status: The HTTP status, or 0 if there was none.
        body: The reply's text, with credentials redacted.
        retry_after: The Retry-After header, as it came.

    Attributes:
        request_id: The provider's id for the request, which its support will ask for.
        is_filtered: Whether the provider's content filter refused the request.
    """

    request_id: str | None = None
    is_filtered = False

    def __init__(
        self, message: str, status: int = 0, body: str = "", retry_after: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.body = body
        self.retry_after = retry_after


class ContextOverflowError(ProviderError):
    """The transcript does not fit the model's window, and `compact_on_overflow` could not help.

    Args:
        compactions: How many compactions in a row were tried.
        status: The status of the provider's last refusal.
        body: Its text, with credentials redacted.
    """

    def __init__(self, compactions: int, status: int = 0, body: str = "") -> None:
        message = f"{compactions} reactive compaction(s) did not make the prompt fit"
        super().__init__(f"context overflow: {message}", status, body)
        self.compactions = compactions

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.compactions,), vars(self)  # A task queue pickles its errors.


class NetworkError(ProviderError):
    """The connection could not be made, went silent, or broke."""


class LimitExceeded(ProviderError):
    """A reply is larger or deeper than the stated limit."""


class RunTimeout(ToolnexusError, TimeoutError):
    """The run passed its `timeout_ms`."""


class RunCancelled(ToolnexusError):
    """The run's `cancel` event was set."""


class ContentPartError(ToolnexusError, ValueError):
    """A content part is malformed, too large, or of a kind that the provider cannot take."""


class StoreError(ToolnexusError):
    """A store failed, or holds a record that is damaged or too new."""


class ResumeError(ToolnexusError):
    """An answer was refused. It has not been used up."""


class UnknownRequest(ResumeError):
    """No stored run has a request with this id."""


class AlreadyAnswered(ResumeError):
    """The request is no longer open.

    Attributes:
        result: Where its run got to.
        outcome: "approved" or "declined" if an earlier answer was taken, or else "closed". An
            answer that came too late counts as declined.
    """

    outcome: Literal["approved", "declined", "closed"] = "closed"


class ConversationPending(ToolnexusError):
    """`ask(..., if_pending="refuse")` found open requests in its conversation. Nothing changed.

    Args:
        message: What happened.
        pendings: Those requests.
    """

    def __init__(self, message: str, pendings: list[Request] | None = None) -> None:
        super().__init__(message)
        self.pendings = pendings or []


class RunBusy(ResumeError):
    """Another worker holds the run or its conversation."""


def cannot_resume(reason: str) -> ResumeError:
    """A `ResumeError` in the words that the Rust and Go ports use."""
    return ResumeError(f"toolnexus: cannot resume — {reason}")


class HostFailure(BaseException):
    """Carries out of a tool an exception that belongs to the host, such as that of a `wait_for`.

    A tool's own exception is a result for the model. This one must end the run instead, so
    `run_tool` unwraps it and raises `error`. Hosts never see the wrapper.
    """

    def __init__(self, error: Exception) -> None:
        self.error = error


# Celery's and RQ's time limits. They are ordinary exceptions, known here by name and not by import.
_TIME_LIMITS = {"SoftTimeLimitExceeded", "TimeLimitExceeded", "BaseTimeoutException"}


def is_interruption(error: BaseException) -> bool:
    """Whether the error came from outside to stop the work, or was caused by one that did.

    That is a task queue's time limit, or whatever a signal handler raised. It says nothing about
    the code that it struck, so `except Exception` must raise it again, not retry or report it.
    """
    return interruption_in(error) is not None


class ignoring(suppress):
    """`suppress`, for kinds so broad that an interruption may be one of them. That still passes."""

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        return super().__exit__(kind, error, traceback) and not is_interruption(error)


def interruption_in(error: BaseException) -> BaseException | None:
    """The interruption itself, however deeply the code that it struck has wrapped it."""
    # A host that has not yet imported `signal` has installed no handler. Importing it here would
    # fail in a process with no file descriptor left, and importing it at the top slows each start.
    signal: Any = sys.modules.get("signal")
    is_imported = hasattr(signal, "getsignal")
    installed = map(signal.getsignal, signal.valid_signals()) if is_imported else ()
    handlers = {_code_of(handler) for handler in installed if callable(handler)}
    for link in causes_of(error):
        is_limit = any(kind.__name__ in _TIME_LIMITS for kind in type(link).__mro__)
        if is_limit or isinstance(link, KeyboardInterrupt):
            return link
        traceback = link.__traceback__
        while traceback:
            if traceback.tb_frame.f_code in handlers:
                return link
            traceback = traceback.tb_next
    return None


def causes_of(error: BaseException) -> list[BaseException]:
    """The error, and then each one that led to it.

    Python also links an error to one that a caller further up happens to be handling. That one
    has nothing to do with this work, so the list stops before it.
    """
    callers, frame = set(), sys._getframe()
    while frame.f_back:
        frame = frame.f_back
        callers.add(frame)
    chain = [error]
    while (link := chain[-1].__cause__ or chain[-1].__context__) and link not in chain:
        if link.__traceback__ and link.__traceback__.tb_frame in callers:
            break
        chain.append(link)
    return chain


def _code_of(handler: object) -> object:
    handler = getattr(handler, "func", handler)  # a partial
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)
