"""A client whose model is a function in this process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..base.errors import UsageError
from ..base.signatures import passes_options_to
from .client import Client

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .keywords import InProcessOptions

_FOR_AN_ENDPOINT = ("base_url", "style", "api_key", "api_key_env", "headers", "http_transport")
_FOR_ITS_REPLIES = ("read_timeout_ms", "max_reply_bytes", "max_event_bytes")


@passes_options_to(Client, omit=_FOR_AN_ENDPOINT + _FOR_ITS_REPLIES)
def create_in_process_client(
    *, model: str, retries: int = 0, **options: Unpack[InProcessOptions]
) -> Client:
    """Make a client whose model is your `generate` or `generate_stream` function.

    Args:
        model: The name that your function, results and metrics are given.
        retries: How often a function that raises is called again.
        **options: Those of `Client` that need no endpoint. One of `generate` and
            `generate_stream` is required.

    Returns:
        A `Client`, whose transcripts are in OpenAI's chat shape.

    Raises:
        UsageError: An option is unknown or wrong, or there is no function.
    """
    if options.get("generate") is None and options.get("generate_stream") is None:
        raise UsageError("create_in_process_client needs generate= or generate_stream=")
    return Client(model=model, retries=retries, **options)
