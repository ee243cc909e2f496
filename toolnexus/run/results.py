"""What the model and the host are told about a run's calls, finished or not."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..base.errors import UsageError
from ..base.jsontext import encode, plain_json
from ..base.types import CallReport, ContentPart, JSONObject, Request, RunResult, ToolResult
from .queries import APPROVING, open_requests
from .record import Call, Run

if TYPE_CHECKING:
    from ..base.protocols import Dialect
    from .fields import Result

# The ports fix the first text (MEM-5).
INTERRUPTED = ToolResult(
    "interrupted: the turn ended before this tool returned. Whether its side effects happened is "
    "unknown. Do not re-run it automatically; check first.",
    True,
)
NOT_RUN = ToolResult("not run: the turn ended before this tool was started.", True)

NOT_APPROVED = ToolResult("not run: the conversation went on before this call was approved.", True)

Outcomes = list[tuple[Call, ToolResult]]


def as_record(result: ToolResult) -> Result:
    """A result as JSON. This never raises, since the tool's work is done and must not be lost."""
    try:
        metadata = result.metadata and plain_json(result.metadata)
    except UsageError as error:
        metadata = {"error": str(error)}
    parts = plain_json(result.parts) if result.parts else []
    is_error = bool(result.is_error)
    return {"output": result.output, "is_error": is_error, "metadata": metadata, "parts": parts}


def with_remarks(call: Call, result: ToolResult) -> ToolResult:
    """The result, with what the model must know of how the call was answered.

    The transcript keeps the model's own arguments, so it has to be told of an edit (GATE-5).
    """
    if call["edit"] is None and not call["remarks"]:
        return result
    lines = [result.output, *(f"The person who answered said: {text}" for text in call["remarks"])]
    if call["edit"] is not None:
        lines.insert(0, f"The approver changed the arguments to {encode(call['edit'])}.")
    return ToolResult("\n".join(lines), result.is_error, result.metadata, result.parts)


def outcome_of(call: Call) -> ToolResult:
    """The call's result or, if it has none, an error that says what is known (HALT-6).

    A delegated call reads as interrupted, even if its nested run only waits. A list of what that
    run has done follows.
    """
    if stored := call["result"]:
        parts = [ContentPart(**part) for part in stored["parts"]] if stored["parts"] else None
        return ToolResult(stored["output"], stored["is_error"], stored["metadata"], parts)
    if child := call["child"]:
        from .account import account_of  # whatever can begin a nested run has loaded it

        return ToolResult(INTERRUPTED.output + account_of(child), True)
    if call["state"] == "started":
        return INTERRUPTED
    return ToolResult(call["prompts"][-1], True) if call["prompts"] else NOT_RUN


def last_outcomes(run: Run) -> Outcomes:
    """What the transcript keeps for good about each call of a turn that is over."""
    outcomes = [(call, outcome_of(call)) for call in run["calls"]]
    for index, call in enumerate(run["calls"] if run["status"] == "pending" else ()):
        if call["state"] in APPROVING:  # its prompt would read as if it were still open (GATE-14)
            outcomes[index] = (call, NOT_APPROVED)
        elif index == run["settled"] and not call["child"]:  # as the halt showed it (MEM-4)
            outcomes[index] = (call, ToolResult(run["text"], True))
    return outcomes


def reported(outcomes: Outcomes, dialect: Dialect) -> dict[str, list[Any]]:
    """What these outcomes add to a run's `messages`, `tool_calls` and `files`."""
    results = [(call["id"], result) for call, result in outcomes]
    messages = dialect.result_messages(results) if results else []
    reports: list[CallReport] = []
    files: list[JSONObject] = []
    for call, result in outcomes:
        if call["is_imported"]:
            continue
        report: CallReport = {
            "name": call["name"],
            "args": call["args"],
            "output": result.output,
            "is_error": result.is_error,
            "metadata": result.metadata,
        }
        if result.parts:
            report["parts"] = [part.to_dict() for part in result.parts]
            origin = {"from": call["name"], "callId": call["id"]}
            files += [{**part, **origin} for part in report["parts"] if part["type"] != "text"]
        reports.append(report)
    return {"messages": messages, "tool_calls": reports, "files": files}


def result_of(run: Run, dialect: Dialect) -> RunResult:
    """Where the run has got to. One that is neither halted nor done is reported as incomplete."""
    status, calls, pendings = run["status"], run["calls"], []
    outcomes = [(call, outcome_of(call)) for call in calls]
    if status == "pending":
        # As in every port, the calls are reported only up to the first unfinished one, whose prompt
        # stands in for its result. Later ones show only through their requests (HALT-2, HALT-3).
        outcomes[run["settled"] :] = [(calls[run["settled"]], ToolResult(run["text"], True))]
        pendings = [Request.from_dict(request) for request in open_requests(run)]
    added = reported(outcomes, dialect)
    reports = run["tool_calls"] + added["tool_calls"]
    return RunResult(
        text=run["text"],
        messages=run["messages"] + added["messages"],
        tool_calls=reports,
        tool_call_count=len(reports),
        turns=run["turns"],
        usage=run["usage"].copy(),
        model=run["model"],
        status=status if status == "done" or status == "pending" else "incomplete",
        limit=run["limit"],
        pending=pendings[0] if pendings else None,
        pendings=pendings,
        run_id=run["id"],
        finish_reason=run["finish_reason"],
        files=run["files"] + added["files"],
    )
