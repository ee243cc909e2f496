"""The model, and a web server, on loopback. It searches a request and never parses it, to be quick.

A run ends only once a request holds every tool and every result, so a library cannot skip any.
"""

import json
import re
import ssl
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from socketserver import StreamRequestHandler, ThreadingTCPServer

from toolnexus.testing.model import ScriptedCall, ScriptedReply
from toolnexus.testing.rules import api_of
from toolnexus.testing.server import STYLES
from toolnexus.testing.streams import EVENTS

from . import script


def response(status, body, kind="application/json"):
    head = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def streamed(events, api):
    """One event to an HTTP chunk, as providers send them."""
    frames = [
        (f"event: {event['type']}\n" if "type" in event else "")
        + f"data: {json.dumps(event, separators=(',', ':'))}\n\n"
        for event in events
    ]
    frames += ["data: [DONE]\n\n", ""] if api == "completions" else [""]
    head = (
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    return (head + "".join(f"{len(frame):x}\r\n{frame}\r\n" for frame in frames)).encode()


@cache
def reply(api, stream, keys, words=0, ends_with_call=False):
    calls = [ScriptedCall("lookup_0", json.dumps({"key": str(key)}), f"call_{key}") for key in keys]
    text = script.answer_of(words)
    if ends_with_call:
        text, calls = "", [ScriptedCall("final_answer", json.dumps({"answer": text}), "call_last")]
    wire = api_of(STYLES[api])
    said = ScriptedReply(text, calls)
    whole = wire.whole(said, "stub")
    if stream:
        return streamed(EVENTS[STYLES[api]](said, whole), api)
    return response("200 OK", json.dumps(whole).encode())


def model(api, body):
    start = body.rindex(script.START.encode()) + len(script.START)
    fields = body[start : body.index(script.END.encode(), start)].split(b",")
    turns, calls, tools, words, latency_ms = map(int, fields)
    if latency_ms:
        time.sleep(latency_ms / 1000)
    stream = bool(re.search(b'"stream": ?true', body))
    results = body.count(script.RESULT_END.encode(), start)
    if results < (turns - 1) * calls:
        return reply(api, stream, range(results, results + calls))
    if body.count(script.DESCRIPTION.encode()) < tools:
        return response("400 Bad Request", b'{"error": {"message": "a tool was not declared"}}')
    return reply(api, stream, (), words, b'"final_answer"' in body)  # how smolagents ends a run


@cache
def page(paragraphs):
    html = "<html><body>" + "<p>Some <b>ordinary</b> text.</p>\n" * paragraphs + "</body></html>"
    return response("200 OK", html.encode(), "text/html")


class Handler(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            while line := self.rfile.readline():
                method, path, _ = line.decode().split()
                lines = iter(self.rfile.readline, b"\r\n")
                headers = dict(header.lower().split(b":", 1) for header in lines)
                body = self.rfile.read(int(headers.get(b"content-length", 0)))
                last = path.rpartition("/")[2]
                self.request.sendall(page(int(last)) if method == "GET" else model(last, body))


class Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256


def serve(certificate, key):
    """Print the two ports, and serve until stdin closes."""
    plain, secure = Server(("127.0.0.1", 0), Handler), Server(("127.0.0.1", 0), Handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    secure.socket = context.wrap_socket(secure.socket, True, do_handshake_on_connect=False)
    for server in (plain, secure):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print(plain.server_address[1], secure.server_address[1], flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    serve(*sys.argv[1:])
