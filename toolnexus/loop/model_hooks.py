"""The hooks around a model call: `before_llm`, `after_llm`, `after_round` and the compactor."""

from __future__ import annotations

from functools import partial

from ..base.errors import UsageError
from ..base.jsontext import copy_json
from ..base.types import JSONObject, Message, Reply
from ..run import transcript
from ..run.record import Run
from .hooks import run_payload
from .loans import Loan
from .scope import Scope, Steps


class ModelHooks:
    """Fires those hooks for one run, and takes what they have changed into its record."""

    def __init__(self, run: Run, scope: Scope) -> None:
        self._run, self._scope = run, scope
        self._lent_messages, self._lent_tools = Loan(), Loan()

    def before_llm(self, turn: int) -> Steps[str]:
        """Let the hook change the messages and tools for good, and give this turn's model."""
        run, scope, hook = self._run, self._scope, self._scope.hooks.before_llm
        if not hook:
            return scope.model_name
        lent: JSONObject = {
            "messages": self._lent_messages.lend(run["messages"], run["revision"]),
            "tools": self._lent_tools.lend(run["tools"], run["revision"]),
            "model": scope.model_name,
        }
        fire = partial(hook, {**lent, **run_payload(run, scope, turn)})
        # It may be as slow as the model, and often calls one itself, to summarize.
        lent.update((yield from scope.threads.do(fire)) if scope.threads else fire())
        messages, tools = lent["messages"], lent["tools"]
        if self._lent_messages.is_changed(messages) or self._lent_tools.is_changed(tools):
            transcript.rewrite(run, messages, tools, scope.model.dialect)
        scope.deadline.check()
        return str(lent["model"] or scope.model_name)

    def after_llm(self, reply: Reply, turn: int) -> None:
        """Show the hook a copy of the provider's payload."""
        run, scope = self._run, self._scope
        if hook := scope.hooks.after_llm:
            response = copy_json(reply.raw or {"streamed": True, "usage": run["usage"]})
            hook({"response": response, "model": reply.model, **run_payload(run, scope, turn)})

    def after_round(self, final: bool) -> bool:
        """Fire the hook, and say whether it gave the model more to read (HOOK-13, HOOK-14)."""
        run, scope, dialect = self._run, self._scope, self._scope.model.dialect
        if not scope.hooks.after_round:
            return False
        messages = self._lent_messages.lend(run["messages"], run["revision"])
        payload = {"final": final, "text": run["text"], "messages": messages.copy()}
        texts = scope.hooks.after_round({**payload, **run_payload(run, scope)}).get("inject", [])
        if not all(isinstance(text, str) for text in texts):
            raise UsageError("'inject' from hook after_round must be a list of str")
        if self._lent_messages.is_changed(messages):
            transcript.rewrite(run, messages, run["tools"], dialect)
        transcript.add_user_texts(run, [text for text in texts if text], dialect)
        return any(texts)

    def compact(self, model: str) -> list[Message] | None:
        """Take the hook's messages if they are fewer, and give the new transcript (COMPACT-11)."""
        run, hook = self._run, self._scope.compact_on_overflow
        assert hook
        lent = copy_json({"messages": run["messages"], "tools": run["tools"]})
        messages = hook({**lent, "model": model, "turn": run["turns"] - 1}).get("messages")
        if not messages or len(messages) >= len(run["messages"]):
            return None
        transcript.rewrite(run, messages, run["tools"], self._scope.model.dialect)
        return run["messages"]
