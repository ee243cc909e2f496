"""A set of agents with their model, hooks and tools, checked and ready to run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, cast

from .. import Client, Toolkit
from ..base.checks import check_kind
from ..base.clock import Clock
from ..base.errors import ResumeError, UsageError
from ..base.types import Answer, Request, WaitFor
from ..client.nesting import CheckedHooks, Run, Scope, check_hooks, owned_scope, scope_of
from .checks import guarded
from .handle import Handle, Ledger
from .supervisor import AgentSupervisor
from .tasks import task_tool
from .values import AgentDef

if TYPE_CHECKING:
    from ..base.events import MetricEvent


class Registry:
    """`client` is the way to the model. Without one, an agent borrows that of its caller."""

    def __init__(
        self,
        definitions: Mapping[str, AgentDef],
        client: Client | None,
        hooks: object,
        on_metric: Callable[[MetricEvent], object] | None,
        clock: Clock,
    ) -> None:
        self.definitions, self.client, self._on_metric = dict(definitions), client, on_metric
        for each in definitions.values():
            check_kind(each, AgentDef, "a registry holds AgentDefs, as agent.registry() gives")
            if client and client.base_url and client.model == each.model == "inherit":
                raise UsageError(f"agent {each.name!r} has no model; name one in llm=")
        self._hooks = {d.name: _hooks_for(d, hooks, clock) for d in definitions.values()}
        self._toolkits = {d.name: self._toolkit(d) for d in definitions.values()}

    def unknown(self, name: str) -> str:
        """The ports' words for a name that is not in the registry."""
        return f'unknown agent "{name}" (known: {", ".join(sorted(self.definitions))})'

    def _toolkit(self, definition: AgentDef) -> Toolkit:
        toolkit, team = Toolkit(definition.tools or ()), sorted(definition.task_targets or ())
        for name in team:
            if name not in self.definitions:
                raise UsageError(f"the team of {definition.name!r} has an {self.unknown(name)}")
        return toolkit.register(task_tool(self, team)) if team else toolkit

    def toolkit_for(self, run: Run) -> Toolkit:
        """The toolkit that a stored run goes on with, if its agent is still what it was (ESC-9)."""
        if not run["owner"]:
            raise ResumeError(f"run {run['id']} is a client's, not an agent's: use client.resume")
        name, team = run["owner"]["name"], run["owner"]["team"]
        if name not in self.definitions:
            raise ResumeError(f"the run belongs to an {self.unknown(name)}")
        now = sorted(self.definitions[name].task_targets or ())
        if now != team:
            raise ResumeError(f"the team of {name!r} was {team} at the halt, and is now {now}")
        if self.client and self.client.style != run["style"]:
            raise ResumeError(f"the run of {name!r} needs a model with style={run['style']!r}")
        return self._toolkits[name]

    def scope(self, handle: Handle, outer: Scope | None = None) -> Scope:
        """The scope of one run of an agent. `outer` is that of the call that runs it, if any."""
        definition = handle.definition
        lender = scope_of(self.client) if self.client else outer
        assert lender
        if isinstance(lender.supervisor, AgentSupervisor):
            lender = lender.supervisor.lender
        # A task that has no `wait_for` halts, and its parent's loop then asks the parent's own. An
        # agent that the host spawned has no such loop around it, so it looks up the tree itself.
        above = [handle] if handle.is_task else handle.lineage()
        offered = (each.definition.wait_for for each in above)
        wait_for = next((each for each in offered if each is not None), None)
        return owned_scope(
            lender,
            outer,
            model=lender.model_name if definition.model == "inherit" else definition.model,
            system_prompt=definition.system_prompt,
            max_turns=handle.ledger["budget"]["max_turns"],
            toolkit=self._toolkits[definition.name],
            hooks=self._hooks[definition.name],
            wait_for=None if wait_for is None else _suspending(handle, wait_for),
            on_metric=self._on_metric if definition.on_metric is None else definition.on_metric,
            cancel=handle.tree.cancel or handle.cancel,
            supervisor=AgentSupervisor(handle, lender),
        )

    def revive(self, parent: Handle, run: Run) -> Handle:
        """The handle of a stored run: the live one, or one made again from the record."""
        ledger = cast(Ledger, run["owner"])
        with parent.tree.lock:
            live = (h for h in parent.descendants() if h.run_id == run["id"] and not h.is_closing)
            handle = next(live, None)
            if handle is None:
                handle = Handle(parent.tree, parent, self.definitions[ledger["name"]], ledger)
                handle.state, handle.run_id = "suspended", run["id"]
            handle.since = parent.tree.clock.monotonic()  # time spent halted is not charged
        return handle


def _hooks_for(definition: AgentDef, shared: object, clock: Clock) -> CheckedHooks:
    """An agent's own hooks replace the runtime's. An object counts even if it is false."""
    hooks = shared if definition.hooks in (None, {}) else definition.hooks
    return guarded(check_hooks(hooks, clock), definition.guardrails or ())


def _suspending(handle: Handle, wait_for: WaitFor) -> WaitFor:
    """Show the agent as suspended while the host answers a request of its own."""

    def wait(request: Request) -> Answer | None:
        if request.data and request.data["path"] == handle.id.split("/"):
            handle.move("suspended")
        try:
            return wait_for(request)
        finally:
            handle.move("running")

    return wait
