"""The state machines of a call and of a run.

Rule 1: every change of a call's `state` or a run's `status` is a function in this file, and is a
row of a table below. Other code decides which event has happened, and never assigns a state.

Rule 2: each function changes its record with one `update`. A signal may end the worker between
any two lines, and what it leaves behind is saved, so no record may ever be half changed.

A call passes two gates, its approval and then the hook `before_tool`, before it meets its tool:

    new --> cleared --> ready --> started --> done

It may have to wait at each step, and an answer of `ok: true` takes it on from there. Any other
answer, or one that comes too late, makes it `done` with an error result.

    state         the call                                        a halt    a crash
    ------------  ----------------------------------------------  --------  ------------------
    new           has met no gate yet                             keeps it  keeps it
    approving     waits for approval of the model's arguments     shows it  keeps it
    cleared       is approved, or needs no approval               keeps it  keeps it
    reapproving   waits for approval of a hook's arguments        shows it  keeps it
    ready         has passed both gates                           keeps it  keeps it
    asking        waits on a request of its tool, or of a hook    shows it  keeps it
    asking_first  waits on a request from before the gates        shows it  keeps it
    started       is inside its tool                              (never)   see `recover`
    delegated     is being worked on by a nested run              keeps it  keeps it
    done          has its result, and never runs again            keeps it  keeps it

There is one exception to "keeps it". An answer's data may hold a token, so all but a supplied
result or an approver's arguments stays in memory, and survives neither a halt nor a crash. A call
that has not used it by then goes back to waiting, and the same request can be answered again.

A run *halts* when its first unfinished call is waiting, no `wait_for` can answer it, and no call
that began beside it can go on. The halt *shows* the request of every waiting call to the host,
those in nested runs too. After a *crash*, the next worker goes on from the last state that was
stored; `loop/calls.py` says when that is.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..base.types import JSONObject, JSONSchema, ToolResult
from .queries import walk
from .record import Call, Run
from .results import INTERRUPTED, as_record

if TYPE_CHECKING:
    from .fields import CallState, Grant, RunState

# (from, event): (to, the rules in spec/ that say so)
CALL_TRANSITIONS: dict[tuple[CallState, str], tuple[CallState, str]] = {
    # The approval.
    ("new", "pass_gate"): ("cleared", "GATE-9"),
    ("new", "ask_approval"): ("approving", "GATE-1"),
    ("new", "finish"): ("done", "CALL-3 GATE-7"),
    ("approving", "approve"): ("cleared", "GATE-4"),
    ("approving", "approve_edit"): ("cleared", "GATE-5"),
    ("approving", "finish"): ("done", "GATE-1"),
    # The hook `before_tool`. Arguments that it rewrites need an approval of their own.
    ("cleared", "pass_gate"): ("ready", "HOOK-7"),
    ("cleared", "ask"): ("asking", "HOOK-10"),
    ("cleared", "ask_approval"): ("reapproving", "GATE-4 GATE-9"),
    ("cleared", "finish"): ("done", "HOOK-7"),
    ("reapproving", "approve"): ("ready", "GATE-4"),
    ("reapproving", "approve_edit"): ("cleared", "GATE-5"),
    ("reapproving", "finish"): ("done", "GATE-1"),
    # The tool. After an answer it runs again from its top, and neither gate is met again.
    ("ready", "start"): ("started", "CALL-1"),
    ("started", "finish"): ("done", "LOOP-2 WAIT-5 HALT-6"),
    ("started", "ask"): ("asking", "WAIT-9 WAIT-13"),
    ("started", "take_back_start"): ("ready", "RESUME-5"),
    ("asking", "grant"): ("ready", "WAIT-2 HOOK-9"),
    ("asking", "finish"): ("done", "WAIT-3 WAIT-12 RELAY-2"),
    # A nested run. The call stays here while that run works, halts and resumes.
    ("ready", "delegate"): ("delegated", "ESC-7"),
    ("delegated", "finish"): ("done", "AGENT-3 AGENT-7"),
    ("delegated", "ask"): ("asking", "HOOK-10"),
    # Another port's halt, where we cannot know which gates the call has passed.
    ("new", "ask"): ("asking_first", "HANDOFF-2"),
    ("new", "start"): ("started", "RELAY-4"),
    ("asking_first", "grant"): ("new", "HANDOFF-2"),
    ("asking_first", "finish"): ("done", "WAIT-3 RELAY-2"),
    # A wrapper has found its real tool, or can no longer find it. Either way the gates start anew.
    ("new", "unwrap"): ("new", "GATE-10"),
    ("cleared", "unwrap"): ("new", "GATE-10"),
    ("ready", "unwrap"): ("new", "GATE-10"),
    ("new", "wrap_again"): ("new", "GATE-10"),
    ("cleared", "wrap_again"): ("new", "GATE-10"),
    ("ready", "wrap_again"): ("new", "GATE-10"),
    # An answer's data was lost before the tool got it.
    ("ready", "ask_again"): ("asking", "RESUME-8"),
    ("new", "ask_again"): ("asking_first", "RESUME-8"),
    ("cleared", "ask_again"): ("asking_first", "RESUME-8"),
}

# A run whose worker failed or died stays "running". Once its lease is over it is called stalled.
RUN_TRANSITIONS: dict[tuple[RunState, str], tuple[RunState, str]] = {
    ("running", "complete"): ("done", "LOOP-1"),
    ("running", "stop_at_limit"): ("incomplete", "LOOP-5 LOOP-8"),
    ("running", "halt"): ("pending", "HALT-1"),
    ("pending", "go_on"): ("running", "RESUME-1"),
    ("running", "go_on"): ("running", "RESUME-5"),
    # "closing" is as final as "closed", but the conversation may not know yet what the run did.
    ("pending", "begin_closing"): ("closing", "RESUME-6"),
    ("running", "begin_closing"): ("closing", "RESUME-6 START-3"),
    ("done", "begin_closing"): ("closing", "START-3"),
    ("incomplete", "begin_closing"): ("closing", "START-3"),
    ("closing", "begin_closing"): ("closing", "RESUME-6"),
    ("closing", "close"): ("closed", "RESUME-6"),
}


def _move_call(call: Call, event: str, **changes: Any) -> None:
    changes["state"] = CALL_TRANSITIONS[call["state"], event][0]
    call.update(changes)  # type: ignore[typeddict-item]


def _move_run(run: Run, event: str, **changes: Any) -> None:
    changes["status"] = RUN_TRANSITIONS[run["status"], event][0]
    run.update(changes)  # type: ignore[typeddict-item]


def unwrap(call: Call, name: str, args: JSONObject, schema: JSONSchema) -> None:
    """The call is for this tool, and not for the wrapper that the model named."""
    via = {"name": call["name"], "args": call["args"], "schema": call["schema"]}
    _move_call(call, "unwrap", name=name, args=args, schema=schema, via=via, **_unanswered())


def wrap_again(call: Call) -> None:
    """The wrapper must act before the real tool can be found again, as when a login has run out."""
    assert call["via"]
    _move_call(call, "wrap_again", **call["via"], via=None, **_unanswered())


def _unanswered() -> JSONObject:
    return {"is_approved": False, "edit": None, "grant": None, "prompts": []}


def pass_gate(call: Call, args: JSONObject) -> None:
    """The approval, or else `before_tool`, lets the call through with these arguments."""
    _move_call(call, "pass_gate", args=args)


def ask_approval(call: Call, args: JSONObject, request: JSONObject) -> None:
    """The call may not run with these arguments until somebody approves them."""
    _move_call(call, "ask_approval", args=args, request=request, is_shown=False)


def approve(call: Call) -> None:
    """The arguments were approved as they were shown."""
    _move_call(call, "approve", is_approved=True)


def approve_edit(call: Call, args: JSONObject) -> None:
    """The approver chose other arguments, which `before_tool` has yet to see."""
    _move_call(call, "approve_edit", is_approved=True, args=args, edit=args)


def ask(call: Call, request: JSONObject, *, by_tool: bool = False) -> None:
    """The call waits for an answer. Only the tool's own requests count towards its limit."""
    prompts = [*call["prompts"], request["prompt"]] if by_tool else call["prompts"]
    _move_call(
        call, "ask", request=request, is_shown=False, prompts=prompts, grant=None, child=None
    )


