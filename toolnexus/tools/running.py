"""Running one tool, and making a result of whatever it returns or raises."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

from ..base.checks import refuse_awaitable
from ..base.errors import HostFailure, UsageError, is_interruption
from ..base.pausing import pending_of
from ..base.types import JSONObject, Tool, ToolContext, ToolResult
from .failures import failure_result
from .outputs import as_text


def run_tool(
    tool: Tool,
    args: JSONObject,
    ctx: ToolContext,
    around: AbstractContextManager[object] | None = None,
) -> tuple[ToolResult, Exception | None]:
    """Run a tool, inside the host's `around` if there is one.

    Returns its result, and the exception that the result was made from, if it raised one. Only
    an interruption, or a failure of the host's own, comes out as an exception.
    """
    outcome: ToolResult | BaseException | None = None
    try:
        with nullcontext() if around is None else around:
            try:
                outcome = to_result(tool.execute(args, ctx))
            except BaseException as error:
                outcome = error  # noted here, since `around` may swallow it
                raise
    except Exception as error:
        if outcome is None or is_interruption(error):  # `around` failed before the tool began
            raise
        if isinstance(outcome, ToolResult):
            return failure_result(tool, error, ctx, has_returned=True), error
    except HostFailure:
        pass
    if isinstance(outcome, ToolResult):
        return outcome, None
    if isinstance(outcome, HostFailure):
        raise outcome.error
    assert outcome is not None
    if not isinstance(outcome, Exception) or is_interruption(outcome):
        raise outcome
    return failure_result(tool, outcome, ctx, has_returned=False), outcome


def to_result(returned: object) -> ToolResult:
    """Whatever a tool returned, as a result. Its work is done by now, so this never raises."""
    try:
        refuse_awaitable(returned, "the tool")
    except UsageError as error:
        return ToolResult(str(error), True)
    result = returned if isinstance(returned, ToolResult) else ToolResult(as_text(returned))
    try:
        pending_of(result)
    except UsageError as error:
        return ToolResult(f"invalid pending request: {error}", True)
    if type(result.output) is str:
        return result
    return ToolResult(as_text(result.output), result.is_error, result.metadata, result.parts)
