"""Loopback servers that say exactly what a test tells them to, and a real proxy."""

import select
import socket
import socketserver
import threading
import time
from contextlib import suppress
from http.client import parse_headers
from typing import NamedTuple
from urllib.parse import urlsplit

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
LAST_CHUNK = b"0\r\n\r\n"
HANG_UP = object()
FOREVER = 30


def reply(body=b"ok", status=200, **headers):
    fields = {"content_length": len(body), **headers}
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode() + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def drip(data, pause=0.03):
    return [step for byte in data for step in (bytes([byte]), pause)]


def eventually(condition):
    end = time.monotonic() + 5
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.005)


class Seen(NamedTuple):
    method: str
    target: str
    headers: object
    body: bytes


class Loopback(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.seen = []
        self.opened, self.closed = [], []
        self.stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def finish_request(self, sock, address):
        self.opened.append(address)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError):
            self.talk(sock)
        sock.close()
        self.closed.append(address)

    def read_request(self, file):
        line = file.readline()
        if not line:
            return None
        method, target, _ = line.decode().split()
        headers = parse_headers(file)
        body = file.read(int(headers.get("content-length", 0)))
        self.seen.append(Seen(method, target, headers, body))
        return self.seen[-1]

    def __exit__(self, *exception):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class Server(Loopback):
    """Answers each request with the next script, and the last one from then on.

    A script is bytes, a list of steps (bytes, seconds to pause, an Event to wait for, HANG_UP),
    or a function from the request to either.
    """

    def __init__(self, *scripts, tls=None, deaf=False):
        self.scripts, self.tls, self.deaf = list(scripts or [reply()]), tls, deaf
        super().__init__()
        if tls:
            self.url = self.url.replace("http", "https")

    def talk(self, sock):
        if self.tls:
            sock = self.tls.wrap_socket(sock, server_side=True)
        with sock, sock.makefile("rb") as file:
            if self.deaf:
                self.play(sock, None)
                return
            while (request := self.read_request(file)) and self.play(sock, request):
                pass

    def play(self, sock, request):
        script = self.scripts.pop(0) if len(self.scripts) > 1 else self.scripts[0]
        script = script(request) if callable(script) else script
        for step in [script] if isinstance(script, bytes) else script:
            if isinstance(step, bytes):
                sock.sendall(step)
            elif isinstance(step, threading.Event):
                step.wait(FOREVER)
            elif step is HANG_UP or self.stopping.wait(step):
                return False
        return True


class Proxy(Loopback):
    """Takes every host to be 127.0.0.1, so reaching a made-up name proves that it was used."""

    def __init__(self, password=None):
        self.password = password
        super().__init__()

    def talk(self, client):
        with client.makefile("rb", buffering=0) as file:
            request = self.read_request(file)
        if request.headers["proxy-authorization"] != self.password:
            client.sendall(reply(b"", 407))
            return
        tunnel = request.method == "CONNECT"
        place = urlsplit("//" + request.target if tunnel else request.target)
        with socket.create_connection(("127.0.0.1", place.port)) as server:
            if tunnel:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                server.sendall(f"{request.method} {place.path} HTTP/1.1\r\n\r\n".encode())
            while True:
                for ready in select.select([client, server], [], [])[0]:
                    if not (data := ready.recv(65536)):
                        return
                    (server if ready is client else client).sendall(data)
