"""The shapes of stream events, hook payloads and metric events.

All are plain dicts at run time. These types let mypy and pyright narrow on `event["type"]` and
flag a misspelt hook or key, even in what a hook returns if it has a hint for that. Nothing imports
this file unless a program asks for one of its names.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Callable, Generic, Literal, Optional, Protocol, TypedDict, Union

from .types import JSONObject, Message, OutputT, Request, RunResult, ToolHints, ToolResult, Usage


class TextEvent(TypedDict):
    """A piece of the model's text, as it arrives."""

    type: Literal["text"]
    delta: str


class ThoughtEvent(TypedDict):
    """A piece of an in-process model's reasoning, if it emits any."""

    type: Literal["thought"]
    delta: str


class _ToolCallEvent(TypedDict):
    type: Literal["tool_call"]
    id: str
    name: str
    args: JSONObject


class ToolCallEvent(_ToolCallEvent, total=False):
    """A call, before any of its turn's calls runs. `via` names the wrapper, if it came by one."""

    via: str


class _ToolResultEvent(TypedDict):
    type: Literal["tool_result"]
    id: str
    name: str
    output: str
    is_error: bool


class ToolResultEvent(_ToolResultEvent, total=False):
    """A call's result, in call order, with any `metadata`, and `via` as its call has it."""

    metadata: JSONObject
    via: str


class PendingEvent(TypedDict):
    """A request that `wait_for` is about to be asked, or that a stored halt leaves open."""

    type: Literal["pending"]
    request: Request


class _RetryEvent(TypedDict):
    type: Literal["retry"]
    attempt: int
    max: int
    delay_ms: float
    reason: str


class RetryEvent(_RetryEvent, total=False):
    """A model call failed, and will be made again. It has `status` if the provider gave one."""

    status: int


# The client is going on to one of its `fallback_models`.
FallbackEvent = TypedDict("FallbackEvent", {"type": Literal["fallback"], "from": str, "to": str})


class RepairEvent(TypedDict):
    """The provider refused a request for `reason`. It is sent again, changed as `action` says."""

    type: Literal["repair"]
    action: str
    reason: str


class UsageEvent(TypedDict):
    """The run's tokens. It comes before `done`, unless the run halted or ran out of turns."""

    type: Literal["usage"]
    usage: Usage


class RejectedEvent(TypedDict):
    """The text since the last tool result was not a valid answer. Discard it."""

    type: Literal["rejected"]
    reason: str


if TYPE_CHECKING:

    class DoneEvent(TypedDict, Generic[OutputT]):
        type: Literal["done"]
        result: RunResult[OutputT]

else:  # before Python 3.11, a TypedDict cannot also be Generic

    class DoneEvent(TypedDict):
        """The last event, which comes once all is saved."""

        type: Literal["done"]
        result: RunResult


StreamEvent = Union[
    TextEvent,
    ThoughtEvent,
    ToolCallEvent,
    ToolResultEvent,
    PendingEvent,
    RetryEvent,
    FallbackEvent,
    RepairEvent,
    RejectedEvent,
    UsageEvent,
    DoneEvent[OutputT],
]


class _Payload(TypedDict):
    turn: int  # counted from 0
    run_id: str  # in a sub-agent, that of the outermost run
    context: JSONObject  # a copy of the run's


class BeforeLLM(_Payload):
    """What `before_llm` is given: what is about to be sent, in the style's own shape."""

    messages: list[Message]
    tools: list[JSONObject]
    model: str


class BeforeLLMOverride(TypedDict, total=False):
    """`messages` and `tools` hold for the rest of the run, and `model` for this turn."""

    messages: list[Message]
    tools: list[JSONObject]
    model: str


class AfterLLM(_Payload):
    """What `after_llm` is given. `response` is the provider's payload."""

    response: JSONObject
    model: str


class BeforeTool(_Payload):
    """What `before_tool` is given, once the call has any approval that it needs."""

    name: str
    args: JSONObject
    id: str
    hints: ToolHints | None


class ResultOverride(TypedDict, total=False):
    """A result for the model to read in place of the tool's."""

    result: ToolResult


class BeforeToolOverride(ResultOverride, total=False):
    """Other arguments for the tool, or a result, with which the tool does not run."""

    args: JSONObject


class AfterTool(BeforeTool):
    """What `after_tool` is given."""

    result: ToolResult


