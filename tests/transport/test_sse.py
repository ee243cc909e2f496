import re
from itertools import chain, repeat

import pytest
from hypothesis import given, strategies as st

from toolnexus import LimitExceeded
from toolnexus.transport.sse import Cursor, read_events

BOM = b"\xef\xbb\xbf"


def events(*blocks, limit=1 << 20, cursor=None):
    return list(read_events(blocks, limit, cursor))


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        (b"data: a\n\ndata: b\r\rdata: c\r\n\r\n", [("", "a"), ("", "b"), ("", "c")]),
        (b"data:a\ndata:  b \ndata\n\n", [("", "a\n b \n")]),
        (b"data\n\n", [("", "")]),
        (b"event: x\ndata: 1\n\ndata: 2\n\n", [("x", "1"), ("", "2")]),
        (b"event: x\n\ndata: 1\n\n", [("", "1")]),
        (b": note\nData: no\ndata : no\ndata: a:b\n\n\n", [("", "a:b")]),
        (BOM + b"data: 1\n\n" + BOM + b"data: 2\n\n", [("", "1")]),
        ("data: a\u2028b\x85c\x0c\x1cd\n\n".encode(), [("", "a\u2028b\x85c\x0c\x1cd")]),
        (b"data: \xff\n\n", [("", "\ufffd")]),
        (b"data: 1\n\ndata: cut\n", [("", "1")]),
    ],
)
def test_the_standard(stream, expected):
    assert events(stream) == expected
    assert events(*(bytes([byte]) for byte in stream)) == expected


def test_an_event_that_ends_in_cr_does_not_wait_for_more():
    blocks = iter([b"data: a\r\r", b"\n"])
    assert next(read_events(blocks, 99)) == ("", "a")
    assert list(blocks) == [b"\n"]


def test_the_cursor_follows_whole_events_and_outlives_a_stream():
    cursor = Cursor()
    events(b"id: 1\nretry: 500\n\nid: \0\nretry: 5s\n\nid: cut\n", cursor=cursor)
    assert (cursor.last_id, cursor.retry_ms) == ("1", 500)
    events(b"retry: " + b"9" * 5000 + b"\ndata: x\n\n", cursor=cursor)
    assert (cursor.last_id, cursor.retry_ms) == ("1", 500)
    events(b"id\n\n", cursor=cursor)
    assert cursor.last_id == ""


@pytest.mark.parametrize("piece", [b"x" * 100, b"data: x\n", b"other\n"])
def test_an_endless_event_is_refused(piece):
    with pytest.raises(LimitExceeded, match=r"an event is larger than the limit of \d+ bytes$"):
        list(read_events(chain([b"data: "], repeat(piece)), 10_000))


def test_the_limit_is_for_one_event():
    assert len(events(b": keep-alive\n" * 99, b"data: 123456789\n\n" * 99, limit=16)) == 99
    with pytest.raises(LimitExceeded):
        events(b"data: 1234567890\n\n", limit=16)


WORDS = [b"data", b"data: ", b"event:", b"id:", b"retry:", b":", b" ", b"7", b"\0", BOM]
WORDS += [b"\n", b"\n\n", b"\r", b"\r\n", "é\u2028".encode()]
streams = st.lists(st.sampled_from(WORDS) | st.binary(max_size=3), min_size=8, max_size=60)


def outcome(blocks, limit):
    cursor, seen = Cursor(), []
    try:
        for event in read_events(blocks, limit, cursor):
            seen.append((event, cursor.last_id))
    except LimitExceeded:
        seen.append("refused")
    return seen, cursor.last_id, cursor.retry_ms


@given(streams.map(b"".join), st.lists(st.integers(0, 150)), st.sampled_from([12, 40, 999]))
def test_any_bytes_cut_anywhere_give_the_same_outcome(stream, cuts, limit):
    edges = [0, *sorted(cuts), len(stream)]
    whole = outcome([stream], limit)
    assert outcome([stream[a:b] for a, b in zip(edges, edges[1:])], limit) == whole
    assert outcome([bytes([byte]) for byte in stream], limit) == whole


@given(st.lists(st.text()), st.sampled_from(["\n", "\r", "\r\n"]))
def test_any_text_survives(texts, end):
    texts = [re.sub("\r\n?", "\n", text) for text in texts]
    stream = "".join(f"data: {text}".replace("\n", f"{end}data: ") + end * 2 for text in texts)
    assert events(stream.encode()) == [("", text) for text in texts]
