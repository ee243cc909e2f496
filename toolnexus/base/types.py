"""The values that every layer shares. Nothing here does I/O or knows a provider."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Callable, Generic, Literal, NamedTuple, TypedDict, Union

from .checks import check_kind

JSONObject = dict[str, Any]
JSONSchema = JSONObject
Message = JSONObject  # in the dialect's own shape
Event = JSONObject  # a stream or metric event; spec/ has the keys of each kind
RunStatus = Literal["done", "pending", "incomplete"]

# The type that was passed as `output=`. Only type checkers need its default.
if TYPE_CHECKING:
    from typing_extensions import Self, TypeVar

    OutputT = TypeVar("OutputT", default=Any)
else:
    from typing import TypeVar

    OutputT = TypeVar("OutputT")


class _WireValue:
    """A dataclass that passes between ports as JSON."""

    def to_dict(self) -> JSONObject:
        """The wire form, as a dict without the fields that are None."""
        return {key: value for key, value in vars(self).items() if value is not None}


class _CheckedValue(_WireValue):
    """One that checks its own fields, and so can be read from anywhere."""

    @classmethod
    def from_dict(cls, wire: JSONObject) -> Self:
        """Read the wire form, which is the same in every port.

        Args:
            wire: The parsed JSON. Keys that we do not know are ignored.

        Returns:
            The value.

        Raises:
            UsageError: A field is missing or has the wrong type.
        """
        check_kind(wire, dict, f"{cls.__name__}.from_dict's argument must be a dict")
        return cls(**{key.name: wire.get(key.name) for key in fields(cls)})  # type: ignore[arg-type]


@dataclass
class Request(_CheckedValue):
    """What a paused tool needs from the host: a login, an approval or some input.

    Attributes:
        id: What its `Answer` must echo. Whoever has the id can answer, so treat it as a secret.
        kind: "authorization", "approval", "input", "tool_call", or a word of your own.
        prompt: What to tell the user.
        url: Where to send the user, for a login.
        data: More for the host. It is stored with the run, so keep secrets out of it.
        expiresAt: An RFC 3339 time with a zone, after which an answer counts as a refusal. It is
            spelt as on the wire.

    Raises:
        UsageError: A field has the wrong type, or the time cannot be read.
    """

    id: str
    kind: str
    prompt: str
    url: str | None = None
    data: JSONObject | None = None
    expiresAt: str | None = None

    def __post_init__(self) -> None:
        for name in ("id", "kind", "prompt"):
            check_kind(getattr(self, name), str, f"Request.{name} must be a str")
        for name in ("url", "expiresAt"):
            check_kind(getattr(self, name), str, f"Request.{name} must be a str", optional=True)
        check_kind(self.data, dict, "Request.data must be a dict", optional=True)
        self.expiry()

    def expiry(self) -> float | None:
        """`expiresAt` in seconds since the epoch, or None if the request does not expire."""
        if not self.expiresAt:
            return None
        from .times import seconds_at

        return seconds_at(self.expiresAt, "Request.expiresAt")

    def has_expired(self, now: float) -> bool:
        """Whether an answer at `now`, in seconds since the epoch, would come too late."""
        expiry = self.expiry()
        return expiry is not None and now > expiry


@dataclass
class Answer(_CheckedValue):
    """The host's reply to a `Request`.

    Attributes:
        id: The request's id.
        ok: True lets the call go on. False refuses it, and the tool does not run again.
        data: For the tool, as `ctx.answer.data`. It may hold a token, and so is not stored. To an
            approval, `{"args": {...}}` replaces the call's arguments.
        reason: Why it was refused, such as "declined". The model is not told.
        by: Who answered, for the run's history.
        message: Words for the model, which it reads with the call's result.

    Raises:
        UsageError: A field has the wrong type.
    """

    id: str
    ok: bool
    data: JSONObject | None = field(default=None, repr=False)
    reason: str | None = None
    by: str | None = None
    message: str | None = None

    def __post_init__(self) -> None:
        check_kind(self.id, str, "Answer.id must be a str")
        check_kind(self.ok, bool, "Answer.ok must be a bool")
        check_kind(self.data, dict, "Answer.data must be a dict", optional=True)
        for name in ("reason", "by", "message"):
            check_kind(getattr(self, name), str, f"Answer.{name} must be a str", optional=True)


def as_answer(given: Any, source: str) -> Answer:
    """An `Answer` or its wire form, checked. `source` names it in the error."""
    if isinstance(given, Answer):
        given = given.to_dict()  # checked again, since a field may have been set after it was made
    check_kind(given, dict, f"{source} must be an Answer")
    return Answer.from_dict(given)


@dataclass
class ContentPart(_WireValue):
    """Text, or an image, a file or an audio clip. `text`, `image`, `file` and `audio` make them.

    Attributes:
        type: "text", "image", "file" or "audio".
        text: The text of a text part.
        mimeType: The media type of any other. It is spelt as on the wire.
        data: The content, in base64.
        url: Where the content is, in place of `data`.
        name: A file's name.
    """

    type: str
    text: str | None = None
    mimeType: str | None = None
    data: str | None = field(default=None, repr=False)
    url: str | None = None
    name: str | None = None


@dataclass
class ToolResult:
    """What a tool hands back.

    Attributes:
        output: The text that the model reads.
        is_error: Whether the call failed. The run goes on either way.
        metadata: JSON for the host, which the model never sees.
        parts: Media for the model, after the text.
    """

    output: str
    is_error: bool = False
    metadata: JSONObject | None = None
    parts: list[ContentPart] | None = None


@dataclass
class ToolContext:
    """What a running tool is told about its call. Outside a run, every field is None or empty.

    Attributes:
        signal: The run's `cancel` event. A running tool is never stopped, but may watch this.
        timeout: The seconds that are left of the run's `timeout_ms`.
        answer: The host's answer, when the call runs again after a request.
        request: The request that `answer` answers.
        call_id: The provider's id for the call.
        run_id: The run's id. In a sub-agent, that of the outermost run.
        idempotency_key: Unique to this call, and the same on every attempt at it, in any process.
        conversation_id: The `id` of the conversation that the run belongs to.
        context: A copy of the run's `context`, which is the same whoever resumes it.
    """

    signal: threading.Event | None = None
    timeout: float | None = None
    answer: Answer | None = None
    request: Request | None = None
    call_id: str | None = None
    run_id: str | None = None
    idempotency_key: str | None = None
    conversation_id: str | None = None
    context: JSONObject = field(default_factory=dict)


class ToolHints(NamedTuple):
    """What kind of tool it is, for a `before_tool` hook to judge by. The model is never told.

    Attributes:
        read_only: It changes nothing.
        destructive: It may delete or overwrite something.
        open_world: It reaches beyond this system, as the web or a shell does.
    """

    read_only: bool = False
    destructive: bool = False
    open_world: bool = False


@dataclass(eq=False)
class Tool:
    """A named function that a model may call. `@tool` makes one from a Python function.

    Attributes:
        name: 1 to 64 letters, digits, "_" and "-".
        description: What the model reads about it.
        input_schema: The JSON Schema of its arguments.
        source: Where it comes from, as metrics label it.
        execute: Does the work, given the arguments and a `ToolContext`.
        read_only: It changes nothing, so a call needs no record, and may run again after a crash.
        needs_approval: True, or a function of the arguments: the host is asked before a call runs.
            The function may return `pending(...)` to choose the prompt, the expiry and more data.
        max_suspensions: How many of its own requests one call may have answered.
        check: Raises `ValueError` on arguments that `execute` would refuse, so that nobody is
            asked to approve them.
        release: Is given the id of the tool's last request once that call is over, even if it
            was declined, to free whatever the tool kept for it.
        concurrency_safe: True, or a function of the arguments: the call may run beside its
            neighbours, on another thread. Any other call runs alone, on the caller's thread.
        hints: What kind of tool it is. By default nothing is known, but for `read_only`.
        unwrap: For a wrapper such as `call_tool`: gives the real tool and its arguments, which
            approvals, hooks and the record then see. If it gives None, `execute` runs.
        refusal: Given a request and the answer that refuses it, may give the text that the model
            reads in place of "declined/expired: <prompt>".
    """

    name: str
    description: str
    input_schema: JSONSchema
    source: str
    execute: Callable[[JSONObject, ToolContext], ToolResult]
    read_only: bool = False
    needs_approval: bool | Callable[[JSONObject], bool | ToolResult] = False
    max_suspensions: int = 1
    check: Callable[[JSONObject], object] | None = None
    release: Callable[[str], object] | None = None
    concurrency_safe: bool | Callable[[JSONObject], bool] = False
    hints: ToolHints | None = None
    unwrap: Callable[[JSONObject, ToolContext], tuple[Tool, JSONObject] | None] | None = None
    refusal: Callable[[Request, Answer], str | None] | None = None


class _TokenCounts(TypedDict):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Usage(_TokenCounts, total=False):
    """Tokens as the provider reports them. `token_totals` gives figures that can be compared.

    Attributes:
        prompt_tokens: The input. Anthropic leaves cached tokens out of it, and OpenAI does not.
        completion_tokens: The output.
        total_tokens: The provider's total, or else the sum of those two.
        cache_read_tokens: Input that was read from the provider's cache. This key and the
            following ones are present only when they are not zero.
        cache_write_tokens: Input that was written to that cache.
        extra_input_tokens: Input that `prompt_tokens` and `total_tokens` leave out.
        reasoning_tokens: The part of the output that the model spent on thinking.
    """

    cache_read_tokens: int
    cache_write_tokens: int
    extra_input_tokens: int
    reasoning_tokens: int


def token_totals(usage: Usage) -> tuple[int, int, int]:
    """Count every token once, whichever provider reported it.

    Args:
        usage: That of one model call, or a sum of several.

    Returns:
        The input with its cached tokens, the output with its reasoning, and their sum.
    """
    prompt = usage["prompt_tokens"]
    # Gemini and xAI count reasoning in the total, but not in `completion_tokens`.
    output = max(usage["completion_tokens"], usage["total_tokens"] - prompt)
    whole_input = prompt + usage.get("extra_input_tokens", 0)
    return whole_input, output, whole_input + output


def no_usage() -> Usage:
    """The usage of a run that has not yet asked the model."""
    return {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def add_usage(total: Any, more: Usage) -> None:
    """Add one usage to another, in place."""
    for kind, tokens in more.items():
        total[kind] = total.get(kind, 0) + tokens


class ModelCall(NamedTuple):
    """One tool call. Its id is not empty, and unique within its turn."""

    id: str
    name: str
    args: JSONObject  # shares nothing with the transcript; {} when `fault` is set
    fault: str | None = None  # why the arguments cannot be used


class Reply(NamedTuple):
    """One whole answer from the model, the same whether or not it was streamed."""

    messages: list[Message]  # what the transcript gains
    text: str
    calls: list[ModelCall]
    usage: Usage
    finish_reason: str  # stop, tool_calls, length, content_filter, pause_turn, or the provider's
    model: str  # the model that was sent, after any fallback
    raw: JSONObject | None  # the provider's payload; None when streamed


class _CallOutcome(TypedDict):
    name: str
    args: JSONObject
    output: str
    is_error: bool
    metadata: JSONObject | None


class CallReport(_CallOutcome, total=False):
    """One entry of `RunResult.tool_calls`. It has `parts` if the result has any."""

    parts: list[JSONObject]


@dataclass
class RunResult(Generic[OutputT]):
    """How a run ended, or where it halted.

    Attributes:
        text: The answer. At a halt, the prompt of the first request.
        messages: The transcript, in the style's own shape. Pass it as the next `history`.
        tool_calls: Each call's `name`, `args`, `output`, `is_error` and `metadata`.
        tool_call_count: How many those are.
        turns: How often the model was asked.
        usage: The tokens of all those turns.
        model: The model of the last turn.
        status: "done", "pending" if the run has halted, or "incomplete" if a limit ended it.
        limit: That limit, such as "maxTurns" or "maxTokens".
        pending: The first of `pendings`.
        pendings: The open requests, in call order.
        run_id: The run's id.
        finish_reason: Why the model stopped, on the last turn.
        files: The parts other than text that tools returned.
        output: The answer as the type given in `output=`, if the status is "done". Otherwise None.
    """

    text: str
    messages: list[Message]
    tool_calls: list[CallReport] = field(default_factory=list)
    tool_call_count: int = 0
    turns: int = 0
    usage: Usage = field(default_factory=no_usage)
    model: str = ""
    status: RunStatus = "done"
    limit: str | None = None
    pending: Request | None = None
    pendings: list[Request] = field(default_factory=list)
    run_id: str = ""
    finish_reason: str | None = None
    files: list[JSONObject] = field(default_factory=list)
    output: OutputT | None = None


Prompt = Union[str, Sequence[ContentPart]]
WaitFor = Callable[[Request], Union[Answer, None]]
