"""What servers that speak Chat Completions really send."""

import re

import pytest

from toolnexus import ProviderError
from toolnexus.dialects.dialect import dialect_named

from ..models.wire import (
    DONE,
    Canned,
    Rig,
    answer,
    call,
    chunk,
    completion,
    frames,
    piece,
    sse,
    whole,
)

X1, X2 = '{"x":1}', '{"x":2}'
BOTH = [("a", {"x": 1}), ("b", {"x": 2})]
ONE = BOTH[:1]
TWICE = [("a", {"x": 1}), ("a", {"x": 2})]

CALL_STREAMS = {
    "no index": (
        [piece(None, "1", "a", '{"x":'), piece(arguments="1}"), piece(None, "2", "b", X2)],
        BOTH,
    ),
    "no index or id": ([piece(name="a", arguments=X1), piece(name="b", arguments=X2)], BOTH),
    "no index, id or arguments": ([piece(name="a"), piece(name="b")], [("a", {}), ("b", {})]),
    "no index, interleaved": (
        [
            piece(None, "1", "a", '{"x":'),
            piece(None, "2", "b", '{"x":'),
            piece(None, "1", arguments="1}"),
            piece(None, "2", arguments="2}"),
        ],
        BOTH,
    ),
    "all at index 0": ([piece(0, "1", "a", X1), piece(0, "2", "a", X2)], TWICE),
    "all at index 0, blank ids": ([piece(0, "", "a", X1), piece(0, "", "a", X2)], TWICE),
    "one id at two indexes": ([piece(0, "1", "a", X1), piece(1, "1", "a", X2)], TWICE),
    "interleaved": (
        [piece(0, "1", "a"), piece(1, "2", "b"), piece(1, arguments=X2), piece(0, arguments=X1)],
        BOTH,
    ),
    "id and name repeated": ([piece(0, "1", "a", '{"x":'), piece(0, "1", "a", "1}")], ONE),
    "id and name blank later": ([piece(0, "1", "a", '{"x":'), piece(0, "", "", "1}")], ONE),
    "a new id for each fragment": ([piece(0, "1", "a", '{"x":'), piece(0, "2", None, "1}")], ONE),
    "a new index for each fragment": ([piece(0, "1", "a", '{"x":'), piece(1, arguments="1}")], ONE),
    "the id comes late": ([piece(0, None, "a", '{"x":'), piece(0, "1", None, "1}")], ONE),
    "arguments as an object": ([piece(0, "1", "a", {"x": 1})], ONE),
    "a blank call after a real one": ([piece(0, "1", "a", X1), piece(1, "", "", "")], ONE),
    "arguments sent twice": ([piece(0, "1", "a", X1), piece(0, "1", "a", X1)], ONE),
    "a placeholder first": ([piece(0, "1", "a", "{}"), piece(0, arguments=X1)], ONE),
    "all so far in each delta": ([piece(0, "1", "a", X1[:n]) for n in (2, 5, 99)], ONE),
    "two objects": ([piece(0, "1", "a", X1), piece(0, arguments='{"x":2}')], []),
}


@pytest.mark.parametrize(("chunks", "ran"), CALL_STREAMS.values(), ids=CALL_STREAMS)
def test_streamed_calls(chunks, ran):
    rig = Rig(sse(*chunks, chunk(""), chunk("stop"), DONE), answer())
    assert rig.stream().text == "bye"
    assert rig.ran == ran
    _, assistant, *results = rig.bodies[1]["messages"]
    ids = [made["id"] for made in assistant["tool_calls"]]
    assert ids == [result["tool_call_id"] for result in results]
    assert all(ids) and len(set(ids)) == len(ids)


def test_a_whole_reply_sent_as_one_event_is_not_taken_for_an_empty_one():
    turn = completion(tool_calls=[call("1", "a", X1), call("2", "b", X2)])
    rig = Rig(sse(turn, DONE), sse(completion(content="bye"), DONE))
    assert (rig.stream().text, rig.ran) == ("bye", BOTH)


@pytest.mark.parametrize("line", [b'error: {"message":"full"}', b'{"error":{"message":"full"}}'])
def test_an_error_outside_a_data_line_is_not_ignored(line):
    with pytest.raises(ProviderError, match="full"):
        Rig(Canned(frames(chunk(content="Hi")), line + b"\n\n", frames(DONE))).stream()


