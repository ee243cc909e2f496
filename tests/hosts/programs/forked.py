"""A WSGI app whose client has a live connection, and has used its database, before the fork."""

import json
import os
from urllib.parse import urlsplit

import psutil

from .common import answer, durable, make_client, toolkit


def ports_to_model():
    model = urlsplit(os.environ["MODEL_URL"]).port
    connections = psutil.Process().net_connections()
    return [c.laddr.port for c in connections if c.raddr and c.raddr.port == model]


client = make_client(**durable())
assert client.run("login early", toolkit).status == "pending"
[inherited] = ports_to_model()


def app(environ, start_response):
    _, verb, word = environ["PATH_INFO"].split("/")
    if verb == "answer":
        reply = {"text": answer(client, word)}
    else:
        result = client.ask(f"{verb} {word}", toolkit, id=word)
        reply = {"text": result.text, "shares_a_socket": inherited in ports_to_model()}
    start_response("200 OK", [])
    return [json.dumps({**reply, "pid": os.getpid()}).encode()]
