"""An agent and its team as one value: run it once, or hand it to a client as a tool."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import TYPE_CHECKING, NoReturn

from .. import Toolkit
from ..base.checks import check_kind, check_names
from ..base.errors import UsageError
from ..base.signatures import passes_options_to
from ..base.types import Answer, JSONObject, Tool, WaitFor
from .checks import Completion, Guardrail
from .fixed import fixed_options
from .handle import Handle
from .runtime import AgentRuntime
from .tasks import agent_tool
from .values import AgentDef, Budget, SpawnError, TaskResult

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..base.events import HooksOption, MetricEvent
    from .keywords import RuntimeOptions

_passes_runtime_options = passes_options_to(AgentRuntime, omit=["registry"])


@fixed_options(kept=("name",), free=("team",))
class Agent:
    """A system prompt, some tools and a team. `agent` is another name for this class.

    Args:
        name: Letters, digits, "_" and "-".
        does: What it is for, as its parent's model reads it.
        uses: Its tools, as a list or a toolkit.
        soul: Its system prompt.
        team: The agents to which it may hand tasks.
        model: Its model's name. By default, the runtime's or the calling client's.
        budget: Its limits, most of which bind its team too.
        wait_for: Answers its requests, and those of its team that have none of their own.
        on_spawn: Is given each new `Handle` of this agent.
        on_close: Is given each of its handles that closes, and the reason.
        hooks: As for a client. They see its own calls, not its team's.
        on_metric: The same, for metric events.
        guardrails: Each is given what `before_tool` is, ahead of that hook. The first to return a
            text other than "" or "allow" denies the call, and the model reads that text.
        completion: Judges its answer, and sends it back to work if that does not pass.

    Raises:
        UsageError: An option is unknown or wrong.
    """

    def __init__(
        self,
        name: str,
        *,
        does: str,
        uses: Toolkit | Sequence[Tool] | Mapping[str, Sequence[Tool]] | None = None,
        soul: str | None = None,
        team: Sequence[Agent] | None = None,
        model: str | None = None,
        budget: Budget | None = None,
        wait_for: WaitFor | None = None,
        on_spawn: Callable[[Handle], object] | None = None,
        on_close: Callable[[Handle, str], object] | None = None,
        hooks: HooksOption | None = None,
        on_metric: Callable[[MetricEvent], object] | None = None,
        guardrails: Sequence[Guardrail] | None = None,
        completion: Completion | None = None,
        **unknown: NoReturn,
    ) -> None:
        check_names(unknown, ["does", *(Agent.__init__.__kwdefaults__ or ())], "option")
        if isinstance(uses, Mapping):
            check_names(uses, ["tools"], "key of uses")
            uses = uses.get("tools")
        if isinstance(uses, Toolkit):
            soul = "\n\n".join(filter(None, (soul, uses.skills_prompt())))
            uses = uses.tools()
        self.name = name
        check_kind(
            team or (), Sequence, f"the team of {name!r} must be a list of agent(...) values"
        )
        self.team = list(team or ())
        for member in self.team:
            check_kind(member, Agent, f"the team of {name!r} must hold only agent(...) values")
        self._definition = AgentDef(
            name,
            does,
            soul or "",
            model or "inherit",
            budget=budget,
            tools=uses,
            wait_for=wait_for,
            on_spawn=on_spawn,
            on_close=on_close,
            hooks=hooks,
            on_metric=on_metric,
            guardrails=guardrails,
            completion=completion,
        )

    def registry(self) -> dict[str, AgentDef]:
        """List this agent and every one that it can reach, for an `AgentRuntime`.

        Returns:
            Their definitions, by name.

        Raises:
            UsageError: Two of them have the same name.
        """
        found: dict[str, Agent] = {}
        queue = [self]
        for each in queue:
            if each.name not in found:
                found[each.name] = each
                queue += each.team
            elif found[each.name] is not each:
                raise UsageError(f"two agents are named {each.name!r}; rename one")
        return {
            name: replace(each._definition, task_targets=[member.name for member in each.team])
            for name, each in found.items()
        }

    @_passes_runtime_options
    def run(
        self,
        prompt: str,
        *,
        run_id: str | None = None,
        context: JSONObject | None = None,
        **options: Unpack[RuntimeOptions],
    ) -> TaskResult:
        """Take one turn, on the caller's thread.

        Args:
            prompt: What the agent is asked.
            run_id, context: As for `Client.run`.
            **options: Those of `AgentRuntime`. One of `llm` and `in_process` is required.

        Returns:
            The result. A failure is a result too, with the status "error".

        Raises:
            UsageError: An option is unknown or wrong.
        """
        runtime = self._runtime(options)
        handle = runtime.spawn(runtime.root, self.name)
        assert not isinstance(handle, SpawnError)  # a new root refuses nothing
        return _wind_up(runtime, runtime.run_turn(handle, prompt, run_id=run_id, context=context))

    @_passes_runtime_options
    def resume(
        self,
        answers: Answer | Sequence[Answer],
        run_id: str | None = None,
        **options: Unpack[RuntimeOptions],
    ) -> TaskResult:
        """Go on with a halted `run`, in any process that has the same `runs=`.

        Args:
            answers, run_id: As for `Client.resume`.
            **options: As for `run`.

        Returns:
            The result, as from `run`.

        Raises:
            ResumeError: As from `Client.resume`, or if an agent on the way has changed its team.
        """
        runtime = self._runtime(options)
        return _wind_up(runtime, runtime.resume(answers, run_id))

    @_passes_runtime_options
    def as_tool(self, **options: Unpack[RuntimeOptions]) -> Tool:
        """Make a tool that runs this agent, for a client's toolkit.

        Args:
            **options: As for `run`. With no model among them, the agent uses the client's.

        Returns:
            A tool of the agent's name that takes a `prompt`. The agent's requests reach the
            client's host, and its run is stored inside the client's.

        Raises:
            UsageError: An option is unknown or wrong.
        """
        return agent_tool(
            self._runtime(options),
            self.name,
            lambda prompt, context: self.run(prompt, context=context, **options),
        )

    def _runtime(self, options: RuntimeOptions) -> AgentRuntime:
        check_names(options, signature(AgentRuntime).parameters.keys() - {"registry"}, "option")
        return AgentRuntime(registry=self.registry(), **options)


def _wind_up(runtime: AgentRuntime, result: TaskResult) -> TaskResult:
    if result.status != "pending":
        runtime.close(runtime.root)
    result.runtime = runtime
    return result


agent = Agent