def test_a_name_in_fragments_is_joined():
    rig = Rig(sse(piece(0, "1", "get_"), piece(0, None, "time", "{}"), DONE), answer())
    assert rig.stream().tool_calls[0]["name"] == "get_time"


def test_only_empty_and_repeated_ids_are_replaced():
    ids = ("x" * 46, "", "x" * 46, None)
    turn = completion(tool_calls=[call(id, "a", f'{{"x":{n}}}') for n, id in enumerate(ids)])
    rig = Rig(whole(turn), whole(turn), answer())
    turns = [m["tool_calls"] for m in rig.run().messages if "tool_calls" in m]
    assert [calls[0]["id"] for calls in turns] == ["x" * 46] * 2
    made_up = {made["id"] for calls in turns for made in calls[1:]}
    assert len(made_up) == 6 and all(re.fullmatch("[a-z0-9]{9}", id) for id in made_up)
    assert len(rig.ran) == 8


@pytest.mark.parametrize(
    ("arguments", "args", "resent"),
    [({"x": 2**70}, {"x": 2**70}, f'{{"x":{2**70}}}'), (" ", {}, "{}"), ("null", {}, "{}")],
)
def test_arguments_go_back_as_the_text_of_an_object(arguments, args, resent):
    rig = Rig(whole(completion(tool_calls=[call("1", "a", arguments)])), answer())
    rig.run()
    assert rig.ran == [("a", args)]
    assert rig.bodies[1]["messages"][1]["tool_calls"] == [call("1", "a", resent)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ('{"x":', "not valid JSON"),
        ('{"x":NaN}', "NaN"),
        ('{"x":1e999}', "1e999"),
        ("[1]", "an array"),
        ('{"x":' + "[" * 128 + "]" * 128 + "}", "max_json_depth"),
        ('{"x":' * 20_000 + "1" + "}" * 20_000, "max_json_depth"),
    ],
    ids=range(6),
)
def test_broken_arguments_never_run_and_are_never_resent(arguments, cause):
    rig = Rig(whole(completion(tool_calls=[call("1", "a", arguments)])), answer())
    result = rig.run()
    assert rig.ran == [] and cause in result.tool_calls[0]["output"]
    assert result.messages[1]["tool_calls"] == [call("1", "a", arguments)]
    assert rig.bodies[1]["messages"][1]["tool_calls"] == [call("1", "a", "{}")]


def test_a_name_that_would_be_refused_is_not_resent():
    calls = [call("1", "multi_tool_use.parallel", X1), call("2", "", X1)]
    rig = Rig(whole(completion(tool_calls=calls)), answer())
    rig.run()
    resent = rig.bodies[1]["messages"][1]["tool_calls"]
    assert [made["function"]["name"] for made in resent] == ["multi_tool_use_parallel", "unnamed"]


def test_an_empty_answer_is_valid_and_can_be_resent():
    rig = Rig(whole(completion(content=None, tool_calls=[])), answer())
    first = rig.run()
    assert (first.status, first.text) == ("done", "")
    rig.run(history=first.messages)
    assert rig.bodies[1]["messages"][1] == {"role": "assistant", "content": ""}


SIGNED = {"google": {"thought_signature": "S"}}
DETAIL = {"type": "reasoning.text", "index": 0}
OPAQUE = {"type": "reasoning.encrypted", "index": 0, "data": "D"}


