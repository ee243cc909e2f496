"""The ten built-in tools, made from the functions in this folder."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial, wraps
from typing import Callable

from ...base.errors import ToolnexusError, is_interruption
from ...base.threads import ProcessLock
from ...base.types import Tool, ToolHints, ToolResult
from ..native import define_tool
from .dialogue import question, todowrite
from .files import apply_patch, edit, read, write
from .search import glob, grep
from .settings import Settings
from .shell import bash, find_shell
from .web import webfetch

_Function = Callable[..., ToolResult]
_FUNCTIONS: dict[str, _Function] = {
    function.__name__: function
    for function in (
        bash,
        read,
        write,
        edit,
        grep,
        glob,
        webfetch,
        question,
        apply_patch,
        todowrite,
    )
}
_CHANGE_FILES = (write, edit, apply_patch)
_MAY_BE_EMPTY = ("content", "newString")
# An edit reads a file and writes it back, so of two that overlapped, one would be lost. One lock
# serves every file and toolkit: an edit is brief, and a file can have many names.
_changing_files = ProcessLock()


def select_builtins(
    cfg: bool | Mapping[str, object] | None, skill_folders: Iterable[str] = ()
) -> list[Tool]:
    """The tools that a `builtins` config turns on. None and False give none."""
    settings = Settings.parse(cfg)
    settings.allow_reading(skill_folders)
    if settings.disabled or not settings.enabled:
        return []
    names = settings.select(list(_FUNCTIONS))
    if "bash" in names:
        settings.shell = find_shell(settings.shell)
    return [_define(_FUNCTIONS[name], settings) for name in names]


def create_builtin_tools(cfg: bool | Mapping[str, object] | None = None) -> list[Tool]:
    """Make the built-in tools, to put in a toolkit of your own.

    They are bash, read, write, edit, grep, glob, webfetch, question, apply_patch and todowrite.

    Args:
        cfg: None or True for all ten, False for none, or a dict of these options, whose
            camelCase spellings work too:

            - tools: A list of the tools to keep, or their names mapped to booleans.
            - needs_approval: Ask before bash, write, edit and apply_patch.
            - base_dir: The folder that a relative path starts from; the working folder by default.
            - confine_to_base_dir: Refuse any path that leads outside that folder; on by default.
            - read_dirs: More folders that read, grep and glob may reach.
            - allow_env_files: Let the confined tools open files such as ".env".
            - shell: The program that runs a command, with its flags, such as ["bash", "-c"].
            - env: Variables to set for a command. None removes one.
            - inherit_env: More variables that a command inherits, by name or as in "AWS_*".
            - kill_grace_ms: The time between SIGTERM and SIGKILL; 2000 by default.
            - allow_private_addresses: Let webfetch reach loopback and private networks.
            - max_output_chars: Where an output is cut; 100,000 by default.
            - enabled, disabled: Turn all ten off.

    Returns:
        The tools, in the order above.

    Raises:
        UsageError: An option or a tool's name is unknown or wrong, or the shell was not found.
    """
    return select_builtins(True if cfg is None else cfg)


def _define(function: _Function, settings: Settings) -> Tool:
    """A tool whose failures are error results that start with its name, as in the other ports."""
    bound = function if function in (question, todowrite) else partial(function, settings)

    @wraps(bound)
    def reporting(**args: object) -> ToolResult:
        try:
            for name in tool.input_schema["required"]:
                if args[name] == "" and name not in _MAY_BE_EMPTY:
                    raise ValueError(f"{name} is required")
            if function not in _CHANGE_FILES:
                return bound(**args)
            with _changing_files():
                return bound(**args)
        except (OSError, ValueError, ToolnexusError) as error:
            if is_interruption(error):
                raise
            # An OSError's own text may name a temporary file, which the model knows nothing of.
            return ToolResult(f"{tool.name}: {getattr(error, 'strerror', None) or error}", True)

    changes = function in (bash, *_CHANGE_FILES)
    tool: Tool = define_tool(
        reporting,
        name=function.__name__,
        source="builtin",
        read_only=not changes,
        concurrency_safe=not changes,
        hints=ToolHints(not changes, changes, open_world=function in (bash, webfetch)),
        needs_approval=changes and settings.needs_approval,
    )
    if function is bash:  # Untold, a model writes for bash even where the shell is dash or cmd.exe.
        tool.description += f" The shell is {settings.shell[0]}."
    # Every port sends the same schemas, and those have neither of these keywords.
    for schema in tool.input_schema["properties"].values():
        schema.pop("default", None)
        schema.get("items", {}).pop("additionalProperties", None)
    return tool
