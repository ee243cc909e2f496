"""`create_toolkit`: one toolkit from every source that the host names."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Callable, NoReturn

from ..base.checks import check_blocking, check_names, listed
from ..base.types import Tool, ToolContext, WaitFor
from ..tools.toolkit import Toolkit

if TYPE_CHECKING:
    from ..base.tokens import TokenStore
    from .skills.discovery import Folders, SkillDef


def create_toolkit(
    mcp_config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    skills_dir: Folders = None,
    *,
    skills: Iterable[SkillDef] | None = None,
    skill_provider: Callable[[], Iterable[SkillDef]] | None = None,
    skills_filter: Mapping[str, bool] | None = None,
    skill_sample_limit: int = 0,
    extra_tools: Iterable[Tool] | None = None,
    builtins: bool | Mapping[str, Any] | None = None,
    wait_for: WaitFor | None = None,
    token_store: TokenStore | None = None,
    token_owner: str | Callable[[ToolContext], object] | None = None,
    open_url: Callable[[str], object] | None = None,
    disable_tools: Iterable[str] | None = None,
    disable_skills: Iterable[str] | None = None,
    cancel: threading.Event | None = None,
    **unknown: NoReturn,
) -> Toolkit:
    """Gather MCP tools, the skill tool, built-ins and `extra_tools`, in that order.

    One of `extra_tools` replaces a built-in of the same name. In any other clash between sources
    the first wins, and a warning is logged. A server or a skill that cannot be loaded is logged
    and left out.

    Args:
        mcp_config: The path of an mcp.json, or its content.
        skills_dir: A folder, or several, to search for SKILL.md files.
        skills: Skills given as data.
        skill_provider: A function, called once, that returns more skills as data.
        skills_filter: Names of skills, mapped to booleans. With any True, only those stay.
            Otherwise the False ones go.
        skill_sample_limit: How many of a skill's files are listed: 0 means 10, and -1 none.
        extra_tools: Your own tools.
        builtins: True for the ten built-in tools, or the options that `create_builtin_tools`
            takes. The default is the `builtins` key of `mcp_config`, and without that, none.
        wait_for: Answers the questions that MCP servers ask during a call. Without it, such a
            call pauses the run.
        token_store: Keeps logins to MCP servers. The default is a `FileTokenStore` for servers in
            auto mode, and this process's memory for those in pause mode.
        token_owner: In pause mode, whose login a call uses: a name, or a function of the call's
            `ToolContext` that gives one. The default is the run's `context["user"]`, else its
            conversation, else the run.
        open_url: In auto mode, shows the user a login link. The default opens their browser.
        disable_tools: Names of tools to leave out, from any source.
        disable_skills: Names of skills to leave out, unless `skills_filter` maps them to True.
        cancel: An event that aborts the start of the MCP servers.

    Returns:
        The toolkit. Close it, or use it in a `with` block, to stop its MCP servers.

    Raises:
        UsageError: An option or the MCP config is wrong. No server is left running.
        MissingExtra: A SKILL.md was found, and PyYAML is not installed.
        RunCancelled: `cancel` was set while the servers were starting.
    """
    known = ["mcp_config", "skills_dir", *(create_toolkit.__kwdefaults__ or ())]
    check_names(unknown, known, "option")
    extras = Toolkit(listed(extra_tools, "extra_tools"))
    disabled = listed(disable_tools, "disable_tools", str)
    hidden_skills = listed(disable_skills, "disable_skills", str)
    if wait_for is not None:
        check_blocking(wait_for, "wait_for")
    others = (mcp_config, skills_dir, skills, skill_provider, builtins)
    if not disabled and all(source is None for source in others):
        return extras
    from .merging import Merger

    merger = Merger(extras, mcp_config, disabled)
    if any(source is not None for source in (skills_dir, skills, skill_provider)):
        from .skills.options import gather_skills

        loaded = gather_skills(
            skills_dir, skills, skill_provider, skills_filter, hidden_skills, skill_sample_limit
        )
        merger.add_skills(loaded)
    merger.add_builtins(builtins)
    # Servers start last, so that a wrong option above starts none.
    merger.start_servers(cancel, wait_for, token_store, token_owner, open_url)
    return merger.finish()
