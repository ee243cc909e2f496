"""A request's body as a value, which a repair, `body_transform` or an in-process model needs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ..base.checks import refuse_awaitable
from ..base.errors import UsageError
from ..base.types import JSONObject
from .exchange import BaseExchange


def draft_body(exchange: BaseExchange[Any], model: str) -> JSONObject:
    """The next body with its repairs, before the last cache mark and `body_transform`."""
    body: JSONObject = json.loads(b"".join(exchange.body.pieces(model, is_final=False)))
    if exchange.repairer:
        exchange.repairer.apply(body, model)
    return body


def final_body(exchange: BaseExchange[Any], model: str) -> JSONObject:
    """The next body as the model gets it. It shares nothing with the run."""
    body, transform = draft_body(exchange, model), exchange.options.body_transform
    if cache := exchange.model.cache:
        messages = body[exchange.dialect.messages_key]
        messages[-1:] = map(cache.newest, messages[-1:])
    returned = None if transform is None else transform(body)
    refuse_awaitable(returned, "body_transform")
    if returned is not None and not isinstance(returned, Mapping):
        kind = type(returned).__name__
        raise UsageError(f"body_transform must return a dict or None, not {kind}")
    return body if returned is None else dict(returned)
