"""A host's object is used even if it is false, as a recorder is until it has recorded something."""

import pytest

from toolnexus import (
    Answer,
    StdlibTransport,
    Toolkit,
    ToolResult,
    auth_required,
    create_client,
    create_in_process_client,
    define_tool,
)
from toolnexus.agents import Agent
from toolnexus.testing import ScriptedModel, call

from .support import Recorder, outputs


def login(ctx):
    return "in" if ctx.answer else auth_required("https://example.com")


LOGIN = define_tool(login, description="d")
REPLIES = {
    "on_metric": lambda event: None,
    "wait_for": lambda request: Answer(request.id, True),
    "wait_for_ctx": lambda cancel, request: Answer(request.id, True),
    "body_transform": lambda body: body,
    "api_key": lambda: "key",
    "on_spawn": lambda handle: None,
    "on_close": lambda handle, reason: None,
}


def generate(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return {"content": last["content"]}
    return {"tool_calls": [{"id": "c", "name": "login", "arguments": {}}]}


@pytest.mark.parametrize("name", [name for name in REPLIES if name not in ("on_spawn", "on_close")])
def test_a_client_calls_it(name):
    recorder = Recorder(REPLIES[name])
    with ScriptedModel([call("login"), "bye"]).serve() as url:
        create_client(base_url=url, model="m", **{name: recorder}).run("hi", Toolkit([LOGIN]))
    assert recorder


@pytest.mark.parametrize("name", ["on_metric", "wait_for", "on_spawn", "on_close"])
def test_an_agent_calls_it(name):
    recorder = Recorder(REPLIES[name])
    options = {"wait_for": REPLIES["wait_for"], name: recorder}
    agent = Agent("a", does="x", uses=[LOGIN], **options)
    assert agent.run("hi", in_process=Recorder(generate)).text == "in"
    assert recorder


@pytest.mark.parametrize("name", ["generate", "generate_stream"])
def test_it_may_be_the_model(name):
    model = Recorder(lambda request, emit=None: {"content": "bye"})
    assert create_in_process_client(model="m", **{name: model}).run("hi").text == "bye"


def test_a_scripted_model_emits_to_it():
    emit = Recorder()
    ScriptedModel(["bye"]).generate_stream(
        {"body": {"messages": [{"role": "user", "content": "hi"}]}}, emit
    )
    assert emit


def test_it_may_be_the_transport():
    class Transport(list):
        def request(self, *given, **named):
            self.append(given)
            return real.request(*given, **named)

    transport = Transport()
    with StdlibTransport() as real, ScriptedModel(["bye"]).serve() as url:
        client = create_client(base_url=url, model="m", http_transport=transport)
        client.with_options(max_turns=3).run("hi")
    assert len(transport) == 1


class Guard(list):
    def before_tool(self, event):
        return {"result": ToolResult("denied", True)}


def test_it_may_hold_a_client_s_hooks():
    client = ScriptedModel([call("login"), "bye"]).client(hooks=Guard())
    assert outputs(client.run("hi", Toolkit([LOGIN]))) == ["denied"]


@pytest.mark.parametrize(("own", "shared"), [(Guard(), None), (None, Guard()), ({}, Guard())])
def test_it_may_hold_an_agent_s_hooks_though_an_empty_dict_leaves_the_runtime_s(own, shared):
    agent = Agent("a", does="x", uses=[LOGIN], hooks=own)
    assert agent.run("hi", in_process=generate, hooks=shared).text == "denied"
