"""A model behind an HTTP endpoint: one attempt, from the request's bytes to a `Reply`."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from itertools import chain

from ..base.clock import Deadline
from ..base.errors import LimitExceeded, NetworkError, ProviderError
from ..base.jsontext import TooDeep, decode
from ..base.protocols import Reply
from ..base.types import Event, JSONObject, Message
from ..dialects.dialect import WireDialect
from ..dialects.reading import bad_reply
from ..transport import HttpTransport, Response, limited
from .endpoint import Endpoint
from .exchange import BaseExchange, BaseModel, Failed
from .options import ModelOptions, RepairMemory

# The other redirects would turn the POST into a GET, which no model answers.
_RESENDING_REDIRECTS = (307, 308)


class HttpModel(BaseModel):
    """A `Model` at the options' `base_url`."""

    def __init__(self, dialect: WireDialect, options: ModelOptions, repairs: RepairMemory) -> None:
        super().__init__(dialect, options, repairs)
        self.endpoint = Endpoint(dialect, options)
        self.transport = options.http_transport or _default_transport()

    def exchange(
        self, deadline: Deadline, streaming: bool, params: JSONObject | None, verbatim: bool
    ) -> _HttpExchange:
        """Begin one run's model calls, as `Model.exchange` describes."""
        return _HttpExchange(self, deadline, streaming, params, verbatim)


def _default_transport() -> HttpTransport:
    from ..transport.stdlib import StdlibTransport

    return StdlibTransport()


class _HttpExchange(BaseExchange[list[bytes]]):
    _model: HttpModel
    _headers: dict[str, str]  # As last sent, so that errors can redact them.

    def _prepare(self, model: str) -> list[bytes]:
        return self._body.pieces(model)

    def _attempt(
        self, request: list[bytes], model: str, earlier: list[Message]
    ) -> Generator[Event, None, Reply]:
        endpoint = self._model.endpoint
        key = endpoint.key()
        self._headers = endpoint.headers(key, self._streaming)
        response = self._post(request)
        finish = response.close
        try:
            if response.status // 100 != 2:
                from .failures import refusal

                raise refusal(response, self._headers, self._options, endpoint, bool(key))
            blocks = limited(response, self._options.max_reply_bytes, "max_reply_bytes")
            if self._streaming:
                first, blocks = _first_byte(blocks)
                # JSON or HTML means that the server ignored "stream", or is not the API at all.
                if first not in (b"{", b"[", b"<"):
                    payload = yield from self._read_stream(blocks)
                    return self._dialect.reply(payload, model, earlier, whole=False)
            return self._read_whole(b"".join(blocks), model, earlier)
        except (Failed, ProviderError) as failure:
            from .failures import add_request_id

            add_request_id(failure.error if isinstance(failure, Failed) else failure, response)
            raise
        except GeneratorExit:  # The garbage collector may be the caller, so nothing may wait.
            finish = getattr(response, "abandon", finish)
            raise
        finally:
            finish()

    def _post(self, body: list[bytes]) -> Response:
        transport, timeout = self._model.transport, self._options.read_timeout_ms / 1000
        request = ("POST", self._model.endpoint.url, self._headers, body, self._deadline, timeout)
        try:
            response = transport.request(*request)
            if response.status not in _RESENDING_REDIRECTS:
                return response
            from ..transport.redirects import follow

            return follow(transport, *request, first=response, statuses=_RESENDING_REDIRECTS)[0]
        except NetworkError as error:
            raise Failed(error, None) from None

    def _read_whole(self, data: bytes, model: str, earlier: list[Message]) -> Reply:
        text = data.removeprefix(BOM_UTF8).decode("utf-8", "replace")
        payload = self._parse(text)
        if not isinstance(payload, dict):
            raise self._error(200, text, "the reply is not a JSON object: check base_url")
        try:
            return self._dialect.reply(payload, model, earlier, whole=True)
        except ProviderError as error:
            error.body = self._error(200, text).body
            raise

    def _read_stream(self, blocks: Iterator[bytes]) -> Generator[Event, None, JSONObject]:
        """Yield a stream's text, and return the payload that the reply would have had if whole."""
        from ..transport.sse import read_events

        assembly, parse = self._dialect.assembly(), self._parse
        done = False
        events = read_events(blocks, self._options.max_event_bytes, option="max_event_bytes")
        for name, data in events:
            event = parse(data)
            if name == "error":
                raise self._error(200, data)
            if isinstance(event, dict):
                if name and "type" not in event:
                    event["type"] = name
                if delta := assembly.add(event):
                    self._spoke = True
                    yield {"type": "text", "delta": delta}
                if assembly.ended:
                    break
            elif done := data.strip() == "[DONE]":
                break
            elif data.lstrip().startswith("{"):  # Unlike a keep-alive, it held part of the reply.
                raise self._error(200, data, "an event of the stream is not valid JSON")
        payload = assembly.payload(done)
        if payload is None:
            raise bad_reply("the stream ended before the reply was complete")
        return payload

    def _parse(self, text: str) -> object:
        """The text's JSON, or None if it is not JSON. Raises `Failed` if it reports an error."""
        limit = self._options.max_json_depth
        try:
            payload = decode(text, limit)
        except TooDeep:
            message = f"the reply is nested deeper than max_json_depth ({limit})"
            raise LimitExceeded(message, 200) from None
        except ValueError:
            return None
        if '"error"' in text:
            from .failures import status_within

            if status := status_within(payload):
                raise Failed(self._error(status, text), status)
        return payload

    def _error(self, status: int, text: str, note: str = "") -> ProviderError:
        from .failures import provider_error

        return provider_error(status, text, self._headers, note)


def _first_byte(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The body's first byte that is not blank, and the whole body."""
    seen = []
    for block in blocks:
        seen.append(block)
        if first := block.lstrip(BOM_UTF8 + b" \t\r\n")[:1]:
            return first, chain(seen, blocks)
    return b"", iter(seen)
