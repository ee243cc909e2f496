"""What must hold for every stream, payload, transcript and edit."""

import json

import pytest
from hypothesis import given, settings, strategies as st

from toolnexus import ProviderError, ToolResult
from toolnexus.dialects.dialect import dialect_named
from toolnexus.models import body as body_module
from toolnexus.models.body import RequestBody
from toolnexus.models.exchange import BaseModel
from toolnexus.models.options import ModelOptions

from ..dialects.test_openai import KEPT
from . import wire
from .wire import STYLES, Canned, Rig, answer, frames, sse, turn_events, whole

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)
each_style = pytest.mark.parametrize("style", STYLES)


def outcome(style, reply):
    rig = Rig(reply, answer(style), style=style)
    return rig.stream().messages, rig.streamed_text(), rig.ran


@each_style
@quick
@given(
    cuts=st.sets(st.integers(0, 900), max_size=30) | st.just(set(range(2000))),
    newline=st.sampled_from([b"\n", b"\r", b"\r\n"]),
    start=st.sampled_from([b"", b"\xef\xbb\xbf", b"\n: keep-alive\n\n"]),
)
def test_any_way_of_cutting_a_stream_gives_the_same_result(style, cuts, newline, start):
    plain = frames(*turn_events(style))
    data = (start + plain.replace(b"data: {", b"data:{\ndata: ")).replace(b"\n", newline)
    edges = [0, *sorted(cuts), None]
    blocks = [data[a:b] for a, b in zip(edges, edges[1:])]
    result = outcome(style, Canned(*blocks))
    assert result == outcome(style, Canned(plain))
    assert result[1:] == ("hé\u2028llo\x85 ✓bye", [("a", {"x": "é"})])


JUNK = [None, True, 0, -1, 1e308, float("nan"), "", "x", "error", [], {}, [None], [[]], [{}]]
JUNK += [{"type": []}, [{"type": "text", "text": 1}], "\udc80"]
USE = {"type": "tool_use", "id": "1", "name": "a", "input": {}}
PAYLOADS = {
    "openai": wire.completion(content="x", tool_calls=[wire.call("1", "a", "{}")]),
    "anthropic": wire.message({"type": "text", "text": "x"}, USE),
    "responses": wire.response(wire.said("x"), wire.function_call("1", "a", "{}")),
}


def places(value):
    """Every (container, key) inside a JSON value."""
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def survive(style, damaged, streaming):
    """Either the run goes on, resending what it was given, or one of our errors comes out."""
    texts = [event if event == wire.DONE else json.dumps(event) for event in damaged]
    reply = sse(*texts) if streaming else whole(texts[0])
    rig = Rig(reply, *[answer(style)] * 3, style=style)
    try:
        history = (rig.stream() if streaming else rig.run()).messages
    except ProviderError:
        return
    assert rig.client.run("more", history=history).text == "bye"


def sample(style, streaming):
    extra = [c for _, chunks in KEPT.values() for c in chunks[:-1]] if style == "openai" else []
    return json.loads(json.dumps(extra + turn_events(style) if streaming else [PAYLOADS[style]]))


@each_style
@pytest.mark.parametrize("streaming", [False, True])
def test_junk_in_any_one_field_gives_only_our_errors(style, streaming):
    events = sample(style, streaming)
    for number, (holder, key) in enumerate(list(places(events))):
        original = holder[key]
        for holder[key] in JUNK[number % 3 :: 3]:
            survive(style, events, streaming)
        holder[key] = original


@each_style
@quick
@given(data=st.data(), streaming=st.booleans())
def test_shuffled_and_damaged_events_give_only_our_errors(style, data, streaming):
    events = data.draw(st.permutations(sample(style, streaming)))
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(events))), max_size=4)):
        holder[key] = data.draw(st.sampled_from(JUNK))
    survive(style, events, streaming)


def turn(style, ids):
    if style == "responses":
        return [wire.function_call(id, "a", "{}") for id in ids] or [wire.said("x")]
    if style == "anthropic":
        return [{"role": "assistant", "content": [{**USE, "id": id} for id in ids]}]
    return [{"role": "assistant", "tool_calls": [wire.call(id, "a", "{}") for id in ids]}]


