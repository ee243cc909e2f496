"""Telling an interruption from an ordinary failure. Loaded on the first exception."""

from __future__ import annotations

import signal
import sys

# Celery's and RQ's time limits. They are ordinary exceptions, known here by name and not by import.
_TIME_LIMITS = {"SoftTimeLimitExceeded", "TimeLimitExceeded", "BaseTimeoutException"}


def find_interruption(error: BaseException) -> BaseException | None:
    """A time limit, a Ctrl-C or a signal handler's exception, among the error and its causes."""
    installed = (signal.getsignal(number) for number in signal.valid_signals())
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