def show(call: Call, request: JSONObject) -> None:
    """As a halt is stored, the call's request takes the form in which the host can answer it."""
    call.update({"request": request, "is_shown": True})


def grant(call: Call, given: Grant) -> None:
    """The request was answered with `ok: true`. The tool will be handed that answer."""
    _move_call(call, "grant", grant=given)


def start(call: Call, read_only: bool) -> None:
    """The tool is about to run. From here until its result, the outcome is unknown."""
    _move_call(call, "start", read_only=read_only)


def take_back_start(call: Call) -> None:
    """Running the tool is harmless after all: it never began, or it only reads."""
    _move_call(call, "take_back_start")


def delegate(call: Call, child: Run) -> None:
    """A nested run takes the call on. Its own calls record what has and has not happened."""
    _move_call(call, "delegate", child=child)


def finish(call: Call, result: ToolResult, *, is_imported: bool = False) -> None:
    """The call has its result for good, whether or not its tool ever ran."""
    _move_call(call, "finish", result=as_record(result), is_imported=is_imported, child=None)


def ask_again_if_data_is_lost(call: Call) -> None:
    """Forget an answer whose data is about to be lost, or is lost already.

    The tool must not run without that data, so a call that was on its way there goes back to
    waiting on the same request.
    """
    given = call["grant"]
    if given is None or not given["is_partial"] or call["state"] in ("started", "delegated"):
        return
    if (call["state"], "ask_again") in CALL_TRANSITIONS:
        _move_call(call, "ask_again", grant=None, request=given["request"])
    else:
        call["grant"] = None


def recover(run: Run) -> None:
    """Deal with what a dead or failed worker left, in nested runs too.

    A started call may or may not have done its work. One that only reads simply runs again. Any
    other never does: its result tells the model that the outcome is unknown. A call that is still
    to run, but has lost its answer's data, waits for that answer again.
    """
    for call in walk(run):
        if call["state"] == "started" and call["read_only"]:
            take_back_start(call)
        elif call["state"] == "started":
            finish(call, INTERRUPTED)
        ask_again_if_data_is_lost(call)


def complete(run: Run) -> None:
    """The model has given its answer."""
    _move_run(run, "complete")


def stop_at_limit(run: Run, limit: str, text: str) -> None:
    """The run ends without an answer, or with one that was cut short."""
    _move_run(run, "stop_at_limit", limit=limit, text=text)


def halt(run: Run, prompt: str) -> None:
    """Nothing more can run until a request is answered. The first one's prompt is the text."""
    _move_run(run, "halt", text=prompt)


def go_on(run: Run) -> None:
    """A worker takes up a halted or a stalled run."""
    _move_run(run, "go_on", text="")


def begin_closing(run: Run) -> None:
    """The run will never go on, and its requests can no longer be answered."""
    _move_run(run, "begin_closing", text="")


def close(run: Run) -> None:
    """Nothing is left to do for a run that was closing."""
    _move_run(run, "close")
