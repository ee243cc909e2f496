"""The tools that read and change files. Their docstrings are what the model reads."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from typing import TextIO

from ...base import content as media
from ...base.types import ToolResult
from . import patch
from .disk import (
    Content,
    Span,
    check_file,
    check_size,
    commit,
    not_text,
    plain,
    read_text,
    read_whole,
    spacing_hint,
    splice,
)
from .settings import Settings

_BLOCK_CHARS = 1 << 16


def read(
    settings: Settings, path: str, offset: float = 1, limit: float = sys.maxsize
) -> ToolResult:
    """Read a UTF-8 text file, or attach an image, PDF or sound file. Long text comes in pages.

    Args:
        path: The file.
        offset: The first line to return, counted from 1.
        limit: The most lines to return.
    """
    real = settings.resolve(path, reading=True)
    if attached := _as_media(real, path):
        return attached
    check_file(real, path)
    if limit < 1:
        raise ValueError("limit must be 1 or more")
    first, room = max(1, int(offset)), settings.max_output_chars
    try:
        with open(real, encoding="utf-8-sig") as file:
            text, skipped = _skip_lines(file, first - 1)
            text += file.read(max(0, room + 1 - len(text)))
    except UnicodeDecodeError:
        raise not_text(path) from None
    if first > 1 and not text:  # An empty result would say that the file is empty.
        raise ValueError(
            f"offset {first} is past the end of {path}, which has {_counted(skipped, 'line')}"
        )
    text = "\n".join(text.split("\n")[: int(limit)])
    if len(text) <= room:
        return ToolResult(text)
    page, whole_lines, _ = text[: room + 1].rpartition("\n")
    if not whole_lines:
        note = f"line {first} is cut at {room} characters; the next is at offset={first + 1}"
        return ToolResult(f"{text[:room]}\n[{note}]")
    following = first + page.count("\n") + 1
    return ToolResult(f"{page}\n[the file goes on; continue with offset={following}]")


def _as_media(real: str, path: str) -> ToolResult | None:
    known = media.MEDIA_TYPES.get(os.path.splitext(path)[1][1:].lower())
    if known is None:
        return None
    mime, kind = known
    if not (data := read_whole(real, path)):
        raise ValueError(f"{path} is empty")
    part = getattr(media, kind)(data, mime_type=mime, name=os.path.basename(path))
    return ToolResult(f"{path} ({mime}, {len(data)} bytes)", parts=[part])


def _skip_lines(file: TextIO, count: int) -> tuple[str, int]:
    """Pass over lines a block at a time. Returns what was read beyond them, and their number."""
    skipped, last = 0, "\n"
    while skipped < count and (block := file.read(_BLOCK_CHARS)):
        ends = block.count("\n")
        if skipped + ends >= count:
            return block.split("\n", count - skipped)[-1], count
        skipped, last = skipped + ends, block[-1]
    return "", skipped + (last != "\n")


def write(settings: Settings, path: str, content: str) -> ToolResult:
    """Create a file, with any missing folders, or replace all that it holds.

    Args:
        path: The file.
        content: Its whole text.
    """
    if path.endswith(("/", os.sep)):
        raise ValueError(f"{path} names a folder; write a file in it, and the folder is made")
    real, data = settings.resolve(path), content.encode()
    commit({real: Content(data, like=real)})
    return ToolResult(f"Wrote {len(data)} bytes to {path}", metadata={"bytes": len(data)})


def edit(
    settings: Settings, path: str, oldString: str, newString: str, replaceAll: bool = False
) -> ToolResult:
    """Replace exact text in a file. The text must occur just once, unless replaceAll is true.

    Args:
        path: The file.
        oldString: The text to find, with its exact spacing.
        newString: The text to put there.
        replaceAll: Replace every occurrence.
    """
    real = settings.resolve(path)
    original = read_text(real, path)
    text, old, new = plain(original), plain(oldString), plain(newString)
    count = text.count(old) if old else 0
    if not count:
        raise ValueError(f"oldString not found in {path}{spacing_hint(text, old)}")
    if old == new:
        raise ValueError("oldString and newString are the same, so nothing changes")
    if count == 1 and not replaceAll and text.find(old, text.index(old) + 1) >= 0:
        count = 2  # They overlap, as two lines do in a run of three that are alike.
    if count > 1 and not replaceAll:
        raise ValueError(f"oldString is not unique in {path} ({count} occurrences); use replaceAll")
    check_size(len(text) + count * (len(new) - len(old)), f"{path}, once edited,")
    edited = (
        text.replace(old, new) if text == original else splice(original, _spans(text, old, new))
    )
    commit({real: Content(edited.encode(), like=real)})
    output = f"Edited {path} ({_counted(count, 'replacement')})"
    return ToolResult(output, metadata={"replacements": count})


def _spans(text: str, old: str, new: str) -> Iterator[Span]:
    return (Span(*found.span(), new) for found in re.finditer(re.escape(old), text))


def apply_patch(settings: Settings, patchText: str) -> ToolResult:
    """Add, change, move and delete files with one patch, which applies whole or not at all.

    Args:
        patchText: Lines between "*** Begin Patch" and "*** End Patch". Each file starts with
            "*** Add File: PATH", "*** Delete File: PATH" or "*** Update File: PATH", which
            "*** Move to: PATH" may follow. Start an added line with "+", a removed one with "-"
            and context with a space. "@@" starts a hunk; "@@ TEXT" gives the start of a line
            above it, such as that of the function that it is in.
    """
    operations = patch.parse(patchText)
    changes: dict[str, Content | None] = {}
    for operation in operations:
        _plan(settings, operation, changes)
    commit(changes)
    verbs = [operation.verb for operation in operations]
    counts = {"added": "Add", "updated": "Update", "deleted": "Delete"}
    return ToolResult(
        f"Applied patch: {_counted(len(verbs), 'file operation')}",
        metadata={key: verbs.count(verb) for key, verb in counts.items()},
    )


def _plan(settings: Settings, step: patch.Operation, changes: dict[str, Content | None]) -> None:
    """Add one operation to `changes`. It sees the files as the earlier ones leave them."""

    def exists(real: str) -> bool:
        return changes[real] is not None if real in changes else os.path.lexists(real)

    def create(path: str, text: str, like: str | None = None) -> None:
        real = settings.resolve(path, follow=False)
        if exists(real):
            raise ValueError(f"file already exists: {path}")
        changes[real] = Content(text.encode(), like or real)

    if step.verb == "Add":
        create(step.path, step.added_text())
        return
    entry = settings.resolve(step.path, follow=False)
    if not exists(entry):
        raise ValueError(f"file not found: {step.path}")
    if step.verb == "Delete":
        if entry not in changes and not os.path.islink(entry):
            check_file(entry, step.path)
        changes[entry] = None
        return
    real = settings.resolve(step.path)
    planned = changes.get(real)
    original = planned.data.decode() if planned else read_text(real, step.path)
    text = patch.update(original, step)
    if text == original and not step.move_to:
        raise ValueError(f"the lines added to {step.path} are those removed, so nothing changes")
    like = planned.like if planned else real
    if step.move_to:
        changes[entry] = None
        create(step.move_to, text, like)
    else:
        changes[real] = Content(text.encode(), like)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
