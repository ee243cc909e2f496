"""Taking up a stored run with its answers.

All of it happens in memory, and is stored by one write afterwards. So an answer that is refused
here has not been used up.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..base.errors import AlreadyAnswered, ResumeError, UnknownRequest
from ..base.jsontext import plain_json, same_json
from ..base.pausing import RELAY_KIND
from ..base.types import Answer, JSONObject, Request, Tool
from ..loop.answers import apply_answer, has_unstored_data, is_granted, places_by_key
from ..loop.place import Place
from ..loop.scope import Nesting, Scope
from ..run import history, states
from ..run.queries import APPROVING, request_of, waiting, walk
from ..run.record import Call, Run
from ..run.results import result_of
from ..stores.runs import RunStore
from ..tools.toolkit import Toolkit
from .journal import Journal

if TYPE_CHECKING:
    from .conversation import StoredConversation

# By request id, the calls that wait on it.
Waiters = dict[str, list[Call]]
# Gives the toolkit of a stored run that has an owner.
ToolkitFor = Callable[[Run], Toolkit]


def locate(runs: RunStore, request_id: str) -> tuple[str, list[str]]:
    """The id and the entries of the one stored run that has shown this request."""
    found = runs.load_by_request(request_id)
    if not found:
        raise UnknownRequest(f"no stored run has request {request_id!r}{runs.unknown_request_hint}")
    if len(found) > 1:
        raise ResumeError(f"{len(found)} stored runs have request {request_id!r}; pass run_id=")
    return found.popitem()


class Claim:
    """Some answers, or none for a stalled run, and what this worker would go on with."""

    def __init__(
        self, scope: Scope, answers: Sequence[Answer], toolkit_for: ToolkitFor | None = None
    ) -> None:
        self._scope, self._answers, self._toolkit_for = scope, answers, toolkit_for

    def make(self, journal: Journal, chat: StoredConversation | None) -> None:
        """Apply the answers to the journal's run and set it running, or raise a `ResumeError`."""
        run = journal.run
        scope = self._check_run(run)
        journal.check_free()
        self._scope.whole_answers.clear()
        if run["status"] == "running":
            self._recover(run)
        waiters = _waiters(run)
        answers = self._answers or self._declines_of_expired(waiters)
        self._check_open(run, answers, waiters, chat)
        self._take_output(run)
        fresh = [(answer, waiters[answer.id]) for answer in answers if answer.id in waiters]
        places = places_by_key(run, scope)
        holding_data = [(a, calls[0]) for a, calls in fresh if has_unstored_data(calls[0], a)]
        for answer, calls in fresh:
            run["verdicts"][answer.id] = self._verdict(answer, calls[0])
            for index, call in enumerate(calls):
                self._apply(places[call["key"]], answer, is_first=index == 0)
        for answer, call in holding_data:
            from .unstored import check_can_start

            check_can_start(answer, places[call["key"]].run, call)
        for call in walk(run):
            _check_tool(call, places[call["key"]].tool)
        states.go_on(run)

    def _take_output(self, run: Run) -> None:
        """A type cannot be stored, so each worker brings it. It may have changed (OUTPUT-6)."""
        if self._scope.output:
            run["output"] = self._scope.output.schema
        elif run["output"]:
            raise ResumeError(f"run {run['id']} has a typed answer: pass its output= to resume too")

    def may_wait_for_first_call(self, run: Run) -> bool:
        """Whether the claim can be stored by the same write as the start of the run's next call.

        That saves one write in five. It is safe only if that write is the very next thing to
        happen, so that a worker which loses the race has run none of the host's code.
        """
        scope, hooks = self._scope, self._scope.hooks
        is_watched = scope.streaming or scope.observers or hooks.before_tool or hooks.around_tool
        if is_watched or not self._answers or run["owner"] or run["settled"] == len(run["calls"]):
            return False
        place = Place(run, run["settled"], scope)
        tool, is_through_gates = place.tool, place.call["state"] in ("cleared", "ready")
        return bool(
            tool
            and is_through_gates
            and not (tool.read_only or tool.concurrency_safe or tool.unwrap)
            and not isinstance(tool.execute, Nesting)
        )

    def _recover(self, run: Run) -> None:
        for call in walk(run):
            if call["state"] == "started" and not call["read_only"]:
                history.note(run, self._scope.clock.now(), "interrupted", call)
        states.recover(run)

    def _declines_of_expired(self, waiters: Waiters) -> list[Answer]:
        """A resume with no answers refuses each request that it is too late for (GATE-13)."""
        now = self._scope.clock.now()
        requests = [Request.from_dict(request_of(calls[0])) for calls in waiters.values()]
        return [Answer(r.id, False, reason="expired") for r in requests if r.has_expired(now)]

    def _verdict(self, answer: Answer, call: Call) -> JSONObject:
        args = (answer.data or {}).get("args") if call["state"] in APPROVING else None
        outcome = "approved" if is_granted(call, answer, self._scope.clock.now()) else "declined"
        return {"ok": answer.ok, "args": args and plain_json(args), "outcome": outcome}

    def _check_run(self, run: Run) -> Scope:
        """Refuse a run that is not this worker's kind, and return the scope for one that is."""
        shown = set(run["requests"])
        for answer in self._answers:
            if answer.id not in shown:
                raise UnknownRequest(f"run {run['id']} has no request {answer.id!r}")
        if run["owner"] and not self._toolkit_for:  # a client would skip the agent's hooks
            raise ResumeError(f"run {run['id']} is an agent's: use that agent's resume")
        scope = self._scope
        if self._toolkit_for:
            scope = scope._replace(toolkit=self._toolkit_for(run))
        if run["style"] != scope.model.dialect.name:
            raise ResumeError(f"run {run['id']} needs a client with style={run['style']!r}")
        return scope

    def _check_open(
        self, run: Run, answers: Sequence[Answer], waiters: Waiters, chat: StoredConversation | None
    ) -> None:
        """Refuse an answer that has been used, unless repeating it takes over a stalled run."""
        status, ids = run["status"], [answer.id for answer in answers]
        used = [
            answer.id
            for answer in answers
            if answer.id not in waiters and not (status == "running" and _is_repeat(answer, run))
        ]
        dialect = self._scope.model.dialect
        has_gone_on = status == "pending" and chat and chat.has_gone_on_from(run, dialect)
        if has_gone_on or status in ("closing", "closed"):
            reason = f"the conversation of run {run['id']} has gone on without this answer"
        elif used:
            reason = f"request {used[0]!r} has been answered already"
        elif not answers and status != "running":
            reason = f"run {run['id']} is {status}, not stalled"
        else:
            return
        raise self._already_answered(reason, run, next(iter(used or ids), ""))

    def _already_answered(self, reason: str, run: Run, request_id: str = "") -> AlreadyAnswered:
        error = AlreadyAnswered(reason)
        error.result = result_of(run, self._scope.model.dialect)
        error.outcome = run["verdicts"].get(request_id, {}).get("outcome", "closed")
        return error

    def _apply(self, place: Place, answer: Answer, is_first: bool) -> None:
        """`is_first` says that the call is the first of those that share the request."""
        is_relay = request_of(place.call)["kind"] == RELAY_KIND
        if is_relay and is_granted(place.call, answer, self._scope.clock.now()):
            from ..tools.relay import supplied_results

            supplied_results(answer, None)  # refuses what the relay tool could not use (RELAY-3)
        apply_answer(place, answer)


def _waiters(run: Run) -> Waiters:
    waiters: Waiters = {}
    for call in waiting(run):
        if call["is_shown"]:
            waiters.setdefault(request_of(call)["id"], []).append(call)
    return waiters


def _is_repeat(answer: Answer, run: Run) -> bool:
    """Whether it says what the first answer said. A decline must not set a payment going."""
    first, args = run["verdicts"].get(answer.id, {}), (answer.data or {}).get("args")
    return first.get("ok") == answer.ok and same_json(first["args"], plain_json(args))


def _check_tool(call: Call, tool: Tool | None) -> None:
    """Refuse a toolkit in which the call would not mean what it meant (RESUME-4)."""
    if call["schema"] is None:
        return
    if tool is None:
        raise ResumeError(f"the run has a call to {call['name']!r}, which the toolkit lacks")
    if tool.input_schema != call["schema"] and not call["fault"] and not tool.unwrap:
        from ..tools.binding import check_same_meaning

        # A new call is put through the tool's own check when its turn comes.
        check_same_meaning(tool, call["args"], call["schema"], is_checked=call["state"] != "new")
