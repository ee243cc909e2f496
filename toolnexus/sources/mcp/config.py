"""Finding the servers in an mcp.json, as the editors write it. settings.py reads each entry."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Union

from ...base.checks import check_kind
from ...base.errors import UsageError, is_interruption
from ...base.logs import logger
from ...base.types import JSONObject

Config = Union[str, "os.PathLike[str]", Mapping[str, Any]]

_ROOTS = ("mcpServers", "servers", "mcp")
_NOT_SERVERS = ("$schema", "a2a", "agents", "builtins", "inputs", "mcpServer")
_PLACES = ("command", "url", "httpUrl", "serverUrl")

_STRING = r'("[^"\\\n]*(?:\\.[^"\\\n]*)*"?)'
_COMMENT = re.compile(_STRING + r"|//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[]}])")


class _File(dict[str, Any]):
    """A parsed file that remembers where it was."""

    path: Path


def read_config(config: Config) -> JSONObject:
    """Read a whole config, with whatever it holds besides servers.

    Args:
        config: The path of a JSON file, which may have comments and trailing commas, or a dict.

    Returns:
        The top-level object.

    Raises:
        UsageError: The file cannot be read, or does not hold a JSON object.
    """
    if isinstance(config, Mapping):
        return config if isinstance(config, dict) else dict(config)
    check_kind(config, (str, os.PathLike), "an MCP config is a path or a dict")
    path = Path(config).expanduser().absolute()
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        parsed = json.loads(_TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text)))
    except OSError as error:
        if is_interruption(error):
            raise
        raise UsageError(f"cannot read the MCP config {path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 or UTF-16; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise UsageError(f'{path} must hold an object, such as {{"mcpServers": {{...}}}}')
    file = _File(parsed)
    file.path = path
    return file


def _blank(match: re.Match[str]) -> str:
    """Keep a string. Anything else becomes spaces, so that an error's line and column hold."""
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def parse_mcp_config(config: Config) -> dict[str, Any]:
    """Find the servers in a config, without starting any.

    Args:
        config: The path of an mcp.json, or a dict of the same shape.

    Returns:
        Each server's entry as it is written, by name.

    Raises:
        UsageError: The file cannot be read, or its servers are not in an object.
    """
    whole = read_config(config)
    present = [key for key in _ROOTS if whole.get(key) is not None]
    # A file may have several of the roots. The first that is not empty counts.
    root = max(present, key=lambda key: bool(whole[key]), default=None)
    if root is None:
        return _top_level_servers(whole)
    servers = whole[root]
    if not isinstance(servers, Mapping):
        raise UsageError(f'"{root}" must be an object that maps names to servers')
    nested = servers.get("servers") if root == "mcp" else None  # VS Code's settings.json
    return dict(nested if isinstance(nested, Mapping) else servers)


def _top_level_servers(whole: JSONObject) -> dict[str, Any]:
    entries = {key: entry for key, entry in whole.items() if key not in _NOT_SERVERS + _ROOTS}
    has_server = any(
        isinstance(entry, Mapping) and any(entry.get(key) for key in _PLACES)
        for entry in entries.values()
    )
    # An editor's file with no servers yet still has its other settings, such as "model".
    if entries and not has_server and (isinstance(whole, _File) or "$schema" in whole):
        logger().warning('the MCP config has no "mcpServers", nor any "command" or "url"')
        return {}
    return entries


def folder_of(whole: JSONObject) -> Path:
    """The folder that a config's relative paths start from."""
    return whole.path.parent if isinstance(whole, _File) else Path.cwd()
