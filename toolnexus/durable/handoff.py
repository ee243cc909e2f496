"""A halt that comes as a transcript and a request, as any port hands it out, made into a run."""

from __future__ import annotations

from ..base.errors import ResumeError, cannot_resume
from ..base.jsontext import digest, plain_json
from ..base.pausing import RELAY_KIND
from ..base.types import Answer, Message, Request, Tool, ToolResult
from ..loop.answers import is_granted, note_answered
from ..loop.place import Place
from ..loop.scope import Scope
from ..run import states
from ..run.queries import request_of
from ..run.record import Call, Run, new_call
from ..stores.runs import RunStore
from ..tools.relay import (
    refusal_text,
    relay_calls_of,
    supplied_result,
    supplied_results,
    supplies_results,
)
from .claim import Claim
from .halting import is_unique
from .journal import Journal
from .lifecycle import Lifecycle, open_run


def adopt(
    life: Lifecycle,
    history: list[Message],
    conversation: str | None,
    request: Request,
    answer: Answer,
) -> None:
    """Begin a lifecycle from the halt: from its stored run if it has one, or else a new one."""
    life.scope.deadline.check()
    claim = _HandoffClaim(life.scope, [answer])
    if known := _stored_run_of(life.keeper.runs(), history, request, conversation):
        life.take(claim, known, None)
        return
    run = open_run(life.scope, history)
    run["conversation"], run["seen"] = conversation, [digest(history)]
    _reopen_halt(run, request, answer, life.scope)
    life.take(claim, run["id"], None, unstored=run)


class _HandoffClaim(Claim):
    """As in the ports, an answer's `output` or `results` stands in for the tool (RELAY-2)."""

    def may_wait_for_first_call(self, run: Run) -> bool:
        return False  # a store may refuse a halt that it has seen before, and must do so here

    def _apply(self, place: Place, answer: Answer, is_first: bool) -> None:
        call = place.call
        if supplies_results(answer) and is_granted(call, answer, self._scope.clock.now()):
            result = supplied_result(answer, call["id"], call["name"], is_first)
        elif request_of(call)["kind"] == RELAY_KIND and not answer.ok:
            result = ToolResult(refusal_text(call["name"], answer), True)
        else:
            super()._apply(place, answer, is_first)
            return
        note_answered(place, answer, answer.ok)
        states.finish(call, result, is_imported=True)


def _stored_run_of(
    runs: RunStore, history: list[Message], request: Request, conversation: str | None
) -> str | None:
    """The id of the stored run that this halt belongs to, if there is one.

    Other ports count their request ids from 1, and tools may choose theirs. Many runs can then
    share an id, so the transcript must match too, or failing that the conversation.
    """
    found = runs.find(request.id)
    if not is_unique(request.id):
        records = [journal.run for id in found if (journal := Journal.open(runs, id))]
        halt = digest(history)
        found = [run["id"] for run in records if halt in run["halts"]] or [
            run["id"] for run in records if conversation and run["conversation"] == conversation
        ][:1]
    if len(found) > 1:
        raise ResumeError(f"{len(found)} stored runs halted like this; use resume with run_id=")
    return found[0] if found else None


def _reopen_halt(run: Run, request: Request, answer: Answer, scope: Scope) -> None:
    """Reopen the last turn of a new run's transcript, as a worker that died would have left it."""
    history = run["messages"]
    turn = scope.model.dialect.last_turn(history)
    if turn is None:
        raise cannot_resume("the transcript has no halted assistant turn with tool calls")
    # In every port, the halted call's result is the request's prompt (HALT-2).
    prompted = [id for id, result in turn.results.items() if result.output == request.prompt]
    if not prompted:
        raise cannot_resume(f'the transcript is not halted on the request "{request.id}"')
    covered = {call.get("id") for call in relay_calls_of(request)}
    if supplies_results(answer):
        covered.update(supplied_results(answer, None))
    # The id comes from the halt, so two workers who are given the same one race for one record.
    run["id"] = "run-" + digest(history, request.to_dict())
    run.update({"requests": [request.id], "halts": [digest(history)], "messages": turn.messages})
    for index, made in enumerate(turn.calls):
        tool = scope.toolkit.get(made.name) if scope.toolkit else None
        call = new_call(run, index, made, plain_json(tool.input_schema) if tool else None)
        if made.id in turn.results and made.id != prompted[-1]:
            states.finish(call, turn.results[made.id], is_imported=True)
        elif made.id == prompted[-1] or made.id in covered:
            _wait_on(request, call, tool, scope)
        else:  # the ports run the later calls too, and most drop their results (RELAY-4)
            states.start(call, read_only=bool(tool and tool.read_only))
        run["calls"].append(call)


def _wait_on(request: Request, call: Call, tool: Tool | None, scope: Scope) -> None:
    """The transcript does not say who asked, so work that out from the gates that the call has."""
    raised, data = plain_json(request.to_dict()), request.data or {}
    call["schema"] = call["schema"] or {}  # so that a missing tool is refused, if it has to run
    needs_approval = tool is not None and tool.needs_approval
    is_approval = request.kind == "approval" and data.get("tool") == call["name"]
    if needs_approval and is_approval and isinstance(data.get("args"), dict):
        states.ask_approval(call, raised["data"]["args"], raised)
    else:
        states.ask(call, raised, by_tool=not needs_approval and not scope.hooks.before_tool)
    states.show(call, raised)
