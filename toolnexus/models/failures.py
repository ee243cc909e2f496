"""Reading a provider's refusal: an error that is safe to log, and how long to wait."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import timezone
from email.utils import parsedate_to_datetime

from ..base.errors import NetworkError, ProviderError
from ..base.types import JSONObject
from ..transport.contract import Response
from ..transport.redaction import REDACTED, Redactor
from .endpoint import Endpoint
from .options import ModelOptions
from .retry import Failed

_MAX_ERROR_BYTES = 1 << 20
_EXCERPT_CHARS = 200
_SHORTEST_SECRET = 8  # anything shorter is a stand-in, such as "ollama", and turns up in prose
_ACCOUNT = r"(?:user_id|account_id|org_id|organization)"
_ACCOUNT_IN_JSON = re.compile(rf'("{_ACCOUNT}"\s*:\s*)(?:"(?:[^"\\]|\\.){{0,512}}"|[\w.-]+)')
_ACCOUNT_IN_TEXT = re.compile(rf"(\b{_ACCOUNT}=)[^\s&,;\"'\\}}]+")

# The status that each kind of error has when it is not sent inside a 200.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 500,
    "server_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
    "server_is_overloaded": 503,
    "service_unavailable_error": 503,
    "slow_down": 503,
    "context_length_exceeded": 400,
    "request_too_large": 413,
    "invalid_prompt": 400,
}


def refusal(
    response: Response,
    sent: Mapping[str, str],
    options: ModelOptions,
    endpoint: Endpoint,
    had_key: bool,
) -> Failed:
    """The failure for a reply whose status is not 2xx, with a hint where the fix is known."""
    status, text, hint = response.status, _start_of(response), ""
    if status // 100 == 3:
        target = (response.header("location") or "").partition("?")[0]
        hint = f"redirected to {target!r:.200}: if you trust that address, put it in base_url"
    elif status == 401 and not had_key and not options.headers:
        hint = f"no API key was sent: set {endpoint.key_variable or 'api_key_env'} or api_key"
    elif status == 403 and re.search('input was flagged|"flagged_input"', text):
        hint = (
            "the input was flagged by moderation"  # OpenRouter's body, which is dropped, says so.
        )
    elif status == 400 and "reasoning_effort" in text and options.style == "openai":
        hint = 'if the model refuses tools with reasoning, use style="responses"'
    error = provider_error(status, text, sent, hint)
    error.retry_after = response.header("retry-after")
    add_request_id(error, response)
    failed = Failed(error, status)
    failed.retry_after_ms = response.header("retry-after-ms")
    told = (response.header("x-should-retry") or "").strip().lower()
    if told in ("true", "false"):
        failed.retryable = told == "true"
    elif status == 400 and '"tool_use_failed"' in text:
        failed.retryable = True  # Groq refuses the request when the model's call was malformed.
    return failed


def add_request_id(error: Exception, response: Response) -> None:
    """Give an error the id by which the provider's support can find the request."""
    if isinstance(error, ProviderError):
        headers = ("x-request-id", "request-id", "apim-request-id")  # OpenAI, Anthropic, Azure.
        error.request_id = next(filter(None, map(response.header, headers)), None)


def _start_of(response: Response) -> str:
    """As much of an error's body as is worth having. The status counts even if it is cut."""
    body = bytearray()
    with suppress(NetworkError):
        for block in response.blocks():
            body += block
            if len(body) >= _MAX_ERROR_BYTES:
                break
    return body[:_MAX_ERROR_BYTES].decode("utf-8", "replace")


def provider_error(
    status: int, text: str, sent: Mapping[str, str], note: str = ""
) -> ProviderError:
    """An error that quotes what the provider said, without any secret.

    Args:
        status: The HTTP status.
        text: The reply's body.
        sent: The request's headers, whose secrets a provider may echo.
        note: A hint to add to the message.
    """
    body = "" if status in (401, 403) else _redact(text, sent)
    message = f"LLM {status}: {body[:_EXCERPT_CHARS]}" if body.strip() else f"LLM {status}"
    if len(body) > _EXCERPT_CHARS:
        message += "…"
    if note:
        message += f" ({_redact(note, sent)})"
    return ProviderError(message, status, body)


def _redact(text: str, sent: Mapping[str, str]) -> str:
    secrets = Redactor(_SHORTEST_SECRET)
    secrets.learn(sent)
    text = _ACCOUNT_IN_JSON.sub(rf'\1"{REDACTED}"', secrets.redact(text))
    return _ACCOUNT_IN_TEXT.sub(rf"\1{REDACTED}", text)


def status_within(payload: object) -> int | None:
    """The status of an error sent inside a 200: None if there is none, 200 if it does not say."""
    if isinstance(payload, list):  # Gemini
        payload = payload[0] if payload else None
    if not isinstance(payload, dict):
        return None
    choices = payload.get("choices")
    choice = choices[0] if isinstance(choices, list) and choices else None
    for holder in (payload, choice, payload.get("response")):
        if isinstance(holder, dict) and (error := holder.get("error")):
            return _status_of(error) if isinstance(error, dict) else 200
    return _status_of(payload) if "error" in (payload.get("type"), payload.get("object")) else None


def _status_of(error: JSONObject) -> int:
    for key in ("code", "status", "status_code", "type"):
        value = str(error.get(key))
        if re.fullmatch("[45][0-9][0-9]", value):
            return int(value)
        if value in _STATUSES:
            return _STATUSES[value]
        if re.search("image|base64", value) and key == "code":  # The Responses API has a dozen.
            return 400
    return 200


def seconds_asked(failed: Failed, now: float) -> float | None:
    """How long the provider asks us to wait, read as its own SDK would (RETRY-15)."""
    header = str(getattr(failed.error, "retry_after", None) or "").strip()
    for text, per_second in (((failed.retry_after_ms or "").strip(), 1000), (header, 1)):
        if re.fullmatch(r"[0-9]{0,20}\.?[0-9]{1,20}", text) and float(text) < 2**31:
            return float(text) / per_second
    try:
        date = parsedate_to_datetime(header)
    except (TypeError, ValueError, OverflowError):
        return None
    wait = date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() - now
    return wait if wait > 0 else None  # A past date may only mean that the two clocks differ.
