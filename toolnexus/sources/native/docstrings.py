"""A docstring's summary and argument notes, in Google, NumPy or Sphinx style."""

from __future__ import annotations

import inspect
import re

_SECTIONS = ("args", "arguments", "parameters", "params", "attributes")
_SECTIONS_OF_NOTES = {*_SECTIONS, "keyword args", "keyword arguments", "other parameters"}
_OTHER_SECTIONS = ("returns", "raises", "example", "examples", "note", "notes")


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The first paragraph on one line, and the note on each argument."""
    lines = [*inspect.cleandoc(docstring or "").splitlines(), ""]
    notes: dict[str, str] = {}
    for at, line in enumerate(lines):
        text = line.strip()
        if text.startswith(":"):
            notes.update(_sphinx(lines[at:]))
        elif text.rstrip(":").lower() in _SECTIONS_OF_NOTES:
            section = lines[at + 1 :]
            notes.update(_numpy(section[1:]) if _is_rule(section[0]) else _google(section))
    end = next(at for at, line in enumerate(lines) if _ends_summary(line.strip()))
    return _join(lines[:end]), notes


def _ends_summary(text: str) -> bool:
    title = text.rstrip(":").lower()
    return not text or text[0] == ":" or title in _SECTIONS_OF_NOTES or title in _OTHER_SECTIONS


def _sphinx(lines: list[str]) -> dict[str, str]:
    head, more = _entries(lines)[0]
    field = re.match(r":(?:param|parameter|arg|key|keyword|ivar) (?:[^:]* )?(\w+):(.*)", head)
    return {field[1]: _join([field[2], *more])} if field else {}


def _google(lines: list[str]) -> dict[str, str]:
    notes = {}
    for head, more in _entries(lines):
        if entry := re.match(r"(\w+) *(?:\(.*?\))? *:(.*)", head):
            notes[entry[1]] = _join([entry[2], *more])
    return notes


def _numpy(lines: list[str]) -> dict[str, str]:
    notes = {}
    for head, more in _entries(lines):
        if _is_rule(head):  # under the next section's title
            break
        for name in head.partition(":")[0].split(","):
            notes[name.strip()] = _join(more)
    return notes


def _entries(lines: list[str]) -> list[tuple[str, list[str]]]:
    """Each line at the first line's depth, with the deeper ones below it, up to a dedent."""
    entries: list[tuple[str, list[str]]] = []
    margin = None
    for line in filter(str.strip, lines):
        depth = len(line) - len(line.lstrip())
        margin = depth if margin is None else margin
        if depth < margin:
            break
        if depth == margin:
            entries.append((line.strip(), []))
        else:
            entries[-1][1].append(line)
    return entries


def _is_rule(line: str) -> bool:
    return line.lstrip().startswith("---")


def _join(lines: list[str]) -> str:
    return " ".join(" ".join(lines).split())
