"""Calls that a model or its server wrote wrongly."""

import pytest

from ..models.wire import DONE, Rig, answer, call, chunk, completion, sse, whole


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('{} {"x":1}', {"x": 1}),
        ('{"x":1}{}', {"x": 1}),
        ("{}{}", {}),
        ('null{"x":1}', {"x": 1}),
        ('{"x":1,"y":2}{"y":2,"x":1}', {"x": 1, "y": 2}),
        ('```JSON\n{"x":1}\n```', {"x": 1}),
        ('```json\n{"x":1}\n```', {"x": 1}),
        ('{"x":"a\nb"}', {"x": "a\nb"}),
        ('"{\\"x\\":1}"', {"x": 1}),
        ('{"x":1}{"x":true}', None),
        ('{"x":1} and more', None),
        ('{}{"x":NaN}', None),
        ('{}{"x":', None),
        ('"[1]"', None),
        ('"null"', None),
    ],
)
def test_arguments_are_used_only_if_they_have_one_meaning(written, meant):
    turn = whole(completion(tool_calls=[call("1", "a", written)]))
    rig = Rig(turn, answer(), turn)
    rig.run()
    assert rig.ran == ([] if meant is None else [("a", meant)])
    [translated] = rig.client.translate([{"role": "user", "content": "hi"}]).tool_calls
    assert (translated.arguments == written) == (meant is None)


@pytest.mark.parametrize(
    ("text", "is_call"),
    [
        ('<tool_call>{"name":"a","arguments":{}}</tool_call>', True),
        ("I will look.\n<function=a><parameter=x>1</parameter></function>", True),
        ('[TOOL_CALLS]a[ARGS]{"x":1}', True),
        ('a[ARGS]{"x":1}', True),
        ('a{"x":1}', True),
        ('<|python_tag|>{"x":1}', True),
        ("<\uff5ctool\u2581calls\u2581begin\uff5c>", True),
        ('<invoke name="a">', True),
        ('```json\n{"name": "a", "parameters": {"x": 1}}\n```', True),
        ('{"name": "Ada", "parameters": 3}', False),
        ("[a(x=1), b()]", True),
        ("a(x=1)", True),
        ('functions.a({"x":1})\n', True),
        ("{'name': 'a', 'arguments': {'x': 1}}", True),
        ('{"tool_name": "a", "tool_input": {}}', True),
        ('{"recipient_name": "functions.a", "parameters": {}}', True),
        ("Thought: look\nAction: a\nAction Input: 1", True),
        ("<a>\n<x>1</x>\n</a>", True),
        ("<start_function_call>call:a{x:1}<end_function_call>", True),
        ("I ran a(x=1)", False),
        ("print(1)", False),
        ("<p>a</p>", False),
        ("If a < b, call a.", False),
    ],
)
def test_a_call_written_as_text_is_reported_and_never_run(caplog, text, is_call):
    rig = Rig(answer(text=text))
    result = rig.run()
    assert (rig.ran, result.text) == ([], text)
    assert (result.finish_reason == "call_as_text") == ("as text" in caplog.text) == is_call


@pytest.mark.parametrize(
    ("fields", "deltas"),
    [
        ({"refusal": None, "annotations": []}, [{"refusal": None}, {"annotations": []}]),
        ({"reasoning_content": ""}, [{"reasoning_content": ""}, {"reasoning_content": None}]),
        ({"reasoning": "haha"}, [{"reasoning": "ha"}, {"reasoning": "ha"}]),
        ({"signature": "AB"}, [{"signature": "A"}, {"signature": "B"}]),
        ({"name": "bot"}, [{"name": "bot"}, {"name": "bot"}]),
        ({"prefix": False}, [{"prefix": False}]),
    ],
)
def test_a_streamed_message_has_every_field_of_the_whole_one(fields, deltas):
    chunks = [chunk(**delta) for delta in deltas]
    streamed = Rig(sse(*chunks, chunk("stop", content="x"), DONE)).stream()
    assert streamed.messages == Rig(whole(completion(content="x", **fields))).run().messages
