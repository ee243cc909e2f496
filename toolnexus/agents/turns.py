"""One turn of one agent: a whole run of the loop, which ends in a `TaskResult` (AGENT-7)."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import cast

from ..base.errors import RunBusy, RunCancelled, RunTimeout, StoreError, is_interruption
from ..base.types import JSONObject, RunResult
from ..client.nesting import NOT_RUN, Lifecycle, Steps
from .handle import Handle, Ledger
from .values import TaskResult

CURRENT: ContextVar[Handle | None] = ContextVar("agent", default=None)  # whose turn this code is in


def take_turn(
    handle: Handle,
    life: Lifecycle,
    wrap: Callable[[Steps[RunResult]], Steps[RunResult]] = lambda steps: steps,
) -> Steps[TaskResult]:
    """Carry out a run that has begun, and leave its result on the handle.

    `wrap` lets the runtime act on the run's end before anyone who waits for the turn is told.
    """
    result = handle.report("interrupted", "interrupted")
    outer = CURRENT.get()  # not a token, since a stream may go on in another thread's context
    CURRENT.set(handle)
    try:
        result = _outcome(handle, (yield from wrap(_when_admitted(handle, life))))
    except RunCancelled:
        result = handle.report("interrupted", "interrupted")
    except RunTimeout as error:
        result = handle.report("incomplete", str(error), "timeout")
    except Exception as error:
        result = handle.report("error", str(error) or type(error).__name__)
        # A task's record is part of its parent's, so a write that fails ends them both.
        if is_interruption(error) or (handle.is_task and isinstance(error, (StoreError, RunBusy))):
            handle.abort()
            raise
    except BaseException:
        handle.abort()
        raise
    finally:
        CURRENT.set(outer)
        # A turn that failed before any tool ran is forgotten, so that it can simply be repeated.
        calls = life.so_far.tool_calls if life.so_far else []
        result.tool_calls = calls
        has_failed = result.status in ("interrupted", "error")
        is_forgotten = has_failed and all(made["output"] == NOT_RUN.output for made in calls)
        if life.so_far and not is_forgotten:
            handle.messages = life.so_far.messages
        handle.settle(result, restore_inbox=is_forgotten)
    return result


def _when_admitted(handle: Handle, life: Lifecycle) -> Steps[RunResult]:
    with life:
        handle.run_id = life.run["id"]
        handle.adopt(cast(Ledger, life.run["owner"]))
        life.run["owner"] = cast(JSONObject, handle.ledger)
        # Beside its siblings a task must not block, since it is they who make room for it.
        while not handle.admitted.wait(0 if life.scope.threads else None):
            yield None
        return (yield from life.carry_out())


def _outcome(handle: Handle, ended: RunResult) -> TaskResult:
    text = ended.text
    if ended.status == "incomplete" and not text:
        text = f"hit {ended.limit} without a final answer"
    result = handle.report(ended.status, text, ended.limit)
    result.pending, result.pendings = ended.pending, ended.pendings
    return result
