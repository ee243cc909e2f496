"""Each row of the table of repairs, with a refusal in its provider's own words."""

import json
import pickle

import pytest

from toolnexus import (
    ContextOverflowError,
    ProviderError,
    Tool,
    Toolkit,
    ToolResult,
    create_client,
    image,
    is_context_overflow,
)
from toolnexus.models.repairs.repairer import MAX_REPAIRS, Repairer
from toolnexus.testing import ScriptedModel, call as scripted

from .wire import STYLES, Rig, answer, call, completion, function_call, message, said, whole

OVERFLOW = "prompt is too long: 300000 tokens > 200000 maximum"
THINKING = {"type": "thinking", "thinking": "", "signature": "s"}


def refusal(text, status=400):
    return whole({"error": {"message": text, "type": "invalid_request_error"}}, status)


def user(content):
    return {"role": "user", "content": content}


def called(id="call_0", **fields):
    turn = {"role": "assistant", "content": None, "tool_calls": [call(id, "a", "{}")], **fields}
    return [turn, {"role": "tool", "tool_call_id": id, "content": "ok"}]


def seen(*contents):
    """A history in which each content was a prompt, and was answered."""
    return [m for c in contents for m in (user(c), {"role": "assistant", "content": "Seen."})]


def picture(name):
    return [image(name.encode(), mime_type="image/png").to_dict()]


SEARCH = {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {}}
REASONING = {"type": "reasoning", "id": "rs_1", "encrypted_content": "sealed"}
ROWS = {
    "Gemini's signature": (
        "openai",
        [user("Hi"), *called()],
        "Function call is missing a thought_signature in functionCall parts.",
        ("skip_thought_signature_validator", None),
    ),
    "a signature that Gemini no longer takes": (
        "openai",
        [user("Hi"), *called(extra_content={"google": {"thought_signature": "old"}})],
        "Corrupted thought signature.",
        ("tool_calls", "thought_signature"),
    ),
    "Gemini's order": (
        "openai",
        [*seen("Hi"), *called()],
        "Please ensure that function call turn comes immediately after a user turn",
        ("Go on.", None),
    ),
    "Ollama without vision": (
        "openai",
        seen(picture("a"), picture("b")),
        "this model is missing data required for image input",
        ("cannot see images", "image_url"),
    ),
    "DeepSeek's reasoning": (
        "openai",
        [user("Hi"), *called()],
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        ("reasoning_content", None),
    ),
    "Groq's fields": (
        "openai",
        [user("Hi"), *called(annotations=[])],
        "'messages.1' : for 'role:assistant' property 'annotations' is unsupported",
        ("tool_calls", "annotations"),
    ),
    "Mistral's ids": (
        "openai",
        [user("Hi"), *called()],
        "Tool call id was call_0 but must be a-z, A-Z, 0-9, with a length of 9.",
        ('"tool_call_id": "r00000000"', "call_0"),
    ),
    "Gemma's order": (
        "openai",
        [user("Hi")],
        "Conversation roles must alternate user/assistant/user/assistant/...",
        ('"Hi\\n\\nhi"', None),
    ),
    "Gemini's blanks": (
        "openai",
        seen(""),
        "Unable to submit request because it must have a text parameter.",
        ("(empty)", None),
    ),
    "no vision": (
        "openai",
        seen(picture("a"), picture("b")),
        "Invalid content type. image_url is only supported by certain models.",
        ("cannot see images", "image_url"),
    ),
    "llama.cpp's results": (
        "responses",
        [
            function_call("1", "a", "{}"),
            {"type": "function_call_output", "call_id": "1", "output": "ok", "parts": picture("a")},
        ],
        "Output of tool call should be 'Input text'",
        ("cannot see images", "input_image"),
    ),
    "another port's summary": (
        "anthropic",
        [{"role": "system", "content": "Summary"}],
        'messages: Unexpected role "system". The Messages API accepts a top-level `system`',
        ('"role": "user", "content": "Summary"', None),
    ),
    "a paused search": (
        "anthropic",
        [user("Hi"), {"role": "assistant", "content": [SEARCH]}],
        "`web_search` tool use with id `srv` was found without a corresponding "
        "`web_search_tool_result` block",
        ("(empty)", "server_tool_use"),
    ),
    "a thinking budget": (
        "anthropic",
        [],
        "`max_tokens` must be greater than `thinking.budget_tokens`.",
        ("16384", "4096"),
    ),
    "a small model": (
        "anthropic",
        [],
        "max_tokens: 4096 > 2048, which is the maximum allowed number of output tokens",
        ("2048", "4096"),
    ),
    "another organization's reasoning": (
        "responses",
        [user("Hi"), REASONING, {**said("Hello"), "id": "msg_1"}],
        "The encrypted content gAAA could not be verified.",
        ("Hello", '"id"'),
    ),
    "a long call id": (
        "responses",
        [
            function_call("x" * 90, "a", "{}"),
            {"type": "function_call_output", "call_id": "x" * 90, "output": "ok"},
        ],
        "Invalid 'input[0].call_id': string too long. Expected a string with maximum length 64",
        ("r00000000", "xxx"),
    ),
}


