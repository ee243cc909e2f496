"""Where requests go, and which credentials may go with them."""

from __future__ import annotations

import os
from urllib.parse import urlsplit

from ..base.checks import refuse_awaitable
from ..base.errors import UsageError
from ..base.version import VERSION
from ..dialects.dialect import WireDialect
from ..transport.wire import Origin, header_value, parse_url
from .options import ModelOptions, Secret

# A key from the environment goes only to its own vendor, so that a mistyped or hostile base_url
# cannot collect it.
_VENDOR_KEYS = {
    Origin("https", "api.openai.com", 443): "OPENAI_API_KEY",
    Origin("https", "api.anthropic.com", 443): "ANTHROPIC_API_KEY",
    Origin("https", "openrouter.ai", 443): "OPENROUTER_API_KEY",
    Origin("https", "generativelanguage.googleapis.com", 443): "GEMINI_API_KEY",
}


class Endpoint:
    """The URL and headers of a model's API. No message here quotes either: both hold secrets.

    Attributes:
        url: Where a model call is sent.
        key_variable: The environment variable that is read when there is no `api_key`.

    Raises:
        UsageError: `base_url`, `api_key`, `api_key_env` or `headers` cannot be used.
    """

    def __init__(self, dialect: WireDialect, options: ModelOptions) -> None:
        self._dialect, self._options = dialect, options
        try:
            base = parse_url(options.base_url or "")
        except UsageError as error:
            raise UsageError(f"base_url: {error}, as in 'https://api.openai.com/v1'") from None
        if base.credentials:
            raise UsageError("base_url must not hold a user or password: use api_key= or headers=")
        parts = urlsplit(base.absolute())
        self.url = parts._replace(path=dialect.path(parts.path.rstrip("/"))).geturl()
        if options.api_key_env and not options.api_key_env.isidentifier():
            raise UsageError("api_key_env names a variable; a key itself goes in api_key")
        self.key_variable = options.api_key_env or _VENDOR_KEYS.get(base.origin)
        self._extra = dict(options.headers or {})
        # What is fixed is checked now, so that a mistake fails where it was made.
        key = "" if options.api_key is None else options.api_key
        self._key = key if callable(key) else _checked("api_key", "Authorization", key)
        for name, value in self._extra.items():
            _checked("headers", name, "" if callable(value) else value)

    def key(self) -> str:
        """The API key, or "". It is read for each request, so a rotated key is picked up."""
        key = _checked("api_key", "Authorization", self._key) if callable(self._key) else self._key
        if key or not self.key_variable:
            return key
        key = _checked(self.key_variable, "Authorization", os.environ.get(self.key_variable, ""))
        if self._options.api_key_env and not key:
            raise UsageError(f"no API key: set {self.key_variable}, which api_key_env names")
        return key

    def headers(self, key: str, streaming: bool) -> dict[str, str]:
        """A request's headers. The host's replace ours of the same name, whatever their case."""
        headers = {
            "Content-Type": "application/json",
            "Accept": "text/event-stream" if streaming else "application/json",
            "User-Agent": f"toolnexus/{VERSION}",
            **self._dialect.headers(key),
        }
        if self._extra:
            replaced = {name.lower() for name in self._extra}
            headers = {name: text for name, text in headers.items() if name.lower() not in replaced}
            headers.update({n: _checked("headers", n, value) for n, value in self._extra.items()})
        return headers


def _checked(option: str, name: str, value: Secret) -> str:
    if callable(value):
        value = value()
        refuse_awaitable(value, option)
    try:
        return header_value(name, value)
    except UsageError as error:
        raise UsageError(f"{option}: {error}") from None
