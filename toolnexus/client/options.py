"""Every client option, listed once, and checked where it is passed."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Callable

from ..base.checks import check_blocking, check_kind, check_names, check_number
from ..base.clock import REAL_CLOCK, Clock
from ..base.errors import UsageError
from ..base.keywords import keyword_options
from ..base.spans import Observer
from ..base.types import Answer, Request, WaitFor
from ..models.options import ModelOptions

if TYPE_CHECKING:
    from ..base.events import BeforeLLM, BeforeLLMOverride, HooksOption, MetricEvent
    from ..stores.conversations import ConversationStore
    from ..stores.runs import RunStore
    from ..tools.tiers import ToolTierOptions


@keyword_options
class Options(ModelOptions):
    """The docstring of `Client` describes each one."""

    system_prompt: str | None = None
    max_turns: int = 10
    max_total_tokens: int | None = None
    tool_tiers: ToolTierOptions | None = None
    max_tool_concurrency: int = 10
    stop_recovery: bool = False
    compact_on_overflow: Callable[[BeforeLLM], BeforeLLMOverride | None] | None = None
    timeout_ms: float | None = None
    hooks: HooksOption | None = None
    wait_for: WaitFor | None = None
    wait_for_ctx: Callable[[threading.Event, Request], Answer | None] | None = None
    on_metric: Callable[[MetricEvent], object] | None = None
    observers: Sequence[Observer] = ()
    store: ConversationStore | None = None
    runs: RunStore | None = None
    clock: Clock = REAL_CLOCK

    if not TYPE_CHECKING:  # which is shown a parameter for each option, as `inspect` is

        def __init__(self, **options):
            check_names(options, Options.__signature__.parameters, "option")
            vars(self).update(options, _given=options)
            self._check(options)
            self._set_up()

        def __setattr__(self, name, value):
            self._refuse_change(name)
            vars(self)[name] = value

        def __delattr__(self, name):
            self._refuse_change(name)
            super().__delattr__(name)

    def _refuse_change(self, name: str) -> None:
        # An option is read once, so a guard assigned later would be silently ignored.
        if not callable(getattr(type(self), name, None)):  # a test may still patch a method
            raise AttributeError(f"a client cannot be changed; use client.with_options({name}=...)")

    def _set_up(self) -> None:
        """Make whatever follows from the options, once they have been checked."""

    def _check(self, given: Mapping[str, object]) -> None:
        if not given.get("model") or not isinstance(self.model, str):
            raise UsageError("model must name a model, as in model='gpt-4o-mini'")
        check_names([self.style], ("openai", "anthropic", "responses"), "style")
        if self.on_unsupported_part is not None:
            check_names([self.on_unsupported_part], ("error", "text"), "on_unsupported_part")
        for name, value in given.items():
            if value is not getattr(Options, name, None):
                check_option(name, value)


_FUNCTIONS = {"generate", "generate_stream", "body_transform", "compact_on_overflow"}
_FUNCTIONS |= {"wait_for", "wait_for_ctx", "on_metric", "on_error"}
_MAY_BE_ZERO = ("max_turns", "retries", "retry_base_ms")
_METHODS = {"store": ("get", "save"), "runs": ("load", "append"), "http_transport": ("request",)}
_KINDS: dict[str, type] = {
    "base_url": str,
    "api_key": str,
    "api_key_env": str,
    "system_prompt": str,
    "headers": Mapping,
    "request_params": Mapping,
    "stop_recovery": bool,
    "clock": Clock,
}
_LISTS_OF = {"retryable_statuses": int, "fallback_models": str, "observers": Observer}


def check_option(name: str, value: object) -> None:
    """Raise a `UsageError` if the value cannot serve as that option."""
    if name in _FUNCTIONS or (name == "api_key" and callable(value)):
        check_blocking(value, name)
    elif name == "retries" or name.startswith("max_") or name.endswith("_ms"):
        check_number(value, name, 0 if name in _MAY_BE_ZERO else 1, whole=not name.endswith("_ms"))
    elif name == "http_transport" and hasattr(value, "mount"):
        raise UsageError("wrap the session: http_transport=RequestsTransport(session)")
    elif name == "tool_tiers":
        from ..tools.tiers import ToolTierOptions

        if not isinstance(value, ToolTierOptions):
            raise UsageError("tool_tiers must be a ToolTierOptions(core=[...])")
    elif name in _METHODS:
        for method in _METHODS[name]:
            if not hasattr(value, method):
                raise UsageError(f"{name} needs a {method}() method; got {type(value).__name__}")
            check_blocking(getattr(value, method), f"{name}.{method}")
    elif name in _KINDS:
        check_kind(value, _KINDS[name], f"{name} must be a {_KINDS[name].__name__}")
    elif name in _LISTS_OF and not (
        isinstance(value, (list, tuple, set, frozenset, range))
        and all(isinstance(item, _LISTS_OF[name]) for item in value)
    ):
        raise UsageError(f"{name} must be a list of {_LISTS_OF[name].__name__}, not {value!r}")
