"""A start whose `run_id` names a run that is stored already (START-1)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base.errors import UsageError
from ..loop.scope import Scope
from .claim import Claim, ToolkitFor
from .journal import Journal

if TYPE_CHECKING:
    from .conversation import StoredConversation


class Restart(Claim):
    """Takes the run over if it has stalled. Otherwise `AlreadyAnswered` carries its result."""

    def __init__(self, scope: Scope, origin: str | None, toolkit_for: ToolkitFor | None) -> None:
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
