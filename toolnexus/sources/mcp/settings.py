"""What one server's entry means, in whichever editor's words it is written."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Callable, NamedTuple

from ...base.checks import check_blocking, check_names, check_number
from ...base.errors import UsageError
from ..limits import MAX_OUTPUT_CHARS
from .placeholders import Placeholders, read_text, typed

Entry = Mapping[str, Any]

_DEFAULT_TIMEOUT_MS = 30_000
# Only Cline and its forks write these keys, and their "timeout" is in seconds, up to an hour.
_CLINE_KEYS = ("autoApprove", "alwaysAllow", "transportType")
# A login's code travels to this address, so it must not cross a network in the clear.
_SAFE_REDIRECT = re.compile(
    r"(?i)https://|http://(([\w.-]+\.)?localhost|127[.\d]+|\[::1\])(:\d+)?(/|$)"
)
_AUTH_KEYS = [
    "mode",
    "clientId",
    "clientSecret",
    "clientIds",
    "clientMetadataUrl",
    "tokenAuthMethod",
    "redirectUri",
    "scopes",
    "callbackPort",
    "omitRefreshResource",
    "allowHttp",
    "allowPrivateAddresses",
]
_AUTH_SPELLINGS = {"CLIENT_ID": "clientId", "CLIENT_SECRET": "clientSecret", "scope": "scopes"}


class Launch(NamedTuple):
    """A server that is a child process."""

    command: list[str]
    env: dict[str, str]
    cwd: str | None


class Endpoint(NamedTuple):
    """A server behind a URL. A header that is a function is called for each request."""

    url: str
    headers: dict[str, str | Callable[[], str]]


class Auth(NamedTuple):
    """How to log in: an entry's "auth". An empty string stands for a key that is not set."""

    mode: str
    client_id: str
    client_secret: str
    client_ids: dict[str, str]  # by issuer
    client_metadata_url: str
    token_auth_method: str
    redirect_uri: str
    scopes: list[str]
    omit_refresh_resource: bool
    allow_http: bool
    allow_private_addresses: bool


class Settings(NamedTuple):
    """One entry, checked, with its placeholders filled in."""

    place: Launch | Endpoint
    sse: bool
    timeout_ms: float
    tools: Mapping[str, bool]  # whether to keep a tool, by the server's own name for it
    keeps_other_tools: bool
    approvals: Mapping[str, bool]  # whether a tool needs approval, by name or pattern
    max_output_chars: int
    tool_search: bool
    description: str
    auth: Auth | None  # None if no login may be tried


def is_enabled(entry: object) -> bool:
    """Whether an entry is switched on. One that is not an object is refused."""
    if not isinstance(entry, Mapping):
        raise UsageError('a server is an object with a "command" or a "url"')
    return typed(entry, "enabled", bool, True) and not typed(entry, "disabled", bool, False)


def read_settings(entry: Entry, folder: Path) -> Settings:
    """Read an entry. `folder` holds its file. Raises `UsageError` or `OSError`."""
    placeholders, kind = Placeholders(folder), entry.get("type")
    url = entry.get("httpUrl") or entry.get("url") or entry.get("serverUrl")
    place: Launch | Endpoint
    if url and kind not in ("local", "stdio"):
        place = Endpoint(placeholders.fill(url), _headers(entry, placeholders))
        auth = _auth(entry, place, placeholders)
    else:
        place, auth = _launch(entry, placeholders), None
    max_output_chars = typed(entry, "maxOutputChars", object, MAX_OUTPUT_CHARS)
    check_number(max_output_chars, '"maxOutputChars"', 1)
    return Settings(
        place,
        kind == "sse",
        _timeout_ms(entry),
        *_tool_filter(entry),
        _approvals(entry),
        max_output_chars,
        typed(entry, "toolSearch", bool, False),
        typed(entry, "description", str, ""),
        auth,
    )


def _timeout_ms(entry: Entry) -> float:
    timeout: float = typed(entry, "timeout", object, _DEFAULT_TIMEOUT_MS)
    check_number(timeout, '"timeout" (in ms)', 1, whole=False)
    # No server starts in under 100 ms, so whoever writes 30 or 60 means seconds.
    is_cline = any(key in entry for key in _CLINE_KEYS)
    return timeout * 1000 if timeout < 100 or (is_cline and timeout <= 3600) else timeout


def _switches(given: object, key: str) -> dict[str, bool]:
    """A list of names, or an object of booleans, as the latter."""
    if isinstance(given, (list, tuple)) and all(isinstance(name, str) for name in given):
        return dict.fromkeys(given, True)
    if isinstance(given, Mapping) and all(isinstance(value, bool) for value in given.values()):
        return dict(given)
    raise UsageError(f'"{key}" must map each name to true or false, or be a list of names')


