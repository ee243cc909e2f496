"""Asking again, with a compacted transcript or a repaired request, after a refusal or a cut."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

from ...base.adapters import dicts
from ...base.errors import ProviderError
from ...base.protocols import Compact
from ...base.types import Event, JSONObject, Message, Reply, Usage, add_usage
from ...dialects.anthropic import THINKING
from ..editing import draft_body
from ..exchange import BaseExchange
from .table import THINKING_USED_THE_LIMIT


def mend(
    exchange: BaseExchange[Any],
    outcome: Reply | ProviderError,
    model: str,
    system: str,
    messages: list[Message],
    tools: list[JSONObject],
    compact: Compact | None,
) -> Generator[Event, None, Reply]:
    """Go on from a request's outcome to a usable reply. `Exchange.ask` has the arguments.

    Raises:
        ProviderError: The request is refused, and nothing more can be done about it.
    """
    discarded: list[Usage] = []
    while True:
        if isinstance(outcome, Reply):
            if exchange.repairer:
                exchange.repairer.remember()
            if not (yield from _make_room_to_think(exchange, outcome)):
                break
            discarded.append(outcome.usage)
        elif compact and (compacted := exchange.repairs().compact(outcome, compact)):
            messages = compacted
            exchange.body.update(system, messages, tools, edited=True)
        else:
            said = outcome.body or str(outcome)
            if not (yield from _repair(exchange, model, outcome.status, said)):
                raise exchange.repairs().final_error(outcome, has_compact_hook=bool(compact))
        model, outcome = yield from exchange.send(model, messages)
    for usage in discarded:  # Those tokens were paid for too.
        add_usage(outcome.usage, usage)
    return outcome


def _repair(
    exchange: BaseExchange[Any], model: str, status: int, said: str
) -> Generator[Event, None, bool]:
    """Repair the next request, and say whether a repair was found."""
    event = exchange.repairs().repair(draft_body(exchange, model), status, said)
    if event and exchange.streaming:
        yield event
    return bool(event)


def _make_room_to_think(exchange: BaseExchange[Any], reply: Reply) -> Generator[Event, None, bool]:
    """Raise our own `max_tokens` if thinking used it all before any text, and say if we did."""
    if reply.finish_reason != "length" or reply.text or "max_tokens" in exchange.params:
        return False
    blocks = (block for message in reply.messages for block in dicts(message.get("content")))
    if not any(block.get("type") in THINKING for block in blocks):
        return False
    return (yield from _repair(exchange, reply.model, 400, THINKING_USED_THE_LIMIT))
