"""One model call in OpenAI's chat shapes, whatever the client's style. No tool runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import cast

from ..base.adapters import to_openai
from ..base.checks import check_number
from ..base.errors import UsageError
from ..base.jsontext import plain_json
from ..base.types import JSONObject, Message, Reply, Usage, no_usage
from ..dialects.convert import CONVERTERS
from ..dialects.dialect import WireDialect
from ..dialects.parts import check_prompt
from ..dialects.reading import arguments_text
from ..loop.model_calls import ModelCaller
from ..loop.scope import Scope, drain
from ..run.record import new_run


@dataclass
class TranslatedToolCall:
    """One call that the model made, which has not been run.

    Attributes:
        id: The provider's id for it.
        name: The tool's name.
        arguments: JSON text, as the model wrote it. It may be broken.
    """

    id: str
    name: str
    arguments: str


@dataclass
class TranslateResult:
    """What `Client.translate` returns.

    Attributes:
        text: The model's text.
        tool_calls: Its calls.
        finish_reason: Why it stopped, in OpenAI's words.
        usage: The call's tokens.
        model: The model that answered.
        raw: The provider's payload.
    """

    text: str = ""
    tool_calls: list[TranslatedToolCall] = field(default_factory=list)
    finish_reason: str = "stop"
    usage: Usage = field(default_factory=no_usage)
    model: str = ""
    raw: JSONObject | None = None

    def tool_calls_json(self) -> list[JSONObject]:
        """The calls as the `tool_calls` of an assistant message."""
        return [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in self.tool_calls
        ]


def translate(
    scope: Scope,
    messages: list[Message],
    tools: list[JSONObject],
    tool_choice: object,
    system: str | None,
    max_tokens: int,
) -> TranslateResult:
    """Convert the request to the client's style, and take one turn of a run that is never kept."""
    for name, value in (("messages", messages), ("tools", tools)):
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise UsageError(f"{name} must be a list of dicts, in OpenAI's chat shape")
    check_number(max_tokens or 0, "max_tokens")
    dialect = cast(WireDialect, scope.model.dialect)
    convert = CONVERTERS[dialect.name]
    messages, system = convert.messages(plain_json(messages), system, scope.system_prompt)
    for message in messages:
        check_prompt(dialect, message)
    scope = scope._replace(compact_on_overflow=None, verbatim=True)
    declared = to_openai(scope.toolkit.tools() if scope.toolkit else []) + tools
    tools = [convert.tool(definition) for definition in plain_json(declared)]
    params = {"tool_choice": convert.tool_choice(tool_choice)}
    if not system:
        params["system"] = None  # left out, where a run sends ""
    if max_tokens:
        params[convert.limit_key] = max_tokens
    run = new_run(scope.clock.run_id(), dialect.name, scope.model_name, system, tools, messages)
    return _result(drain(ModelCaller(run, scope, params).ask()), dialect)


def _result(reply: Reply, dialect: WireDialect) -> TranslateResult:
    # Broken arguments come from the payload, as they were: {} would invite running the tool.
    written = dialect.read(reply.raw or {}).messages
    dialect.mend_calls(written, [])
    calls = [
        TranslatedToolCall(c.id, c.name, arguments_text(dialect.name_and_arguments(raw)[1]) or "{}")
        for c, raw in zip(reply.calls, dialect.calls_of(written))
    ]
    return TranslateResult(
        reply.text, calls, reply.finish_reason, reply.usage, reply.model, reply.raw
    )
