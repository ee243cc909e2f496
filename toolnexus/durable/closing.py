"""Ending a stored run that will never go on, without losing what it did."""

from __future__ import annotations

from ..base.collector import free_if_dropped
from ..base.errors import ConversationPending
from ..base.types import Message, Request
from ..loop.scope import Scope
from ..run import states
from ..stores.runs import RunStore, RunSummary
from .conversation import StoredConversation
from .journal import Journal
from .keeper import begin_closing


def close_earlier_runs(
    runs: RunStore,
    unfinished: list[RunSummary],
    scope: Scope,
    chat: StoredConversation,
    refuse_if_pending: bool,
) -> None:
    """Close a conversation's unfinished runs, to make way for a new prompt, or refuse that."""
    for summary in unfinished:
        requests, now = map(Request.from_dict, summary.requests), scope.clock.now()
        if refuse_if_pending and (open := [r for r in requests if not r.has_expired(now)]):
            raise ConversationPending(f"conversation {chat.id!r} is waiting for an answer", open)
        if summary.lease_until:
            free_if_dropped(chat.id)
        close_run(runs, summary.run_id, scope, chat)


def close_run(
    runs: RunStore, run_id: str, scope: Scope, chat: StoredConversation | None = None
) -> list[Message] | None:
    """End a stored run, so that its requests can no longer be answered (RESUME-6).

    What it did is saved to `chat`, which the caller holds. Returns its transcript, or None if the
    store has no such run. Raises `RunBusy` if a worker holds it.
    """
    journal = Journal.open(runs, run_id)
    if journal and journal.run["status"] in ("running", "pending", "closing"):
        journal.check_free()
        is_behind = chat is not None and chat.is_behind(journal.run, scope.model.dialect)
        begin_closing(journal.run, scope, chat if is_behind else None)
        if chat and is_behind:
            journal.write(hold=False)
            chat.save(journal.run["messages"])
        states.close(journal.run)
        journal.write(hold=False)
    return journal.run["messages"] if journal else None
