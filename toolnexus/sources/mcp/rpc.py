"""JSON-RPC with one server: which message belongs to which request. Subclasses move the bytes."""

from __future__ import annotations

import atexit
import itertools
import os
from queue import Empty, SimpleQueue

from ...base.clock import Deadline
from ...base.errors import LimitExceeded
from ...base.jsontext import TooDeep, decode
from ...base.threads import ProcessLock
from ...base.types import JSONObject
from .errors import INTERNAL_ERROR, METHOD_NOT_FOUND, Broken, McpError, Refused
from .waiting import POLL_SECONDS

STATELESS = "2026-07-28"  # the first version with no handshake
MAX_MESSAGE_BYTES = 64 << 20
MAX_DEPTH = 128

CALL = "tools/call"
PROGRESS = "notifications/progress"

OPEN: set[RpcChannel] = set()


def refusal(error: JSONObject) -> Refused:
    """A JSON-RPC error object as an exception."""
    code = error.get("code")
    return Refused(f"MCP error {code}: {error.get('message')}", code, error.get("data"))


def result_of(reply: JSONObject) -> JSONObject:
    """The result in a reply. An error, or a kind of result that we do not know, is raised."""
    result, error = reply.get("result"), reply.get("error")
    if isinstance(error, dict):
        raise refusal(error)
    if not isinstance(result, dict):
        raise McpError("the server's reply holds neither a result nor an error")
    if result.get("resultType") not in (None, "complete", "input_required"):
        raise Broken(f"the server's result has the unknown type {result['resultType']!r}")
    return result


class SentRequest:
    """A request of ours that has not ended.

    Its inbox gets the server's questions and reports of progress, and last a reply or an error.
    """

    def __init__(self, id: int, method: str) -> None:
        self.id = id
        self.method = method
        self.inbox: SimpleQueue[JSONObject | McpError] = SimpleQueue()
        self.asking: object = None  # the id of the server's question that we have yet to answer

    def wait(self, deadline: Deadline) -> JSONObject:
        """The next message in the inbox. An error there is raised."""
        while True:
            patience = deadline.remaining()
            if deadline.cancel is not None and (patience is None or patience > POLL_SECONDS):
                patience = POLL_SECONDS
            try:
                message = self.inbox.get(timeout=patience)
            except Empty:
                deadline.check()
                continue
            if isinstance(message, McpError):
                raise message
            return message


