"""The totals of a client's spans, which `Client.metrics` shows."""

from __future__ import annotations

from bisect import bisect_left
from copy import deepcopy

from ..base.spans import Observer, Span
from ..base.threads import ProcessLock
from ..base.types import token_totals

BUCKETS_MS = (50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000)
_MAX_STRAY_NAMES = 100  # a model can make up tool names without end


class Series:
    """The sums of the spans that have the same labels."""

    def __init__(self) -> None:
        self.buckets = [0] * (len(BUCKETS_MS) + 1)  # how many took that long; the last is the rest
        self.ms = self.prompt_tokens = self.completion_tokens = 0


class Totals(Observer):
    """Counts each attempt at a tool, each model call, and each run that fails."""

    def __init__(self) -> None:
        self._lock = ProcessLock()
        self._series: dict[tuple[object, ...], Series] = {}  # by the kind of span, and its labels
        self._stray_names: set[str] = set()

    def end(self, span: Span) -> None:
        facts, tokens = span.facts, (0, 0, 0)
        key: tuple[object, ...]
        if "is_pending" in facts:
            key = "tool", self._label(span), facts["source"], has_failed(span), facts["is_pending"]
        elif reply := facts.get("reply"):
            key, tokens = ("llm", reply.model, "ok"), token_totals(reply.usage)
        elif span.kind == "llm" and isinstance(span.error, Exception):
            key = "llm", facts["model"], "error"
        elif span.kind == "run" and isinstance(span.error, Exception) and "result" in facts:
            key = "run", facts["result"].model
        else:
            return
        with self._lock():
            series = self._series.get(key) or self._series.setdefault(key, Series())
            series.buckets[bisect_left(BUCKETS_MS, span.ms)] += 1
            series.ms += span.ms
            series.prompt_tokens += tokens[0]
            series.completion_tokens += tokens[1]

    def _label(self, span: Span) -> str:
        name: str = span.facts["call"]["name"]
        if span.facts["source"] != "custom" or not has_failed(span):  # as a call to no tool has
            return name
        if len(self._stray_names) < _MAX_STRAY_NAMES:
            self._stray_names.add(name)
        return name if name in self._stray_names else "other"

    def copy(self) -> dict[tuple[object, ...], Series]:
        """Each series by its kind of span and its labels, as all stood at one moment."""
        with self._lock():
            return deepcopy(self._series)


def has_failed(span: Span) -> bool:
    """Whether an attempt at a tool gave an error. A request is no error (METRIC-3)."""
    return not span.facts["is_pending"] and bool(span.facts["result"].is_error)
