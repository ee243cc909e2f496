"""Keeping a request's credentials out of its reply, which a model or a log will read."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Mapping

REDACTED = "«redacted»"
_SECRET_HEADER = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)
_SECRETS_KEPT = 32  # A reply may come after its request's token has been replaced.


class Redactor:
    """Replaces the credentials of recent requests, however JSON spells them.

    Args:
        shortest: A value with fewer characters is left alone. It is a stand-in, such as "ollama",
            or could be a word that a reply holds by chance.
    """

    def __init__(self, shortest: int = 12) -> None:
        self._shortest = shortest
        self._known: deque[tuple[str, re.Pattern[str]]] = deque(maxlen=_SECRETS_KEPT)

    def learn(self, headers: Mapping[str, str]) -> None:
        """Note the credentials that these headers carry, without a scheme such as "Bearer"."""
        for name in filter(_SECRET_HEADER.search, headers):
            for secret in re.sub(r"^\s*[A-Za-z]+ +", "", str(headers[name])).strip().split("; "):
                if len(secret) >= self._shortest and secret not in dict(self._known.copy()):
                    self._known.append((secret, re.compile("".join(map(_spellings, secret)))))

    def redact(self, text: str) -> str:
        """The text with a mark in place of each credential."""
        # The longest goes first, since another may be a part of it.
        for _, pattern in sorted(self._known.copy(), key=lambda known: -len(known[0])):
            text = pattern.sub(REDACTED, text)
        return text


def _spellings(char: str) -> str:
    """A character's pattern. JSON may escape "/", "+" and "=", and nested JSON does so twice."""
    if char.isascii() and char.isalnum():
        return char
    return rf"(?:\\{{0,3}}{re.escape(char)}|\\{{1,2}}u(?i:{ord(char):04x}))"
