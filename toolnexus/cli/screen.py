"""Everything that is printed. Text from a model or a tool goes out as text, never as a command."""

from __future__ import annotations

import io
import json
import logging
import os
import re
import sys
from contextlib import suppress

from ..base.events import StreamEvent
from ..base.jsontext import encode, plain_json
from .arguments import PROGRAM

# Control characters other than tab and newline, and the marks that reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BRIEF_CHARS = 160


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error(record.getMessage())


def prepare() -> None:
    """Make any character printable, and each logged warning one line on stderr."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.basicConfig(handlers=[_Warnings()])


def at_terminal() -> bool:
    """Whether a person can see a question and answer it."""
    return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()


def size() -> os.terminal_size:
    """The columns and rows of the terminal on which questions appear."""
    with suppress(OSError, ValueError):
        if all(found := os.get_terminal_size(sys.stderr.fileno())):
            return found
    return os.terminal_size((80, 24))


def safe(text: str) -> str:
    """Text in which whatever a terminal would obey is spelled out as an escape."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(text.split())


def brief(text: str, most: int = _BRIEF_CHARS) -> str:
    line = one_line(text[: 4 * most])
    return line if len(line) <= most and len(text) <= 4 * most else line[: most - 3] + "..."


def exact(value: object) -> str:
    """JSON in which every character can be seen, for what a person is asked to approve."""
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in encode(value))


def out(text: str, end: str = "\n") -> None:
    sys.stdout.write(safe(text) + end)
    sys.stdout.flush()


def out_json(value: object) -> None:
    out(json.dumps(plain_json(value)))  # ASCII, so `safe` has nothing to change


def note(text: str, end: str = "\n") -> None:
    sys.stderr.write(safe(text) + end)
    sys.stderr.flush()


def error(text: str) -> None:
    note(f"{PROGRAM}: {one_line(text)}")


class Progress:
    """Shows a run's events: its tool calls on stderr and, if `live`, its text as it comes."""

    def __init__(self, live: bool) -> None:
        self._live = live
        self._mid_line = False

    def show(self, event: StreamEvent) -> None:
        if event["type"] == "text":
            if self._live and event["delta"]:
                out(event["delta"].replace("\r", ""), end="")
                self._mid_line = not event["delta"].endswith("\n")
            return
        self.end_line()
        if event["type"] == "tool_call":
            note("-> " + brief(f"{event['name']} {encode(event['args'])}"))
        elif event["type"] == "tool_result":
            mark = "!!" if event["is_error"] else "<-"
            note(f"{mark} " + brief(f"{event['name']}: {event['output']}"))

    def end_line(self) -> None:
        if self._mid_line:
            self._mid_line = False
            out("")