def _tool_filter(entry: Entry) -> tuple[dict[str, bool], bool]:
    key = "tools" if "tools" in entry else "includeTools"
    given = typed(entry, key, object, {})
    if isinstance(given, list):  # Some files list whole definitions.
        given = [each.get("name") if isinstance(each, Mapping) else each for each in given]
    wanted = _switches(["*"] if given == "*" else given, key)
    # An empty object keeps every tool, as in the other ports. An empty list keeps none, as in
    # Copilot, whose form that is.
    keeps_others = wanted.pop("*", isinstance(given, Mapping) and not any(wanted.values()))
    for key in ("excludeTools", "disabledTools"):
        wanted |= dict.fromkeys(_switches(typed(entry, key, list, []), key), False)
    return wanted, keeps_others


def _approvals(entry: Entry) -> dict[str, bool]:
    # Passing over another spelling of this key would let the tools run unasked.
    for key in entry:
        if key != "needsApproval" and str(key).lower().replace("_", "") == "needsapproval":
            raise UsageError(f'write "needsApproval", not "{key}"')
    given = typed(entry, "needsApproval", object, False)
    return {"*": given} if isinstance(given, bool) else _switches(given, "needsApproval")


def _texts(entry: Entry, key: str, placeholders: Placeholders) -> dict[str, str]:
    values = typed(entry, key, Mapping, {})
    return {name: placeholders.fill(value) for name, value in values.items() if value is not None}


def _headers(entry: Entry, placeholders: Placeholders) -> dict[str, str | Callable[[], str]]:
    headers = {}
    for name, value in typed(entry, "headers", Mapping, {}).items():
        if callable(value):
            check_blocking(value, f"the function for header {name!r}")
        if value is not None:
            headers[name] = value if callable(value) else placeholders.fill(value)
    return headers


def _launch(entry: Entry, placeholders: Placeholders) -> Launch:
    command, args, fill = entry.get("command"), typed(entry, "args", list, []), placeholders.fill
    if not isinstance(command, (str, list)) or not "".join(map(str, command)).strip():
        raise UsageError('a server needs a "command" (a string or a list) or a "url"')
    if isinstance(command, str):  # Cursor takes a whole command line here
        is_line = not args and os.name == "posix" and not shutil.which(fill(command))
        command = shlex.split(command) if is_line else [command]
    env = {}
    if name := typed(entry, "envFile", str, ""):
        from .envfile import parse_env

        path = placeholders.workspace / os.path.expanduser(fill(name))
        env = parse_env(read_text(path), str(path))
    env |= _texts(entry, "env", placeholders) | _texts(entry, "environment", placeholders)
    placeholders.env = env
    cwd = os.path.expanduser(fill(typed(entry, "cwd", str, "")))
    return Launch([fill(word) for word in command + args], env, cwd or None)


def _auth(entry: Entry, place: Endpoint, placeholders: Placeholders) -> Auth | None:
    key = "auth" if "auth" in entry else "oauth"  # opencode's and Claude Code's name for it
    given = entry.get(key)
    # With credentials of its own, a 401 means that they are wrong. A browser would not help.
    authority = place.url.partition("//")[2].partition("/")[0]
    has_credentials = "authorization" in map(str.lower, place.headers) or "@" in authority
    if given is False or (given is None and has_credentials):
        return None
    written = {} if given is True else typed(entry, key, Mapping, {})
    auth = {_AUTH_SPELLINGS.get(name, name): value for name, value in written.items()}
    if key == "auth":  # with "mode" misspelt, all users would share one login
        check_names(auth, _AUTH_KEYS, 'key in "auth"')

    def text(name: str) -> str:
        return placeholders.fill(typed(auth, name, str, ""))

    mode, method = text("mode") or "auto", text("tokenAuthMethod")
    check_names([mode], ("auto", "pause"), '"mode"')
    if method:
        check_names([method], ("client_secret_basic", "client_secret_post"), '"tokenAuthMethod"')
    redirect_uri, port = text("redirectUri"), auth.get("callbackPort")
    if mode == "pause" and not redirect_uri:
        raise UsageError('"mode": "pause" needs a "redirectUri": the page where logins end')
    allows_http, document = typed(auth, "allowHttp", bool, False), text("clientMetadataUrl")
    if redirect_uri and not (allows_http or _SAFE_REDIRECT.match(redirect_uri)):
        raise UsageError('"redirectUri" must be on https or localhost; for a test, set "allowHttp"')
    if document and not (allows_http or re.match("(?i)https://[^/?#]+/[^?#]", document)):
        raise UsageError('"clientMetadataUrl" must be an https URL with a path')
    scopes = auth.get("scopes") or []
    return Auth(
        mode,
        text("clientId"),
        text("clientSecret"),
        _texts(auth, "clientIds", placeholders),
        document,
        method,
        redirect_uri or (f"http://localhost:{port}/callback" if port else ""),
        scopes.split() if isinstance(scopes, str) else list(_switches(scopes, "scopes")),
        typed(auth, "omitRefreshResource", bool, False),
        allows_http,
        typed(auth, "allowPrivateAddresses", bool, False),
    )
