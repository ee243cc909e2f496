"""The client's options as types for `**options`. Only type checkers read this file.

A test keeps it in step with `Options`.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, TypedDict

from ..base.clock import Clock
from ..base.events import BeforeLLM, BeforeLLMOverride, HooksOption, MetricEvent
from ..base.spans import Observer
from ..base.types import Answer, JSONObject, Request, WaitFor
from ..dialects.caching import PromptCacheOptions
from ..models.options import Secret
from ..stores.conversations import ConversationStore
from ..stores.runs import RunStore
from ..tools.tiers import ToolTierOptions
from ..transport.contract import HttpTransport


class InProcessOptions(TypedDict, total=False):
    """The options that need no endpoint."""

    generate: Callable[[JSONObject], JSONObject] | None
    generate_stream: Callable[[JSONObject, Callable[[JSONObject], None]], JSONObject] | None
    request_params: JSONObject | None
    body_transform: Callable[[JSONObject], JSONObject | None] | None
    retry_base_ms: float
    retryable_statuses: Collection[int] | None
    on_error: Callable[[JSONObject], Literal["retry", "fail"] | None] | None
    fallback_models: Sequence[str] | None
    prompt_cache: PromptCacheOptions | bool | None
    max_json_depth: int
    max_part_bytes: int | None
    on_unsupported_part: Literal["error", "text"] | None
    system_prompt: str | None
    max_turns: int
    max_total_tokens: int | None
    tool_tiers: ToolTierOptions | None
    max_tool_concurrency: int
    stop_recovery: bool
    compact_on_overflow: Callable[[BeforeLLM], BeforeLLMOverride | None] | None
    timeout_ms: float | None
    hooks: HooksOption | None
    wait_for: WaitFor | None
    wait_for_ctx: Callable[[threading.Event, Request], Answer | None] | None
    on_metric: Callable[[MetricEvent], object] | None
    observers: Sequence[Observer]
    store: ConversationStore | None
    runs: RunStore | None
    clock: Clock


class ClientOptions(InProcessOptions, total=False):
    """All of the options."""

    model: str
    retries: int
    base_url: str | None
    style: Literal["openai", "anthropic", "responses"]
    api_key: Secret | None
    api_key_env: str | None
    headers: Mapping[str, Secret] | None
    http_transport: HttpTransport | None
    read_timeout_ms: float
    max_reply_bytes: int
    max_event_bytes: int
