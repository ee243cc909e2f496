"""The calls of one turn: which may run now, running them, and waiting or halting.

Calls go in the model's order, and one that waits holds up all those after it, though a halt asks
for their approvals too. The one exception is neighbouring calls that are safe to overlap, which run
side by side (CALL-6, in `batches.py`).

A call with side effects must never run twice. So it is stored as `started` before its tool runs,
and as `done` after, and a crash at worst leaves its outcome unknown. The start of a `read_only`
call is stored only if it uses up an answer's data, since running it again does no harm. A run is
also stored whenever it is about to wait for the host, and once the host has answered. Whatever had
not been stored is repeated after a crash: the gates, and even the model call.

Those writes begin when the run enters its store: at once if the caller gave it an id, at its first
call with side effects if the host passed `runs=`, and otherwise at its first halt.
"""

from __future__ import annotations

from functools import partial

from ..base.clock import call_with_clock
from ..base.jsontext import copy_json
from ..base.pausing import pending_of
from ..base.types import Tool, ToolResult
from ..run import states, transcript
from ..run.queries import is_blocked, request_of
from ..run.record import Run
from ..tools.running import run_tool
from .gates import pass_gates, stop_for_approval
from .place import Place
from .scope import Nesting, Scope, Steps


def settle(run: Run, scope: Scope, announce: bool) -> Steps[bool]:
    """Give each call of the turn a result and return True, or return False if the run must halt.

    `announce` says that the calls have just come from the model, and not from a store.
    """
    places = [Place(run, index, scope) for index in range(len(run["calls"]))]
    if announce and scope.streaming:
        from .events import call_event

        for place in places:
            place.unwrap()
            yield call_event(place.call)
    while True:
        yield from _report_finished(run, places)
        if run["settled"] == len(places):
            return True
        batch = _admit_batch(places, run["settled"])
        if len(batch) > 1:
            from .overlap import side_by_side

            yield from side_by_side(_attempt, batch, scope)
        elif batch:
            yield from _attempt(batch[0])
        elif run["calls"][run["settled"]]["state"] == "done":
            continue  # a gate gave the first call its result
        elif scope.wait_for is not None:
            from .inline import answer_inline

            yield from answer_inline(run, scope, scope.wait_for)
        else:
            _raise_remaining_approvals(places)
            return False


def _report_finished(run: Run, places: list[Place]) -> Steps[None]:
    """Report each finished call that has no unfinished one before it."""
    calls = run["calls"]
    while run["settled"] < len(calls) and calls[run["settled"]]["state"] == "done":
        place = places[run["settled"]]
        run["settled"] += 1
        if place.call["prompts"] and place.tool and place.tool.release:
            place.tool.release(request_of(place.call)["id"])
        if place.scope.streaming:
            from .events import result_event

            yield result_event(place.call)


def _admit_batch(places: list[Place], index: int) -> list[Place]:
    """Take the next calls through their gates, and return those that may now run together.

    The batch is the first unfinished call, which is at `index`, with its neighbours if all are
    safe to overlap. It is empty if they are all waiting, or if a gate has finished the call.
    """
    first = places[index]
    first.unwrap()
    if first is not places[-1] and first.may_overlap():
        from .batches import admit_neighbours

        return admit_neighbours(places, index)
    pass_gates(first)
    return [] if first.call["result"] or is_blocked(first.call) else [first]


def _raise_remaining_approvals(places: list[Place]) -> None:
    """Before a halt, raise the later calls' approvals too, to be shown together (GATE-3)."""
    for place in places:
        if place.call["state"] == "new" and not place.call["fault"]:
            place.unwrap()
            stop_for_approval(place, place.call["args"])


def _attempt(place: Place) -> Steps[None]:
    """Run a call's tool once. The call is then done, or waits on a request."""
    call, tool = place.call, place.tool
    place.scope.deadline.check()
    with place.open_span() as span:
        if tool and isinstance(tool.execute, Nesting):
            place.scope = place.scope._replace(span=span)
            result = yield from tool.execute.work(place)
            if result is None:  # the nested run has halted, and the call stays delegated
                span.facts["is_pending"] = True
                return
            if call["state"] == "ready":
                # It refused the call, and made no nested run. So it has been an ordinary tool,
                # which ran and changed nothing.
                states.start(call, read_only=True)
        else:
            result = yield from _run_tool(place, tool)
        span.facts["result"] = result = _after_tool(place, result)
        span.facts["is_pending"] = _take_result(place, result)


def _run_tool(place: Place, tool: Tool | None) -> Steps[ToolResult]:
    call, scope = place.call, place.scope
    states.start(call, read_only=tool is None or tool.read_only)
    if tool is None:
        unknown = "Unknown" if scope.toolkit else "unknown"  # the ports spell it both ways
        return ToolResult(f"{unknown} tool: {call['name']}", True)
    args, context, hooks = copy_json(call["args"]), place.context(), scope.hooks
    noted = len(place.outermost["history"])
    try:
        around = hooks.around_tool(place) if hooks.around_tool else None
        place.note("started", args=call["args"])
        if not tool.read_only:
            scope.recorder.before_effect(place.route)
        elif scope.whole_answers.get(call["key"]):
            # The store lists its request as open until the answer's data has been used.
            place.save()
        else:
            scope.recorder.keep_lease()
    except BaseException:
        states.take_back_start(call)  # so it is known not to have run
        transcript.revise(place.outermost, history=place.outermost["history"][:noted])
        raise
    scope.whole_answers.pop(call["key"], None)
    run = partial(call_with_clock, scope.clock, run_tool, tool, args, context, around)
    if scope.threads and place.may_overlap():
        result, error = yield from scope.threads.do(run)
    else:
        result, error = run()
    if error is not None and hooks.on_tool_error:
        return hooks.on_tool_error(place, result, error)
    return result


def _may_suspend(place: Place) -> bool:
    """Whether the tool may raise another request. By default a call gets only one."""
    return len(place.call["prompts"]) < (place.tool.max_suspensions if place.tool else 1)


def _after_tool(place: Place, result: ToolResult) -> ToolResult:
    """The hook sees every result except a request that the host will be asked (HOOK-9)."""
    hook = place.scope.hooks.after_tool
    if hook is None or (_may_suspend(place) and pending_of(result)):
        return result
    return hook(place, result)


def _take_result(place: Place, result: ToolResult) -> bool:
    """Finish the call, or make it wait. Returns whether the result held a request."""
    request = pending_of(result)
    if request is None:
        place.finish(result)
    elif _may_suspend(place):
        states.ask(place.call, place.as_raised(request), by_tool=True)
        if place.scope.threads:  # otherwise a halt or `wait_for` comes next, and saves it
            place.save()
    else:
        place.finish(ToolResult(f"unresolved: {place.call['prompts'][0]}", True))  # WAIT-5
    return request is not None
