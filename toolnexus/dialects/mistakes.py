"""Calls that a model or its server has written wrongly. Loaded only for a reply that may be one."""

from __future__ import annotations

import json
import re
from collections.abc import Collection

from ..base.jsontext import encode
from ..base.logs import logger
from ..base.types import Message, Reply
from .dialect import WireDialect
from .matching import mend_ids
from .reading import parse_arguments

_LENIENT = json.JSONDecoder(strict=False)  # It takes a raw line break inside a string.
# How the chat templates of Qwen, Llama, Mistral, DeepSeek, Kimi, gpt-oss and Gemma begin a call.
_MARKUP = re.compile(
    r"<(\w+:)?tool_call>|<tool_use>|<function[= _]|<invoke name=|\[TOOL_(CALLS|REQUEST)\]"
    r"|```tool_(code|call)|<[|\uff5c](tool|python_tag|DSML)|to=functions\.|<start_function_call>"
)
# A call as JSON, as a Python dict, or in the ReAct form, has a tool's name and a key for arguments.
_NAME = re.compile(
    r"""(?m)(?:["'](?:(?:tool_|function_|recipient_)?name|tool|function|action)["']\s*|^Action)"""
    r""":\s*["']?(?:functions\.)?([\w-]+)"""
)
_ARGUMENTS = re.compile(r"""(arguments|parameters|params|args|input)["']\s*:|\nAction Input:""")
# Llama writes "[tool(x=1)]", and Cline's models "<tool>...</tool>", as the whole of the answer.
# A server that strips Mistral's special tokens leaves 'tool{"x":1}'.
_WHOLE_CALL = re.compile(
    r"(?s)\[?(?:functions\.)?([\w-]+)(?:\(.*\)|(?:\[ARGS\])?\{.*\})\]?|<([\w-]+)>.*</\2>"
)


def mend(dialect: WireDialect, turn: list[Message], earlier: list[Message]) -> None:
    """Mend a reply's repeated calls, ids and arguments, in place."""
    _drop_repeated_calls(dialect, turn)
    mend_ids(dialect, turn, earlier)
    _mend_arguments(dialect, turn)


def _drop_repeated_calls(dialect: WireDialect, turn: list[Message]) -> None:
    """Keep, in place, one of the calls that have the same id, name and arguments (READ-12)."""
    seen, repeats = set(), set()
    for call in dialect.calls_of(turn):
        name, arguments = dialect.name_and_arguments(call)
        args, fault = parse_arguments(arguments, dialect.max_depth)
        call_id = call.get(dialect.call_key)
        meaning = json.dumps([call_id, name, arguments if fault else args], sort_keys=True)
        if call_id and meaning in seen:
            repeats.add(id(call))
        seen.add(meaning)
    # Each style keeps its calls in one of these lists.
    for items in (turn, turn[0].get("content"), turn[0].get("tool_calls")):
        if isinstance(items, list):
            items[:] = [item for item in items if id(item) not in repeats]


def _mend_arguments(dialect: WireDialect, turn: list[Message]) -> None:
    """Rewrite, in place, the broken arguments that can mean only one thing (READ-13)."""
    for function in map(dialect.function_of, dialect.calls_of(turn)):
        text = function.get(dialect.arguments_key)
        if isinstance(text, str) and parse_arguments(text, dialect.max_depth)[1]:
            function[dialect.arguments_key] = _only_meaning(text, dialect.max_depth) or text


def _only_meaning(text: str, max_depth: int) -> str | None:
    """Arguments that are not one JSON object, as that object's JSON if they can mean only one.

    Gateways send "{}" or "null" before the real object, or the object twice. Models wrap it in a
    string or a code fence. Anything that needs a guess, such as a missing brace, gives None.
    """
    fenced = re.fullmatch(r"(?is)```(?:json)?(.*)```", text.strip())
    rest = (fenced[1] if fenced else text).strip()
    found: list[str] = []
    try:
        while rest and len(found) < 4:
            value, end = _LENIENT.raw_decode(rest)
            found.append(encode(_LENIENT.decode(value) if isinstance(value, str) else value))
            rest = rest[end:].lstrip()
    except (ValueError, RecursionError):
        return None
    real = [each for each in found if each not in ("{}", "null")] or sorted({*found} & {"{}"})
    if rest or len({json.dumps(json.loads(each), sort_keys=True) for each in real}) != 1:
        return None
    meaning = real[0]
    return meaning if meaning[0] == "{" and not parse_arguments(meaning, max_depth)[1] else None


def note_call_in_text(reply: Reply, tools: Collection[str], verbatim: bool) -> Reply:
    """A call that came as text is never run, but the host is told of it (READ-14)."""
    if not holds_call(reply.text, tools):
        return reply
    message = "%s wrote a tool call as text, so it was not run: check the chat template"
    logger().warning(message, reply.model)
    is_plain_end = reply.finish_reason == "stop" and not verbatim
    return reply._replace(finish_reason="call_as_text") if is_plain_end else reply


def holds_call(text: str, tools: Collection[str]) -> bool:
    """Whether an answer holds a call that the server should have parsed, given the tools' names."""
    if _MARKUP.search(text):
        return True
    if (whole := _WHOLE_CALL.fullmatch(text.strip())) and (whole[1] or whole[2]) in tools:
        return True
    return any(name in tools for name in _NAME.findall(text)) and bool(_ARGUMENTS.search(text))
