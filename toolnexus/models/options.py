"""A client's options for its model, and the model that they describe. `Client` documents each."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Callable, Literal, Union

from ..base.keywords import keyword_options
from ..base.types import JSONObject
from ..dialects.dialect import DialectOptions, dialect_named

if TYPE_CHECKING:
    from ..base.protocols import Model
    from ..dialects.caching import PromptCacheOptions
    from ..transport.contract import HttpTransport

Secret = Union[str, Callable[[], str]]  # A function is called for each request.
RepairMemory = dict[Hashable, Any]  # The repairs that have worked. Only repairs/ reads it.


@keyword_options
class ModelOptions:
    """Where the model is, what is sent to it, and what happens when it fails."""

    model: str

    # The model is behind an endpoint, or is a function in this process.
    base_url: str | None = None
    style: Literal["openai", "anthropic", "responses"] = "openai"
    api_key: Secret | None = None
    api_key_env: str | None = None
    headers: Mapping[str, Secret] | None = None
    http_transport: HttpTransport | None = None
    generate: Callable[[JSONObject], JSONObject] | None = None
    generate_stream: Callable[[JSONObject, Callable[[JSONObject], None]], JSONObject] | None = None

    request_params: JSONObject | None = None
    body_transform: Callable[[JSONObject], JSONObject | None] | None = None
    prompt_cache: PromptCacheOptions | bool | None = None

    retries: int = 2
    retry_base_ms: float = 500
    retryable_statuses: Collection[int] | None = None
    on_error: Callable[[JSONObject], Literal["retry", "fail"] | None] | None = None
    fallback_models: Sequence[str] | None = None

    read_timeout_ms: float = 600_000
    max_reply_bytes: int = 64 << 20
    max_event_bytes: int = 16 << 20
    max_json_depth: int = 128
    max_part_bytes: int | None = None
    on_unsupported_part: Literal["error", "text"] | None = None


def open_model(options: ModelOptions, repairs: RepairMemory) -> Model:
    """A model in this process if the options give a function, or else one behind HTTP."""
    dialect = dialect_named(
        options.style,
        DialectOptions(options.max_json_depth, options.max_part_bytes, options.on_unsupported_part),
    )
    if options.generate is not None or options.generate_stream is not None:
        from .inprocess import InProcessModel

        return InProcessModel(dialect, options, repairs)
    from .http import HttpModel

    return HttpModel(dialect, options, repairs)
