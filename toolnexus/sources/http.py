"""An HTTP endpoint as a tool: where each argument goes, and what the model reads back."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from typing import Callable, Literal, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

from ..base.checks import check_blocking, check_kind, check_names, check_number
from ..base.clock import Deadline
from ..base.errors import (
    LimitExceeded,
    NetworkError,
    RunCancelled,
    RunTimeout,
    ToolnexusError,
    UsageError,
    is_interruption,
)
from ..base.jsontext import encode, encode_bytes
from ..base.types import JSONObject, JSONSchema, Tool, ToolContext, ToolResult
from ..tools.quoted import unquote as unquote_json
from ..tools.toolkit import check_tool
from ..transport.bodies import limited
from ..transport.contract import HttpTransport, Response
from ..transport.redaction import Redactor
from ..transport.redirects import follow
from ..transport.stdlib import StdlibTransport
from ..transport.wire import check_method, header_value, parse_url
from .charset import text_of
from .variables import REFERENCE, expand

DEFAULT_TIMEOUT = 30.0

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_URL_PARTS = re.compile(r"([^/?#]*/?/?[^/?#]*)([^?#]*)\??([^#]*)")
_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "raw": "text/plain;charset=UTF-8",
}
# A gateway sends these when the service behind it gave no reply. The last two are Cloudflare's.
_NO_REPLY_BEHIND = (502, 504, 520, 524)
_UNKNOWN = (
    "The outcome is unknown: the request may have taken effect. Check before sending it again."
)
_SHARED_TRANSPORT = StdlibTransport()  # so that the tools of one API share their connections


def http_tool(
    *,
    name: str,
    description: str,
    method: str,
    url: str,
    headers: Mapping[str, str | Callable[[], str]] | None = None,
    query: Collection[str] | None = None,
    body: Literal["json", "form", "raw"] = "json",
    input_schema: JSONSchema | None = None,
    timeout: float | None = None,
    result_mode: Literal["text", "json", "status+text"] = "text",
    read_only: bool = False,
    needs_approval: bool | Callable[[JSONObject], bool | ToolResult] = False,
    max_reply_bytes: int = 4 << 20,
    http_transport: HttpTransport | None = None,
) -> Tool:
    """Make a tool that sends one request to an endpoint, and returns the reply's text.

    An argument that a placeholder names goes there. One named in `query` goes in the query, and
    for GET and HEAD so do the others. The rest are the body. A status other than 2xx gives an
    error result, and a failed request is never sent again. Unless the tool is `read_only`, a
    request that was sent and got no clear reply is reported as one whose outcome is unknown.

    Args:
        name: The tool's name.
        description: What the model is told that it does.
        method: The HTTP method.
        url: The endpoint. It may hold `{placeholders}`.
        headers: Their values may hold `${VAR}` or `${VAR:-default}`, read at each call. A value
            may also be a function, which is called for each request.
        query: The names of the arguments that go in the query.
        body: How the body is encoded. "raw" sends the argument named `body` as it is.
        input_schema: The JSON Schema that the model is shown. Values are not checked against it,
            but `additionalProperties: false` refuses an argument that it does not list.
        timeout: Seconds for the whole call; 30 by default.
        result_mode: "json" compacts the reply, and "status+text" puts the status above it.
        read_only: Whether a call changes nothing, so that it may run again after a crash. Such
            calls also overlap, unless a header is a function.
        needs_approval: Whether the host is asked before a request is sent. It may be a function
            of the arguments.
        max_reply_bytes: A larger reply gives an error result.
        http_transport: What sends the request. By default, all HTTP tools share one pool.

    Returns:
        The tool, to pass in `extra_tools`.

    Raises:
        UsageError: An option is wrong, or a placeholder would let the model choose the domain.
    """
    endpoint = _Endpoint(method, url, headers or {}, query or (), body)
    allowed = DEFAULT_TIMEOUT if timeout is None else timeout
    check_number(allowed, "timeout", 0.001, whole=False)
    check_number(max_reply_bytes, "max_reply_bytes", 1)
    check_names([result_mode], ("text", "json", "status+text"), "result_mode")
    transport = _SHARED_TRANSPORT if http_transport is None else http_transport
    no_arguments = {"type": "object", "properties": {}, "additionalProperties": False}
    schema: JSONSchema = no_arguments if input_schema is None else input_schema

    def prepare(args: JSONObject) -> _Request:
        # A host that closes its schema means to keep the endpoint's other fields from the model.
        is_closed = schema.get("additionalProperties") is False
        if is_closed and schema.get("properties") and "patternProperties" not in schema:
            check_names(args, schema["properties"], "argument")
        return endpoint.request(unquote_json(args, schema))

    def execute(args: JSONObject | None = None, ctx: ToolContext | None = None) -> ToolResult:
        ctx = ctx or ToolContext()
        seconds = allowed if ctx.timeout is None else min(allowed, ctx.timeout)
        deadline = Deadline(seconds * 1000, ctx.signal)
        try:
            request = prepare(args or {})
            request.headers.update(endpoint.fresh_headers())
        except UsageError as error:
            return ToolResult(str(error), True)
        exchange = _Exchange(transport, request, read_only)
        return exchange.result(deadline, seconds, result_mode, max_reply_bytes)

    tool = Tool(name, description, schema, "http", execute, read_only, needs_approval)
    tool.check = prepare
    # A header's function is the host's own code, which may need the caller's thread.
    tool.concurrency_safe = read_only and not any(map(callable, (headers or {}).values()))
    check_tool(tool)
    if callable(rule := needs_approval):
        tool.needs_approval = lambda args: rule(unquote_json(args, schema))
    return tool


class _Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: list[bytes]


class _Endpoint:
    """Turns arguments into a request.

    The URL is split into origin, path and query before any value goes in. So a value that holds
    "/", "?" or "@" stays in its own part, and cannot send the request elsewhere.
    """

    def __init__(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str | Callable[[], str]],
        query: Collection[str],
        encoding: str,
    ) -> None:
        check_method(method)
        check_names([encoding], _CONTENT_TYPES, "body")
        check_kind(headers, Mapping, "headers must be a dict")
        if isinstance(query, str):
            raise UsageError(f"query must be a list of argument names, as in query=[{query!r}]")
        self._method, self._encoding, self._query_names = method.upper(), encoding, set(query)
        self._headers: dict[str, str] = {}
        self._header_functions: dict[str, Callable[[], str]] = {}
        for name, value in headers.items():
            if callable(value):
                check_blocking(value, f"header {name!r}")
                self._header_functions[name] = value
            else:
                self._headers[name] = header_value(name, value)
        self._origin, self._path, self._query = _split_template(url)
        self._placed = set(_PLACEHOLDER.findall(self._origin + self._path + self._query))
        self._fixed = {name for name, _ in parse_qsl(self._query, keep_blank_values=True)}

    def request(self, args: JSONObject) -> _Request:
        """The request for these arguments. Raises `UsageError` if one would leave its place."""
        rest = {name: value for name, value in args.items() if name not in self._placed}
        bodiless = self._method in ("GET", "HEAD")
        params = {name: rest.pop(name) for name in [*rest] if bodiless or name in self._query_names}
        url = self._url(args, params)
        headers = {name: expand(value) for name, value in self._headers.items()}
        if not rest:
            return _Request(self._method, url, headers, [])
        headers = {"Content-Type": _CONTENT_TYPES[self._encoding], **headers}
        return _Request(self._method, url, headers, [self._body(rest)])

    def fresh_headers(self) -> dict[str, str]:
        """The headers that are functions. They may fetch a token, so only sending calls them."""
        return {name: header_value(name, make()) for name, make in self._header_functions.items()}

    def _url(self, args: JSONObject, params: JSONObject) -> str:
        for name in self._fixed.intersection(params):
            raise UsageError(f"argument {name!r} is not allowed: the tool sets that parameter")
        origin = _PLACEHOLDER.sub(lambda found: _label(found[1], args), self._origin)
        path = "/".join(_segment(segment, args) for segment in self._path.split("/"))
        query = "&".join(filter(None, (_fill(self._query, args), _form(params))))
        return f"{origin}{path}?{query}" if query else origin + path

    def _body(self, args: JSONObject) -> bytes:
        if self._encoding == "json":
            return encode_bytes(args)
        if self._encoding == "form":
            return _form(args).encode()
        raw = args.get("body")
        text = "" if raw is None else raw if isinstance(raw, str) else encode(raw)
        return text.encode("utf-8", "replace")


def _split_template(url: str) -> tuple[str, str, str]:
    parts = _URL_PARTS.match(url.strip()) if isinstance(url, str) else None
    if not parts:
        raise UsageError(f"url must be a str, not {type(url).__name__}")
    if REFERENCE.search(url):
        raise UsageError("${VAR} is expanded in headers only; build the url with os.environ")
    origin, path, query = parts.groups()
    parse_url(_PLACEHOLDER.sub("1", url))
    if re.search(r"\{\w+\}[^.]*$", origin):
        raise UsageError(
            "a placeholder in the url's host must have a fixed domain after it, "
            "as in https://{team}.example.com/; for a path, put '/' before it"
        )
    return origin, path, query


def _label(name: str, args: JSONObject) -> str:
    value = _required(name, args)
    if not re.fullmatch(r"[A-Za-z0-9-]{1,63}", value):
        raise UsageError(f"argument {name!r} is part of a host name: use letters, digits and '-'")
    return value


def _segment(template: str, args: JSONObject) -> str:
    names = _PLACEHOLDER.findall(template)
    if not names:
        return template
    segment = _fill(template, args)
    # Some servers decode %2F before they resolve dots, so "../x" is no safer than "..".
    if not segment or not {".", ".."}.isdisjoint(re.split(r"[/\\]", unquote(segment))):
        raise UsageError(
            f"argument {names[0]!r} is part of the URL's path: it cannot be empty, '.' or '..'"
        )
    return segment


def _fill(template: str, args: JSONObject) -> str:
    return _PLACEHOLDER.sub(
        lambda found: quote(_required(found[1], args), safe="!*'()", errors="replace"), template
    )


def _required(name: str, args: JSONObject) -> str:
    if args.get(name) is None:
        raise UsageError(f"missing argument {name!r}, which the URL needs")
    return _text(args[name])


def _form(args: JSONObject) -> str:
    pairs = [(name, _text(value)) for name, value in args.items()]
    return urlencode(pairs, safe="*", errors="replace")


def _text(value: object) -> str:
    """A value spelled as the JS port spells it, except that an object becomes JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return encode(value).removesuffix(".0")