class ToolError(AfterTool):
    """What `on_tool_error` is given: the tool's exception, and the result that was made of it."""

    error: Exception


class AfterRound(_Payload):
    """What `after_round` is given: after a turn's results, or with `final` after the answer."""

    final: bool
    text: str
    messages: list[Message]


class AfterRoundOverride(TypedDict, total=False):
    """Texts to add as user messages. After an answer, they make the run go on."""

    inject: list[str]


# What a hook with no hints returns, as a type checker infers it. Its keys are checked at run time.
_Loose = Optional[JSONObject]


class Hooks(TypedDict, total=False):
    """The `hooks` option, as a dict. An object with methods of these names does as well."""

    before_llm: Callable[[BeforeLLM], BeforeLLMOverride | _Loose] | None
    after_llm: Callable[[AfterLLM], object] | None
    before_tool: Callable[[BeforeTool], BeforeToolOverride | _Loose] | None
    after_tool: Callable[[AfterTool], ResultOverride | _Loose] | None
    after_round: Callable[[AfterRound], AfterRoundOverride | _Loose] | None
    on_tool_error: Callable[[ToolError], ResultOverride | _Loose] | None
    around_tool: Callable[[BeforeTool], AbstractContextManager[object] | None] | None


class _HasBeforeLLM(Protocol):
    def before_llm(self, event: BeforeLLM, /) -> BeforeLLMOverride | _Loose: ...


class _HasAfterLLM(Protocol):
    def after_llm(self, event: AfterLLM, /) -> object: ...


class _HasBeforeTool(Protocol):
    def before_tool(self, event: BeforeTool, /) -> BeforeToolOverride | _Loose: ...


class _HasAfterTool(Protocol):
    def after_tool(self, event: AfterTool, /) -> ResultOverride | _Loose: ...


class _HasAfterRound(Protocol):
    def after_round(self, event: AfterRound, /) -> AfterRoundOverride | _Loose: ...


class _HasOnToolError(Protocol):
    def on_tool_error(self, event: ToolError, /) -> ResultOverride | _Loose: ...


class _HasAroundTool(Protocol):
    def around_tool(self, event: BeforeTool, /) -> AbstractContextManager[object] | None: ...


HooksOption = Union[
    Hooks,
    _HasBeforeLLM,
    _HasAfterLLM,
    _HasBeforeTool,
    _HasAfterTool,
    _HasAfterRound,
    _HasOnToolError,
    _HasAroundTool,
]


class HistoryEntry(TypedDict, total=False):
    """One entry of `RunStore.history`. The first four keys are always there.

    Attributes:
        at: When, in seconds since the epoch.
        event: "asked", "answered" or "closed", of a request; "started", "finished" or
            "interrupted", of a tool. A start with nothing after it has an unknown outcome.
        tool: The tool's name.
        key: The call's idempotency key, which joins the entries about one call.
        args: The arguments that were asked about, or that the tool started with.
        request_id, kind, prompt: Of the request.
        outcome: Of an answer: "approved", "declined" or "expired".
        by, message: As the answer gave them.
        is_error, output: Of a finished call. Only the first 1,000 characters are kept.
    """

    at: float
    event: Literal["asked", "answered", "closed", "started", "finished", "interrupted"]
    tool: str
    key: str
    args: JSONObject
    request_id: str
    kind: str
    prompt: str
    outcome: Literal["approved", "declined", "expired"]
    by: str | None
    message: str | None
    is_error: bool
    output: str


class _Metric(TypedDict):
    ms: int
    run_id: str


class LLMMetric(_Metric):
    """One model call, however often it was retried."""

    event: Literal["llm"]
    model: str
    status: Literal["ok", "error"]
    prompt_tokens: int
    completion_tokens: int


class _ToolMetric(_Metric):
    event: Literal["tool"]
    tool: str
    source: str
    is_error: bool


class ToolMetric(_ToolMetric, total=False):
    """One attempt at a call. It has `pending` if the call raised a request."""

    pending: bool


class _RunMetric(_Metric):
    event: Literal["run"]
    model: str
    turns: int
    tool_calls: int
    total_tokens: int


class RunMetric(_RunMetric, total=False):
    """One `run` or `resume`. It has `error` if that failed."""

    error: str


MetricEvent = Union[LLMMetric, ToolMetric, RunMetric]