IDS = st.lists(st.sampled_from(["1", "2", "3", ""]), max_size=3)


@each_style
@quick
@given(steps=st.lists(st.tuples(st.sampled_from(["calls", "results", "user"]), IDS), max_size=7))
def test_any_transcript_can_be_paired(style, steps):
    dialect, messages = dialect_named(style), []
    for kind, ids in steps:
        if kind == "results":
            messages += dialect.result_messages([(id, ToolResult("real")) for id in ids])
        else:
            messages += turn(style, ids) if kind == "calls" else [dialect.user_message("u")]
    before = json.dumps(messages)
    paired = dialect.paired(messages, ToolResult("filler"))
    assert json.dumps(messages) == before
    assert json.dumps(paired).count('"u"') == before.count('"u"')
    assert dialect.paired(paired, ToolResult("filler")) is paired
    for said, after in dialect.rounds(paired):
        ids = [made.id for made in dialect.model_calls(said)]
        results = dialect.split_all(after)[0]
        assert sorted(result[dialect.result_key] for result in results) == sorted(set(ids))
        assert all(ids) and len(ids) == len(results)
        assert not ids or dialect.split_all(after[:1])[0]


@each_style
def test_last_turn_of_another_port_s_halt(style):
    dialect = dialect_named(style)
    results = dialect.result_messages([("1", ToolResult("first")), ("1", ToolResult("second"))])
    messages = [dialect.user_message("u"), *turn(style, ["1", "1", "2"]), *results]
    last = dialect.last_turn(messages)
    outputs = [c.id in last.results and last.results[c.id].output for c in last.calls]
    assert outputs == ["first", "second", False]
    assert last.messages[0] == messages[0] and len(last.messages) == len(messages) - len(results)
    assert dialect.last_turn([*messages, dialect.user_message("u")]) is None
    assert dialect.last_turn([]) is None


def new_body(style="openai"):
    return RequestBody(BaseModel(dialect_named(style), ModelOptions(model="m"), {}), {}, False)


def sent(body, messages, tools, edited):
    body.update("", messages, tools, edited)
    return b"".join(body.pieces("m"))


@each_style
@quick
@given(
    edits=st.lists(
        st.tuples(
            st.sampled_from(["grow", "grow", "message", "tool", "drop"]),
            st.integers(0, 9),
            st.sampled_from([1, True, "1", "x" * 200_000]),
        ),
        max_size=10,
    )
)
def test_encoding_in_pieces_never_changes_a_request(style, edits):
    kept, messages, tools = new_body(style), [{"role": "user", "content": "u"}], [{"n": [0]}]
    for kind, position, value in edits:
        if kind == "grow":
            messages += [*turn(style, []), {"role": "user", "content": "u", "n": value}]
        elif kind == "message":
            messages[position % len(messages)]["n"] = value
        elif kind == "tool":
            tools[0]["n"][0] = value
        else:
            del messages[1:3]
        fresh = sent(new_body(style), messages, tools, edited=False)
        assert sent(kept, messages, tools, edited=kind != "grow") == fresh


def test_each_message_and_the_tools_are_encoded_once(monkeypatch):
    written, encode = [], body_module.encode_body
    monkeypatch.setattr(body_module, "encode_body", lambda v: written.append(str(v)) or encode(v))
    kept, messages = new_body(), [{"role": "user", "content": "first"}]
    for number in range(5):
        messages += [{"role": "assistant", "content": f"turn-{number}"}]
        sent(kept, messages, [{"name": "tool"}], edited=False)
    assert ["".join(written).count(mark) for mark in ("turn-", "'tool'", "first")] == [5, 1, 1]


def test_a_long_transcript_is_sent_in_few_pieces_and_its_start_is_not_copied_again():
    kept, messages, start = new_body(), [{"role": "user", "content": "u"}], None
    for number in range(600):
        messages += [{"role": "assistant", "content": f"{number:5000}"}]
        kept.update("", messages, [], edited=False)
        pieces = kept.pieces("m")
        assert len(pieces) < 16
        if number == 200:
            start = pieces[1]
    assert pieces[1] is start
    assert b"".join(pieces) == sent(new_body(), messages, [], edited=False)
