"""Asking an endpoint which models it has."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from typing import Literal, NamedTuple
from urllib.parse import urlencode, urlsplit

from ..base.checks import check_names, check_number
from ..base.clock import Deadline
from ..base.errors import ProviderError
from ..base.jsontext import decode
from ..base.types import JSONObject
from ..dialects.dialect import dialect_named
from ..dialects.reading import count, objects
from ..transport.bodies import read_body
from ..transport.contract import HttpTransport
from ..transport.stdlib import StdlibTransport
from .endpoint import Endpoint
from .failures import provider_error, refusal
from .options import ModelOptions, Secret

_MAX_PAGES = 100
# OpenRouter's, Anthropic's, vLLM's, Groq's and Mistral's names for the size of the window.
_WINDOW_KEYS = "context_length max_input_tokens max_model_len context_window max_context_length"


class ModelInfo(NamedTuple):
    """One model that an endpoint offers.

    Attributes:
        id: What to pass as `model`.
        name: Its name for people, if the endpoint gives one.
        context_length: How many tokens its window holds, if the endpoint says.
    """

    id: str
    name: str | None = None
    context_length: int | None = None


def list_models(
    *,
    base_url: str,
    style: Literal["openai", "anthropic", "responses"] = "openai",
    api_key: Secret | None = None,
    api_key_env: str | None = None,
    headers: Mapping[str, Secret] | None = None,
    http_transport: HttpTransport | None = None,
    timeout_ms: float = 30_000,
) -> list[ModelInfo]:
    """Ask an endpoint which models it offers. Nothing is retried, and no redirect is followed.

    Args:
        base_url: The endpoint, as a client takes it.
        style: Its API.
        api_key: The key, or a function that gives it. By default it is found as for a client.
        api_key_env: The name of the environment variable that holds the key.
        headers: More headers for each request.
        http_transport: What sends the requests.
        timeout_ms: The time allowed for all of them.

    Returns:
        The models, sorted by id.

    Raises:
        UsageError: An argument is wrong.
        ProviderError: The endpoint refused, or did not answer with a list of models.
        RunTimeout: It took too long.
    """
    check_names([style], ("openai", "anthropic", "responses"), "style")
    check_number(timeout_ms, "timeout_ms", 1, whole=False)
    options = ModelOptions(
        model="",
        base_url=base_url,
        style=style,
        api_key=api_key,
        api_key_env=api_key_env,
        headers=headers,
    )
    endpoint, deadline = Endpoint(dialect_named(style), options), Deadline(timeout_ms)
    parts = urlsplit(endpoint.url)
    path = parts.path.removesuffix("/completions").rpartition("/")[0] + "/models"
    found: dict[str, ModelInfo] = {}
    after = ""
    with StdlibTransport() as own:
        transport = own if http_transport is None else http_transport
        for _ in range(_MAX_PAGES):
            query = "&".join(filter(None, (parts.query, after)))
            url = parts._replace(path=path, query=query).geturl()
            page = _get(transport, url, endpoint, options, deadline)
            found.update({info.id: info for info in map(_info, objects(page, "data")) if info.id})
            if not (page.get("has_more") and page.get("last_id")):
                return [found[id] for id in sorted(found)]
            after = urlencode({"after_id": page["last_id"]})
    raise ProviderError(f"the list of models has more than {_MAX_PAGES} pages", 200)


def _get(
    transport: HttpTransport,
    url: str,
    endpoint: Endpoint,
    options: ModelOptions,
    deadline: Deadline,
) -> JSONObject:
    key, timeout = endpoint.key(), options.read_timeout_ms / 1000
    sent = endpoint.headers(key, streaming=False)
    with closing(transport.request("GET", url, sent, (), deadline, timeout)) as response:
        if response.status // 100 != 2:
            raise refusal(response, sent, options, endpoint, bool(key)).error
        text = read_body(response, options.max_reply_bytes).decode("utf-8-sig", "replace")
    try:
        page = decode(text, options.max_json_depth)
    except ValueError:
        page = None
    if isinstance(page, list):  # Together sends the bare list.
        page = {"data": page}
    if not isinstance(page, dict) or "data" not in page:
        raise provider_error(200, text, sent, "this is not a list of models: check base_url")
    return page


def _info(entry: JSONObject) -> ModelInfo:
    sizes = (count(entry, key) for key in _WINDOW_KEYS.split())
    name = entry.get("display_name") or entry.get("name")
    return ModelInfo(str(entry.get("id") or ""), name or None, next(filter(None, sizes), None))
