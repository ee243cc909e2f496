"""The loop itself: settle the open calls, ask the model, and repeat."""

from __future__ import annotations

from ..base.types import Reply, token_totals
from ..run import states, transcript
from ..run.queries import request_of, waiting
from ..run.record import Run
from .calls import settle
from .model_calls import ModelCaller
from .scope import Scope, Steps

_LIMIT_OF_FINISH_REASON = {"length": "maxTokens", "content_filter": "contentFilter"}
_KNOWN_ENDS = ("stop", "tool_calls", "pause_turn", "call_as_text")


def drive(run: Run, scope: Scope) -> Steps[None]:
    """Work on a run until it is done, is stopped by a limit, or halts.

    A fresh run has no calls, and so begins with the model. A resumed one begins with its calls.
    An exception leaves the run "running", just as a crash would.
    """
    caller, has_asked = ModelCaller(run, scope), False
    while run["status"] == "running":
        if run["calls"]:
            if not (yield from settle(run, scope, announce=has_asked)):
                states.halt(run, request_of(next(waiting(run)))["prompt"])
                return
            transcript.close_turn(run, scope.model.dialect)
            caller.end_round(final=False)
        if limit := _limit_reached(run, scope):
            states.stop_at_limit(run, limit, "")
            return
        reply = yield from caller.ask()
        if scope.stop_recovery and _ask_again(run, scope, reply):
            continue
        transcript.add_reply(run, reply, caller.schemas_for(reply))
        if (reason := _act_on(reply, run, scope, caller)) and scope.streaming:
            yield {"type": "rejected", "reason": reason}
        has_asked = True


def _limit_reached(run: Run, scope: Scope) -> str | None:
    """The limit that forbids another model call, if one does."""
    if run["turns"] >= scope.max_turns:
        return "maxTurns"
    if scope.max_total_tokens and token_totals(run["usage"])[2] >= scope.max_total_tokens:
        return "maxTotalTokens"
    return None


def _ask_again(run: Run, scope: Scope, reply: Reply) -> bool:
    from .recovery import retry_bad_reply

    return not _limit_reached(run, scope) and retry_bad_reply(run, scope, reply)


def _act_on(reply: Reply, run: Run, scope: Scope, caller: ModelCaller) -> str | None:
    """Decide whether the reply that was just added ends the run. Returns why it was rejected."""
    reason = reply.finish_reason
    limit = _LIMIT_OF_FINISH_REASON.get(reason) or scope.supervisor.limit_for(reply)
    if not limit and not reply.calls and reason not in _KNOWN_ENDS:
        limit = reason  # it is not known to be a natural end (LOOP-10)
    if limit:
        transcript.close_turn(run, scope.model.dialect)  # each call is answered with "not run"
        states.stop_at_limit(run, limit, run["text"])
    elif reply.calls:
        run["text"] = ""  # what the model says beside its calls is not its answer
    elif reason != "pause_turn":  # which only asks to be called again (LOOP-11)
        has_turns_left = not _limit_reached(run, scope)
        if objection := (scope.output or scope.supervisor).review(run):
            objection.send_back(run, scope.model.dialect, has_turns_left)
            return objection.reason
        if has_turns_left and caller.end_round(final=True):
            run["text"] = ""
        else:
            states.complete(run)
    return None