@pytest.mark.parametrize(("style", "history", "text", "texts"), ROWS.values(), ids=ROWS)
def test_a_refusal_is_repaired_once_and_the_transcript_is_kept(style, history, text, texts, caplog):
    rig = Rig(refusal(text), answer(style), answer(style), style=style)
    result = rig.run(history=history)
    assert result.messages[: len(history)] == history and result.turns == 1
    assert "repairing the request" in caplog.text
    rig.client.with_options(max_turns=3).run("more", rig.tools, history=result.messages)
    assert rig.replies == []
    wanted, unwanted = texts
    for body in map(json.dumps, rig.bodies[1:]):
        assert wanted in body and not (unwanted and unwanted in body)


def images_in(body):
    parts = [m["content"][0] for m in body["messages"] if isinstance(m["content"], list)]
    return [part["type"] == "image" for part in parts]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("messages.2.content.0.image.source.base64: image exceeds 5 MB maximum", [1, 0, 1, 1]),
        ("Could not process image", [1, 1, 1, 0]),
        ("too much media: 0 document pages + 101 images > 100", [0, 0, 1, 1]),
    ],
)
def test_only_the_likeliest_media_is_replaced(text, left):
    rig = Rig(refusal(text), answer("anthropic"), style="anthropic")
    rig.run(history=seen(*map(picture, "abcd")))
    assert images_in(rig.bodies[1]) == left


def test_a_file_is_replaced_for_a_server_that_knows_only_text():
    pdf = {"type": "file", "mimeType": "application/pdf", "data": "JVBERi0="}
    rig = Rig(refusal("messages[0]: unknown variant `file`, expected `text`"), answer())
    rig.run(history=seen([pdf]))
    assert "file left out" in rig.bodies[1]["messages"][0]["content"][0]["text"]


@pytest.mark.parametrize(
    "text",
    [
        "Could not process image",
        "This image is not supported",
        "The model does not support image/bmp",
        "We don't support images larger than 20 MB",
    ],
)
def test_one_conversation_s_repair_does_not_touch_another_s(text):
    rig = Rig(refusal(text), *[answer("anthropic")] * 2, style="anthropic")
    rig.run(history=seen(picture("a")))
    rig.run("other", history=seen(picture("a")))
    assert list(map(images_in, rig.bodies)) == [[True], [False], [True]]


def test_a_repair_that_did_not_help_is_forgotten():
    rig = Rig(*[refusal("Bad image")] * 2, answer("anthropic"), style="anthropic")
    with pytest.raises(ProviderError, match="Bad image"):
        rig.run(history=seen(picture("a")))
    rig.run(history=seen(picture("a")))
    assert images_in(rig.bodies[2]) == [True]


def test_a_wrong_guess_is_undone_before_the_next():
    vague = refusal("The request does not match the schema for an image")
    rig = Rig(vague, vague, answer("anthropic"), style="anthropic")
    rig.run(history=seen(picture("a")))
    first, guessed, last = (body["tools"] for body in rig.bodies)
    assert first != guessed and first == last and images_in(rig.bodies[2]) == [False]


@pytest.mark.parametrize(
    "text",
    ["Invalid 'user': string too long", "Retry immediately, or see the documentation"],
)
def test_like_words_about_something_else_cost_no_part_of_the_request(text):
    rig = Rig(refusal(text))
    with pytest.raises(ProviderError):
        rig.run(history=seen(picture("a"), "x" * 9000))
    assert len(rig.bodies) == 1


@pytest.mark.parametrize(
    ("reply", "options"),
    [
        (refusal("Could not process image"), {"on_unsupported_part": "error"}),
        (refusal("Internal error while reading an image", 500), {"retries": 0}),
        (whole({"detail": [{"msg": "Field required", "input": "an image"}]}, 422), {}),
    ],
    ids=["the host's setting", "a passing fault", "an echo of the request"],
)
def test_what_is_not_repaired(reply, options):
    rig = Rig(reply, **options)
    with pytest.raises(ProviderError):
        rig.run(history=seen(picture("a")))
    assert len(rig.bodies) == 1


