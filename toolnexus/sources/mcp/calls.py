"""One call to a server's tool, and the questions that the server asks along the way.

A server asks in one of three ways: it ends the request with `input_required` (2026-07-28), it
ends it with a list of URLs to visit (2025-11-25), or it asks while the request is still open.

A request is sent again only when the server has said that it did not run: it wanted a token or
an answer first, had forgotten the session, or wanted other headers.
"""

from __future__ import annotations

from typing import Any

from ...base.errors import RunCancelled, RunTimeout
from ...base.jsontext import encode
from ...base.pausing import pending
from ...base.types import Answer, JSONObject, Request, ToolContext, ToolResult
from ...tools.quoted import unquote
from .errors import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    URL_REQUIRED,
    Broken,
    McpError,
    Refused,
    SessionExpired,
    Unauthorized,
)
from .exchange import Exchange, Question, Steps, new_request, place_of
from .headers import Mirrors, mirrored_headers
from .listing import ToolInfo
from .results import to_tool_result
from .rpc import CALL, PROGRESS, result_of
from .server import Server

MAX_SUSPENSIONS = 10
_MAX_ROUNDS = 20
_MAX_PAUSED = 256  # for each server: nobody tells us of a call whose question is never answered

_UNKNOWN = "the call was not sent again, and it may or may not have taken effect"
_LOST = (
    "the server's call ended before the answer came (a restart, or another process), so the answer "
    "was not delivered; the call was not sent again, since part of it may have taken effect"
)


def _to_request(params: JSONObject) -> Request:
    """The parameters of `elicitation/create` as a request for the host."""
    prompt, schema = str(params.get("message") or ""), params.get("requestedSchema")
    if params.get("mode") == "url":
        return new_request("authorization", prompt, params.get("url"))
    return new_request("input", prompt, data={"schema": schema} if schema else None)


def _to_reply(request: Request, answer: Answer) -> JSONObject:
    """The host's answer as the result of `elicitation/create`."""
    if not answer.ok:
        return {"action": "decline" if answer.reason == "declined" else "cancel"}
    if request.kind == "authorization":
        return {"action": "accept"}
    fields = (request.data or {}).get("schema", {}).get("properties", {})
    defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
    return {"action": "accept", "content": {**defaults, **(answer.data or {})}}


def _wording(request: Request, place: JSONObject) -> object:
    """Everything that must be equal for two questions to be the same one."""
    return place.get("key"), request.prompt, request.url, (request.data or {}).get("schema")


def _retry_params(replies: JSONObject, state: str | None) -> JSONObject:
    params: JSONObject = {"inputResponses": replies} if replies else {}
    return params if state is None else {**params, "requestState": state}


class RemoteTool:
    """The `execute` and `release` of one of a server's tools.

    Attributes:
        name: The server's own name for the tool.
        schema: The JSON Schema of its arguments.
        repeatable: Whether the server says that running it twice does no harm.
        mirrors: The arguments that must also be sent as headers.
    """

    def __init__(self, server: Server, info: ToolInfo, mirrors: Mirrors) -> None:
        hints = info.annotations
        self.server = server
        self.name = info.name
        self.schema = info.input_schema
        self.repeatable = hints.get("readOnlyHint") is True or hints.get("idempotentHint") is True
        self.mirrors = mirrors

    def execute(self, args: JSONObject, ctx: ToolContext) -> ToolResult:
        """Run the tool, or go on with the call whose question `ctx` has the answer to."""
        server = self.server
        paused = server.paused.pop(ctx.request.id, None) if ctx.request and place_of(ctx) else None
        call = paused or CallExchange(self, unquote(args, self.schema), ctx)
        try:
            result = call.proceed(ctx, ctx.answer if paused else None)
        except RunCancelled as error:
            return self._error(str(error), call.is_on_its_way)
        except RunTimeout:
            return self._error(f"no reply within {call.waited_ms:.0f} ms", call.is_on_its_way)
        except McpError as error:
            is_lost = isinstance(error, Broken) or error.status >= 500
            return self._error(str(error), is_lost and call.is_on_its_way)
        if isinstance(result, Request):
            server.paused[result.id] = call
            for oldest in list(server.paused)[:-_MAX_PAUSED]:
                self.release(oldest)
            return pending(**vars(result))
        try:
            return to_tool_result(result, server.name, server.settings.max_output_chars)
        except (AttributeError, LookupError, TypeError):
            return self._error(f"the tool ran, but its result is malformed: {encode(result):.1000}")

    def release(self, request_id: str) -> None:
        """Cancel the call that waits on this request, if it still does."""
        if paused := self.server.paused.pop(request_id, None):
            paused.steps.close()

    def _error(self, text: str, is_unknown: bool = False) -> ToolResult:
        text = f"{text}; {_UNKNOWN}" if is_unknown else text
        return ToolResult(text, True, {"server": self.server.name})


