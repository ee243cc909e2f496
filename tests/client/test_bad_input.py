"""A mistake fails where it is made, and the message names the fix."""

import asyncio
from types import SimpleNamespace

import pytest
import requests

from toolnexus import ToolResult, UsageError, create_client, create_in_process_client
from toolnexus.testing import ScriptedModel, call


async def not_blocking(event):
    pass


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_turn": 3}, "did you mean 'max_turns'"),
        ({"style": "antropic"}, "did you mean 'anthropic'"),
        ({"model": ""}, "must name a model"),
        ({"max_turns": "3"}, "whole number"),
        ({"retries": -1}, "0 or more"),
        ({"timeout_ms": float("nan")}, "1 or more"),
        ({"stop_recovery": "false"}, "must be a bool"),
        ({"fallback_models": "small"}, "list of str"),
        ({"runs": "runs.db"}, r"needs a load\(\) method"),
        ({"http_transport": requests.Session()}, r"RequestsTransport\(session\)"),
        ({"wait_for": not_blocking}, "write `def`"),
        ({"hooks": {"before_tool": not_blocking}}, "write `def`"),
        ({"hooks": {"beforeTool": print}}, "did you mean 'before_tool'"),
        ({"hooks": SimpleNamespace(after_llm=print, befor_tool=print)}, "mean 'before_tool'"),
        ({"hooks": print}, "any of: before_llm"),
    ],
)
def test_options(options, message):
    with pytest.raises(UsageError, match=message):
        create_client(**{"base_url": "http://127.0.0.1:1", "model": "m", **options})


def test_an_in_process_client_needs_its_function():
    with pytest.raises(UsageError, match="needs generate="):
        create_in_process_client(model="m")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda client: client.stream(None), "prompt must be"),
        (lambda client: client.run([{"role": "user"}]), "history="),
        (lambda client: client.run("hi", [print]), "create_toolkit"),
        (lambda client: client.run("hi", history="earlier"), "list of messages"),
        (lambda client: client.ask("hi", id=7), "conversation id"),
        (lambda client: client.run("hi", cancel=True), "threading.Event"),
        (lambda client: client.run("hi", cancel=SimpleNamespace(wait=asyncio.Event.wait)), "Event"),
        (lambda client: client.resume([], None), "needs an answer"),
        (lambda client: client.resume("pnd-1", None), "must be an Answer"),
    ],
)
def test_arguments(use, message):
    with pytest.raises(UsageError, match=message):
        use(ScriptedModel([]).client())


@pytest.mark.parametrize(
    "guard",
    [
        lambda event: False,
        lambda event: ToolResult("denied", True),
        lambda event: {"reslut": ToolResult("denied", True)},
        lambda event: {"result": "denied"},
        lambda event: not_blocking(event),
    ],
)
def test_a_malformed_denial_does_not_let_the_call_through(tools, guard):
    client = ScriptedModel([call("work", {})]).client(hooks={"before_tool": guard})
    with pytest.raises(UsageError, match="before_tool"):
        client.run("hi", tools)
    assert tools.ran == []


def test_the_key_is_not_in_the_repr():
    assert "sk-1" not in repr(
        create_client(base_url="http://127.0.0.1:1", model="m", api_key="sk-1")
    )