def test_repairs_are_bounded():
    rig = Rig(*[refusal("image.source: too much media")] * 99, style="anthropic")
    with pytest.raises(ProviderError):
        rig.run(history=seen(picture("a") * 300))
    assert 2 < len(rig.bodies) <= MAX_REPAIRS + 1


@pytest.mark.parametrize("style", STYLES)
def test_a_huge_result_is_cut_once_and_its_ends_are_kept(style):
    output = "START" + "x" * 3_000_000 + "END"
    kit = Toolkit([Tool("a", "", {"type": "object"}, "custom", lambda *_: ToolResult(output))])
    model = ScriptedModel([scripted("a"), "one", "two"], context_window=30_000)
    with model.serve() as url:
        client = Rig(base_url=url, style=style, http_transport=None).client
        assert output in json.dumps(client.ask("Export", kit, id="c").messages)
        paid = len(model.refusals)
        assert client.ask("Thanks", kit, id="c").text == "two"
    assert len(model.refusals) == paid == 1
    assert all(mark in json.dumps(model.requests[-1]) for mark in ("START", "[cut: ", "END"))


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        ("prompt is too long: 204000 tokens > 200000 maximum", 85, 90),
        ("prompt is too long: 400000 tokens > 200000 maximum", 42, 46),
        (
            "This model's maximum context length is 4096 tokens. However, you requested 5120 "
            "tokens (4120 in the messages, 1000 in the completion).",
            69,
            73,
        ),
        (
            "input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
            76,
            80,
        ),
        ("request (10010 tokens) exceeds the available context size (4096 tokens)", 34, 38),
        ("This model's maximum prompt length is 131,072 but the request contains 140,000", 82, 86),
        (
            "Request too large for gpt-4o-2024-08-06 on tokens: Limit 30000, Requested 36000.",
            72,
            76,
        ),
        ("Your input exceeds the context window of this model.", 77, 81),
    ],
)
@pytest.mark.parametrize("length", [300, 6000])
def test_only_as_many_old_rounds_go_as_the_refusal_calls_for(text, least, most, length):
    rig = Rig(refusal(text), answer())
    rig.run(history=seen(*(f"{number:03}" * (length // 3) for number in range(100))))
    note, *kept, _ = rig.bodies[1]["messages"]
    assert "left out" in note["content"] and least <= len(kept) // 2 <= most
    assert kept == rig.bodies[0]["messages"][-len(kept) - 1 : -1]


def test_a_result_that_is_a_little_too_long_loses_only_a_little():
    rig = Rig(refusal("prompt is too long: 210000 tokens > 200000 maximum"), answer())
    turn, result = called()
    rig.run(history=[*seen("Hi"), user("Export"), turn, {**result, "content": "x" * 800_000}])
    assert 680_000 < len(rig.bodies[1]["messages"][4]["content"]) < 720_000


@pytest.mark.parametrize("style", STYLES)
def test_a_new_process_finds_again_every_repair_of_a_long_life(style):
    class Terse(Rig):  # It gives no numbers, and does not say which image it refuses.
        def request(self, method, url, headers, body, *rest):
            sent = b"".join(body)
            fault = (len(sent) > 90_000 and "context window") or (b"YmFk" in sent and "Bad image")
            self.replies = [refusal(fault) if fault else answer(style)]
            return super().request(method, url, headers, body, *rest)

    rig = Terse(style=style)
    assert rig.run(history=seen(*[picture("bad"), "word " * 2000] * 100)).status == "done"
    assert len(json.dumps(rig.bodies[-1])) > 10_000


def test_the_last_prompt_and_a_translated_transcript_are_never_cut():
    rig = Rig(refusal(OVERFLOW), refusal(OVERFLOW))
    with pytest.raises(ProviderError, match="too long"):
        rig.run("x" * 90_000)
    with pytest.raises(ProviderError, match="too long"):
        rig.client.translate([*seen("x" * 90_000), user("hi")])
    assert len(rig.bodies) == 2


def test_a_refusal_of_the_size_in_bytes_replaces_the_largest_image():
    rig = Rig(whole("<html>413 Request Entity Too Large</html>", 413), answer())
    rig.run(history=seen(picture("a"), [{**picture("b")[0], "data": "iVBORw0K" * 9999}]))
    assert json.dumps(rig.bodies[1]).count('"type": "image_url"') == 1


def test_thinking_gets_more_room_twice_unless_the_host_set_the_limit():
    cut = whole(message(THINKING, reason="max_tokens"))
    rig = Rig(*[cut] * 3, style="anthropic")
    assert rig.run().limit == "maxTokens"
    assert [body["max_tokens"] for body in rig.bodies] == [4096, 16_384, 64_000]
    assert Rig(cut, style="anthropic", request_params={"max_tokens": 9}).run().limit == "maxTokens"


def toolkit_of(*schemas, description="A tool."):
    return Toolkit([Tool(f"t{n}", description, s, "custom", print) for n, s in enumerate(schemas)])


def test_a_schema_that_is_refused_twice_is_simplified_and_described():
    plain = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
    odd = {"type": "object", "properties": {"kind": {"type": ["string", "null"], "const": "a"}}}
    text = "Unknown name \"const\" at 'tools[0].function_declarations[1].parameters'"
    rig = Rig(refusal(text), answer())
    rig.client.run("hi", toolkit_of(plain, odd))
    kept, simplified = (tool["function"] for tool in rig.bodies[1]["tools"])
    assert kept == rig.bodies[0]["tools"][0]["function"]
    assert simplified["parameters"]["properties"] == {"kind": {"type": "string"}}
    assert '"const":"a"' in simplified["description"]


def test_too_many_tools_and_too_long_a_description():
    many = "Invalid 'tools': array too long. Expected an array with maximum length 128"
    long = "Invalid 'tools[0].function.description': string too long. Expected maximum length 1024"
    rig = Rig(refusal(many), refusal(long), answer())
    rig.client.run("hi", toolkit_of(*[{"type": "object"}] * 130, description="x" * 2000))
    assert [len(tool["function"]["description"]) for tool in rig.bodies[2]["tools"]] == [1024] * 128


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Maximum tools limit reached. 600 tools have been provided but the maximum is 350.", 350),
        ("tools[0].function_declarations: At most 512 function declarations can be specified", 512),
        ("'tools' : maximum number of items is 128", 128),
    ],
)
def test_as_many_tools_are_kept_as_the_refusal_allows(text, kept):
    rig = Rig(refusal(text), answer())
    rig.client.run("hi", toolkit_of(*[{"type": "object"}] * 600))
    assert len(rig.bodies[1]["tools"]) == kept


def test_overflows_with_two_replies_between_them_are_compacted_without_end():
    turn = whole(completion(tool_calls=[call("1", "a", "{}")]))
    replies = [turn, turn, refusal(OVERFLOW)] * 4
    rig = Rig(*replies, answer(), compact_on_overflow=lambda event: {"messages": [user("short")]})
    assert rig.run().text == "bye"


def test_the_hook_is_asked_again_after_a_repair_of_another_kind():
    bound = refusal("Invalid `signature` in `thinking` block")
    turn = {"role": "assistant", "content": [THINKING, {"type": "text", "text": "Hello"}]}
    replies = refusal(OVERFLOW), bound, refusal(OVERFLOW), answer("anthropic")
    shorter = {"compact_on_overflow": lambda event: {"messages": event["messages"][2:]}}
    rig = Rig(*replies, style="anthropic", **shorter)
    rig.run(history=[user("Hi"), turn] * 2)
    assert [len(body["messages"]) for body in rig.bodies] == [5, 3, 3, 1]


def test_the_overflow_error_is_a_provider_error_that_can_be_pickled():
    with pytest.raises(ContextOverflowError) as caught:
        Rig(refusal(OVERFLOW), compact_on_overflow=lambda event: None).run()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.compactions, copy.status) == (str(caught.value), 0, 400)
    assert isinstance(copy, ProviderError) and OVERFLOW in copy.body


def test_what_counts_as_an_overflow():
    llama = "request (10010 tokens) exceeds the available context size (4096 tokens)"
    assert is_context_overflow(400, llama) and is_context_overflow(413, "REQUEST_TOO_LARGE")
    assert not is_context_overflow(429, OVERFLOW) and not is_context_overflow(413, "")


@pytest.mark.parametrize("line", ['{"id":1,"name":"a"},', "a,b\n"], ids=["JSON", "CSV"])
def test_a_result_that_is_full_of_escapes_is_cut_to_the_window_and_no_further(line):
    tools = Toolkit([Tool("t", "", {"type": "object"}, "custom", lambda *_: line * 200_000)])
    model = ScriptedModel([scripted("t"), "Done."], context_window=10_000)
    assert model.client().run("Go.", tools).text == "Done."
    assert 25_000 < len(model.requests[-1]["messages"][-1]["content"]) < 40_000


def test_a_cut_reply_that_needs_no_repair_leaves_later_requests_cheap(monkeypatch):
    monkeypatch.setattr(Repairer, "apply", lambda *given: pytest.fail("a body was built whole"))
    turns = iter([{"tool_calls": [{"name": "a"}], "finish_reason": "length"}, {"content": "Hi"}])
    client = create_client(model="m", generate=lambda request: next(turns), stop_recovery=True)
    result = client.run("?")
    assert (result.text, result.turns) == ("Hi", 2)
