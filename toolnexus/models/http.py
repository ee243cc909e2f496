"""A model behind an HTTP endpoint: one attempt, from the request's bytes to a `Reply`."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Generator
from typing import TYPE_CHECKING

from ..base.clock import Deadline
from ..base.errors import LimitExceeded, NetworkError, ProviderError
from ..base.jsontext import TooDeep, decode
from ..base.types import Event, JSONObject, Message, Reply
from ..dialects.dialect import WireDialect
from ..transport.bodies import limited
from .body import encode_body
from .endpoint import Endpoint
from .exchange import BaseExchange, BaseModel
from .options import ModelOptions, RepairMemory
from .retry import Failed

if TYPE_CHECKING:
    from ..transport.contract import HttpTransport, Response

# The other redirects would turn the POST into a GET, which no model answers.
_RESENDING_REDIRECTS = (307, 308)


class HttpModel(BaseModel):
    """A `Model` at the options' `base_url`."""

    def __init__(self, dialect: WireDialect, options: ModelOptions, repairs: RepairMemory) -> None:
        super().__init__(dialect, options, repairs)
        self.endpoint = Endpoint(dialect, options)
        given = options.http_transport
        self.transport = _default_transport() if given is None else given

    def exchange(
        self, deadline: Deadline, streaming: bool, params: JSONObject | None, verbatim: bool
    ) -> HttpExchange:
        """Begin one run's model calls, as `Model.exchange` describes."""
        return HttpExchange(self, deadline, streaming, params, verbatim)


def _default_transport() -> HttpTransport:
    """A host with a transport of its own loads no `ssl`, which its Python may even lack."""
    from ..transport.stdlib import StdlibTransport

    return StdlibTransport()


class HttpExchange(BaseExchange[list[bytes]]):
    """One run's model calls over HTTP."""

    model: HttpModel
    _headers: dict[str, str]  # As last sent, so that errors can redact them.

    def prepare(self, model: str) -> list[bytes]:
        if self.options.body_transform is None and not self.repairer:
            return self.body.pieces(model)
        from .editing import final_body

        return [encode_body(final_body(self, model))]

    def attempt(
        self, request: list[bytes], model: str, earlier: list[Message]
    ) -> Generator[Event, None, Reply]:
        endpoint = self.model.endpoint
        key = endpoint.key()
        self._headers = endpoint.headers(key, self.streaming)
        response = self._post(request)
        finish = response.close
        try:
            if response.status // 100 != 2:
                from .failures import refusal

                raise refusal(response, self._headers, self.options, endpoint, bool(key))
            blocks = limited(response, self.options.max_reply_bytes, "max_reply_bytes")
            if self.streaming:
                from .streams import read_stream

                return (yield from read_stream(self, blocks, model, earlier))
            return self.read_whole(b"".join(blocks), model, earlier)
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
        transport, timeout = self.model.transport, self.options.read_timeout_ms / 1000
        request = ("POST", self.model.endpoint.url, self._headers, body, self.deadline, timeout)
        try:
            response = transport.request(*request)
            if response.status not in _RESENDING_REDIRECTS:
                return response
            from ..transport.redirects import follow

            return follow(transport, *request, first=response, statuses=_RESENDING_REDIRECTS)[0]
        except NetworkError as error:
            raise Failed(error, None) from None

    def read_whole(self, data: bytes, model: str, earlier: list[Message]) -> Reply:
        """The reply in a body that is not a stream."""
        text = data.removeprefix(BOM_UTF8).decode("utf-8", "replace")
        payload = self.parse(text)
        if not isinstance(payload, dict):
            raise self.error(200, text, "the reply is not a JSON object: check base_url")
        try:
            return self.dialect.reply(payload, model, earlier, whole=True)
        except ProviderError as error:
            error.body = self.error(200, text).body
            raise

    def parse(self, text: str) -> object:
        """The text's JSON, or None if it is not JSON. Raises `Failed` if it reports an error."""
        limit = self.options.max_json_depth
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
                raise Failed(self.error(status, text), status)
        return payload

    def error(self, status: int, text: str, note: str = "") -> ProviderError:
        """An error that quotes the reply's text, without the secrets that were sent."""
        from .failures import provider_error

        return provider_error(status, text, self._headers, note)
