"""The tools that find files and lines. Their docstrings are what the model reads."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Callable

from ...base.checks import check_number
from ...base.clock import Deadline
from ...base.errors import RunTimeout, ToolnexusError
from ...base.types import ToolContext, ToolResult
from ..limits import capped
from . import scan
from .settings import Settings, deadline_for

TIME_LIMIT_MS = 30_000
_DEFAULT_LIMIT = 100
_NO_LIMIT_GIVEN = float("inf")  # JSON has no such number, so the model cannot send it
_MOST_SKIPS_NAMED = 10
_MAY_BACKTRACK = re.compile(r"[*+?{(]")
_POLL_S = 0.02


def grep(
    settings: Settings,
    ctx: ToolContext,
    pattern: str,
    path: str = ".",
    include: str = "*",
    limit: float = _NO_LIMIT_GIVEN,
) -> ToolResult:
    """Find the lines that match a regular expression, as file:line:text, in order of path.

    Args:
        pattern: A Python regular expression.
        path: The folder or file to search. Links, binary files, .git and node_modules are skipped.
        include: A glob that the files must match, such as "*.{ts,tsx}".
        limit: The most lines to return; 100 if left out.
    """
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"invalid regex: {error}") from None
    search = scan.Search(_root(settings, path), include or "*")
    lines = search.lines(pattern, settings.hides)
    deadline = deadline_for(TIME_LIMIT_MS, ctx)
    listing = partial(_listing, lines, search.skipped, limit, settings, deadline)
    if _MAY_BACKTRACK.search(pattern) and hasattr(os, "fork"):
        listing = partial(_in_child, listing, deadline)
    return _in_time(listing, deadline)


def glob(
    settings: Settings,
    ctx: ToolContext,
    pattern: str,
    path: str = ".",
    limit: float = _NO_LIMIT_GIVEN,
) -> ToolResult:
    """List the files that match a glob, one relative path a line, in order.

    Args:
        pattern: Takes *, **, ?, [abc] and {a,b}. With no "/" in it, it matches at any depth.
        path: The folder to search. Links, .git and node_modules are skipped.
        limit: The most paths to return; 100 if left out.
    """
    root = _root(settings, path)
    if not os.path.isdir(root):
        raise ValueError(f"{path} is a file; give the folder to search")
    search, deadline = scan.Search(root, pattern), deadline_for(TIME_LIMIT_MS, ctx)
    listing = partial(_listing, search.paths(), search.skipped, limit, settings, deadline)
    return _in_time(listing, deadline)


def _root(settings: Settings, path: str) -> str:
    root = settings.resolve(path, reading=True)
    if not os.path.exists(root):
        raise ValueError(f"path not found: {path}")
    return root


def _in_time(listing: Callable[[], ToolResult], deadline: Deadline) -> ToolResult:
    try:
        return listing()
    except RunTimeout:
        fix = "use a simpler pattern or a narrower path"
        raise ValueError(f"timed out after {deadline.timeout_ms}ms; {fix}") from None


def _in_child(search: Callable[[], ToolResult], deadline: Deadline) -> ToolResult:
    """Run a search in another process, which is killed at the deadline.

    `re` cannot be interrupted and holds the GIL, so a runaway pattern would freeze the host. The
    child is forked, since under uWSGI and in a frozen program `sys.executable` is not Python.
    """
    from multiprocessing.connection import Pipe

    inbox, outbox = Pipe(duplex=False)
    with inbox:
        with outbox:
            if not (child := os.fork()):
                try:
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(TIME_LIMIT_MS // 1000 + 1)  # in case the host dies first
                    outbox.send(search())
                except ToolnexusError as error:
                    outbox.send(error)
                finally:
                    os._exit(0)
        try:
            while not inbox.poll(_POLL_S):
                deadline.check()
            outcome: ToolResult | ToolnexusError = inbox.recv()
        except EOFError:
            raise ValueError("the search ended with no result") from None
        finally:
            with suppress(ProcessLookupError, ChildProcessError):  # the host may reap its children
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
    if isinstance(outcome, ToolnexusError):
        raise outcome
    return outcome


def _listing(
    found: Iterator[str], skipped: list[str], limit: float, settings: Settings, deadline: Deadline
) -> ToolResult:
    """The first results, with notes on what is missing. Reading `found` fills `skipped`."""

    def checking_time() -> Iterator[str]:
        for line in found:
            deadline.check()
            yield line

    most = _DEFAULT_LIMIT if limit == _NO_LIMIT_GIVEN else limit
    check_number(most, "limit", 1, whole=False)
    lines = scan.take(checking_time(), most, settings.max_output_chars)
    output = [capped("\n".join(lines), settings.max_output_chars)] if lines else []
    # A model that set the limit itself knows what a full list means.
    if limit == _NO_LIMIT_GIVEN and len(lines) == most:
        output.append(f"[these are the first {most}; raise limit to see any more]")
    if skipped:
        more = len(skipped) - _MOST_SKIPS_NAMED
        names = ", ".join(skipped[:_MOST_SKIPS_NAMED]) + (f" and {more} more" if more > 0 else "")
        output.append(f"[skipped: {names}]")
    return ToolResult("\n".join(output), metadata={"count": len(lines)})