class _Exchange:
    """One call's request, and what can be known of its fate.

    It is the transport that `follow` sends through, so it sees the status of each redirect.
    """

    def __init__(self, transport: HttpTransport, request: _Request, read_only: bool) -> None:
        self._transport, self._request, self._read_only = transport, request, read_only
        self._statuses: list[int] = []

    @property
    def anonymous(self) -> HttpTransport:
        """The transport for another origin. Only a GET or a HEAD is ever sent there."""
        return getattr(self._transport, "anonymous", self._transport)

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Sequence[bytes | bytearray],
        deadline: Deadline,
        read_timeout: float,
    ) -> Response:
        if 301 in self._statuses and method != self._request.method:
            # Following it would drop the body, and pass off the reply to a GET as a success.
            raise UsageError(
                f"HTTP 301: the URL has moved, so the {self._request.method} did nothing"
            )
        response = self._transport.request(method, url, headers, body, deadline, read_timeout)
        self._statuses.append(response.status)
        return response

    def result(self, deadline: Deadline, seconds: float, mode: str, limit: int) -> ToolResult:
        """Send the request, and say what came of it."""
        try:
            response, _ = follow(self, *self._request, deadline, seconds + 1)
            with closing(response):
                return self._read(response, mode, limit)
        except ToolnexusError as error:
            if is_interruption(error):
                raise
            late = isinstance(error, RunTimeout)
            cause = f"the request timed out after {seconds:.3g} s" if late else str(error)
            was_cut_off = isinstance(error, (NetworkError, RunCancelled, RunTimeout))
            return self._failure(cause, is_unknown=was_cut_off and not error.unsent)

    def _read(self, response: Response, mode: str, limit: int) -> ToolResult:
        status = response.status
        is_success, metadata = 200 <= status < 300, {"status": status}
        is_unknown = status in _NO_REPLY_BEHIND
        try:
            is_head = self._request.method == "HEAD"
            blocks = () if is_head else limited(response, limit, "max_reply_bytes")
            text = text_of(blocks, response.header("content-type") or "")
        except LimitExceeded as error:
            worked = "; the request itself succeeded" if is_success else ""
            return self._failure(f"HTTP {status}: {error}{worked}", is_unknown, metadata)
        secrets = Redactor()  # An API that refuses a token often quotes it.
        secrets.learn(self._request.headers)
        text = secrets.redact(text)
        if not is_success:
            return self._failure(f"HTTP {status}: {text}", is_unknown, metadata)
        if mode == "status+text":
            text = f"{status}\n{text}"
        elif mode == "json":
            text = _compact(text)
        return ToolResult(text, False, metadata)

    def _failure(
        self, cause: str, is_unknown: bool, metadata: JSONObject | None = None
    ) -> ToolResult:
        # A server may do the work and then redirect to a page about it. If that page fails, the
        # work may be done all the same.
        was_handled = 302 in self._statuses or 303 in self._statuses
        if (is_unknown or was_handled) and not self._read_only:
            cause += f"\n{_UNKNOWN}"
        return ToolResult(cause, True, metadata)


def _compact(text: str) -> str:
    try:
        return encode(json.loads(text))
    except (ValueError, RecursionError):
        return encode(text)
