"""What the model is told when a tool raises."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ..base.errors import causes_of
from ..base.logs import logger
from ..base.types import Tool, ToolContext, ToolResult

_UNKNOWN = (
    "\nWhether the call's side effects happened is unknown. Do not re-run it automatically; "
    "check first."
)
# Each HTTP and database library has classes of its own for these, so they are known by name.
_LOST = (
    "Timeout|^timeout$|TimedOut|DeadlineExceeded|Connection(Error|Closed|Lost|Reset)|Disconnect"
    "|NetworkError|ProtocolError|IncompleteRead|ChunkedEncoding|OperationalError|SSLEOF"
)
_NOT_CONNECTING = "ConnectTimeout|ConnectError|PoolTimeout"
_REFUSED = "ConnectionRefused|gaierror"

_REDACTED = "«redacted»"
_SHORTEST_SECRET = 8  # a shorter value, such as "true", would turn up in ordinary text
_SECRET_NAME = r"(?:key|token|secret|password|passwd|credential|signature|sig|cookie)s?"
# A bare "key" is left out, since messages about dicts and tables are full of it.
_LABEL = (
    r"(?:(?:api|access|secret|private|auth|account)[ _-]?key|token|secret|cookie|authorization)"
)
_NOT_PROSE = r"(?!: [a-z]+ [a-z]+\b(?![=:]))"  # such as "Invalid password: must be longer"
_SECRET_VARIABLE = rf"(?i)(?:{_SECRET_NAME}|_PASS|_PWD|_AUTH)(?:_|$)"
# In each pattern, group 1 is kept, and the rest of the match is the secret. They are compiled
# at their first use, which keeps that out of a cold start.
_CREDENTIALS = (
    r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)",  # in a URL, before its host
    r"(://)[^\s/:@]{16,500}(?=@)",
    r"(?i)(\b(?:Bearer|Basic|Token) )(?=[\w.~+/-]{0,200}[\d=_.-]\S|\w{20})[\w.~+/=-]{8,}",
    rf"(?i)([?&][\w.-]{{0,40}}(?:{_SECRET_NAME}|code|auth|appid)=)[^\s&'\"]{{6,}}",
    r"(/bot\d+:|/services/T\w+/B\w+/|/api/webhooks/\d+/)[\w-]{16,}",  # Telegram, Slack, Discord
    r"(--(?:password|token|secret|api-key)(?:', '|[ =]))[^\s'\"]+",  # in a failed command
    rf"""(?i)((?:password|passwd|pwd){_NOT_PROSE}['"]?\s?[=:]\s?b?)"""
    r"""(?:'[^']*'|"[^"]*"|[^\s,;&)}]+)""",
    rf"""(?i)({_LABEL}{_NOT_PROSE}['"]?\s?[=:]\s?b?['"]?)"""
    r"""(?!Bearer|Basic)[^\s,;&'")}]{8,}""",
    # Keys that name their issuer, and JSON web tokens.
    r"()\b(?:[sr]k[-_]|gh[opsur]_|github_pat_|glpat-|xox[a-z]-|hf_|gsk_|whsec_|AIza)[\w-]{10,}",
    r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^-]+",
)


def failure_result(
    tool: Tool, error: Exception, ctx: ToolContext, has_returned: bool
) -> ToolResult:
    """Log the exception, and make a result of its message, without credentials (FAIL-1).

    If the tool may have acted, the result says that the outcome is unknown (FAIL-2). That is so
    if it timed out or lost its connection, or if it had returned and a commit then failed. A model
    that read this as a plain failure would do the same thing again.
    """
    logger().error("tool %s raised, and the model is told so", tool.name, exc_info=error)
    text = redact(str(error) or type(error).__name__, ctx)
    is_unknown = not tool.read_only and (has_returned or _may_have_arrived(error))
    return ToolResult(text + _UNKNOWN if is_unknown else text, True)


def _may_have_arrived(error: Exception) -> bool:
    """Whether a request was cut off, and not refused. A refused retry does not undo a timeout."""
    links = [[kind.__name__ for kind in type(link).__mro__] for link in causes_of(error)]
    names = [name for link in links for name in link]
    was_refused = _any_matches(_REFUSED, links[-1]) or _any_matches(_NOT_CONNECTING, names)
    return _any_matches(_LOST, names) and (not was_refused or "ReadTimeout" in names)


def _any_matches(pattern: str, names: list[str]) -> bool:
    return any(re.search(pattern, name) for name in names)


def redact(text: str, ctx: ToolContext) -> str:
    """Remove the secrets that this process knows, and whatever has the shape of one."""
    known = [value for name, value in os.environ.items() if re.search(_SECRET_VARIABLE, name)]
    known += _texts_in(ctx.answer and ctx.answer.data)
    for secret in sorted(known, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, _REDACTED)
    for pattern in _CREDENTIALS:
        text = re.sub(pattern, rf"\1{_REDACTED}", text)
    return text


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
