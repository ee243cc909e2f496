"""A scripted model behind a real HTTP server, on loopback only."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

from ..base.errors import ProviderError
from ..base.jsontext import encode_bytes
from ..base.types import JSONObject
from .model import ScriptedModel
from .rules import api_of

# By the last part of a request's path.
STYLES = {"completions": "openai", "messages": "anthropic", "responses": "responses"}


@contextmanager
def serving(model: ScriptedModel) -> Iterator[str]:
    """Serve a model until the `with` block ends, and give its base URL."""
    with _Server(model) as server:
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/v1"
        finally:
            server.stop(thread)
            if server.script_error:  # such as a failed assert in a turn's function
                raise server.script_error


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.script_error: BaseException | None = None
        self.connections: set[socket.socket] = set()
        self._stopping = False

    def run(self) -> None:
        while not self._stopping:
            self.handle_request()

    def stop(self, thread: threading.Thread) -> None:
        """Wake the thread with a connection, since `shutdown` would wait for its next poll."""
        self._stopping = True
        socket.create_connection(self.socket.getsockname()).close()
        thread.join()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):  # the client hung up
            super().handle()
        self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, (kind, reply) = 200, self._reply(json.loads(data))
        except ProviderError as refusal:
            status, (kind, reply) = refusal.status, _error(refusal.body)
        except BaseException as error:
            self.server.script_error = self.server.script_error or error
            status, (kind, reply) = 400, _error(f"scripted model: {error!r}")
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def _reply(self, body: JSONObject) -> tuple[str, bytes]:
        style = STYLES.get(urlsplit(self.path).path.rpartition("/")[2])
        if style is None:
            raise ProviderError("", 404, "scripted model: no such endpoint")
        said = self.server.model.answer(body, style)
        whole = api_of(style).whole(said, body.get("model", ""))
        if not body.get("stream"):
            return "application/json", encode_bytes(whole)
        from .streams import stream_of

        return "text/event-stream", stream_of(said, whole, style)

    def log_message(self, format: str, *args: object) -> None:
        pass


def _error(message: str) -> tuple[str, bytes]:
    return "application/json", encode_bytes({"type": "error", "error": {"message": message}})
