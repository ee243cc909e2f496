"""How an agent's budgets and completion gate bind its run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..base.clock import Deadline
from ..base.types import Reply, Request, token_totals
from ..client.nesting import Objection, Run, Scope, Supervisor, result_of
from .checks import objection_to
from .flag import Flag
from .handle import Handle

_POLL_S = 0.02


class AgentSupervisor(Supervisor):
    """Charges one run's tokens and calls to its agent, and to every agent above it."""

    def __init__(self, handle: Handle, lender: Scope) -> None:
        self.handle = handle
        self.lender = lender  # the scope whose model the agent uses, and lends on to its team
        self._exhausted: str | None = None  # as of the start of the last model call

    @contextmanager
    def model_call(self, deadline: Deadline) -> Iterator[None]:
        # `max_concurrent_turns` counts model calls, not runs. If a run kept its place while it
        # waited for its children, they might never get one.
        line, size, place = self.handle.tree.model_calls, self.handle.tree.max_model_calls, Flag()
        try:
            line.append(place)
            while place not in line[:size]:
                place.wait(_POLL_S)
                deadline.check()
            self._exhausted = self.handle.exhausted()
            yield
        finally:
            line.remove(place)
            for other in line[:size]:
                other.set()

    def charge(self, reply: Reply) -> None:
        tokens = token_totals(reply.usage)[2]
        self.handle.ledger["turns"] += 1
        self.handle.ledger["own_tokens"] += tokens
        self.handle.charge("max_tokens", tokens)

    def limit_for(self, reply: Reply) -> str | None:
        """An agent whose budget has run out may still answer, but starts no call (BUDGET-4)."""
        if not reply.calls:
            return None
        with self.handle.tree.lock:
            if self._exhausted:
                return self._exhausted
            if self.handle.remaining("max_tool_calls") < len(reply.calls):
                return "maxToolCalls"
            self.handle.charge("max_tool_calls", len(reply.calls))
        return None

    def review(self, run: Run) -> Objection | None:
        gate = self.handle.definition.completion
        if gate is None:
            return None
        result = replace(result_of(run, self.lender.model.dialect), status="done")
        return objection_to(result, gate, run["recoveries"])

    def label(self, request: Request) -> Request:
        """A request names the agent that raised it, however far up it travels (ESC-3)."""
        return replace(request, data={**(request.data or {}), "path": self.handle.id.split("/")})
