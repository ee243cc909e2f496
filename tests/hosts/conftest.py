"""One model on loopback for every host. A prompt is a verb, and a word that comes back."""

import os
import subprocess
import sys
import threading

import pytest

from toolnexus import ProviderError
from toolnexus.testing import ScriptedModel, call

from .servers import ROOT


@pytest.fixture
def model_url():
    crowd, over = threading.Barrier(200, timeout=100), threading.Event()

    def reply(body):
        model.requests.clear()
        messages = body["messages"]
        asked = max(n for n, message in enumerate(messages) if message["role"] == "user")
        verb, word = messages[asked]["content"].split()
        if results := messages[asked + 2 :]:
            return " ".join(result["content"] for result in results)
        if verb == "refuse":
            raise ProviderError("", int(word), "refused")
        if verb == "ramble":
            return "on " * int(word)
        if verb == "invent":
            return [call(f"tool_{word}_{n}") for n in range(8)]
        if verb == "hang":
            over.wait()
        if verb == "gather":  # nobody is answered until all 200 are waiting
            crowd.wait()
            verb = "echo"
        return [call(verb, {"word": word})] * (3 if verb in ("look", "meet") else 1)

    model = ScriptedModel(reply)
    with model.serve() as url:
        yield url
        over.set()


@pytest.fixture
def environment(model_url, tmp_path):
    return {"MODEL_URL": model_url, "FOLDER": str(tmp_path)}


@pytest.fixture
def program(environment):
    """Run one of programs/ in a process of its own. It asserts for itself."""

    def run(name, *arguments, timeout=240, **settings):
        command = [sys.executable, "-m", f"tests.hosts.programs.{name}", *arguments]
        env = {**os.environ, **environment, **settings}
        done = subprocess.run(
            command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=timeout
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def transport(request, environment):
    environment["TRANSPORT"] = request.param
