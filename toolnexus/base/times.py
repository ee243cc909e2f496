"""Times that are written as text, in the form of RFC 3339."""

from __future__ import annotations

import re


def plain_iso(text: str) -> str:
    """An RFC 3339 time for `fromisoformat`, which before 3.11 takes no "Z" and few fractions."""
    return re.sub(r"\.(\d+)", lambda m: f".{m[1]:0<6.6}", text.upper()).replace("Z", "+00:00")


def seconds_at(text: str) -> float | None:
    """Seconds since the epoch, or None unless the text is a time with a zone."""
    from datetime import datetime  # slow to import, and `plain_iso` has users without it

    try:
        moment = datetime.fromisoformat(plain_iso(text))
        return moment.timestamp() if moment.tzinfo else None
    except ValueError:
        return None
