"""What a step's `expect` can look at: the driver's reply, the requests, and short views of both."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from .match import ABSENT, lookup
from .parsing import parse
from .report import Json

ROOTS = (
    *("result", "error", "outcome", "value", "events", "requests", "calls", "files"),
    *("transcript", "sent", "ran", "order", "flow"),
)


def observe(reply: Json, requests: list[Json], style: str) -> Json:
    trace = reply.get("trace", [])
    seen = {key: reply[key] for key in ROOTS if key in reply}
    seen["outcome"] = reply.get("result", lookup(reply, "error.result"))
    seen["requests"] = requests
    seen["sent"] = [transcript(_messages(request["body"]), style) for request in requests]
    seen["order"] = [_label(entry["call"], entry["input"], "name") for entry in trace]
    seen["calls"] = {}
    for entry in trace:
        seen["calls"].setdefault(entry["call"], []).append(_input(entry))
    seen["ran"] = [lookup(call, "name") for call in seen["calls"].get("tool", [])]
    if "events" in reply:
        seen["flow"] = [_label(str(event.get("type")), event, "id") for event in reply["events"]]
    for path in ("result.messages", "error.result.messages", "value"):
        if isinstance(messages := lookup(reply, path), list):
            seen["transcript"] = transcript(messages, style)
    return seen


def _input(entry: Json) -> Json:
    """A traced input. A metric's `pending: false` says no more than leaving the key out does."""
    given = entry["input"]
    if entry["call"] == "onMetric" and lookup(given, "pending") is False:
        return {key: value for key, value in given.items() if key != "pending"}
    return given


def _label(word: str, fields: Json, key: str) -> str:
    name = lookup(fields, key)
    return word if name == ABSENT else f"{word} {name}"


def _messages(body: Json) -> Json:
    return body.get("messages", body.get("input")) if isinstance(body, dict) else None


def files_in(folder: Path) -> Json:
    """The path and text of each file, which a run with a folder sees as `files`."""
    return [
        {"path": file.relative_to(folder).as_posix(), "text": _read(file)}
        for file in sorted(folder.rglob("*"))
        if file.is_file()
    ]


def _read(file: Path) -> str:
    return file.read_bytes().decode(errors="replace")


def transcript(messages: Json, style: str) -> list[str]:
    """One line for each text, call and result, the same in every style.

    It hides how a port spells a message, so that one odd spelling fails only the cases about it.
    """
    try:
        return [line for message in messages for line in _READERS[style](message)]
    except (AttributeError, KeyError, TypeError):
        return [f"not a transcript in the {style} style: {json.dumps(messages)}"]


def _call(id: str, name: str, args: Json) -> str:
    text = json.dumps(args, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"call {id}: {name}" if args == {} else f"call {id}: {name} {text}"


def _parsed(arguments: Json) -> Json:
    try:
        return parse(arguments or "{}")
    except (TypeError, ValueError):
        return arguments


def _blocks(content: Json) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]


def _text(content: Json) -> str:
    return "".join(
        block["text"] or "" if "text" in block else f"<{block['type']}>"
        for block in _blocks(content)
    )


def _openai(message: Json) -> Iterator[str]:
    text = _text(message.get("content"))
    if message["role"] == "tool":
        yield f"result {message['tool_call_id']}: {text}"
    elif text or not message.get("tool_calls"):
        yield f"{message['role']}: {text}"
    for call in message.get("tool_calls") or ():
        yield _call(call["id"], call["function"]["name"], _parsed(call["function"]["arguments"]))


def _anthropic(message: Json) -> Iterator[str]:
    for block in _blocks(message["content"]):
        if block["type"] == "tool_use":
            yield _call(block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result":
            yield f"result {block['tool_use_id']}: {_text(block['content'])}"
        else:
            yield f"{message['role']}: {_text([block])}"


def _responses(item: Json) -> Iterator[str]:
    kind = item.get("type", "message")
    if kind == "function_call":
        yield _call(item["call_id"], item["name"], _parsed(item["arguments"]))
    elif kind == "function_call_output":
        yield f"result {item['call_id']}: {_text(item['output'])}"
    elif kind == "message":
        yield f"{item['role']}: {_text(item['content'])}"
    else:
        yield f"assistant: <{kind}>"


_READERS = {"openai": _openai, "anthropic": _anthropic, "responses": _responses}
