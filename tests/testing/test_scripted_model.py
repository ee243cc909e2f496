"""The scripted model that users test with."""

import json
import threading
from base64 import b64encode

import pytest

from toolnexus import NetworkError, ProviderError, UsageError, create_client
from toolnexus.testing import ScriptedModel, call

from ..models import wire
from ..models.wire import STYLES, Rig

SCRIPT = [[call("a", {"x": 1}), call("b")], call("a", '{"x'), "All  done. "]


@pytest.mark.parametrize("style", STYLES)
def test_run_and_stream_agree_over_one_connection_each(style):
    results, connections = [], set()  # the server has a thread for each connection

    def noting(turn):
        return lambda body: connections.add(threading.current_thread()) or turn

    for mode in ("run", "stream"):
        model = ScriptedModel(map(noting, SCRIPT))
        with model.serve() as url:
            connections.clear()
            rig = Rig(base_url=url, style=style, http_transport=None)
            results.append(getattr(rig, mode)())
            assert len(connections) == 1
        assert rig.ran == [("a", {"x": 1}), ("b", {})] and len(model.requests) == 3
    assert results[0].messages == results[1].messages and results[0].usage == results[1].usage
    assert results[0].text == rig.streamed_text() == "All  done. "


@pytest.mark.parametrize("style", STYLES)
def test_a_fresh_model_goes_on_mid_script(style):
    history = None
    for status in ("incomplete", "incomplete", "done"):
        with ScriptedModel(SCRIPT).serve() as url:
            rig = Rig(base_url=url, style=style, http_transport=None, max_turns=1)
            result = rig.run(history=history)
        assert result.status == status
        history = result.messages


@pytest.mark.parametrize("style", STYLES)
def test_a_burst_of_deltas_arrives_whole(style):
    text = " ".join(map(str, range(3000)))
    with ScriptedModel([text]).serve() as url:
        rig = Rig(base_url=url, style=style, http_transport=None)
        assert rig.stream().text == rig.streamed_text() == text


def test_an_unrelated_history_skips_nothing():
    history = ScriptedModel(["Hello"]).client().run("hi").messages
    assert ScriptedModel(["one", "two"]).client().run("hi", history=history).text == "one"


def test_a_lone_function_answers_every_request():
    client = ScriptedModel(lambda body: body["messages"][-1]["content"].upper()).client()
    assert [client.run(prompt).text for prompt in "ab"] == ["A", "B"]


@pytest.mark.parametrize("style", STYLES)
def test_an_unanswered_call_is_refused(style):
    messages = [{"role": "assistant", "tool_calls": [wire.call("1", "a", "{}")]}]
    with ScriptedModel(["bye"]).serve() as url, pytest.raises(ProviderError, match="one result"):
        create_client(base_url=url, style=style, model="m").translate(messages)


def test_a_script_that_is_used_up_or_malformed_says_so():
    with pytest.raises(ProviderError, match="only 0 turn"):
        ScriptedModel([]).client().run("hi")
    for turns in ("bye", [{"content": "bye"}]):
        with pytest.raises(UsageError):
            ScriptedModel(turns)


def test_an_exception_in_a_served_turn_reaches_the_test():
    with pytest.raises(KeyError), ScriptedModel([lambda body: body["nope"]]).serve() as url:
        create_client(base_url=url, model="m").run("hi")


def test_nothing_is_served_afterwards():
    with ScriptedModel(["one", "two"]).serve() as url:
        client = create_client(base_url=url, model="m", retries=0)
        client.run("hi")
    with pytest.raises(NetworkError):
        client.run("hi")


def user(content):
    return {"role": "user", "content": content}


def chat_tool(schema, name="t"):
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def holding(**properties):
    return {"type": "object", "properties": properties}


def png(data):
    source = {"type": "base64", "media_type": "image/png", "data": b64encode(data).decode()}
    return {"type": "image", "source": source}


