"""One call, with the run, tool and scope that go with it."""

from __future__ import annotations

from ..base.jsontext import copy_json, plain_json
from ..base.spans import Span
from ..base.types import Answer, JSONObject, Request, Tool, ToolContext, ToolResult
from ..run import history, states
from ..run.record import Run
from ..run.results import with_remarks
from .scope import Scope

_EXCERPT = 1000  # characters of a result that the history keeps


class Place:
    """The call at `index` of a run's current turn."""

    def __init__(self, run: Run, index: int, scope: Scope) -> None:
        self.run, self.scope = run, scope
        self.call = call = run["calls"][index]
        self.route = (*scope.route, index)
        self.outermost = scope.outermost or run
        self.outer_tool: Tool | None = None  # the one that the model named
        if scope.toolkit and call["schema"] is not None:
            wrapper = call["via"] and scope.toolkit.get(call["via"]["name"])
            self.outer_tool = wrapper or scope.toolkit.get(call["name"])
        self.tool = self.outer_tool  # if that is a wrapper, wrappers.py puts the real one here

    def unwrap(self) -> None:
        """If the tool is a wrapper, put the real one in its place."""
        if self.tool and self.tool.unwrap:
            from .wrappers import unwrap

            unwrap(self)

    def may_overlap(self) -> bool:
        """Whether the call may run beside its neighbours, on another thread (CALL-6)."""
        is_safe = self.tool is not None and self.tool.concurrency_safe
        if isinstance(is_safe, bool):
            return is_safe
        from .rules import judge

        return bool(judge(self, is_safe, self.call["args"], cautious=False))

    def save(self) -> None:
        """Store the call as it stands, if its run is in a store."""
        self.scope.recorder.save(self.route)

    def note(self, event: str, **details: object) -> None:
        """Add an entry about the call to the run's history."""
        history.note(self.outermost, self.scope.clock.now(), event, self.call, **details)

    def finish(self, result: ToolResult) -> None:
        """Give the call its result, and store that before anything else happens."""
        call, has_run = self.call, self.call["state"] in ("started", "delegated")
        states.finish(call, with_remarks(call, result))
        if has_run:
            self.note("finished", is_error=bool(result.is_error), output=result.output[:_EXCERPT])
        self.save()

    def as_raised(self, request: Request) -> JSONObject:
        """A request of this call's, as the record holds it."""
        raised: JSONObject = plain_json(self.scope.supervisor.label(request).to_dict())
        return raised

    def open_span(self) -> Span:
        """The span of one attempt at the call, which a gate may end as well as the tool."""
        source = self.tool.source if self.tool else "custom"
        return self.scope.open_span("tool", {"call": self.call, "source": source, "run": self.run})

    def context(self) -> ToolContext:
        """What the tool is told."""
        call, scope = self.call, self.scope
        context = ToolContext(
            signal=scope.deadline.cancel,
            timeout=scope.deadline.remaining(),
            call_id=call["id"],
            run_id=self.outermost["id"],
            idempotency_key=call["key"],
            conversation_id=self.outermost["conversation"],
            context=copy_json(self.outermost["context"]),
        )
        if given := call["grant"]:
            whole = scope.whole_answers.get(call["key"])
            context.answer = whole or Answer.from_dict(copy_json(given["answer"]))
            context.request = Request.from_dict(copy_json(given["request"]))
        return context
