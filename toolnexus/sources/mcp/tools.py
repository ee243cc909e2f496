"""A server's definitions as `Tool`s: which are kept, under what names, and which need approval."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from ...base.checks import MAX_NAME_LENGTH, sanitize
from ...base.jsontext import encode_bytes
from ...base.logs import logger
from ...base.types import JSONObject, Tool, ToolHints
from .calls import MAX_SUSPENSIONS, RemoteTool
from .headers import Mirrors
from .listing import Listing, ToolInfo
from .schemas import dialect_of, flaws
from .server import Server


class Chosen(NamedTuple):
    """A tool that its server's settings keep."""

    server: Server
    info: ToolInfo
    mirrors: Mirrors
    needs_approval: bool


def choose_tools(server: Server, listing: Listing) -> list[Chosen]:
    """Apply a server's settings to its list, and warn of any name in them that it lacks."""
    settings, log = server.settings, logger()
    for name in sorted(settings.tools.keys() - listing.tools.keys()):
        log.warning('"tools" of MCP server %r names %r, which it does not have', server.name, name)
    approvals = settings.approvals
    for pattern, is_needed in settings.approvals.items():
        if is_needed and listing.tools and not any(_fits(name, pattern) for name in listing.tools):
            # It may be a slip of the pen, which must not let the tool that was meant run unasked.
            message = '"needsApproval" of MCP server %r: %r matches no tool, so all need approval'
            log.warning(message, server.name, pattern)
            approvals = {"*": True}
    chosen = []
    for name, info in listing.tools.items():
        if not settings.tools.get(name, settings.keeps_other_tools):
            continue
        schema, mirrors = listing.schemas[name], listing.mirrors[name]
        if flaw := next(flaws(schema, dialect_of(schema)), None):
            # Many working tools have one. If a provider refuses it, the request is repaired.
            log.warning(
                "tool %r of MCP server %r has an invalid schema: %r", name, server.name, flaw
            )
        matches = [needed for pattern, needed in approvals.items() if _fits(name, pattern)]
        chosen.append(Chosen(server, info, mirrors, approvals.get(name, any(matches[-1:]))))
    return chosen


def _fits(name: str, pattern: str) -> bool:
    return pattern in ("*", name) or fnmatchcase(name, pattern)


def toolkit_names(tools: Iterable[tuple[str, str]]) -> list[str]:
    """The name that a model knows each tool by, given its server's name and its own."""
    pairs = list(tools)
    names = [f"{sanitize(server)}_{sanitize(tool)}" for server, tool in pairs]
    uses = Counter(names)
    return [
        name if uses[name] == 1 and len(name) <= MAX_NAME_LENGTH else _unique(name, pair)
        for name, pair in zip(names, pairs)
    ]


def _unique(name: str, pair: tuple[str, str]) -> str:
    """A name that depends on nothing but the server's and the tool's own, so no order matters."""
    from hashlib import sha256

    suffix = "_" + sha256(encode_bytes(pair)).hexdigest()[:8]
    return name[: MAX_NAME_LENGTH - len(suffix)] + suffix


def make_tool(name: str, chosen: Chosen) -> Tool:
    """The `Tool` that calls a chosen one."""
    server, info, mirrors, needs_approval = chosen
    remote = RemoteTool(server, info, mirrors)
    read_only = info.annotations.get("readOnlyHint") is True
    return Tool(
        name,
        info.description,
        info.input_schema,
        "mcp",
        remote.execute,
        read_only=read_only,
        concurrency_safe=read_only,
        hints=_hints(info.annotations),
        needs_approval=needs_approval,
        max_suspensions=MAX_SUSPENSIONS,
        release=remote.release,
    )


def _hints(annotations: JSONObject) -> ToolHints | None:
    """What a server claims about a tool. For what it leaves out, MCP assumes the worst."""
    if not annotations:
        return None
    read_only = annotations.get("readOnlyHint") is True
    destructive = not read_only and annotations.get("destructiveHint") is not False
    return ToolHints(read_only, destructive, annotations.get("openWorldHint") is not False)
