"""Keeping a request's credentials out of its reply, which a model or a log will read."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Mapping

REDACTED = "«redacted»"
_SECRET_HEADER = re.compile(
    # The first three parts name headers whose values an honest reply holds, such as X-Auth-Email.
    r"(?i)(?!.*(idempotency|partition|routing|cache).?key)(?!.*(author|keyword)s?\b)"
    r"(?!.*(email|user|name|type)$).*(auth|key|token|secret|cookie|password|credential)"
)
_SECRETS_KEPT = 128  # A reply may come after its request's token has been replaced.


class Redactor:
    """Replaces the credentials of recent requests, however JSON or a URL spells them.

    Args:
        shortest: A value with fewer characters is left alone. It is a stand-in, such as "ollama",
            or could be a word that a reply holds by chance.
    """

    def __init__(self, shortest: int = 12) -> None:
        self._shortest = shortest
        self._known: deque[str] = deque(maxlen=_SECRETS_KEPT)

    def learn(self, headers: Mapping[str, str]) -> None:
        """Note the credentials that these headers carry, without a scheme such as "Bearer"."""
        for name in filter(_SECRET_HEADER.match, headers):
            for part in re.sub(r"^\s*[A-Za-z][\w-]* +", "", str(headers[name])).strip().split("; "):
                # A reply may quote only the value of a pair, such as the cookie "sid=a1".
                for secret in (part, part.partition("=")[2].strip('"')):
                    if len(secret) >= self._shortest and secret not in self._known.copy():
                        self._known.append(secret)

    def redact(self, text: str) -> str:
        """The text with a mark in place of each credential."""
        # The longest goes first, since another may be a part of it.
        for secret in sorted(self._known.copy(), key=len, reverse=True):
            # Letters and digits have one spelling, and a search for them is far quicker.
            if max(re.split("[^A-Za-z0-9]", secret), key=len) in text:
                text = re.sub("".join(map(_spellings, secret)), REDACTED, text)
        return text


def _spellings(char: str) -> str:
    """A character's pattern. JSON and URLs may escape "/", "+" and "=", and nested JSON twice."""
    if char.isascii() and char.isalnum():
        return char
    return rf"(?:\\{{0,3}}{re.escape(char)}|\\{{1,2}}u(?i:{ord(char):04x})|%(?i:{ord(char):02x}))"
