"""Putting a request to the person at the terminal. End of input raises `EOFError`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Callable, TypeVar

from ..base.answering import answer_declined, answer_output
from ..base.types import Answer, JSONObject, JSONSchema, Request
from . import review, screen

T = TypeVar("T")


def read_line(prompt: str) -> str:
    """Show a prompt, and read one line."""
    if sys.stdout.isatty():
        return input(screen.safe(prompt)).strip()
    screen.note(prompt, end="")  # input() would print it to stdout, which is redirected.
    return input().strip()


def ask(request: Request) -> Answer:
    """Show a request in the form that suits its kind, and read the answer."""
    data = request.data or {}
    if request.kind == "question" and data.get("questions"):
        return Answer(request.id, True, {"answers": [_question(one) for one in data["questions"]]})
    if "mcp" in data:
        screen.note(f"The MCP server {screen.one_line(data['mcp']['server'])} asks:")
    screen.note(request.prompt)
    if request.url:
        screen.note(f"  {screen.one_line(request.url)}")
    if request.kind == "approval":
        _show_arguments(request)
        granted = _confirm("Allow?", default=False)
    elif "login" in data.get("mcp", ()):  # a server in pause mode, whose callback is not ours
        callback = read_line(
            "Log in, and paste the address that you end at (or Enter to decline): "
        )
        if callback:
            return Answer(request.id, True, {"callbackUrl": callback})
        granted = False
    elif request.url:
        granted = _confirm("Open the link. Have you finished there?", default=True)
    elif isinstance(data.get("schema"), dict):
        granted = _confirm("Answer this?", default=True)
        while granted:
            filled = _form(data["schema"])
            # MCP demands a chance to change a server's form before it is sent.
            if "mcp" not in data or _confirm("Send these answers?", default=True):
                return Answer(request.id, True, filled)
            granted = _confirm("Fill it in again?", default=True)
    elif text := read_line("Answer (or Enter to decline): "):
        return answer_output(request.id, text)
    else:
        granted = False
    return Answer(request.id, True) if granted else answer_declined(request.id)


def _show_arguments(request: Request) -> None:
    args = review.arguments_of(request)
    shown = review.in_full(args)
    if shown:
        screen.note("\n".join(shown))
    for number, page in enumerate(review.recap(screen.one_line(request.prompt), args, shown)):
        if number:
            _forget_typing()
            read_line("Press Enter for more arguments. ")
        screen.note("\n".join(page))


def _forget_typing() -> None:
    """Drop the keys that were typed before a question appeared, since they are not consent."""
    if sys.platform != "win32" and sys.stdin.isatty():
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _until_valid(prompt: str, read: Callable[[str], T]) -> T:
    while True:
        try:
            return read(read_line(prompt))
        except ValueError as error:
            screen.note(f"  {error}")


def _confirm(question: str, default: bool) -> bool:
    _forget_typing()
    prompt = f"{question} [{'Y/n' if default else 'y/N'}] "
    return _until_valid(prompt, lambda text: _yes(text) if text else default)


def _yes(text: str) -> bool:
    if text.lower() not in ("y", "yes", "true", "n", "no", "false"):
        raise ValueError("type y or n")
    return text[0] in "yYtT"


def _show_options(labels: Sequence[str]) -> None:
    for number, label in enumerate(labels, 1):
        screen.note(f"  {number}. {screen.one_line(label)}")


def _pick(text: str, options: Sequence[str]) -> str:
    """An option, given by its text or its number. Anything else comes back as it is."""
    by_number = {str(number): option for number, option in enumerate(options, 1)}
    return text if text in options else by_number.get(text, text)


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _question(question: JSONObject) -> str | list[str]:
    options = question.get("options") or []
    screen.note(question["question"])
    _show_options(options)
    if question.get("multiple"):
        return [_pick(part, options) for part in _split(read_line("Answers, with commas: "))]
    return _pick(read_line("Answer: "), options)


def _form(schema: JSONSchema) -> JSONObject:
    """Fill in an MCP elicitation: a flat object of strings, numbers, booleans and choices."""
    filled = {
        name: _field(name, field, name in schema.get("required", ()))
        for name, field in schema.get("properties", {}).items()
    }
    return {name: value for name, value in filled.items() if value is not None}


def _field(name: str, field: JSONSchema, required: bool) -> object:
    def read(text: str) -> object:
        if text and field.get("type") == "array":
            return [_value(part, field.get("items", {})) for part in _split(text)]
        if text:
            return _value(text, field)
        if required and "default" not in field:
            raise ValueError("this one is required")
        return field.get("default")

    screen.note(": ".join(filter(None, (field.get("title", name), field.get("description")))))
    _show_options(list(_choices(field.get("items", field)).values()))
    hint = {"boolean": "y/n", "array": "several, with commas"}.get(field.get("type", ""))
    unset = (
        screen.exact(field["default"]) if "default" in field else None if required else "optional"
    )
    hints = "; ".join(filter(None, (hint, unset)))
    return _until_valid(f"  {name}{f' [{hints}]' if hints else ''}: ", read)


def _choices(field: JSONSchema) -> dict[str, str]:
    """Each allowed value, with its label."""
    titled = field.get("oneOf") or field.get("anyOf") or ()
    values = field.get("enum", ())
    return {
        **dict(zip(values, map(str, field.get("enumNames") or values))),
        **{one["const"]: one.get("title", one["const"]) for one in titled if "const" in one},
    }


def _value(text: str, field: JSONSchema) -> object:
    if choices := _choices(field):
        picked = _pick(text, list(choices))
        if picked not in choices:
            raise ValueError(f"type a number from 1 to {len(choices)}")
        return picked
    kind = field.get("type")
    if kind == "boolean":
        return _yes(text)
    if kind not in ("integer", "number"):
        return text
    try:
        number = int(text) if kind == "integer" else float(text)
    except ValueError:
        raise ValueError(f"type {'a whole' if kind == 'integer' else 'a'} number") from None
    least, most = (
        field.get("minimum", -sys.float_info.max),
        field.get("maximum", sys.float_info.max),
    )
    if not least <= number <= most:
        raise ValueError(f"type a number from {least:g} to {most:g}")
    return number
