import pytest

from conformance.match import ABSENT, Matcher, lookup
from conformance.observation import observe, transcript


def paths(wanted, seen):
    return [found["path"] for found in Matcher().compare(wanted, seen, "$")]


@pytest.mark.parametrize(
    ("wanted", "good", "bad"),
    [
        (1, 1.0, True),
        (False, False, 0),
        (None, None, ABSENT),
        (ABSENT, ABSENT, None),
        ({"a": 1}, {"a": 1}, {"a": 1, "b": None}),
        ([1, 2], [1, 2], [1, 2, 3]),
        ({"$any": "number"}, 3, True),
        ({"$any": "object"}, {}, ABSENT),
        ({"$atLeast": 5}, 5, 4.9),
        ({"$prefix": "ab"}, "abc", "cab"),
        ({"$regex": "a+"}, "aa", "aab"),
        ({"$contains": ["a", "é"]}, {"a": "é"}, "a"),
        ({"$lacks": ["a", "b"]}, "c", ["b"]),
        ({"$lacks": "secret"}, [], ABSENT),
        ({"$has": {"a": 1, "c": ABSENT}}, {"a": 1, "b": 2}, {"a": 1, "c": 2}),
        ({"$has": {}}, {"a": 1}, "a"),
        ({"$json": {"a": [1]}}, '{ "a": [1] }', {"a": [1]}),
        ([{"$bind": "x"}] * 2, ["p", "p"], ["p", "q"]),
        ([{"$bind": "x"}, {"$bind": "y"}], ["p", "q"], ["p", "p"]),
        ({"$bind": "x"}, "p", ""),
        ({"$anyOrder": [1, 1, {"$any": "string"}]}, ["a", 1, 1], [1, "a", "a"]),
        ({"$anyOrder": [1]}, [1], [1, 1]),
        ({"$oneOf": ["", ABSENT]}, ABSENT, None),
        ({"$oneOf": [[{"$bind": "x"}, 1], [2, {"$bind": "x"}]]}, [2, "p"], ["p", "q"]),
    ],
)
def test_matching(wanted, good, bad):
    assert not paths(wanted, good)
    assert paths(wanted, bad)


def test_each_difference_has_its_own_path():
    assert paths({"a": [1, {"b": 2}], "c": 3}, {"a": [1, {"b": 0}], "d": 4}) == [
        "$.a.1.b",
        "$.c",
        "$.d",
    ]


@pytest.mark.parametrize(
    ("path", "found"),
    [("a.*.n", [1, ABSENT]), ("a.-2.n", 1), ("a.#", 2), ("a.2", ABSENT), ("a.0.n.x", ABSENT)],
)
def test_lookup(path, found):
    assert lookup({"a": [{"n": 1}, {}]}, path) == found


def test_a_transcript_in_the_wrong_style_does_not_read_as_right():
    message = {"role": "tool", "tool_call_id": "c1", "content": "ok"}
    assert transcript([message], "openai") == ["result c1: ok"]
    assert transcript([message], "anthropic") == ["tool: ok"]
    assert transcript([7], "openai") == ["not a transcript in the openai style: [7]"]


def test_a_metric_may_say_that_it_is_not_pending():
    inputs = [{"pending": False}, {"pending": True}]
    trace = [{"call": call, "input": given} for call in ("onMetric", "tool") for given in inputs]
    seen = observe({"trace": trace}, [], "openai")
    assert seen["calls"] == {"onMetric": [{}, {"pending": True}], "tool": inputs}
