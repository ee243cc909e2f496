"""What one worker holds of a run, and how it saves that and gives it back.

A fresh run is in no store until it has to be: at a halt, or just before its first call that has an
effect. From then on every call is recorded. What is left in the end depends on who may come back:

    the run                              it ends     it raises   its worker dies
    -----------------------------------  ----------  ----------  ----------------
    has halted, or has the caller's id   kept        stalled     stalled
    any other                            deleted     deleted     stalled

A stalled run waits for a worker to take it over. One that raised with nobody to come back for it
must not, since its caller was told and may have started again. If a store fails even while that is
being put right, the run is left just as a dead worker would leave it.

Whatever is taken along the way, a lease or a conversation, is noted here before it is taken. So
`give_up` can give all of it back, wherever an exception has struck.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..base.errors import RunBusy, is_interruption
from ..base.logs import logger
from ..base.types import RunResult
from ..loop.scope import Recorder, Route, Scope
from ..run import history, states, transcript
from ..run.queries import request_of, waiting
from ..run.record import Run
from ..run.results import result_of

if TYPE_CHECKING:
    from ..stores.conversations import ConversationStore
    from ..stores.runs import RunStore
    from .conversation import StoredConversation
    from .journal import Journal


class Keeper(Recorder):
    """Keeps a run and its conversation. `nesting.py` has the keeper of a nested run.

    Args:
        runs: Gives the store in which the run is recorded.
        store: Gives the conversation store. Many runs need neither, and so never load one.
        records_effects: Whether to record a fresh run before it halts. That guards against a
            crash, so it is of no use in a store that would die with the process.

    Attributes:
        run: The run, once it has begun.
        journal: Set while the run is in the store.
        chat: The run's conversation, if it has one.
        may_stall: Whether anyone will come back for the run if it raises.
    """

    run: Run
    journal: Journal | None = None
    chat: StoredConversation | None = None
    may_stall = True

    def __init__(
        self,
        runs: Callable[[], RunStore],
        store: Callable[[], ConversationStore] | None,
        records_effects: bool,
    ) -> None:
        self.runs, self.store, self._records_effects = runs, store, records_effects

    def join(self, conversation: str) -> StoredConversation:
        """Make this the run's conversation. It is not held yet."""
        from .conversation import StoredConversation

        assert self.store is not None
        self.chat = StoredConversation(self.store(), conversation)
        return self.chat

    def before_effect(self, route: Route) -> None:
        if self.journal or self._records_effects:
            self.record().write(route)

    def save(self, route: Route) -> None:
        if self.journal:
            self.journal.write(route)

    def keep_lease(self) -> None:
        if self.journal:
            self.journal.keep_lease()

    def record(self) -> Journal:
        """The run's journal. If it has none yet, the next write puts the run in the store."""
        if self.journal is None:
            from .journal import Journal

            if self.chat:
                self.run["seen"] = self.chat.digests()
            self.journal = Journal(self.runs(), self.run)
        return self.journal

    def end(self, scope: Scope) -> RunResult:
        """Save the conversation of a run that has ended or halted, and then the run.

        In the other order, a crash between the two would leave a finished run that no later ask
        looks at, and a conversation that does not know what it did.
        """
        run, chat, is_halt = self.run, self.chat, self.run["status"] == "pending"
        if is_halt:
            from .halting import prepare_halt

            result = prepare_halt(run, scope)
        else:
            result = result_of(run, scope.model.dialect)
        if chat:
            chat.save_result(run, result.messages, self.journal)
        if is_halt or (self.journal and (run["requests"] or run["origin"])):
            self.record().write(hold=False)
        elif self.journal:
            self.journal.delete()
        self.let_go()
        return result

    def give_up(self, scope: Scope, so_far: RunResult | None) -> None:
        """After an exception, save what the run did, and give back whatever is held."""
        try:
            if self.may_stall and self.journal:
                self.journal.release()
            elif so_far and not self.may_stall:
                self._discard(scope, so_far)
        except RunBusy:
            pass  # the run is another worker's now
        except Exception as error:
            if is_interruption(error):
                raise
            logger().exception("a run that failed could not be saved")  # the first error counts
        finally:
            self.let_go()

    def let_go(self) -> None:
        """Hold nothing more. If a signal cuts this off, it can be repeated."""
        if self.journal:
            self.journal.stop_beating()
        if self.chat:
            self.chat.release()
        # This is last, or `give_up` might take a stored halt for a run that was never recorded.
        self.journal = None

    def _discard(self, scope: Scope, so_far: RunResult) -> None:
        """Save what a failed run did to its conversation (MEM-5), and leave no record of it.

        The record is first stored as "closing". If it could still be taken over, it might run a
        call of which the conversation says "not run". If the conversation then cannot be saved, no
        sweep revives the record, and the next ask brings the conversation up to date from it.
        """
        chat = self.chat if self.chat and self.chat.is_held else None
        journal = self.journal
        if journal is None:
            if chat and chat.is_unchanged(self.run):
                chat.save(so_far.messages)
        elif not journal.has_let_go():
            begin_closing(self.run, scope, chat)
            if chat:
                journal.write(hold=False)
                if chat.is_unchanged(self.run):
                    chat.save(so_far.messages)
            states.close(self.run)
            journal.delete()


def begin_closing(run: Run, scope: Scope, chat: StoredConversation | None) -> None:
    """Give each unfinished call its last outcome, and mark the run as one that nobody may resume.

    This is stored before the conversation is saved. Otherwise a crash between the two would leave
    a request that can still be approved, in a conversation which says that its call was not run.
    """
    for call in waiting(run):
        history.note(run, scope.clock.now(), "closed", call, request_id=request_of(call)["id"])
    transcript.close_turn(run, scope.model.dialect)
    states.begin_closing(run)
    if chat:
        chat.expect(run, run["messages"])