def thinking(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


KEPT = {
    "a thought signature in its own chunk": (
        {"content": None, "tool_calls": [call("1", "a", X1, extra_content=SIGNED)]},
        [piece(None, "1", "a", X1), piece(extra_content=SIGNED)],
    ),
    "reasoning_content": (
        {"content": None, "reasoning_content": "hm, ok", "tool_calls": [call("1", "a", X1)]},
        [
            chunk(reasoning_content="hm,", content=None, channel="analysis"),
            chunk(reasoning_content=" ok"),
            piece(0, "1", "a", X1),
        ],
    ),
    "reasoning_details in fragments": (
        {
            "content": None,
            "reasoning_details": [{**DETAIL, "text": "ab", "signature": "S"}, OPAQUE, OPAQUE],
            "tool_calls": [call("1", "a", X1)],
        },
        [
            chunk(reasoning_details=[{**DETAIL, "text": "a", "signature": None}]),
            chunk(reasoning_details=[{**DETAIL, "text": "b"}]),
            chunk(reasoning_details=[{**DETAIL, "signature": "S"}, OPAQUE, OPAQUE]),
            piece(0, "1", "a", X1),
        ],
    ),
    "content as a list": (
        {
            "content": [thinking("ab"), {"type": "text", "text": "cd"}],
            "tool_calls": [call("1", "a", X1)],
        },
        [
            chunk(role="assistant", content=""),
            chunk(content=[thinking("a")]),
            chunk(content=[thinking("b"), {"type": "text", "text": "c"}]),
            chunk(content="d"),
            piece(0, "1", "a", X1),
        ],
    ),
}


@pytest.mark.parametrize(("fields", "chunks"), KEPT.values(), ids=KEPT)
def test_what_must_go_back_does_so_alike_in_run_and_stream(fields, chunks):
    run = Rig(whole(completion(**fields)), answer())
    stream = Rig(sse(*chunks, chunk("stop"), DONE), answer())
    assert run.run().messages == stream.stream().messages
    for rig in (run, stream):
        assert rig.bodies[1]["messages"][1] == {"role": "assistant", **fields}


def test_a_whole_reply_s_calls_are_kept_as_a_stream_s_would_be():
    run = Rig(whole(completion(content="", tool_calls=[call("1", "a", X1, index=0)])), answer())
    stream = Rig(sse(chunk(content=""), piece(0, "1", "a", X1), DONE), answer())
    assert run.run().messages == stream.stream().messages


def test_thinking_in_a_content_list_is_not_the_answer():
    content = [thinking("a"), {"type": "text", "text": "b"}]
    rig = Rig(whole(completion(content=content)), sse(chunk("stop", content=content), DONE))
    assert rig.run().text == rig.stream().text == rig.streamed_text() == "b"


def test_chunks_with_no_choice_or_delta_change_nothing():
    late = {"choices": [{"index": 0, "finish_reason": None, "content_filter_results": {}}]}
    first = {"id": "", "choices": [], "prompt_filter_results": []}
    other = {"choices": [{"index": 1, "delta": {"content": "another answer"}}]}
    chunks = [first, '"ping"', "ping", chunk(content="cut"), other, chunk("length"), late, DONE]
    result = Rig(sse(*chunks)).stream()
    assert (result.text, result.status, result.limit) == ("cut", "incomplete", "maxTokens")


@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 4}}, {"prompt_cache_hit_tokens": 4}]
)
def test_usage_is_the_last_running_total(cached):
    early = {**chunk(content="x"), "usage": {"prompt_tokens": 7, "completion_tokens": 1}}
    counts = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 0, **cached}
    result = Rig(sse(early, chunk("stop"), {"choices": [], "usage": counts}, DONE)).stream()
    wanted = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
    assert result.usage == {**wanted, "cache_read_tokens": 4}


@pytest.mark.parametrize(
    ("reason", "status"),
    [(None, "done"), ("eos", "done"), ("STOP", "done"), ("novel", "incomplete")],
)
def test_finish_reasons(reason, status):
    assert Rig(whole(completion(reason, content="x"))).run().status == status


@pytest.mark.parametrize("reason", ["error", "insufficient_system_resource", "tool_calls"])
def test_a_reason_that_means_failure_raises(reason):
    with pytest.raises(ProviderError):
        Rig(whole(completion(reason, content=""))).run()


def test_a_refusal_is_not_an_empty_success():
    rig = Rig(whole(completion(content=None, refusal="No.")), sse(chunk("stop", refusal="No.")))
    for result in (rig.run(), rig.stream()):
        assert (result.text, result.status) == ("No.", "incomplete")


def test_a_call_cut_by_the_token_limit_never_runs():
    rig = Rig(sse(piece(0, "1", "a", ""), chunk("length"), DONE))
    assert rig.stream().limit == "maxTokens" and rig.ran == []


def test_an_entry_that_is_no_definition_does_not_shift_which_schema_is_mended():
    union = {"type": "function", "function": {"name": "a", "parameters": {"anyOf": [{}]}}}
    stray, mended = dialect_named("openai").tools_to_wire([None, union])
    assert stray is None
    assert mended["function"]["parameters"] == {"type": "object", "properties": {}}
