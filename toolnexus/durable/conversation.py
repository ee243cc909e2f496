"""One conversation in a store, and taking turns to write it (MEM-7)."""

from __future__ import annotations

import os
import threading
import time
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from ..base.clock import Deadline
from ..base.collector import free_if_dropped
from ..base.errors import RunBusy, StoreError, UsageError, ignoring, is_interruption
from ..base.jsontext import copy_json, digest
from ..base.logs import logger
from ..base.types import Message
from ..loop.scope import Scope
from ..run.record import Run
from ..run.results import result_of
from ..stores.conversations import ConversationStore, Snapshot, snapshots_of
from ..stores.runs import RunStore
from .digests import Digests

if TYPE_CHECKING:
    from ..base.protocols import Dialect
    from .journal import Journal

_PATIENCE_S = 600
_FIRST_POLL_S, _LONGEST_POLL_S = 0.005, 0.25
_CHECK_EVERY_S = 5

# Who holds each conversation in this process. `setdefault` is the atomic claim, so there is no
# lock that a signal or a fork could leave held. Between processes, the store's own `lock` counts.
_holders: dict[tuple[int, int, str], StoredConversation] = {}


class StoredConversation:
    """One user's access to the conversation whose id is `name`."""

    def __init__(self, store: ConversationStore, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise UsageError(f"a conversation id must be a str that is not empty, not {name!r}")
        self._store, self.id = store, name
        self._key = (os.getpid(), id(store), name)
        self._thread = threading.get_ident()
        self._store_lock: AbstractContextManager[bool] | None = None
        self._known: list[list[Message]] = []  # what was loaded, and all that was saved since
        self._last: Snapshot | None = None  # what the store was last found to hold
        self._digests = Digests()
        self.is_held = False

    def load(self) -> list[Message]:
        """The saved transcript, as a copy. It is remembered, so that a change can be noticed."""
        messages = self._get()
        is_ours = self._last and self._last.revision  # a host's own store may not give a copy
        self._known = [messages if is_ours else copy_json(messages)]
        return self._known[0]

    def make_way(self, runs: RunStore, scope: Scope, refuse_if_pending: bool) -> list[Message]:
        """Close the held conversation's unfinished runs, for a new prompt, and then `load` it."""
        if unfinished := runs.unfinished(self.id):
            from .closing import close_earlier_runs

            close_earlier_runs(runs, unfinished, scope, self, refuse_if_pending)
        return self.load()

    def save(self, messages: list[Message]) -> bool:
        """Replace the saved transcript. Returns False if the host has done so since it was read."""
        if self._known:
            self._known.append(messages)
        read = self._last
        self._last = snapshots_of(self._store)._save_over(self.id, messages, read)
        return self._last is not read

    def save_result(self, run: Run, messages: list[Message], journal: Journal | None) -> None:
        """Hold the conversation, and save a run that has ended or halted, if it is the newer."""
        self.hold(Deadline())
        if not self.is_unchanged(run):
            return
        if journal:  # this write also stops a worker that has been taken over
            self.expect(run, messages)
            journal.write(None)
        if self.save(messages) and run["status"] == "pending":
            self.load()  # a store may keep less than it is given
            run["seen"] = self.digests()

    def erase(self, runs: RunStore, deadline: Deadline) -> None:
        """Hold the conversation, and erase it and its runs. Always `release` it after."""
        self.hold(deadline)
        delete = getattr(self._store, "delete", None)
        if delete is None:
            raise StoreError(f"{type(self._store).__name__} has no delete(id) method")
        free_if_dropped(self.id)
        runs.forget(self.id)
        delete(self.id)

    def _get(self) -> list[Message]:
        """The saved transcript. Where the store has revisions, it is read only if it is new."""
        self._last = snapshots_of(self._store)._snapshot(self.id, self._last)
        return self._last.messages

    def hold(self, deadline: Deadline) -> None:
        """Wait until nobody else holds the conversation, and hold it. Always `release` it after."""
        pause, check_at = _FIRST_POLL_S, time.monotonic()
        give_up = check_at + _PATIENCE_S
        while not self.is_held:
            holder = _holders.setdefault(self._key, self)
            if holder is self and self._try_store_lock():
                self.is_held = True
                return
            if holder is self:
                self.release()
                pause = min(pause * 2, _LONGEST_POLL_S)  # each try may be a write to a database
            elif time.monotonic() >= check_at:
                free_if_dropped(self.id)
                check_at = time.monotonic() + _CHECK_EVERY_S
                continue
            elif holder._thread == threading.get_ident():
                raise RunBusy(f"this thread is already using conversation {self.id!r}")
            if time.monotonic() > give_up:
                raise RunBusy(f"conversation {self.id!r} has been in use for {_PATIENCE_S}s")
            deadline.check()
            time.sleep(pause)

    def _try_store_lock(self) -> bool:
        make_lock = getattr(self._store, "lock", None)
        if make_lock is None:
            return True
        # It is noted first, so that a signal just after it is taken cannot leave it held.
        lock = self._store_lock = make_lock(self.id)
        try:
            return bool(lock.__enter__())
        except Exception as error:
            if not is_interruption(error):
                self._store_lock = None
            raise

    def release(self) -> None:
        """Let go of whatever `hold` has taken. If a signal cuts this off, it can be repeated."""
        self.is_held = False
        try:
            with ignoring(RuntimeError):  # from a generator that a signal kept from starting
                if self._store_lock:
                    self._store_lock.__exit__(None, None, None)
                    self._store_lock = None
        finally:
            if _holders.get(self._key) is self:
                del _holders[self._key]

    # Whether a run may save is never guessed from what the messages say (MEM-10).

    def digests(self) -> list[str]:
        """For a record's `seen`: what the conversation held when it was last loaded or saved."""
        return [self._digests.of(messages) for messages in self._known]

    def expect(self, run: Run, messages: list[Message]) -> None:
        """Note in the record what is about to be saved. After a crash, either may be there."""
        if run["seen"] is not None:
            run["seen"] = [*run["seen"], self._digests.of(messages)]

    def is_unchanged(self, run: Run) -> bool:
        """Whether nobody but this run has written the conversation since the run read it."""
        saved = self._get()
        if saved in self._known or run["seen"] is None:
            return True
        if digest(saved) in (self.digests() or run["seen"]):
            return True
        logger().info("conversation %r was replaced or deleted, so its run is not saved", self.id)
        return False

    def is_behind(self, run: Run, dialect: Dialect) -> bool:
        """Whether a stored run that is being closed should be saved over the conversation."""
        saved = self._get()
        if run["seen"] is not None:
            return digest(saved) in run["seen"]
        # A record of format 1 does not say what it saw, so its messages are all there is to go by.
        if run["status"] == "pending":
            return saved == result_of(run, dialect).messages
        halt = dialect.last_turn(saved)
        return not saved or (halt is not None and halt.messages[-1] in run["messages"])

    def has_gone_on_from(self, run: Run, dialect: Dialect) -> bool:
        """Whether a client that could not see this halted run has added to the conversation.

        Its model has been told that the call did not run, so the call must never run now.
        """
        saved = self._get()
        is_longer = len(saved) > len(result_of(run, dialect).messages)
        is_sequel = is_longer and saved[: len(run["messages"])] == run["messages"]
        return is_sequel and digest(saved) not in (run["seen"] or ())
