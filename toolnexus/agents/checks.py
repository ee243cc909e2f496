"""Checks on an agent: guardrails say whether it may make a call, and a gate whether it is done."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Optional, cast

from ..base.checks import check_blocking, check_kind, check_number, refuse_awaitable
from ..base.errors import UsageError
from ..base.jsontext import copy_json
from ..base.types import JSONObject, RunResult, ToolResult
from ..client.nesting import CheckedHooks, Objection

if TYPE_CHECKING:
    from ..base.events import BeforeTool

Guardrail = Callable[["BeforeTool"], Optional[str]]
_LIMIT = "completion"


class Verdict(NamedTuple):
    """Whether an agent's work is finished (`ok`), and if not, the `reason` that its model reads."""

    ok: bool
    reason: str = ""


@dataclass
class Completion:
    """A gate that an agent's answer must pass before its run is done.

    Attributes:
        verify: Is given the result that the run would have, with the calls of all its attempts.
        max_attempts: How many answers are judged. If none passes, the run is "incomplete", with
            the limit "completion".

    Raises:
        UsageError: A field is wrong.
    """

    verify: Callable[[RunResult], Verdict]
    max_attempts: int

    def __post_init__(self) -> None:
        check_blocking(self.verify, "verify")
        check_number(self.max_attempts, "max_attempts", 1)


def objection_to(
    result: RunResult, gate: Completion, sent_back: dict[str, int]
) -> Objection | None:
    """The gate's objection, in the ports' words. `sent_back` counts the run's earlier ones."""
    verdict = gate.verify(result)
    refuse_awaitable(verdict, "verify")
    check_kind(verdict, Verdict, "verify must return a Verdict")
    if verdict.ok:
        return None
    reason = verdict.reason or "unspecified"
    message = f"Your work did not verify: {reason}. Fix it and finish."
    last_words = f"completion.verify failed {sent_back.get(_LIMIT, 0) + 1}x: {reason}"
    return Objection(_LIMIT, gate.max_attempts - 1, reason, message, last_words)


def all_todos_done(result: RunResult) -> Verdict:
    """A `verify` that wants each item of the agent's last `todowrite` list to be completed.

    Args:
        result: The run so far.

    Returns:
        A verdict that names the open items. An agent that has made no list passes.
    """
    # A write that failed has not replaced the list before it.
    writes = [c for c in result.tool_calls if c["name"] == "todowrite" and not c["is_error"]]
    todos = (writes[-1]["metadata"] or {}).get("todos", []) if writes else []
    left = [todo["text"] for todo in todos if not todo["completed"]]
    if not left:
        return Verdict(True)
    return Verdict(False, f"{len(left)} item(s) still open: {'; '.join(left)}")


def guarded(hooks: CheckedHooks, guardrails: Sequence[Guardrail]) -> CheckedHooks:
    """The same hooks, with the guardrails ahead of `before_tool`."""

    def before_tool(event: JSONObject) -> JSONObject:
        for guardrail in guardrails:
            # Each gets its own arguments, so none can change them behind an earlier one's back.
            said = guardrail(cast("BeforeTool", {**event, "args": copy_json(event["args"])}))
            refuse_awaitable(said, "a guardrail")
            # False could mean "not allowed" or "no objection", so it is taken for neither.
            if not isinstance(said, (str, type(None))):
                raise UsageError(
                    f"a guardrail must return None to allow a call, or a str that says why not; "
                    f"got {type(said).__name__}"
                )
            if said and said != "allow":
                return {"result": ToolResult(f"denied: {said}", True)}
        return hooks.before_tool(event) if hooks.before_tool else {}

    return hooks._replace(before_tool=before_tool) if guardrails else hooks
