"""Parsing JSON from a case file or a port, with a depth limit that is the same on every Python."""

from __future__ import annotations

import json
import re
from itertools import accumulate
from typing import Any

from .report import Json

MAX_DEPTH = 256  # past what any case needs, and shallow enough for the runner to recurse through
_NOT_BRACKETS = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[^][{}"]+')


class TooDeep(ValueError):
    """JSON that nests past the limit."""


def parse(text: str | bytes, **options: Any) -> Json:
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), "surrogatepass")
    if isinstance(text, str) and text.count("[") + text.count("{") > MAX_DEPTH:
        steps = (1 if bracket in "[{" else -1 for bracket in _NOT_BRACKETS.sub("", text))
        if any(depth > MAX_DEPTH for depth in accumulate(steps)):
            raise TooDeep(f"nested too deeply: the limit is {MAX_DEPTH} levels")
    return json.loads(text, **options)
