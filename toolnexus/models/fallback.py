"""The option `fallback_models`: another model, once the retries have ended on an overload."""

from __future__ import annotations

import os
from collections.abc import Generator
from typing import Any

from ..base.logs import logger
from ..base.types import Event, Message
from .exchange import BaseExchange, Sent
from .retry import Failed

_OVERLOADED = (503, 529)


def fall_back(
    exchange: BaseExchange[Any], failed: Failed, messages: list[Message], tried: tuple[str, ...]
) -> Generator[Event, None, Sent]:
    """Send the request to the first model that was not `tried`. The last of those has `failed`."""
    model = tried[-1]
    spares = [name for name in exchange.options.fallback_models or () if name and name not in tried]
    is_off = os.getenv("TOOLNEXUS_DISABLE_MODEL_FALLBACK", "").lower() in ("1", "true")
    if is_off or not spares or failed.status not in _OVERLOADED:
        return model, failed.refusal()
    logger().warning("%s is overloaded, so %s is tried", model, spares[0])
    if exchange.streaming:
        yield {"type": "fallback", "from": model, "to": spares[0]}
    return (yield from exchange.send(spares[0], messages, tried))
