"""The requests of a login. Their URLs come from the MCP server, so each one is checked first."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple
from urllib.parse import parse_qsl

from ....base.clock import Deadline
from ....base.errors import ProviderError, UsageError
from ....base.jsontext import decode
from ....base.types import JSONObject
from ....transport.bodies import read_body
from ....transport.contract import Response
from ....transport.environment import is_loopback, is_public
from ....transport.redirects import follow
from ....transport.stdlib import StdlibTransport
from ....transport.wire import parse_url
from ..errors import LoginFailed
from ..settings import Auth

_MAX_REPLY_BYTES = 1 << 20
_MAX_DEPTH = 32
_SILENCE_SECONDS = 30


class Reply(NamedTuple):
    """An HTTP status, and the fields of the body. A body that is not an object has none."""

    status: int
    fields: JSONObject

    def describe(self) -> str:
        """The status and the OAuth error code. The rest of a body may repeat a secret."""
        return f"HTTP {self.status} {error_code(self.fields.get('error'))}".strip()


def error_code(value: object) -> str:
    """An OAuth error code. Anything else is dropped, since the model will read it."""
    return value if isinstance(value, str) and re.fullmatch(r"[A-Za-z_.-]{1,64}", value) else ""


class Web:
    """Sends the requests of one server's logins.

    Only a server that is itself on a private network may name other private addresses.
    """

    def __init__(self, server_url: str, auth: Auth, server_is_private: bool) -> None:
        self._may_go_private = server_is_private or auth.allow_private_addresses
        self._server_url = server_url
        self._auth = auth

    def check_url(self, url: object, role: str) -> str:
        """Refuse a URL that is not https, unless it and the server are both on this machine."""
        try:
            origin = parse_url(url).origin if isinstance(url, str) else None
        except UsageError:
            origin = None
        if origin is None:
            raise LoginFailed(f"{role} is not an http or https URL")
        is_local = is_loopback(origin.host) and is_loopback(parse_url(self._server_url).origin.host)
        if origin.scheme != "https" and not is_local and not self._auth.allow_http:
            raise LoginFailed(
                f"{role}, at {origin.address}, must use https; for a test, set auth.allowHttp"
            )
        return str(url)

    def _check_address(self, address: str) -> None:
        if not is_public(address):
            raise LoginFailed(
                f"the login leads from a public server to the private address {address}; "
                "if that is your own authorization server, set auth.allowPrivateAddresses"
            )

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Sequence[bytes | bytearray],
        deadline: Deadline,
        read_timeout: float,
    ) -> Response:
        """Send one request, as an `HttpTransport` does. Every redirect comes through here too."""
        self.check_url(url, "a URL of the login")
        # The address is checked as it is connected to, so a name cannot change its meaning between
        # the two. A transport for each request means that no connection skips the check.
        check = None if self._may_go_private else self._check_address
        transport = StdlibTransport(check_address=check)
        fields = {"Accept": "application/json", "Connection": "close", **headers}
        return transport.request(method, url, fields, body, deadline, read_timeout)

    def get(self, url: str, deadline: Deadline) -> Reply:
        """Fetch a metadata document, following redirects."""
        try:
            return _read(follow(self, "GET", url, {}, (), deadline, _SILENCE_SECONDS)[0])
        except ProviderError as error:
            raise LoginFailed(f"cannot fetch what a login needs: {error}") from None

    def post(self, url: str, headers: dict[str, str], body: bytes, deadline: Deadline) -> Reply:
        """Send a body once. It may hold secrets, so a redirect is not followed."""
        try:
            return _read(self.request("POST", url, headers, [body], deadline, _SILENCE_SECONDS))
        except ProviderError as error:
            raise LoginFailed(f"cannot reach the authorization server: {error}") from None


def _read(response: Response) -> Reply:
    with closing(response):
        text = read_body(response, _MAX_REPLY_BYTES).decode("utf-8-sig", "replace")
    try:
        fields = decode(text, _MAX_DEPTH)
    except ValueError:
        is_form = "urlencoded" in (response.header("content-type") or "")  # GitHub's default
        fields = dict(parse_qsl(text)) if is_form else {}
    return Reply(response.status, fields if isinstance(fields, dict) else {})
