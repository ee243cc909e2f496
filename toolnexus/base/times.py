"""Times that are written as text, in the form of RFC 3339."""

from __future__ import annotations

import re
from contextlib import suppress

from .errors import UsageError


def plain_iso(text: str) -> str:
    """An RFC 3339 time for `fromisoformat`, which before 3.11 takes no "Z" and few fractions."""
    return re.sub(r"\.(\d+)", lambda m: f".{m[1]:0<6.6}", text.upper()).replace("Z", "+00:00")


def seconds_at(text: str, name: str) -> float:
    """Seconds since the epoch. Raises a `UsageError`, with the `name`, if the text has no zone."""
    from datetime import datetime  # slow to import, and `plain_iso` has users without it

    with suppress(ValueError):
        if (moment := datetime.fromisoformat(plain_iso(text))).tzinfo:
            return moment.timestamp()
    example = "2030-01-31T12:00:00Z"
    raise UsageError(f"{name} must be a time with a zone, such as {example!r}, not {text!r}")