class RpcChannel:
    """A line to one server. It serves many threads at once, in the process that opened it.

    Attributes:
        version: The protocol version in use, once it is known.
        meta: What that version wants in the `_meta` of every request.
        announces_changes: Whether the server says that its list of tools may change.
        tools_changed: Set when it has changed. Whoever lists the tools again clears it.
        any_call_answers: Whether every question goes to the same function of the host's, so that
            it does not matter which call carries it there.
        ended: Why the channel has ended, or None while it works.
    """

    def __init__(self) -> None:
        self.version: str | None = None
        self.meta: JSONObject = {}
        self.announces_changes = False
        self.tools_changed = False
        self.any_call_answers = False
        self.ended: str | None = None
        self._pid = os.getpid()
        self._ids = itertools.count(1)
        self._sent: dict[object, SentRequest] = {}
        # Each question whose call is not known yet, with the calls that may have asked it.
        self._unplaced: list[tuple[JSONObject, list[SentRequest]]] = []
        self._placing = ProcessLock()
        OPEN.add(self)

    def _send_request(
        self, message: JSONObject, sent: SentRequest, headers: dict[str, str], deadline: Deadline
    ) -> None:
        """Start to send a request. A failure after this returns goes to `fail` or `end`."""
        self._send(message)

    def _send(self, message: JSONObject) -> None:
        """Start to send a message, without waiting."""
        raise NotImplementedError

    def _shut_down(self) -> None:
        raise NotImplementedError

    def connect(self, deadline: Deadline) -> None:
        """Wait until messages can be sent."""

    def hang_up(self) -> None:
        """Let the server know that `close` is coming, without waiting."""

    def log(self) -> str:
        """The last lines that the server logged."""
        return ""

    @property
    def alive(self) -> bool:
        """False once the channel has ended, and in a forked child."""
        return self.ended is None and self._pid == os.getpid()

    @property
    def is_calling(self) -> bool:
        """Whether a call to a tool is open."""
        return any(sent.method == CALL for sent in list(self._sent.values()))

    def is_open(self, sent: SentRequest) -> bool:
        """Whether a request still waits for its reply."""
        return sent.id in self._sent

    def start(
        self,
        method: str,
        params: JSONObject,
        deadline: Deadline,
        headers: dict[str, str] | None = None,
    ) -> SentRequest:
        """Send a request without waiting for its reply. The caller must `abandon` it in the end."""
        sent = SentRequest(next(self._ids), method)
        meta = {**self.meta, "progressToken": sent.id} if method == CALL else self.meta
        params = {**params, "_meta": meta} if meta else params
        self._sent[sent.id] = sent
        if self.ended is not None:
            self.fail(sent, Broken(self.ended))
            return sent
        message = {"jsonrpc": "2.0", "id": sent.id, "method": method, "params": params}
        try:
            self._send_request(message, sent, headers or {}, deadline)
        except BaseException:
            self._sent.pop(sent.id, None)
            raise
        return sent

    def request(self, method: str, params: JSONObject, deadline: Deadline) -> JSONObject:
        """Send a request that the server asks no questions about, and wait for its result."""
        sent = self.start(method, params, deadline)
        try:
            return result_of(sent.wait(deadline))
        finally:
            self.abandon(sent)

    def tell(self, **message: object) -> None:
        """Send a notification, or a reply to the server."""
        if self.alive:
            self._send({"jsonrpc": "2.0", **message})

    def finish_handshake(self, deadline: Deadline) -> None:
        """Tell a server of a handshake version that requests are coming."""
        self.tell(method="notifications/initialized")

    def answer(self, sent: SentRequest, question: JSONObject, result: JSONObject) -> None:
        """Reply to a question that the server asked while `sent` was open."""
        sent.asking = None
        self.tell(id=question["id"], result=result)

    def abandon(self, sent: SentRequest) -> None:
        """Stop waiting for a request and, unless it has ended, ask the server to stop it."""
        if self._sent.pop(sent.id, None) is None:
            return
        if sent.asking is not None:
            self.tell(id=sent.asking, result={"action": "cancel"})
        self._place_questions(abandoned=sent)
        self._cancel(sent)

    def _cancel(self, sent: SentRequest) -> None:
        # The requests that open a channel may not be cancelled: closing it ends them.
        if sent.method in (CALL, "tools/list"):
            self.tell(method="notifications/cancelled", params={"requestId": sent.id})

    def receive_text(self, text: str, sent: SentRequest | None = None) -> bool:
        """Take a message as text. Returns False if it is not JSON, such as a stray print."""
        try:
            message = decode(text, MAX_DEPTH)
        except TooDeep:
            raise LimitExceeded(f"a message nests past the limit of {MAX_DEPTH} levels") from None
        except ValueError:
            return False
        self.receive(message, sent)
        return True

    def receive(self, message: object, sent: SentRequest | None = None) -> None:
        """Take a message from the server. `sent` is the request whose stream carried it, if any."""
        if not isinstance(message, dict) or isinstance(message.get("id"), (dict, list)):
            return
        if "method" not in message:
            answered = self._sent.pop(message.get("id"), None)
            if answered is not None:
                answered.inbox.put(message)
                if self._unplaced:
                    self._place_questions()
        elif "id" not in message:
            self._take_notice(message)
        elif self.version != STATELESS:  # in which a client must never send a response
            self._serve(message, sent)

    def _take_notice(self, message: JSONObject) -> None:
        method, params = message["method"], message.get("params")
        if method == "notifications/tools/list_changed":
            self.tools_changed = True
        if not isinstance(params, dict):
            return
        for sent in list(self._sent.values()):
            if method == PROGRESS and sent.method == CALL:
                # One report in the inbox restarts the timeout as well as many would.
                if params.get("progressToken") == sent.id and sent.inbox.empty():
                    sent.inbox.put(message)
            elif method == "notifications/cancelled":
                if sent.asking == params.get("requestId"):
                    sent.asking = None
                if sent.method == "subscriptions/listen" and sent.id == params.get("requestId"):
                    self.fail(sent, Broken("the server ended the subscription"))

    def _serve(self, message: JSONObject, sent: SentRequest | None) -> None:
        method = message["method"]
        if method == "ping":
            self.tell(id=message["id"], result={})
        elif method == "elicitation/create":
            candidates = [sent] if sent else list(self._sent.values())
            calls = [each for each in candidates if each.method == CALL]
            free = [each for each in calls if each.asking is None]
            with self._placing():
                self._unplaced.append((message, free or (calls if self.any_call_answers else [])))
            self._place_questions()
        else:
            self._refuse(message, METHOD_NOT_FOUND, f"this client does not offer {method}")

    def _place_questions(self, abandoned: SentRequest | None = None) -> None:
        """Hand each question to its call, once the other calls that may have asked it have ended.

        On a shared stream a question does not name its call, and a guess could put one user's
        question to another.
        """
        with self._placing():
            questions, self._unplaced = self._unplaced, []
            for question, suspects in questions:
                askers = [call for call in suspects if self.is_open(call)]
                if abandoned in suspects or not askers:
                    self._refuse(question, INTERNAL_ERROR, "no call is waiting for this question")
                elif len(askers) == 1 or self.any_call_answers:
                    askers[0].asking = question["id"]
                    askers[0].inbox.put(question)
                else:
                    self._unplaced.append((question, askers))
            # With as many questions as suspects, every one of them is waiting for an answer.
            # None will end, so no question could ever be placed.
            waiting = {call for _, askers in self._unplaced for call in askers}
            if len(waiting) <= len(self._unplaced):
                for question, _ in self._unplaced:
                    why = "several calls asked at once; make them one at a time"
                    self._refuse(question, INTERNAL_ERROR, why)
                self._unplaced = []

    def _refuse(self, request: JSONObject, code: int, why: str) -> None:
        self.tell(id=request["id"], error={"code": code, "message": why})

    def fail(self, sent: SentRequest, error: McpError) -> None:
        """End a request with an error, unless it has ended already."""
        if self._sent.pop(sent.id, None) is not None:
            self._place_questions(abandoned=sent)
            sent.inbox.put(error)

    def end(self, reason: str) -> None:
        """Fail every open request, and every later one."""
        self.ended = self.ended or reason
        for sent in list(self._sent.values()):
            self.fail(sent, Broken(self.ended))

    def close(self) -> None:
        """End the channel, and stop its server or session."""
        self.end("the connection was closed")
        if self._pid == os.getpid():  # a forked child leaves its parent's server alone
            self._shut_down()
        OPEN.discard(self)


@atexit.register
def _close_all() -> None:
    for channel in list(OPEN):
        channel.close()
