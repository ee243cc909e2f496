"""What is passed to an agent runtime, and what comes back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Callable, Literal, NamedTuple

from .. import Toolkit
from ..base.checks import check_blocking, check_kind, check_number, sanitize
from ..base.errors import UsageError
from ..base.types import CallReport, Request, Tool, WaitFor
from ..client.nesting import check_hooks
from .checks import Completion, Guardrail

if TYPE_CHECKING:
    from ..base.events import HooksOption, MetricEvent
    from .handle import Handle
    from .runtime import AgentRuntime

HandleState = Literal["idle", "running", "suspended", "closed"]
TaskStatus = Literal["done", "pending", "incomplete", "interrupted", "closed", "timeout", "error"]


@dataclass
class Budget:
    """An agent's limits. None means the default.

    Attributes:
        max_turns: Model calls in one run of the agent. By default 6.
        max_tokens: Tokens, for the agent and all below it.
        max_tool_calls: Tool calls, for the agent and all below it.
        max_wall_ms: Time since its spawn or its last resume, for the agent and all below it.
        max_children: How many children it may spawn.
        max_concurrent: How many of its children run at once. By default 8.
        max_depth: How deep agents may nest below it, counted from the root. By default 3.

    Raises:
        UsageError: A limit is not a whole number.
    """

    max_turns: int | None = None
    max_tokens: int | None = None
    max_tool_calls: int | None = None
    max_wall_ms: int | None = None
    max_children: int | None = None
    max_concurrent: int | None = None
    max_depth: int | None = None

    def __post_init__(self) -> None:
        for name, value in self.limits().items():
            check_number(value, name, 1 if name == "max_concurrent" else 0)

    def limits(self) -> dict[str, int]:
        """The limits that are set, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass
class AgentDef:
    """One entry of a runtime's registry. `Agent.registry` makes them.

    Attributes:
        name, budget, wait_for, on_spawn, on_close, hooks, on_metric, guardrails, completion: As for
            `Agent`.
        description: What it is for.
        system_prompt: Its system prompt.
        model: Its model's name, or "inherit".
        tools: Its tools.
        task_targets: The names of its team.

    Raises:
        UsageError: A field is wrong.
    """

    name: str
    description: str
    system_prompt: str = ""
    model: str = "inherit"
    budget: Budget | None = None
    tools: Sequence[Tool] | None = None
    wait_for: WaitFor | None = None
    on_spawn: Callable[[Handle], object] | None = None
    on_close: Callable[[Handle, str], object] | None = None
    task_targets: Sequence[str] | None = None
    hooks: HooksOption | None = None
    on_metric: Callable[[MetricEvent], object] | None = None
    guardrails: Sequence[Guardrail] | None = None
    completion: Completion | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or sanitize(self.name) != self.name:
            raise UsageError(f"illegal agent name {self.name!r}: use letters, digits, '_' and '-'")
        check_kind(self.budget, Budget, "budget must be a Budget(...)", optional=True)
        check_kind(self.tools, Sequence, "an agent's tools must be a list", optional=True)
        for name in ("wait_for", "on_spawn", "on_close", "on_metric"):
            if getattr(self, name) is not None:
                check_blocking(getattr(self, name), f"{name} of agent {self.name!r}")
        check_kind(
            self.completion, Completion, "completion must be a Completion(...)", optional=True
        )
        check_kind(
            self.guardrails, Sequence, "guardrails must be a list of functions", optional=True
        )
        for guardrail in self.guardrails or ():
            check_blocking(guardrail, f"a guardrail of agent {self.name!r}")
        # Both refuse what they cannot use, and that should happen here.
        check_hooks(self.hooks)
        Toolkit(self.tools or ())


@dataclass
class TaskResult:
    """How an agent's turn ended.

    Attributes:
        text: The answer, a request's prompt, or what went wrong.
        is_error: Whether the status is other than "done" and "pending".
        status: "done", "pending", "incomplete", "interrupted", "closed", "timeout" or "error".
        pending: The first of `pendings`.
        turns: The agent's own model calls, in all of its runs.
        total_tokens: The tokens of the agent and all below it.
        own_tokens: The agent's own tokens.
        limit: The limit that ended the turn.
        pendings: The open requests, at any depth, in call order.
        run_id: The id of the turn's run.
        tool_calls: The agent's own calls in this turn, even if the turn then failed.
        runtime: The runtime that the agent lives in.
    """

    text: str
    is_error: bool
    status: TaskStatus
    pending: Request | None = None
    turns: int = 0
    total_tokens: int = 0
    own_tokens: int = 0
    limit: str | None = None
    pendings: list[Request] = field(default_factory=list)
    run_id: str | None = None
    tool_calls: list[CallReport] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.runtime: AgentRuntime | None = None  # no field: it cannot be copied or pickled

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "runtime": None}


class InboxItem(NamedTuple):
    """Something for an agent to read at the start of its next turn.

    Attributes:
        from_: The id of the sender's handle, or "external".
        channel: Such as "peer" or "external". All "timer" items become one line.
        text: What it says.
    """

    from_: str
    channel: str
    text: str


class PostResult(NamedTuple):
    """Whether a `post` or a `wake` was taken (`ok`), and if not, why (`error`)."""

    ok: bool
    error: str | None = None


class SpawnError(NamedTuple):
    """What a refused `spawn` returns in place of a handle. `error` says why."""

    error: str


class HandleView(NamedTuple):
    """One agent at one moment: its `id`, `state`, `tokens` with all below it, and `inbox` size."""

    id: str
    state: HandleState
    tokens: int
    inbox: int