USE = {"type": "tool_use", "id": "1", "name": "a", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": "ok"}
ROUND = [{"role": "assistant", "content": [USE]}, user([RESULT])]
STALE = {"type": "thinking", "thinking": "", "signature": "scripted-0"}
TALL = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\x23\x28"
REFUSED = [
    ("openai", {"messages": [user("\ud83c")]}, "surrogate"),
    ("openai", {"temperature": float("nan")}, "NaN"),
    ("openai", {"messages": [user("x" * 5000)]}, "maximum context length"),
    ("openai", {"messages": [user("a"), {"role": "system", "content": "b"}]}, "beginning"),
    ("openai", {"messages": [{"role": "tool", "tool_call_id": "1", "content": ""}]}, "one result"),
    ("openai", {"tools": [chat_tool(None, f"t{n}") for n in range(129)]}, "128"),
    ("openai", {"tools": [chat_tool(None, "a.b")]}, "names must"),
    ("openai", {"tools": [chat_tool({"type": "object", "oneOf": []})]}, "top level"),
    ("openai", {"tools": [chat_tool(holding(a={"type": "array"}))]}, "missing items"),
    ("openai", {"tools": [chat_tool(holding(a={"required": True}))]}, "2020-12"),
    ("openai", {"tools": [chat_tool(holding(a={"anyOf": None}))]}, "2020-12"),
    ("anthropic", {"messages": [user(" ")]}, "non-whitespace"),
    ("anthropic", {"messages": [user("a"), *ROUND, *ROUND]}, "unique"),
    ("anthropic", {"messages": [ROUND[0], user([{"type": "text", "text": "a"}, RESULT])]}, "one r"),
    (
        "anthropic",
        {"messages": [ROUND[0], user([{**RESULT, "content": "", "is_error": 1}])]},
        "is_",
    ),
    (
        "anthropic",
        {"messages": [{"role": "assistant", "content": [STALE, USE]}, ROUND[1]]},
        "bound",
    ),
    ("anthropic", {"messages": [user([png(b"<html>Not found</html>")])]}, "does not match"),
    ("anthropic", {"messages": [user([png(TALL)])]}, "8000 pixels"),
    ("anthropic", {"messages": [user([png(b"\x89PNG" * 1_000_000)])]}, "5 MB"),
    ("anthropic", {"tools": [{"name": "t", "input_schema": holding(é={})}]}, "property keys"),
    ("responses", {"input": [{"type": "reasoning"}, user("a")]}, "following item"),
]


@pytest.mark.parametrize(("style", "fields", "cause"), REFUSED, ids=[row[2] for row in REFUSED])
def test_what_a_hosted_provider_refuses_is_refused(style, fields, cause):
    plain = {"input" if style == "responses" else "messages": [user("Hi")], "max_tokens": 9}
    model = ScriptedModel(["Hello"], context_window=1100)
    with pytest.raises(ProviderError, match=cause):
        model.answer({**plain, **fields}, style)
    assert len(model.refusals) == 1 and model.requests == []
    assert model.answer(plain, style).text == "Hello"


def test_a_lenient_model_takes_any_number_of_tools():
    body = {"messages": [user("Hi")], "tools": [chat_tool(None, f"t{n}") for n in range(500)]}
    assert ScriptedModel(["Hello"], strict=False).answer(body, "openai").text == "Hello"


CALLED = {"role": "assistant", "tool_calls": [{"id": "abcdefghi", "function": {"name": "t"}}]}
ANSWERED = [CALLED, {"role": "tool", "tool_call_id": "abcdefghi", "content": "1"}]
QUIRKS = [
    ("mistral", json.loads(json.dumps(ANSWERED).replace("abcdefghi", "call_1")), "length of 9"),
    ("mistral", [*ANSWERED, user("And?")], "after role 'tool'"),
    ("mistral", [{"role": "assistant", "content": ""}, user("And?")], "either content"),
    ("gemini", ANSWERED, "thought_signature"),
    ("gemini", [{"role": "assistant", "content": "Well."}, *ANSWERED], "immediately after"),
    ("gemini", [user("")], "text parameter"),
    ("deepseek", ANSWERED, "reasoning_content"),
    ("deepseek", [user("And?")], "successive"),
    (
        "deepseek",
        [user([{"type": "image_url", "image_url": {"url": "https://a.test"}}])],
        "variant",
    ),
]


@pytest.mark.parametrize(("provider", "messages", "cause"), QUIRKS, ids=[row[2] for row in QUIRKS])
def test_one_provider_s_quirk_is_refused_only_when_it_is_named(provider, messages, cause):
    body = {"messages": [user("Hi"), *messages]}
    assert ScriptedModel(["Hello"]).answer(body, "openai").text == "Hello"
    with pytest.raises(ProviderError, match=cause):
        ScriptedModel(["Hello"], provider=provider).answer(body, "openai")


def test_an_unknown_provider_is_refused():
    with pytest.raises(UsageError, match="did you mean 'mistral'"):
        ScriptedModel(["Hello"], provider="Mistral")


def transcript(style, words):
    """A capital is a call, a small letter its result, and "." a prompt. A word is one turn."""
    messages = []
    for word in words.split():
        ids = list(word.lower())
        if word == ".":
            messages.append({"role": "user", "content": "?"})
        elif style == "responses":
            kind = "function_call" if word.isupper() else "function_call_output"
            messages += [{"type": kind, "call_id": id} for id in ids]
        elif style == "anthropic":
            kind, key = ("tool_use", "id") if word.isupper() else ("tool_result", "tool_use_id")
            messages.append({"content": [{"type": kind, key: id} for id in ids]})
        elif word.isupper():
            messages.append({"tool_calls": [{"id": id, "function": {}} for id in ids]})
        else:
            messages += [{"role": "tool", "tool_call_id": id} for id in ids]
    return {"input" if style == "responses" else "messages": messages}


@pytest.mark.parametrize("style", STYLES)
def test_even_a_lenient_model_wants_one_result_straight_after_each_call(style):
    model = ScriptedModel(lambda body: "ok", strict=False)
    for words in (".", ". A a", ". AB ba . A a"):
        assert model.answer(transcript(style, words), style).text == "ok"
    for words in (". A", ". a", ". AB a", ". A aa", ". AA a", ". AA aa", ". A b", ". A . a"):
        with pytest.raises(ProviderError, match="exactly one result"):
            model.answer(transcript(style, words), style)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("shape", STYLES)
def test_a_result_with_no_call_is_refused_in_any_style_s_shape(style, shape):
    model = ScriptedModel(lambda body: "ok", strict=False)
    with pytest.raises(ProviderError, match="exactly one result"):
        model.answer(transcript(shape, ". a"), style)
