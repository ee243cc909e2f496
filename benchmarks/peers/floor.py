"""The least that Python can do: http.client and json, each value encoded once, nothing checked."""

import http.client
import json
import threading
from urllib.parse import urlsplit

ASYNC = False
HEADERS = {"Content-Type": "application/json", "Authorization": "Bearer key"}


def declare(function):
    schema = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}
    about = {"name": function.__name__, "description": function.__doc__, "parameters": schema}
    return {"type": "function", "function": about}


def execute(calls, functions):
    """The first call runs on this thread, and each other on one of its own."""
    results = [{"role": "tool", "tool_call_id": call["id"]} for call in calls]

    def one(call, result):
        function = call["function"]
        result["content"] = functions[function["name"]](**json.loads(function["arguments"]))

    first, *others = zip(calls, results)
    threads = [threading.Thread(target=one, args=pair) for pair in others]
    for thread in threads:
        thread.start()
    one(*first)
    for thread in threads:
        thread.join()
    return results


def read_stream(reply):
    texts, rest = [], b""
    while block := reply.read(1 << 16):
        *events, rest = (rest + block).split(b"\n\n")
        for event in events:
            if event != b"data: [DONE]":
                for choice in json.loads(event[6:].decode())["choices"]:
                    texts.append(choice["delta"].get("content", ""))
    return {"content": "".join(texts)}


def agent(url, functions, stream):
    place, local = urlsplit(url), threading.local()
    connect = http.client.HTTPSConnection if place.scheme == "https" else http.client.HTTPConnection
    named = {function.__name__: function for function in functions}
    settings = {"model": "stub", "stream": stream, "tools": [declare(f) for f in functions]}
    head = json.dumps(settings)[:-1].encode() + b',"messages":['

    def run(prompt):
        if not hasattr(local, "connection"):
            local.connection = connect(place.netloc)
        body = bytearray(head + json.dumps({"role": "user", "content": prompt}).encode() + b"]}")
        while True:
            local.connection.request("POST", place.path + "/chat/completions", body, HEADERS)
            reply = local.connection.getresponse()
            said = read_stream(reply) if stream else json.load(reply)["choices"][0]["message"]
            if not said.get("tool_calls"):
                return said["content"]
            added = json.dumps([said, *execute(said["tool_calls"], named)])
            body[-2:] = f",{added[1:]}}}".encode()

    return run
