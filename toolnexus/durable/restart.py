"""A start with the caller's own `run_id`, which is safe to repeat (START-1)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base.errors import AlreadyAnswered, RunBusy, UsageError
from ..base.jsontext import digest
from ..loop.scope import Scope
from .claim import Claim, ToolkitFor
from .journal import Journal
from .lifecycle import Lifecycle, Start

if TYPE_CHECKING:
    from .conversation import StoredConversation


def start_once(life: Lifecycle, start: Start, run_id: str) -> None:
    """Begin and store a fresh run with this id, unless another start has done so."""
    keeper, origin = life.keeper, digest(start.prompt, start.conversation, start.context or {})
    if _take_if_stored(life, run_id, origin):
        return
    life.hold_conversation(start)
    if keeper.chat and _take_if_stored(life, run_id, origin):  # it was the one that we waited for
        return
    life.open(start)
    life.run["id"], life.run["origin"] = run_id, origin
    try:
        keeper.record().write()
    except RunBusy:  # another start with this id wrote first
        keeper.journal = None
        if not _take_if_stored(life, run_id, origin):
            raise


def _take_if_stored(life: Lifecycle, run_id: str, origin: str) -> bool:
    """If the id names a stored run, take it over or take its result."""
    entries = life.keeper.runs().load(run_id)
    try:
        if entries:
            life.take(_Restart(life.scope, origin, life.toolkit_for), run_id, entries)
    except AlreadyAnswered as ended:
        life.so_far = ended.result
    return bool(entries)


class _Restart(Claim):
    """Takes the run over if it has stalled. Otherwise `AlreadyAnswered` carries its result."""

    def __init__(self, scope: Scope, origin: str, toolkit_for: ToolkitFor | None) -> None:
        super().__init__(scope, [], toolkit_for)
        self._origin = origin

    def make(self, journal: Journal, chat: StoredConversation | None) -> None:
        run = journal.run
        if run["origin"] != self._origin:  # or one user could be handed another's result (START-2)
            raise UsageError(
                f"run_id {run['id']!r} was used with another prompt, conversation or context; "
                "give each run an id of its own"
            )
        if run["status"] != "running":
            raise self._already_answered(f"run {run['id']} is {run['status']}", run)
        super().make(journal, chat)
