"""The tools that find files and lines. Their docstrings are what the model reads."""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator

from ...clock import Deadline
from ...errors import RunTimeout
from ...types import ToolContext, ToolResult
from . import scan
from .settings import Settings, deadline_for

TIME_LIMIT_MS = 30_000
_MAY_BACKTRACK = re.compile(r"[*+?{(]")


def grep(
    settings: Settings,
    ctx: ToolContext,
    pattern: str,
    path: str = ".",
    include: str = "*",
    limit: float = 100,
) -> ToolResult:
    """Find the lines that match a regular expression, as file:line:text, in order of path.

    Args:
        pattern: A Python regular expression.
        path: The folder or file to search. Links, binary files, .git and node_modules are skipped.
        include: A glob that the files must match, such as "*.{ts,tsx}".
        limit: The most lines to return, 100 if left out. A full list may have been cut.
    """
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"invalid regex: {error}") from None
    query = (_root(settings, path), include or "*", pattern)
    deadline = deadline_for(TIME_LIMIT_MS, ctx)
    if _MAY_BACKTRACK.search(pattern):
        return _listing(
            _search_in_child(query, limit, settings, deadline), limit, settings, deadline
        )
    return _listing(scan.search(*query), limit, settings, deadline)


def glob(
    settings: Settings, ctx: ToolContext, pattern: str, path: str = ".", limit: float = 100
) -> ToolResult:
    """List the files that match a glob, one relative path a line, in order.

    Args:
        pattern: Takes *, **, ?, [abc] and {a,b}. With no "/" in it, it matches at any depth.
        path: The folder to search. Links, .git and node_modules are skipped.
        limit: The most paths to return, 100 if left out. A full list may have been cut.
    """
    paths = scan.walk(_root(settings, path), pattern)
    return _listing(paths, limit, settings, deadline_for(TIME_LIMIT_MS, ctx))


def _root(settings: Settings, path: str) -> str:
    root = settings.resolve(path)
    if not os.path.exists(root):
        raise ValueError(f"path not found: {path}")
    return root


def _search_in_child(
    query: tuple[str, str, str], limit: float, settings: Settings, deadline: Deadline
) -> Iterator[str]:
    """`re` cannot be interrupted and holds the GIL, so a runaway pattern would freeze the host."""
    import inspect

    from .process import run_job

    task = json.dumps([*query, _whole(limit), settings.max_output_chars])
    argv = [sys.executable, "-I", "-S", "-W", "ignore", "-c", inspect.getsource(scan), task]
    outcome = run_job(argv, os.sep, settings, deadline, sys.maxsize)
    if outcome.stopped_by:
        raise outcome.stopped_by
    if outcome.exit_code:
        raise ValueError(outcome.output.strip().rpartition("\n")[2] or "the search was killed")
    yield from json.loads(outcome.output)


def _listing(
    found: Iterator[str], limit: float, settings: Settings, deadline: Deadline
) -> ToolResult:
    def in_time() -> Iterator[str]:
        for line in found:
            deadline.check()
            yield line

    try:
        lines = scan.take(in_time(), _whole(limit), settings.max_output_chars)
    except RunTimeout:
        fix = "use a simpler pattern or a narrower path"
        raise ValueError(f"timed out after {deadline.timeout_ms}ms; {fix}") from None
    return ToolResult(settings.capped("\n".join(lines)), metadata={"count": len(lines)})


def _whole(limit: float) -> int:
    return int(min(max(limit, 0), 1 << 30))
