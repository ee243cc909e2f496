"""A conversation that lives in one object, with no id and no store."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from ..base.types import JSONObject, Message, OutputT, Prompt, RunResult
from ..durable.closing import close_run
from ..loop.scope import drain
from ..tools.toolkit import Toolkit
from .arguments import read_start

if TYPE_CHECKING:
    from typing_extensions import TypeForm

    from .client import Client


class Conversation:
    """A transcript that is carried from one prompt to the next. `client.conversation` makes one.

    Args:
        client: The client that runs each prompt.
        toolkit, cancel: As for `Client.run`.

    Attributes:
        messages: The transcript as of the last `send`.
    """

    def __init__(
        self, client: Client, toolkit: Toolkit | None, cancel: threading.Event | None
    ) -> None:
        self.messages: list[Message] = []
        self._client, self._toolkit, self._cancel = client, toolkit, cancel
        self._halted_run: str | None = None  # the last run, if somebody could still resume it

    def send(
        self,
        prompt: Prompt,
        *,
        run_id: str | None = None,
        context: JSONObject | None = None,
        output: TypeForm[OutputT] | None = None,
    ) -> RunResult[OutputT]:
        """Go on from the last run, wherever a resume has taken it, and close its open requests.

        Args:
            prompt, run_id, context, output: As for `Client.run`.

        Returns:
            The result, as from `Client.run`.

        Raises:
            RunBusy: The last run is being resumed at this moment.
            ToolnexusError: As from `Client.run`. The calls that were made stay in `messages`.
        """
        client = self._client
        life = client._lifecycle(self._toolkit, self._cancel, output)
        if self._halted_run and self._halted_run != run_id:
            self.messages = close_run(client.runs, self._halted_run, life.scope) or self.messages
            self._halted_run = None
        try:
            start = read_start(life.scope, prompt, self.messages, None, run_id, context)
            result = drain(life.live(life.start, start))
        except BaseException:
            if life.so_far and life.so_far.tool_calls:
                self.messages = life.so_far.messages
            if life.so_far:  # if it has stalled, the next prompt must close it
                self._halted_run = life.so_far.run_id
            raise
        self.messages = result.messages
        self._halted_run = result.run_id if result.pending else None
        return result

    def reset(self) -> None:
        """Forget the transcript. A halted run stays in the run store, and can still be resumed."""
        self.messages, self._halted_run = [], None
