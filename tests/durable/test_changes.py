import json

from hypothesis import example, given, strategies as st

from toolnexus.durable.changes import diff
from toolnexus.stores.entries import apply

# Few enough that two values often share parts, and some that == confuses.
LEAVES = st.sampled_from([None, True, False, 0, 1, 1.0, "", "a"])
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@given(VALUES, VALUES)
@example({"force": [0]}, {"force": [False]})
@example({"a": 0, "b": 0}, {"b": 0, "a": 0})
def test_applying_a_difference_gives_the_same_text(old, new):
    old, new = {"value": old}, {"value": new}
    apply(old, json.loads(json.dumps(list(diff(old, new, [])))))
    assert json.dumps(old) == json.dumps(new)


def test_a_key_that_is_not_text_is_never_in_a_path():
    assert list(diff({1: "a"}, {}, ["notes"])) == [["set", ["notes"], {}]]


def test_a_difference_holds_only_what_changed():
    old = {"gone": 1, "list": ["a", {"n": 1}], "same": [1]}
    new = {"list": ["a", {"n": 2}, "c"], "same": [1], "more": 1}
    assert list(diff(old, new, [])) == [
        ["delete", ["gone"]],
        ["set", ["list", 1, "n"], 2],
        ["tail", ["list"], 2, ["c"]],
        ["set", ["more"], 1],
    ]
