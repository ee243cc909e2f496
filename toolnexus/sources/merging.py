"""Which of the tools that several sources have made go into one toolkit."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase

from ..base.errors import UsageError
from ..base.logs import logger
from ..base.types import Tool


def merged(
    tools: list[Tool], disabled: list[str], is_hidden: Callable[[str], bool] | None
) -> list[Tool]:
    """The first tool of each name that is not disabled. A misspelt name must not leave one on.

    `is_hidden` knows the tools that only a search would find. Their servers leave those out.
    """
    known = {tool.name for tool in tools}
    left = [tool for tool in tools if tool.name not in disabled]
    for name in disabled:
        if name not in known and not (is_hidden and is_hidden(name)):
            _report_unmatched(name, dict.fromkeys(tool.name for tool in left))
    kept: dict[str, Tool] = {}
    for tool in left:
        if (first := kept.setdefault(tool.name, tool)) is not tool:
            message = "the %s tool %r is hidden by the %s tool of that name; rename one of them"
            logger().warning(message, tool.source, tool.name, first.source)
    return list(kept.values())


def _report_unmatched(name: str, left: Collection[str]) -> None:
    """Refuse a name that is plainly meant for a tool, since that tool would stay on."""
    for other in left:
        if fnmatchcase(_loosely(other), _loosely(name)):
            raise UsageError(
                f"cannot disable {name!r}: give a tool's exact name, such as {other!r}"
            )
    # Any other name is no error: its server may be down, or its source switched off.
    logger().warning("disable_tools names %r, but the tools are: %s", name, ", ".join(left))


def _loosely(name: str) -> str:
    return re.sub(r"[-_./: ]", "", name.lower())
