"""Relay tools: declared here, run by the host, which hands back their results in its answer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..base.errors import UsageError, cannot_resume
from ..base.jsontext import encode
from ..base.pausing import RELAY_KIND, pending
from ..base.types import Answer, JSONObject, JSONSchema, Request, Tool, ToolContext, ToolResult

# Listed here too, since the built-ins' folder may be deleted.
BUILTIN_NAMES = {"bash", "read", "write", "edit", "grep", "glob", "webfetch", "question"}
BUILTIN_NAMES |= {"apply_patch", "todowrite"}
_TYPE_NAMES = {bool: "bool", int: "number", float: "number", str: "string", list: "array"}


class RelayResult(NamedTuple):
    """The host's result for one relay call.

    Attributes:
        id: The call's id, from `relay_calls_of`.
        output: The text that the model reads.
        is_error: Whether the call failed.
    """

    id: str
    output: str
    is_error: bool = False


def relay_tool(name: str, description: str, input_schema: JSONSchema | None = None) -> Tool:
    """Declare a tool that the host runs. Each call pauses, and takes its result from the answer.

    Args:
        name, description, input_schema: As for `Tool`. By default it takes no arguments.

    Returns:
        The tool. At a halt, the neighbouring calls of relay tools share one request.

    Raises:
        UsageError: The name is a built-in tool's. Were the built-ins ever turned on, a call that
            was meant for the host might run here.
    """
    if name in BUILTIN_NAMES:
        raise UsageError(f"relay tool {name!r} has the name of a built-in tool; give it another")

    def refusal(request: Request, answer: Answer) -> str | None:
        return refusal_text(name, answer) if is_relay_request(request) else None

    def execute(args: JSONObject, ctx: ToolContext) -> ToolResult:
        if ctx.answer and ctx.request and is_relay_request(ctx.request):
            is_first = relay_calls_of(ctx.request)[0]["id"] == ctx.call_id
            return supplied_result(ctx.answer, ctx.call_id or "", name, is_first)
        call = {"id": ctx.call_id, "name": name, "input": args, "arguments": encode(args)}
        prompt = f"relay tool call {name} to the caller for execution"
        return pending(kind=RELAY_KIND, prompt=prompt, data={"calls": [call]})

    # Pausing changes nothing, so neighbouring relay calls overlap and reach the host together.
    schema = input_schema or {"type": "object", "properties": {}}
    return Tool(
        name,
        description,
        schema,
        "relay",
        execute,
        read_only=True,
        concurrency_safe=True,
        refusal=refusal,
    )


def refusal_text(name: str, answer: Answer) -> str:
    """What the model reads when the host will not run a relay call (RELAY-5, RELAY-8)."""
    return f"relay declined for {name}: {answer.reason or 'declined'}"


def is_relay_request(request: Request) -> bool:
    """Whether the `request` asks the host to run relay calls, as the kind "tool_call" says."""
    return request.kind == RELAY_KIND


def relay_calls_of(request: Request) -> list[JSONObject]:
    """The calls that a `request` asks the host to run, each `{id, name, input, arguments}`."""
    calls = (request.data or {}).get("calls") if is_relay_request(request) else None
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def join_requests(requests: dict[str, JSONObject]) -> dict[str, JSONObject]:
    """Join the requests that hold relay calls and nothing else into one that asks for them all.

    Each of their keys is given the very same dict, of the fields that they then share.
    """
    calls = {
        key: request["data"]["calls"]
        for key, request in requests.items()
        if request["kind"] == RELAY_KIND and list(request.get("data", ())) == ["calls"]
    }
    fields = {"data": {"calls": [made for some in calls.values() for made in some]}}
    return dict.fromkeys(calls, fields)


def relay_answer(id: str, results: Iterable[RelayResult]) -> Answer:
    """Make the answer to a relay request.

    Args:
        id: The request's id.
        results: One for each call. A call that is left out gets an error result.

    Returns:
        An answer with `ok=True`.
    """
    wire = [{"id": r.id, "output": r.output, "isError": r.is_error} for r in results]
    return Answer(id, True, {"results": wire})


def supplies_results(answer: Answer) -> bool:
    """Whether the answer carries results for calls."""
    return answer.ok and not {"output", "results"}.isdisjoint(answer.data or ())


def supplied_results(answer: Answer, first_call_id: str | None) -> dict[str | None, ToolResult]:
    """The answer's results by call id. A lone `output` is for the call that suspended first."""
    data = answer.data or {}
    if "results" not in data:
        if "output" not in data:
            raise cannot_resume(
                "answer.Ok is true but its data carries no result the engine can read: "
                f"use answer_output or relay_answer. Keys seen: [{' '.join(sorted(data))}]"
            )
        advice = "a string (build it with AnswerOutput(id, output))"
        _want(data["output"], str, 'data["output"]', advice)
        return {first_call_id: ToolResult(data["output"], data.get("isError") is True)}
    _want(data["results"], list, 'data["results"]', "an array")
    results: dict[str | None, ToolResult] = {}
    for index, entry in enumerate(data["results"]):
        place = f'data["results"][{index}]'
        _want(entry, dict, place, "an object {id, output, isError}")
        _want(entry.get("output"), str, f"{place}.output", "a string")
        results[str(entry.get("id"))] = ToolResult(entry["output"], entry.get("isError") is True)
    return results


def supplied_result(answer: Answer, call_id: str, name: str, is_first: bool) -> ToolResult:
    """The answer's result for one call, or an error that says that it has none (RELAY-2)."""
    result = supplied_results(answer, call_id if is_first else None).get(call_id)
    return result or ToolResult(f"no result supplied on resume for {name}", True)


def _want(value: object, kind: type, place: str, wanted: str) -> None:
    if not isinstance(value, kind):
        seen = "null" if value is None else _TYPE_NAMES.get(type(value), "object")
        raise cannot_resume(f"answer {place} is {seen}, want {wanted}")
