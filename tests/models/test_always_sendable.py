"""Whatever has happened in a conversation, a later plain ask succeeds.

The model is the scripted one, which refuses what hosted providers refuse. Each step of a story is
a deploy: a new client, with its own system prompt and tools, that remembers no earlier repair.
"""

import json
import struct
from base64 import b64encode
from contextlib import suppress

import pytest
from hypothesis import given, settings, strategies as st

from toolnexus import (
    ContentPart,
    ContentPartError,
    InMemoryConversationStore,
    ProviderError,
    Tool,
    Toolkit,
    ToolResult,
    create_client,
)
from toolnexus.agents import compactor
from toolnexus.testing import ScriptedModel, call

from .wire import STYLES

WINDOW = 20_000  # Tokens, of four characters each.


def png(side):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", side, side) + bytes(9)


SMALL_TEXTS = st.sampled_from(["", " \n", "half \ud83c", "\udc80", "\0"]) | st.text(max_size=9)
TEXTS = SMALL_TEXTS | st.builds("word ".__mul__, st.sampled_from([900, 9_000, 90_000]))
BYTES = [png(4), png(9000), b"\xff\xd8\xff" * 9, b"%PDF-1.7" * 9, b"<html>Not found</html>", b"BM"]
TYPES = ["image/png", "image/jpeg", "image/jpg", "image/svg+xml", "application/pdf", "text/csv"]
DATA = st.sampled_from([b64encode(raw).decode() for raw in BYTES] + ["not base64!", "QUJD\nREVG"])
MEDIA = st.builds(
    ContentPart,
    type=st.sampled_from(["image", "image", "file", "audio"]),
    mimeType=st.sampled_from(TYPES),
    data=DATA,
)
PARTS = st.lists(MEDIA | st.builds(ContentPart, st.just("text"), TEXTS), max_size=3)
RESULTS = st.builds(ToolResult, TEXTS, st.booleans(), parts=st.none() | PARTS)

LEAVES = st.sampled_from(
    [
        {},
        True,
        None,
        "string",
        {"type": "string", "required": True},
        {"type": "array"},
        {"type": "array", "items": [{"type": "number"}]},
        {"type": ["array", "null"]},
        {"type": "float", "description": None},
        {"type": "number", "maximum": float("inf"), "exclusiveMinimum": True},
        {"type": "string", "pattern": "^\\p{L}+$"},
        {"$ref": "#/$defs/missing"},
        {"$ref": "#"},
    ]
)
KEYS = st.sampled_from(["id", "type", "filter[name]", "é", "x" * 70])
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.fixed_dictionaries(
            {"type": st.just("object"), "properties": st.dictionaries(KEYS, inner, max_size=2)}
        )
        | st.dictionaries(
            st.sampled_from(["oneOf", "anyOf", "allOf"]), st.lists(inner, max_size=2), max_size=2
        )
    ),
    max_leaves=5,
).filter(lambda schema: isinstance(schema, dict))

CALLS = st.builds(
    call,
    st.sampled_from(["t0", "t0", "t1", "functions.t0", "gone"]),
    st.sampled_from([{}, {"x": "\ud83c"}, '{"x":', "[1]", '{}{"x":1}', '{"x":NaN}']),
    st.sampled_from([None, "call_0", "functions.t0:0", "x" * 90, ""]),
)
STEPS = st.fixed_dictionaries(
    {
        "system": st.none() | SMALL_TEXTS,
        "schemas": st.lists(SCHEMAS, max_size=2),
        "prompt": TEXTS | PARTS,
        "turns": st.lists(TEXTS | st.lists(CALLS, min_size=1, max_size=3), max_size=3),
        "results": st.lists(RESULTS, min_size=1, max_size=2),
        "streams": st.booleans(),
        "compacts": st.booleans(),
        "caches": st.booleans(),
    }
)


@pytest.fixture(scope="module", params=[*STYLES, "mistral", "gemini", "deepseek"])
def provider(request):
    turns = []
    style, name = (request.param, None) if request.param in STYLES else ("openai", request.param)
    model = ScriptedModel(
        lambda body: turns.pop(0) if turns else "fine",
        context_window=WINDOW,
        thinking=True,
        provider=name,
    )
    with model.serve() as url:
        yield url, style, model, turns


def deploy(url, style, store, step):
    results = iter(step["results"] * 9)
    tools = [
        Tool(f"t{number}", "A tool.", schema, "custom", lambda args, ctx: next(results))
        for number, schema in enumerate(step["schemas"])
    ]
    plain = create_client(base_url=url, style=style, model="m")

    def summarize(older):  # With the same model, and so the same window.
        return plain.run("Summarize: " + json.dumps(older, ensure_ascii=False)).text[:99]

    shorten = compactor(max_tokens=WINDOW // 2, summarize=summarize)
    client = plain.with_options(
        store=store,
        system_prompt=step["system"],
        hooks={"before_llm": shorten} if step["compacts"] else None,
        prompt_cache=step["caches"],
    )
    return client, Toolkit(tools), {"id": "chat", "on_text": len if step["streams"] else None}


@settings(max_examples=40)
@given(story=st.lists(STEPS, min_size=1, max_size=3))
def test_a_later_plain_ask_always_succeeds(provider, story):
    url, style, model, turns = provider
    store = InMemoryConversationStore()
    for step in story:
        client, toolkit, how = deploy(url, style, store, step)
        turns[:] = step["turns"]
        with suppress(ProviderError, ContentPartError):  # A bad prompt may fail its own ask.
            client.ask(step["prompt"], toolkit, **how)
        turns.clear()
        assert client.ask("Hello?", toolkit, **how).text == "fine"
        if not step["compacts"]:  # A new summary is a new transcript, with nothing remembered.
            before = len(model.refusals)
            assert client.ask("And now?", toolkit, **how).text == "fine"
            # Only the window can be outgrown again. No other refusal is paid for twice.
            again = model.refusals[before:]
            assert not again or "tokens" in again[0]
    model.requests.clear()