class CallExchange(Exchange[JSONObject]):
    """The requests that make up one call, up to the server's final result.

    Attributes:
        is_on_its_way: Whether the server has a request that it has not refused. If the wait ends
            then, the outcome is unknown. If it ends during a login, nothing has happened.
    """

    def __init__(self, tool: RemoteTool, args: JSONObject, ctx: ToolContext) -> None:
        super().__init__(tool.server, ctx)
        self.is_on_its_way = False
        self._tool = tool
        self._args = args
        self._given: list[tuple[object, JSONObject]] = []  # each question's wording, and its reply
        self._reusable: list[tuple[object, JSONObject]] = []
        self._may_restart = True
        place = place_of(ctx)
        if place and ctx.request and ctx.answer:
            self.steps = self._take_over(place, ctx.request, ctx.answer)
        else:
            self.steps = self._rounds({})

    def _take_over(self, place: JSONObject, request: Request, answer: Answer) -> Steps[JSONObject]:
        """Deliver an answer to a call that began in another process."""
        replies = {}
        if "login" in place:
            self._resume_login(place, answer)
        else:
            reply = _to_reply(request, answer)
            self._given.append((_wording(request, place), reply))
            if "key" in place:
                replies[place["key"]] = reply
        if place.get("live"):
            if not self._tool.repeatable:
                raise McpError(_LOST)
            self._start_over()
        return (yield from self._rounds(_retry_params(replies, place.get("state"))))

    def _start_over(self) -> None:
        """Begin the call again. An answer is reused only if the very same question comes back."""
        self._reusable, self._given, self._may_restart = self._given, [], False

    def _question(self, params: JSONObject, **place: Any) -> Steps[JSONObject]:
        request = _to_request(params)
        wording = _wording(request, place)
        earlier = next((given for given in self._reusable if given[0] == wording), None)
        if earlier:
            self._reusable.remove(earlier)
            reply = earlier[1]
        else:
            reply = _to_reply(request, (yield Question(request, place)))
            self._may_restart = True
        self._given.append((wording, reply))
        return reply

    def _rounds(self, retry: JSONObject) -> Steps[JSONObject]:
        """Send the call until the server has all that it wants. `retry` is what the next adds."""
        has_new_session = has_new_headers = False
        for round in range(_MAX_ROUNDS):
            try:
                result = yield from self._request(retry)
            except Unauthorized as refusal:
                self.is_on_its_way = False
                yield from self._authorize(refusal, state=retry.get("requestState"))
                continue
            except SessionExpired:
                if has_new_session:
                    raise
                has_new_session = True
                continue
            except Refused as error:
                if error.code == INVALID_PARAMS and "requestState" in retry and self._may_restart:
                    # A server's state may expire in minutes, or die with its process.
                    self._start_over()
                    retry = {}
                elif (error.status, error.code) == (400, HEADER_MISMATCH) and not has_new_headers:
                    has_new_headers = True
                    self._learn_headers(error)
                else:
                    yield from self._visit_urls(error)
                continue
            if result.get("resultType") != "input_required":
                return result
            retry = yield from self._gather(result)
            if "inputResponses" not in retry:  # it asked nothing, so it is still at work
                self._run.sleep(round / 10)
        raise McpError(f"the server still wanted more after {_MAX_ROUNDS} rounds")

    def _learn_headers(self, mismatch: Refused) -> None:
        """List the tools again, since this one's schema may now mark other arguments."""
        self.is_on_its_way = False
        listing = self._session.list_tools(self._deadline())
        self._session.channel(self._deadline()).tools_changed = True  # for the toolkit's own list
        if self._tool.name not in listing.tools:
            raise mismatch
        self._tool.mirrors = listing.mirrors[self._tool.name]

    def _visit_urls(self, error: Refused) -> Steps[None]:
        """Have the user visit each link that the error lists. Any other error is raised."""
        listed = error.code == URL_REQUIRED and isinstance(error.data, dict)
        if not listed or not error.data.get("elicitations"):
            raise error
        for params in error.data["elicitations"]:
            answer = yield Question(_to_request({**params, "mode": "url"}), {})
            if not answer.ok:
                raise error

    def _gather(self, result: JSONObject) -> Steps[JSONObject]:
        """Get a reply to each question of an `input_required` result."""
        state, replies = result.get("requestState"), {}
        for key, asked in (result.get("inputRequests") or {}).items():
            if asked.get("method") != "elicitation/create":
                raise McpError(f"the server needs {asked.get('method')}, which is not offered")
            replies[key] = yield from self._question(asked["params"], key=key, state=state)
        return _retry_params(replies, state)

    def _request(self, retry: JSONObject) -> Steps[JSONObject]:
        """Send one request, and answer what the server asks while it is open."""
        tool, deadline = self._tool, self._deadline()
        channel = self._session.channel(deadline)
        params = {"name": tool.name, "arguments": self._args, **retry}
        sent = channel.start(CALL, params, deadline, mirrored_headers(tool.mirrors, self._args))
        self.is_on_its_way = True
        try:
            while "method" in (message := sent.wait(deadline)):
                if message["method"] != PROGRESS:
                    reply = yield from self._question(message.get("params") or {}, live=True)
                    if not channel.alive:
                        raise McpError(_LOST)
                    channel.answer(sent, message, reply)
                # The timeout is for silence. A person's time is not the server's, and a server
                # that reports progress is still at work.
                deadline = self._deadline()
        finally:
            channel.abandon(sent)
        return result_of(message)
