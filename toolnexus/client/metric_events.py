"""The events that `on_metric` is given, made from spans."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..base.spans import Observer, Span
from ..base.types import RunResult, token_totals
from .metrics import has_failed

if TYPE_CHECKING:
    from ..base.events import MetricEvent, RunMetric, ToolMetric

_NOTHING = RunResult("", [])


class MetricReporter(Observer):
    """Gives `on_metric` one event for each span that ends."""

    def __init__(self, on_metric: Callable[[MetricEvent], object]) -> None:
        self._on_metric = on_metric

    def end(self, span: Span) -> None:
        if event := _EVENT_OF[span.kind](span):
            self._on_metric(event)


def _llm_event(span: Span) -> MetricEvent | None:
    reply = span.facts.get("reply")
    if reply is None and not isinstance(span.error, Exception):  # Ctrl-C, or a stream that was left
        return None
    input_tokens, output_tokens, _ = token_totals(reply.usage) if reply else (0, 0, 0)
    return {
        "event": "llm",
        "model": reply.model if reply else span.facts["model"],
        "status": "ok" if reply else "error",
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "ms": span.ms,
        "run_id": span.facts["run_id"],
    }


def _tool_event(span: Span) -> MetricEvent | None:
    facts = span.facts
    if "is_pending" not in facts:  # the run failed before the call had an outcome
        return None
    event: ToolMetric = {
        "event": "tool",
        "tool": facts["call"]["name"],
        "source": facts["source"],
        "is_error": has_failed(span),
        "ms": span.ms,
        "run_id": span.facts["run_id"],
    }
    if facts["is_pending"]:
        event["pending"] = True
    return event


def _run_event(span: Span) -> MetricEvent | None:
    result = span.facts.get("result")
    if result is None:
        return None
    # After a resume, what the halt's own event has counted is not counted again (METRIC-7).
    before = span.facts["before"] or _NOTHING
    event: RunMetric = {
        "event": "run",
        "model": result.model,
        "turns": result.turns - before.turns,
        "tool_calls": max(result.tool_call_count - before.tool_call_count, 0),
        "total_tokens": token_totals(result.usage)[2] - token_totals(before.usage)[2],
        "ms": span.ms,
        "run_id": span.facts["run_id"],
    }
    if isinstance(span.error, Exception):
        event["error"] = str(span.error) or type(span.error).__name__
    return event


_EVENT_OF = {"llm": _llm_event, "tool": _tool_event, "run": _run_event}
