"""One model call, with the span around it."""

from __future__ import annotations

from functools import partial
from typing import Callable, cast

from ..base.adapters import REFUSED_HISTORY
from ..base.errors import ProviderError
from ..base.types import JSONObject, JSONSchema, Reply, add_usage
from ..run.record import Run
from .scope import Scope, Steps, drain


class ModelCaller:
    """Makes the model calls of one run. `params` are more keys for each request's body."""

    def __init__(self, run: Run, scope: Scope, params: JSONObject | None = None) -> None:
        self._run, self._scope = run, scope
        self._exchange = scope.model.exchange(
            scope.deadline, scope.streaming, params, scope.verbatim
        )
        self._revision = run["revision"]  # as of the last request
        self._prompt = run["messages"][-1:]
        self._was_filtered = REFUSED_HISTORY in run["messages"]
        # These two are kept until a hook changes the transcript or the tools.
        self._shown: dict[str, object] = {}
        self._schemas: dict[str, JSONSchema] = {}
        self._hooks, hooks = None, scope.hooks
        if hooks.before_llm or hooks.after_llm or hooks.after_round or scope.compact_on_overflow:
            from .model_hooks import ModelHooks

            self._hooks = ModelHooks(run, scope)

    def ask(self) -> Steps[Reply]:
        """Take one turn, and count it and its tokens. The reply is not added to the transcript."""
        run, scope, turn = self._run, self._scope, self._run["turns"]
        scope.deadline.check()
        run["turns"] += 1
        model = (yield from self._hooks.before_llm(turn)) if self._hooks else scope.model_name
        run["model"] = model
        with scope.open_span("llm", {"model": model, "run": run}) as span:
            if scope.threads:
                reply = yield from scope.threads.do(lambda: drain(self._send(model)))
            else:
                reply = yield from self._send(model)
            span.facts["reply"] = reply
            run["model"], run["finish_reason"] = reply.model, reply.finish_reason
            add_usage(run["usage"], reply.usage)
            scope.supervisor.charge(reply)
        if self._hooks:
            self._hooks.after_llm(reply, turn)
        return reply

    def end_round(self, final: bool) -> bool:
        """Fire `after_round`, and say whether it gave the model more to read."""
        return self._hooks is not None and self._hooks.after_round(final)

    def schemas_for(self, reply: Reply) -> dict[str, JSONSchema]:
        """By name, the schema of each tool that has been called and exists.

        A tool that the model was not shown does not exist, even if the toolkit has it (HOOK-4).
        """
        toolkit = self._scope.toolkit
        for call in reply.calls:
            if call.name not in self._schemas and toolkit and (tool := toolkit.get(call.name)):
                self._shown = self._shown or self._scope.model.dialect.declared(self._run["tools"])
                if toolkit.offers(call.name, self._shown, self._run["tools"]):
                    self._schemas[call.name] = toolkit.schema_of(tool)
        return self._schemas

    def _send(self, model: str) -> Steps[Reply]:
        run, scope = self._run, self._scope
        edited, self._revision = self._revision != run["revision"], run["revision"]
        if edited:
            self._shown, self._schemas = {}, {}
        hooks = self._hooks
        compact = partial(hooks.compact, model) if hooks and scope.compact_on_overflow else None
        if scope.output:
            may_call = bool(run["tools"]) and not scope.output.was_corrected(run)
            self._exchange.expect(scope.output.schema, may_call)
        with scope.supervisor.model_call(scope.deadline):
            ask = cast("Callable[..., Steps[Reply]]", partial(self._exchange.ask, model))
            if self._was_filtered:
                from .filters import without_refused_history

                ask = without_refused_history(ask)
            try:
                reply = yield from ask(
                    run["system"], run["messages"], run["tools"], edited, compact
                )
                if reply.finish_reason != "content_filter":
                    return reply
                refusal: Reply | ProviderError = reply
            except ProviderError as error:
                if not error.is_filtered:
                    raise
                refusal = error
            from .filters import after_refusal

            self._was_filtered = True
            return (yield from after_refusal(refusal, run, scope, self._prompt, ask))
