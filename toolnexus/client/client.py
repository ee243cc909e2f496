"""The public face of the loop. Each method checks its arguments, and begins a lifecycle."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from ..base.checks import check_blocking
from ..base.clock import Clock, Deadline
from ..base.errors import ResumeError, UsageError
from ..base.lazy import on_first_use
from ..base.types import Answer, JSONObject, Message, OutputT, Prompt, Request, RunResult
from ..durable.keeper import Keeper
from ..durable.lifecycle import Lifecycle
from ..loop.scope import Scope, Steps, drain
from ..models.options import RepairMemory, open_model
from ..tools.toolkit import Toolkit
from .arguments import IfPending, read_answers, read_start
from .metrics import Totals
from .options import Options

if TYPE_CHECKING:
    from typing_extensions import TypeForm, Unpack

    from ..base.events import StreamEvent
    from ..stores.conversations import ConversationStore
    from ..stores.runs import RunStore
    from ..tools.tiers import ToolTierPlan
    from .conversation import Conversation
    from .keywords import ClientOptions
    from .translate import TranslateResult


class _Family:
    """What a client shares with those made from it by `with_options`."""

    def __init__(self, clock: Clock) -> None:
        self.totals = Totals()
        self.repairs: RepairMemory = {}
        self._clock = clock

    @on_first_use
    def default_store(self) -> ConversationStore:
        from ..stores.conversations import InMemoryConversationStore

        return InMemoryConversationStore()

    @on_first_use
    def default_runs(self) -> RunStore:
        from ..stores.memory import MemoryRunStore

        return MemoryRunStore(clock=self._clock)


class Client(Options):
    """A model and the loop around it. `create_client` is another name for this class.

    One client serves many threads, and survives a fork. It cannot be changed: `with_options` makes
    another. Each option is a keyword, and can be read back as an attribute.

    Args:
        model: The model's name. Required.
        base_url: The endpoint, such as "https://api.openai.com/v1". Required unless there is a
            `generate` or `generate_stream`.
        style: The endpoint's API: "openai" (chat completions), "anthropic" or "responses".
        api_key: The key, or a function that is called for each request. By default, the variable
            of the vendor that `base_url` belongs to.
        api_key_env: The name of the environment variable that holds the key.
        headers: More headers for each request. A value may be a function too.
        http_transport: What sends the requests. By default, the standard library.
        generate: A model in this process: a function from a request to its answer.
        generate_stream: The same, with a second parameter, `emit`, for events.
        request_params: More keys for each request's body, such as `temperature`.
        body_transform: Gets each request's body last of all, and may return another.
        prompt_cache: True, or `PromptCacheOptions`: ask the provider to cache each request's start.
        retries: How often a model call is made again after a failure that may pass.
        retry_base_ms: The wait before the first retry. It doubles each time.
        retryable_statuses: More HTTP statuses to retry.
        on_error: Is told of each failed attempt, and may return "retry" or "fail".
        fallback_models: Models to try in turn when this one stays overloaded.
        read_timeout_ms: How long the endpoint may be silent.
        max_reply_bytes: The largest reply that is read.
        max_event_bytes: The largest single event of a stream.
        max_json_depth: The deepest nesting in a reply, or in a call's arguments.
        max_part_bytes: The largest image, file or audio clip that is sent.
        on_unsupported_part: "error" or "text": what becomes of a part that the style cannot send.
            By default, a prompt's part is an error and a tool's is replaced by a note.
        system_prompt: The system prompt. The toolkit's list of skills follows it.
        max_turns: The most model calls in one run, its resumes included.
        max_total_tokens: Once a run has used this many, it ends as "incomplete" where it would
            have asked the model again. Cached and reasoning tokens count.
        tool_tiers: A `ToolTierOptions`: send only some definitions, and let the model search.
        max_tool_concurrency: The most calls that overlap.
        stop_recovery: Ask again after broken arguments, or an answer that is cut or empty.
        compact_on_overflow: Like the hook `before_llm`, but called only when the provider says that
            the transcript is too long. If it returns fewer messages, those are sent.
        timeout_ms: The time allowed to each `run` or `resume`. A running tool is never stopped.
        hooks: A dict of functions, or an object with methods, as `Hooks` describes.
        wait_for: Answers each `Request` while the run waits. Without it, the run halts.
        wait_for_ctx: Used in its place, and given the run's `cancel` event before the request.
        on_metric: Gets a `MetricEvent` for each run, model call and attempt at a tool.
        observers: Each `Observer` is told when each of those begins and ends, as tracing needs.
        store: Where conversations are kept. By default in `runs`, if that is a SQL store, and
            otherwise in memory.
        runs: Where runs are recorded, from their first call that has an effect. By default they
            are kept in memory, from a halt on, and so no other process can resume one.
        clock: Time and chance, for a test to replace.

    Raises:
        UsageError: An option is unknown or wrong. The message names the fix.
    """

    _family: _Family
    _given: dict[str, Any]
    _scope: Scope

    def _set_up(self) -> None:
        own = vars(self)
        for name in ("hooks", "headers", "request_params"):
            if isinstance(own.get(name), dict):  # or changing it in place would be ignored too
                from .frozen import FrozenDict

                own[name] = self._given[name] = FrozenDict(own[name])
        own["observers"] = self._given["observers"] = tuple(self.observers)
        if "_family" not in own:
            own["_family"] = _Family(self.clock)
        for name in ("runs", "store"):
            if own.get(name) is None:
                own.pop(name, None)  # so that the default is made when it is first needed
        own["_scope"] = Scope(
            model=open_model(self, self._family.repairs),
            model_name=self.model,
            system_prompt=self.system_prompt,
            max_turns=self.max_turns,
            max_total_tokens=self.max_total_tokens,
            max_tool_concurrency=self.max_tool_concurrency,
            stop_recovery=self.stop_recovery,
            wait_for=self.wait_for,
            metrics=(self._family.totals,),
            observers=own["observers"],
            clock=self.clock,
            deadline=Deadline(),
            whole_answers={},
        )
        if self.on_metric is not None:
            from .metric_events import MetricReporter

            metrics = self._family.totals, MetricReporter(self.on_metric)
            own["_scope"] = self._scope._replace(metrics=metrics)
        if self.hooks is not None or self.compact_on_overflow is not None:
            from ..loop.hooks import check_hooks

            hooks = check_hooks(self.hooks, self.clock)
            compact = check_hooks({"before_llm": self.compact_on_overflow}).before_llm
            own["_scope"] = self._scope._replace(hooks=hooks, compact_on_overflow=compact)

    def with_options(self, **changes: Unpack[ClientOptions]) -> Client:
        """Make a client like this one, but for some options. It is cheap enough for each request.

        Args:
            **changes: Any options of `Client`. Each replaces the old value whole.

        Returns:
            A client that shares this one's connections, stores and metrics.

        Raises:
            UsageError: An option is unknown or wrong.
        """
        options = {**self._given, **changes}
        if options.get("base_url") and options.get("http_transport") is None:
            options["http_transport"] = getattr(self._scope.model, "transport", None)
        client = object.__new__(type(self))
        vars(client)["_family"] = self._family
        Client.__init__(client, **options)
        return client

    @on_first_use
    def runs(self) -> RunStore:
        """Where runs are recorded."""
        return self._family.default_runs

    @on_first_use
    def store(self) -> ConversationStore:
        """Where conversations are kept."""
        beside_runs = getattr(self.runs, "conversations", None)
        return self._family.default_store if beside_runs is None else beside_runs

    @property
    def conversation_store(self) -> ConversationStore:
        """`store`, under the name that the other ports give it."""
        return self.store

    def run(
        self,
        prompt: Prompt,
        toolkit: Toolkit | None = None,
        history: list[Message] | None = None,
        cancel: threading.Event | None = None,
        *,
        run_id: str | None = None,
        context: JSONObject | None = None,
        output: TypeForm[OutputT] | None = None,
    ) -> RunResult[OutputT]:
        """Run until the model answers, a limit is reached, or a request has nobody to answer it.

        Args:
            prompt: Text, or a list of content parts.
            toolkit: The tools that the model may call.
            history: The `messages` of an earlier result, to go on from.
            cancel: Once set, it ends the run before its next tool or model call.
            run_id: An id of your own, which makes the start safe to repeat, as a task that may be
                delivered twice needs. A second start returns the stored result, or takes over a
                run that stalled.
            context: JSON that belongs to the run, such as its user. It is stored with the run,
                and reaches tools and hooks, but never the model.
            output: The type of the answer: any that a tool's hint may be. An answer that does not
                fit goes back to the model, and a run is "done" only with one that does.

        Returns:
            The result. If its status is "pending", answer its `pendings` through `resume`.

        Raises:
            ProviderError: The model could not be reached, or refused the request.
            RunTimeout: The run passed `timeout_ms`.
            RunCancelled: `cancel` was set.
            StoreError: A store failed.
            RunBusy: Another worker holds the run with this `run_id`.
            UsageError: An argument is wrong, or `run_id` was used with another prompt.

            Each has the run so far as `.result`. An exception from a hook or `wait_for` passes
            through as it is.
        """
        life = self._lifecycle(toolkit, cancel, output)
        start = read_start(life.scope, prompt, history, None, run_id, context)
        return drain(life.live(life.start, start))

    def stream(
        self,
        prompt: Prompt,
        toolkit: Toolkit | None = None,
        *,
        id: str | None = None,
        history: list[Message] | None = None,
        cancel: threading.Event | None = None,
        run_id: str | None = None,
        context: JSONObject | None = None,
        if_pending: IfPending = "close",
        begin_now: bool = False,
        output: TypeForm[OutputT] | None = None,
    ) -> Generator[StreamEvent[OutputT], None, None]:
        """`run`, or `ask` when given an `id`, as events.

        Args:
            prompt, toolkit, history, cancel, run_id, context, output: As for `run`.
            id, if_pending: As for `ask`. Pass `id` or `history`, not both.
            begin_now: Take the conversation and the run before returning, and raise here if they
                are refused. A view can then still choose its status code.

        Returns:
            A generator whose last event is "done", with the result. Unless `begin_now`, nothing
            happens until the first is read. Closing it ends the run.

        Raises:
            ToolnexusError: As from `run` and `ask`, while it is being read.
        """
        from .streaming import events_of

        if id is not None and history is not None:
            raise UsageError("pass id= or history=, not both: the id names a stored history")
        life = self._lifecycle(toolkit, cancel, output, streaming=True)
        start = read_start(life.scope, prompt, history, id, run_id, context, if_pending)
        return events_of(life.live(life.start, start), begin_now)

    def ask(
        self,
        prompt: Prompt,
        toolkit: Toolkit | None = None,
        *,
        id: str | None = None,
        on_text: Callable[[str], object] | None = None,
        cancel: threading.Event | None = None,
        run_id: str | None = None,
        context: JSONObject | None = None,
        if_pending: IfPending = "close",
        output: TypeForm[OutputT] | None = None,
    ) -> RunResult[OutputT]:
        """`run`, going on from a stored conversation and saving to it.

        Asks on one conversation take turns.

        Args:
            prompt, toolkit, cancel, run_id, context, output: As for `run`.
            id: The conversation's id. Without one, nothing is read or saved.
            on_text: Gets each piece of the model's text as it arrives.
            if_pending: What to do if the conversation has open requests: "close" them, so that
                their calls never run, or "refuse" this prompt.

        Returns:
            The result, as from `run`.

        Raises:
            ConversationPending: It has open requests, and `if_pending` is "refuse".
            RunBusy: A run of the conversation is being resumed, or it stayed in use too long.
            ToolnexusError: As from `run`. What had happened by then is saved.
        """
        life = self._lifecycle(toolkit, cancel, output, streaming=on_text is not None)
        start = read_start(life.scope, prompt, None, id, run_id, context, if_pending)
        if on_text is None:
            return drain(life.live(life.start, start))
        from .streaming import read_text

        check_blocking(on_text, "on_text")
        return read_text(life.live(life.start, start), on_text)

    def conversation(
        self, toolkit: Toolkit | None = None, cancel: threading.Event | None = None
    ) -> Conversation:
        """Make an object that carries the transcript from one `send` to the next.

        Args:
            toolkit, cancel: As for `run`, for each `send`.

        Returns:
            A `Conversation` with no messages yet.
        """
        from .conversation import Conversation

        return Conversation(self, toolkit, cancel)

    def resume(
        self,
        answers: Answer | Sequence[Answer],
        toolkit: Toolkit | None,
        run_id: str | None = None,
        *,
        cancel: threading.Event | None = None,
        output: TypeForm[OutputT] | None = None,
    ) -> RunResult[OutputT]:
        """Answer open requests of one halted run, and go on with it. An answer is used once.

        Args:
            answers: One answer, or a list for any of the run's `pendings`. An empty list, with
                `run_id`, declines the requests that have expired, or takes over a run whose
                worker failed or died.
            toolkit: It must have the tools of the run's unfinished calls.
            run_id: Needed only with no answers, or if several runs share a request's id.
            cancel: As for `run`.
            output: As for `run`. A run that was started with a type needs it here too.

        Returns:
            The result of the whole run, which may have halted again.

        Raises:
            UnknownRequest: No stored run has the request.
            AlreadyAnswered: The request is no longer open. `.result` is where its run got to.
            RunBusy: Another worker holds the run. Try again.
            ResumeError: The answer or the toolkit does not fit the run.

            None of those four uses an answer up. After any other error, as from `run`, give the
            same answer again to go on.
        """
        return drain(self._resume(self._lifecycle(toolkit, cancel, output), answers, run_id))

    def resume_stream(
        self,
        answers: Answer | Sequence[Answer],
        toolkit: Toolkit | None,
        run_id: str | None = None,
        *,
        cancel: threading.Event | None = None,
        begin_now: bool = False,
        output: TypeForm[OutputT] | None = None,
    ) -> Generator[StreamEvent[OutputT], None, None]:
        """`resume`, as events.

        Args:
            answers, toolkit, run_id, cancel, output: As for `resume`.
            begin_now: Record the answers before returning, and raise here if they are refused. A
                view can then still send 404 or 409. By default, that waits for the first read.

        Returns:
            A generator, as from `stream`.

        Raises:
            ToolnexusError: As from `resume`, while it is being read.
        """
        from .streaming import events_of

        life = self._lifecycle(toolkit, cancel, output, streaming=True)
        return events_of(self._resume(life, answers, run_id), begin_now)

    def run_with_answer(
        self,
        toolkit: Toolkit | None,
        history: list[Message],
        pending: Request | JSONObject,
        answer: Answer | JSONObject,
        *,
        cancel: threading.Event | None = None,
    ) -> RunResult:
        """Go on from the halt of any port. The run store remembers it, so it is finished once.

        Args:
            toolkit, cancel: As for `resume`.
            history: The halt's `messages`. It is trusted, so keep it on the server.
            pending: The halt's request, or its wire form.
            answer: The answer, or its wire form. Its `data["output"]` or `data["results"]`, if it
                has either, stands in for running the tool.

        Returns:
            The result, as from `resume`.

        Raises:
            ToolnexusError: As from `resume`.
        """
        from .handoff import finish_halt

        return finish_halt(self._lifecycle(toolkit, cancel), history, None, pending, answer)

    def ask_with_answer(
        self,
        toolkit: Toolkit | None,
        id: str,
        pending: Request | JSONObject,
        answer: Answer | JSONObject,
        *,
        cancel: threading.Event | None = None,
    ) -> RunResult:
        """`run_with_answer`, for a halt that is saved in a conversation.

        Args:
            toolkit, pending, answer, cancel: As for `run_with_answer`.
            id: The conversation's id. The result is saved there.

        Returns:
            The result, as from `resume`.

        Raises:
            ToolnexusError: As from `resume`.
        """
        from .handoff import finish_halt

        if not id:
            raise ResumeError("toolnexus: AskWithAnswer needs a conversation id")
        life = self._lifecycle(toolkit, cancel)
        return finish_halt(life, self.store.get(id), id, pending, answer)

    def translate(
        self,
        messages: list[Message],
        *,
        tools: list[JSONObject] | None = None,
        toolkit: Toolkit | None = None,
        tool_choice: object = None,
        system: str | None = None,
        max_tokens: int = 0,
        cancel: threading.Event | None = None,
    ) -> TranslateResult:
        """Make one model call in OpenAI's chat shapes, whatever the client's style. No tool runs.

        Args:
            messages: The transcript, in OpenAI's chat shape.
            tools: Tool definitions, in that shape.
            toolkit: More tools to declare, ahead of those.
            tool_choice: As OpenAI spells it.
            system: The system prompt, in place of the client's.
            max_tokens: The limit on the reply, or 0 for the default.
            cancel: As for `run`.

        Returns:
            The model's text and calls.

        Raises:
            ToolnexusError: As from `run`.
        """
        from .translate import translate

        scope = self._lifecycle(toolkit, cancel).scope._replace(toolkit=toolkit)  # with no tiers
        return translate(scope, messages, tools or [], tool_choice, system, max_tokens)

    def forget(self, conversation_id: str) -> None:
        """Erase a conversation, and every run of it. Its open requests become unknown.

        Args:
            conversation_id: The conversation's id. An unknown one is not an error.

        Raises:
            RunBusy: One of its runs is being resumed. Nothing was erased.
            StoreError: A store failed, or has no way to erase.
        """
        self._lifecycle(None, None).forget(conversation_id)

    def tool_tier_plan(self, toolkit: Toolkit) -> ToolTierPlan | None:
        """Which of the `toolkit`'s tools are in which tier, or None without `tool_tiers`.

        Raises:
            UsageError: A tool has a name that the tiers need for their own.
        """
        from ..tools.tiers import plan_for

        return plan_for(toolkit, self.tool_tiers)[0] if self.tool_tiers else None

    def reset_tool_tiers(self, toolkit: Toolkit) -> None:
        """Have the `toolkit`'s next run make a new plan. That breaks the provider's cache."""
        from ..tools.tiers import reset

        if self.tool_tiers:
            reset(toolkit, self.tool_tiers)

    def metrics(self) -> str:
        """The totals of this client's metric events in this process, as Prometheus text."""
        from .prometheus import render

        return render(self._family.totals.copy())

    def _lifecycle(
        self,
        toolkit: Toolkit | None,
        cancel: threading.Event | None,
        output: object = None,
        streaming: bool = False,
    ) -> Lifecycle:
        if toolkit is not None and not isinstance(toolkit, Toolkit):
            raise UsageError("toolkit must be a Toolkit: use create_toolkit(extra_tools=[...])")
        if cancel is not None and not callable(getattr(cancel, "is_set", None)):
            raise UsageError(f"cancel must be a threading.Event, not {type(cancel).__name__}")
        if cancel is not None:
            check_blocking(getattr(cancel, "wait", None), "cancel.wait (use a threading.Event)")
        if toolkit and self.tool_tiers:
            from ..tools.tiers import TieredToolkit

            toolkit = TieredToolkit(toolkit, self.tool_tiers)
        deadline = Deadline(self.timeout_ms, cancel, self.clock)
        scope = self._scope._replace(
            deadline=deadline, whole_answers={}, toolkit=toolkit, streaming=streaming
        )
        if self.wait_for_ctx is not None:
            scope = scope._replace(wait_for=partial(self.wait_for_ctx, cancel or threading.Event()))
        if output is not None:
            from ..loop.output import Output

            scope = scope._replace(output=Output(output))
        runs = vars(self).get("runs")
        is_default = runs is None or runs is vars(self._family).get("default_runs")
        return Lifecycle(scope, Keeper(lambda: self.runs, lambda: self.store, not is_default))

    def _resume(self, life: Lifecycle, answers: object, run_id: str | None) -> Steps[RunResult]:
        return life.live(life.resume, read_answers(answers, run_id), run_id)


create_client = Client
