"""The two tools that run an agent inside a call: a team's `task`, and `Agent.as_tool`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from .. import Toolkit
from ..base.types import JSONObject, Tool, ToolContext, ToolResult
from ..client.nesting import Nesting, Place, Run, Steps, account_of, nest, open_run
from .handle import Handle, Tree
from .supervisor import AgentSupervisor
from .turns import take_turn
from .values import SpawnError, TaskResult

if TYPE_CHECKING:
    from .registry import Registry
    from .runtime import AgentRuntime

_RunAlone = Callable[[str, JSONObject], TaskResult]  # from a prompt and a context


def task_tool(registry: Registry, team: list[str]) -> Tool:
    """The tool with which an agent hands work to one of its team."""
    lines = ["Hand a task to one of these agents. It sees only your prompt."]
    lines += [f"- {name}: {registry.definitions[name].description}" for name in team]
    schema = _text_schema("agent", "prompt")
    return Tool("task", "\n".join(lines), schema, "native", _Task(registry), concurrency_safe=True)


def agent_tool(runtime: AgentRuntime, name: str, run_alone: _RunAlone) -> Tool:
    """An agent as a tool of its own name. `run_alone` serves a call that no loop makes."""
    does = runtime.registry.definitions[name].description
    return Tool(name, does, _text_schema("prompt"), "native", _AsTool(runtime, name, run_alone))


class _Delegation(Nesting):
    def __init__(self, registry: Registry) -> None:
        self._registry = registry

    def toolkit_for(self, child: Run) -> Toolkit:
        return self._registry.toolkit_for(child)

    def _delegate(self, place: Place, parent: Handle, name: str) -> Steps[ToolResult | None]:
        """Start a child inside the call, or go on with the one that the call already has."""
        registry, run = self._registry, place.call["child"]
        child = registry.revive(parent, run) if run else parent.spawn(registry.definitions[name])
        if isinstance(child, SpawnError):
            return ToolResult(child.error, True)
        child.is_task = True
        child.join_line()
        if place.scope.deadline.cancel and place.scope.deadline.cancel.is_set():
            child.abort()  # its parent was stopped before it had joined the line
        scope = registry.scope(child, place.scope)
        if run is None:
            prompt = scope.model.dialect.user_message(place.call["args"]["prompt"])
            run = open_run(scope, None, prompt)
            # With the call's key as its id, the child's own keys are the same on every attempt.
            run.update({"id": place.call["key"], "owner": cast(JSONObject, child.ledger)})
        result = yield from take_turn(child, nest(scope, place, run))
        if result.status == "pending":
            return None
        child.close("closed")
        if run["status"] == "running":
            # If the parent was stopped too, the child's run is kept, for a resume to go on with.
            place.scope.deadline.check()
        return _as_result(name, result, account_of(run))


class _Task(_Delegation):
    def work(self, place: Place) -> Steps[ToolResult | None]:
        args, parent = place.call["args"], cast(AgentSupervisor, place.scope.supervisor).handle
        team, name = parent.ledger["team"], args.get("agent")
        if isinstance(name, str) and name not in team:
            return ToolResult(f'agent "{name}" not in this agent\'s team ({", ".join(team)})', True)
        refusal = _missing_text("task", args, "agent", "prompt")
        return refusal or (yield from self._delegate(place, parent, args["agent"]))


class _AsTool(_Delegation):
    def __init__(self, runtime: AgentRuntime, name: str, run_alone: _RunAlone) -> None:
        super().__init__(runtime.registry)
        self._runtime, self._name, self._run_alone = runtime, name, run_alone

    def __call__(self, args: JSONObject, ctx: ToolContext) -> ToolResult:
        refusal = _missing_text(self._name, args, "prompt")
        context = (ctx or ToolContext()).context
        return refusal or _as_result(self._name, self._run_alone(args["prompt"], context))

    def work(self, place: Place) -> Steps[ToolResult | None]:
        runtime, scope = self._runtime, place.scope
        if isinstance(scope.supervisor, AgentSupervisor):  # another agent, whose budget it shares
            parent = scope.supervisor.handle
        else:
            parent = Tree(runtime.clock, runtime.max_concurrent_turns, scope.deadline.cancel).root
        refusal = _missing_text(self._name, place.call["args"], "prompt")
        return refusal or (yield from self._delegate(place, parent, self._name))


def _text_schema(*names: str) -> JSONObject:
    properties = {name: {"type": "string"} for name in names}
    return {"type": "object", "properties": properties, "required": list(names)}


def _missing_text(tool: str, args: JSONObject, *names: str) -> ToolResult | None:
    for name in names:
        if not isinstance(args.get(name), str):
            return ToolResult(f"Invalid arguments for {tool}: {name} must be a string", True)
    return None


def _as_result(name: str, result: TaskResult, account: str = "") -> ToolResult:
    """A child that did not reach its answer never hides what it did (AGENT-14)."""
    is_done = result.status == "done"
    output = result.text if is_done else f"[{result.status}] {result.text}{account}"
    metadata = {"agent": name, "turns": result.turns, "totalTokens": result.total_tokens}
    return ToolResult(output, result.is_error, metadata)
