"""The one lifecycle: how a run begins, and how its end or its failure is saved.

    with Lifecycle(scope, runs, store) as life:
        life.start(...)  # or resume, adopt or nest
        result = yield from life.carry_out()

`keeper.py` says what is stored when, and what is left of a run in the end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..base.collector import catch_up, free_if_dropped, held_by_streams, when_safe
from ..base.errors import (
    AlreadyAnswered,
    RunBusy,
    RunTimeout,
    ToolnexusError,
    UnknownRequest,
    interruption_in,
)
from ..base.jsontext import digest
from ..base.types import Answer, JSONObject, Message, Request, RunResult
from ..loop.drive import drive
from ..loop.place import Place
from ..loop.scope import Scope, Steps
from ..run import states, transcript
from ..run.record import Run, new_run
from ..run.results import result_of
from .keeper import Keeper

if TYPE_CHECKING:
    from ..stores.conversations import ConversationStore
    from ..stores.runs import RunStore
    from ..tools.toolkit import Toolkit
    from .claim import Claim
    from .conversation import StoredConversation


class Start(NamedTuple):
    """What a fresh run is made from. `Client.ask` describes most of it."""

    prompt: Message
    history: list[Message] | None = None
    conversation: str | None = None
    run_id: str | None = None
    context: JSONObject | None = None
    refuse_if_pending: bool = False
    owner: JSONObject | None = None


def open_run(scope: Scope, messages: list[Message] | None, prompt: Message | None = None) -> Run:
    """A new run. `messages` must be plain JSON that nobody else will change."""
    dialect, toolkit = scope.model.dialect, scope.toolkit
    skills = toolkit.skills_prompt() if toolkit else None
    system = "\n\n".join(filter(None, (scope.system_prompt, skills)))
    tools = toolkit.definitions(dialect) if toolkit else []
    messages = messages or dialect.opening(system)
    run = new_run(scope.clock.run_id(), dialect.name, scope.model_name, system, tools, messages)
    run["output"] = scope.output.schema if scope.output else None
    if prompt:
        transcript.add_prompt(run, prompt, dialect)
    return run


class Lifecycle:
    """One worker's time on one run, whether it is fresh, resumed, adopted or nested.

    Args:
        scope: What the run needs from this process.
        runs: Gives the run store. None for a nested run, which is stored inside the outermost one.
        store: Gives the conversation store. Many runs need neither, and so never load one.
        records_effects: As for `Keeper`.
        toolkit_for: Gives the toolkit of a stored run that has an owner.

    Attributes:
        run: The run, once it has begun.
        so_far: Where the run got to, once it has ended, halted or failed.
    """

    run: Run

    def __init__(
        self,
        scope: Scope,
        runs: Callable[[], RunStore] | None = None,
        store: Callable[[], ConversationStore] | None = None,
        records_effects: bool = False,
        toolkit_for: Callable[[Run], Toolkit] | None = None,
    ) -> None:
        self.scope, self._store, self._toolkit_for = scope, store, toolkit_for
        self._is_nested = runs is None
        if runs is not None:
            self._keeper = Keeper(runs, records_effects)
        self.so_far: RunResult | None = None
        self._is_claim_put_off = False  # until the write that starts the first call
        self._before: RunResult | None = None  # where an earlier worker had got to

    @property
    def runs(self) -> RunStore:
        """The run store."""
        return self._keeper.runs()

    # The four ways to begin.

    def start(self, start: Start) -> None:
        """Begin a fresh run. It holds its conversation to the end, so that asks take turns."""
        origin = start.run_id and digest(start.prompt, start.conversation, start.context or {})
        if self._start_again(start.run_id, origin):
            return
        messages = start.history
        if start.conversation is not None:
            chat = self._join(start.conversation)
            chat.hold(self.scope.deadline)
            if self._start_again(start.run_id, origin):  # it was the one that we waited for
                return
            if unfinished := self.runs.unfinished(chat.id):
                from .closing import close_earlier_runs

                close_earlier_runs(self.runs, unfinished, self.scope, chat, start.refuse_if_pending)
            messages = chat.load()
        run = self.run = self._keeper.run = open_run(self.scope, messages, start.prompt)
        run["id"], run["origin"] = start.run_id or run["id"], origin
        run["conversation"], run["owner"] = start.conversation, start.owner
        run["context"] = start.context or {}
        self._keeper.may_stall = bool(start.run_id)
        if start.run_id:
            try:
                self._keeper.record().write()
            except RunBusy:  # another start with this id wrote first
                self._keeper.journal = None
                if not self._start_again(start.run_id, origin):
                    raise

    def resume(self, answers: Sequence[Answer], run_id: str | None) -> None:
        """Take up a stored run, and record its answers."""
        from .claim import Claim, locate

        self.scope.deadline.check()
        run_id, entries = (run_id, None) if run_id is not None else locate(self.runs, answers[0].id)
        self._take(Claim(self.scope, answers, self._toolkit_for), run_id, entries)

    def adopt(
        self, history: list[Message], conversation: str | None, request: Request, answer: Answer
    ) -> None:
        """Take up a halt that comes as a transcript and a request, as any port hands it out."""
        from .handoff import HandoffClaim, reopen_halt, stored_run_of

        self.scope.deadline.check()
        claim = HandoffClaim(self.scope, [answer])
        if known := stored_run_of(self.runs, history, request, conversation):
            self._take(claim, known)
            return
        run = open_run(self.scope, history)
        run["conversation"], run["seen"] = conversation, [digest(history)]
        reopen_halt(run, request, answer, self.scope)
        self._take(claim, run["id"], unstored=run)

    def nest(self, place: Place, run: Run) -> None:
        """Begin the nested run of a call, or go on with the one that the call has."""
        self.run, outer = run, place.scope
        if place.call["child"] is None:
            states.delegate(place.call, run)
        else:
            self._before = result_of(run, self.scope.model.dialect)
            if run["status"] == "pending":
                states.go_on(run)
        self.scope = self.scope._replace(
            recorder=outer.recorder,
            whole_answers=outer.whole_answers,
            outermost=place.outermost,
            route=place.route,
            threads=outer.threads,
            span=outer.span,
        )

    def _start_again(self, run_id: str | None, origin: str | None) -> bool:
        """If the caller's id names a stored run, take it over or take its result (START-1)."""
        if run_id is None or not (entries := self.runs.load(run_id)):
            return False
        from .restart import Restart

        try:
            claim = Restart(self.scope, origin, self._toolkit_for)
            self._take(claim, run_id, entries)
        except AlreadyAnswered as ended:
            self.so_far = ended.result
        return True

    def _take(
        self,
        claim: Claim,
        run_id: str,
        entries: list[str] | None = None,
        unstored: Run | None = None,
    ) -> None:
        """Make the claim in memory, and then race any other worker to write it."""
        from .journal import Journal

        has_looked_for_streams = False
        while True:
            journal = Journal.open(self.runs, run_id, entries)
            if journal:
                self._before = result_of(journal.run, self.scope.model.dialect)
            elif unstored:
                journal, unstored = Journal(self.runs, unstored), None
            else:
                hint = self.runs.unknown_request_hint
                raise UnknownRequest(f"no stored run has the id {run_id!r}{hint}")
            self.run = self._keeper.run = journal.run
            if self.run["conversation"] and self._store and not self._keeper.chat:
                self._join(self.run["conversation"])
            try:
                claim.make(journal, self._keeper.chat)
            except RunBusy:
                if has_looked_for_streams:
                    raise
                free_if_dropped(run_id)
                has_looked_for_streams, entries = True, None
                continue
            self._keeper.journal = journal
            try:
                self._is_claim_put_off = claim.may_wait_for_first_call(self.run)
                if not self._is_claim_put_off:
                    journal.write()
                break
            except RunBusy:  # another worker wrote first, so look at what it did
                self._keeper.journal = entries = None

    def _join(self, conversation: str) -> StoredConversation:
        from .conversation import StoredConversation

        assert self._store is not None
        self._keeper.chat = StoredConversation(self._store(), conversation)
        return self._keeper.chat

    def forget(self, conversation: str) -> None:
        """Erase a conversation and its runs, once no ask is using it."""
        with self:
            self._join(conversation).erase(self.runs, self.scope.deadline)
            self._keeper.let_go()

    # The work, and its end.

    def live(self, begin: Callable[[], None]) -> Steps[RunResult]:
        """Begin in one of those ways, and carry the run out."""
        steps = self._live(begin)
        return self.scope.output.filled_in(steps) if self.scope.output else steps

    def _live(self, begin: Callable[[], None]) -> Steps[RunResult]:
        try:
            with self:
                begin()
                if self.scope.streaming:
                    held_by_streams[id(self)] = self.run["id"], self.run["conversation"]
                    yield None  # a host that wants to hear of a refusal early stops here at first
                while True:
                    try:
                        return (yield from self.carry_out())
                    except RunBusy:
                        journal = self._keeper.journal
                        if not (self._is_claim_put_off and journal and not journal.has_written):
                            raise
                    # The claim lost its race and nothing has run, so look at what the winner did.
                    self._keeper.journal = self.so_far = None
                    begin()
        finally:
            when_safe(self._leave)

    def _leave(self) -> None:
        self._keeper.let_go()  # again, since a signal may have cut off the clean-up of an error
        held_by_streams.pop(id(self), None)

    def carry_out(self) -> Steps[RunResult]:
        """Drive the run until it ends or halts, save it, and return its result."""
        if self.so_far:  # a repeated start found it ended or halted
            self._keeper.let_go()
            return self.so_far
        run, is_nested = self.run, self._is_nested
        with self.scope.open_span("run", {"run": run, "before": self._before}) as span:
            recorder = self.scope.recorder if is_nested else self._keeper
            try:
                yield from drive(run, self.scope._replace(span=span, recorder=recorder))
                if is_nested:
                    result = result_of(run, self.scope.model.dialect)
                else:
                    result = self._keeper.end(self.scope)
            except BaseException as error:
                span.facts["result"] = self._note_failure(error)
                raise
            span.facts["result"] = self.so_far = result
        return result

    # Failure.

    def _note_failure(self, error: BaseException) -> RunResult:
        if self.run["status"] == "pending":  # the halt was not stored, so nobody may be sent to it
            states.go_on(self.run)
        self.so_far = result_of(self.run, self.scope.model.dialect)
        if isinstance(error, RunTimeout):
            self.so_far.limit = "timeout"
        if isinstance(error, ToolnexusError) and error.result is None:
            error.result = self.so_far
        return self.so_far

    def __enter__(self) -> Lifecycle:
        catch_up()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            return
        if not self._is_nested:
            when_safe(partial(self._keeper.give_up, self.scope, self.so_far))
        if (
            isinstance(error, Exception)
            and (cause := interruption_in(error))
            and cause is not error
        ):
            raise cause  # the caller must get it as itself, whatever it struck
