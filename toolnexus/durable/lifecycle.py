"""The one lifecycle: how a run begins, and how its end or its failure is saved.

    with Lifecycle(scope, keeper) as life:
        life.start(...)  # or life.resume(...)
        result = yield from life.carry_out()

`handoff.py` begins one from another port's halt, and `nesting.py` one inside another run's call.
`keeper.py` says what is stored when, and what is left of a run in the end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ..base.collector import catch_up, free_if_dropped, held_by_streams, when_safe
from ..base.errors import RunBusy, RunTimeout, ToolnexusError, UnknownRequest, interruption_in
from ..base.types import Answer, JSONObject, Message, RunResult
from ..loop.drive import drive
from ..loop.scope import Scope, Steps
from ..run import states, transcript
from ..run.record import Run, new_run
from ..run.results import result_of
from .keeper import Keeper

if TYPE_CHECKING:
    from typing_extensions import ParamSpec

    from .claim import Claim, ToolkitFor

    P = ParamSpec("P")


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
        keeper: Saves the run and its conversation.
        toolkit_for: Gives the toolkit of a stored run that has an owner.

    Attributes:
        before: Where an earlier worker had got to, if the run has had one.
        so_far: Where the run got to, once it has ended, halted or failed.
    """

    def __init__(self, scope: Scope, keeper: Keeper, toolkit_for: ToolkitFor | None = None) -> None:
        self.scope, self.keeper, self.toolkit_for = scope, keeper, toolkit_for
        self.before: RunResult | None = None
        self.so_far: RunResult | None = None

    @property
    def run(self) -> Run:
        """The run, once it has begun."""
        return self.keeper.run

    # The beginning.

    def start(self, start: Start) -> None:
        """Begin a fresh run. It holds its conversation to the end, so that asks take turns."""
        if start.run_id:
            from .restart import start_once

            start_once(self, start, start.run_id)
        else:
            self.hold_conversation(start)
            self.open(start)

    def hold_conversation(self, start: Start) -> None:
        """Wait for the start's conversation to be free, if it has one, and hold it."""
        if start.conversation is not None:
            self.keeper.join(start.conversation).hold(self.scope.deadline)

    def open(self, start: Start) -> None:
        """Make the record of a fresh run, which goes on from its history or its conversation."""
        keeper, messages = self.keeper, start.history
        if keeper.chat:
            messages = keeper.chat.make_way(keeper.runs(), self.scope, start.refuse_if_pending)
        run = keeper.run = open_run(self.scope, messages, start.prompt)
        run["conversation"], run["owner"] = start.conversation, start.owner
        run["context"], keeper.may_stall = start.context or {}, bool(start.run_id)

    def resume(self, answers: Sequence[Answer], run_id: str | None) -> None:
        """Take up a stored run, and record its answers."""
        from .claim import Claim, locate

        self.scope.deadline.check()
        runs = self.keeper.runs()
        run_id, entries = (run_id, None) if run_id is not None else locate(runs, answers[0].id)
        self.take(Claim(self.scope, answers, self.toolkit_for), run_id, entries)

    def take(
        self, claim: Claim, run_id: str, entries: list[str] | None, unstored: Run | None = None
    ) -> None:
        """Make the claim in memory, and then race any other worker to write it.

        `entries` are the run's, if they have just been read. `unstored` stands in for a run that
        the store does not have.
        """
        from .journal import Journal

        keeper, runs, has_looked_for_streams = self.keeper, self.keeper.runs(), False
        while True:
            journal = Journal.open(runs, run_id, entries)
            if journal:
                self.before = result_of(journal.run, self.scope.model.dialect)
            elif unstored:
                journal, unstored = Journal(runs, unstored), None
            else:
                hint = runs.unknown_request_hint
                raise UnknownRequest(f"no stored run has the id {run_id!r}{hint}")
            run = keeper.run = journal.run
            if run["conversation"] and keeper.store and not keeper.chat:
                keeper.join(run["conversation"])
            try:
                claim.make(journal, keeper.chat)
            except RunBusy:
                if has_looked_for_streams:
                    raise
                free_if_dropped(run_id)
                has_looked_for_streams, entries = True, None
                continue
            keeper.journal = journal
            try:
                if not claim.may_wait_for_first_call(run):
                    journal.write()
                break
            except RunBusy:  # another worker wrote first, so look at what it did
                keeper.journal = entries = None

    def forget(self, conversation: str) -> None:
        """Erase a conversation and its runs, once no ask is using it."""
        with self:
            self.keeper.join(conversation).erase(self.keeper.runs(), self.scope.deadline)
            self.keeper.let_go()

    # The work, and its end.

    def live(self, begin: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> Steps[RunResult]:
        """Begin by calling `begin` with the arguments, and carry the run out."""
        steps = self._live(partial(begin, *args, **kwargs))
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
                        # A run that was taken up is unwritten only while its claim is put off.
                        journal = self.keeper.journal
                        if not (self.before and journal and not journal.has_written):
                            raise
                    # The claim lost its race and nothing has run, so look at what the winner did.
                    self.keeper.journal = self.so_far = None
                    begin()
        finally:
            when_safe(self._leave)

    def _leave(self) -> None:
        self.keeper.let_go()  # again, since a signal may have cut off the clean-up of an error
        held_by_streams.pop(id(self), None)

    def carry_out(self) -> Steps[RunResult]:
        """Drive the run until it ends or halts, save it, and return its result."""
        if self.so_far:  # a repeated start found it ended or halted
            self.keeper.let_go()
            return self.so_far
        with self.scope.open_span("run", {"run": self.run, "before": self.before}) as span:
            try:
                yield from drive(self.run, self.scope._replace(span=span, recorder=self.keeper))
                result = self.keeper.end(self.scope)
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
        when_safe(partial(self.keeper.give_up, self.scope, self.so_far))
        cause = interruption_in(error) if isinstance(error, Exception) else None
        if cause and cause is not error:
            raise cause  # the caller must get it as itself, whatever it struck
