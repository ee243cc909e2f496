"""What a run needs from the process that works on it: everything that is not JSON.

That includes the three interfaces through which the layers above take part in the loop: `Recorder`,
`Supervisor` and `Nesting`.
"""

from __future__ import annotations

from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Callable, NamedTuple, Optional, TypeVar

from ..base.clock import Clock, Deadline
from ..base.spans import Observer, Span, SpanKind
from ..base.types import Answer, JSONObject, Reply, Request, ToolContext, ToolResult, WaitFor
from ..run.record import Run
from ..tools.toolkit import Toolkit

if TYPE_CHECKING:
    from ..base.events import StreamEvent
    from ..base.protocols import Model
    from .output import Output
    from .overlap import Threads
    from .place import Place
    from .review import Objection

T = TypeVar("T")

# A piece of the loop. It yields events for the host, and returns its result. A piece that runs
# side by side with others yields None while it waits for a thread; see overlap.py.
Steps = Generator[Optional["StreamEvent"], None, T]

# Where a call or a nested run is: the index of one call at each level, from the outermost run down.
Route = tuple[int, ...]


Hook = Optional[Callable[[JSONObject], JSONObject]]


class CheckedHooks(NamedTuple):
    """The host's hooks, as `hooks.py` has wrapped them."""

    # These take a payload, and return the hook's overrides: {} if it has none.
    before_llm: Hook = None
    after_llm: Hook = None
    before_tool: Hook = None
    after_round: Hook = None
    # These take the call. The first two also take its result, and return the one to use.
    after_tool: Callable[[Place, ToolResult], ToolResult] | None = None
    on_tool_error: Callable[[Place, ToolResult, Exception], ToolResult] | None = None
    around_tool: Callable[[Place], AbstractContextManager[object] | None] | None = None


class Recorder:
    """Keeps a run's record in a store. This one keeps nothing. A write that fails raises."""

    def before_effect(self, route: Route) -> None:
        """Store what has changed along the route, even if the run was in no store until now."""

    def save(self, route: Route) -> None:
        """Store what has changed along the route, if the run is in a store."""

    def keep_lease(self) -> None:
        """Note that the worker is still making progress, though it has nothing to store."""


class Supervisor:
    """Lets the maker of a run bind it by rules of its own. This one has none."""

    def model_call(self, deadline: Deadline) -> AbstractContextManager[object]:
        """Surrounds each model call, on the thread that makes it. It may wait."""
        return nullcontext()

    def charge(self, reply: Reply) -> None:
        """Told of each reply, even one that is then dropped."""

    def limit_for(self, reply: Reply) -> str | None:
        """The name of a limit that forbids the reply's calls, if one does."""
        return None

    def review(self, run: Run) -> Objection | None:
        """Why the model's answer, which is the run's `text`, may not end the run."""
        return None

    def label(self, request: Request) -> Request:
        """A request of this run, as the host should see it."""
        return request


class Nesting:
    """Given as a tool's `execute`, this makes the loop call `work` in its place.

    The work is a run of its own, which is kept inside the call, as `child`. It is therefore stored,
    halted and resumed as part of the outermost run. Sub-agents are built on this.
    """

    def __call__(self, args: JSONObject, ctx: ToolContext) -> ToolResult:
        """Do the work with no outer run, as for `Toolkit.execute`."""
        raise NotImplementedError

    def work(self, place: Place) -> Steps[ToolResult | None]:
        """Start a nested run for the call, or go on with the one that it has.

        Returns the call's result, or None if the nested run has halted. In that case the loop
        calls this again once one of its requests has been answered.
        """
        raise NotImplementedError

    def toolkit_for(self, child: Run) -> Toolkit:
        """The toolkit with which a stored nested run goes on. Raises `ResumeError` if it cannot."""
        raise NotImplementedError


class Scope(NamedTuple):
    """A client makes one from its options, and each run gets a copy with the rest filled in."""

    # From the client. Its docstring describes these.
    model: Model
    model_name: str
    system_prompt: str | None
    max_turns: int
    max_total_tokens: int | None
    max_tool_concurrency: int
    stop_recovery: bool
    wait_for: WaitFor | None
    metrics: tuple[Observer, ...]  # ours, which come before the host's
    observers: tuple[Observer, ...]
    clock: Clock

    # For one call of `run` or `resume`.
    deadline: Deadline
    # By the key of its call, each answer whose data may not be stored, until its tool starts.
    whole_answers: dict[str, Answer]
    toolkit: Toolkit | None = None
    streaming: bool = False
    output: Output | None = None
    recorder: Recorder = Recorder()
    supervisor: Supervisor = Supervisor()
    span: Span | None = None  # the one that new spans are inside

    hooks: CheckedHooks = CheckedHooks()
    compact_on_overflow: Hook = None
    verbatim: bool = False  # the caller keeps the transcript, so no repair may shorten it

    # For a nested run.
    outermost: Run | None = None  # the run that a store holds, with this one inside it
    route: Route = ()
    threads: Threads | None = None  # set while it runs side by side with others

    def open_span(self, kind: SpanKind, facts: JSONObject) -> Span:
        """A span inside the present one, to be entered with `with`."""
        facts["run_id"] = (self.outermost or facts["run"])["id"]
        return Span(kind, facts, self.span, self.metrics + self.observers, self.clock)


def drain(steps: Steps[T]) -> T:
    """Take the steps to their end, with nobody reading their events."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result
    finally:
        steps.close()
