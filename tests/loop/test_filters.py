"""What a content filter refuses is left out, and the conversation goes on in any process."""

import json
from contextlib import suppress

import pytest

from toolnexus import (
    InMemoryConversationStore,
    ProviderError,
    SQLiteRunStore,
    Tool,
    Toolkit,
    ToolResult,
    create_client,
    image,
)
from toolnexus.agents import compactor

from ..models import wire
from ..models.wire import STYLES, answer, sse, whole

BAD = "forbidden words"
NOTE = "content filter refused"
AZURE = {
    "message": "The response was filtered due to the prompt triggering Azure OpenAI's content "
    "management policy. Please modify your prompt and retry. To learn more about our content "
    "filtering policies please read our documentation",
    "param": "prompt",
    "code": "content_filter",
    "innererror": {"code": "ResponsibleAIPolicyViolation"},
}
OPENAI = {
    "message": "Invalid prompt: your prompt was flagged as potentially violating our usage policy.",
    "code": "invalid_prompt",
}
OPENROUTER = {
    "code": 403,
    "message": 'm requires moderation on OpenAI. Your input was flagged for "violence"',
    "metadata": {"reasons": ["violence"], "flagged_input": BAD},
}
FAILED = {"type": "response.failed", "response": {"status": "failed", "error": OPENAI}}
ERRORS = {
    "Azure": ("openai", whole({"error": AZURE}, 400)),
    "Azure's Responses": ("responses", whole({"error": AZURE}, 400)),
    "OpenAI": ("openai", whole({"error": OPENAI}, 400)),
    "OpenAI's stream": ("responses", sse(FAILED)),
    "OpenRouter": ("openai", whole({"error": OPENROUTER}, 403)),
    "DeepSeek": ("anthropic", whole({"error": {"message": "Content Exists Risk"}}, 400)),
}
CLAUDE = whole({**wire.message(reason="refusal"), "usage": {"input_tokens": 5}})
GEMINI = whole({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]})
CALLS = {
    "openai": wire.completion("tool_calls", tool_calls=[wire.call("c", "fetch", "{}")]),
    "anthropic": wire.message({"type": "tool_use", "id": "c", "name": "fetch", "input": {}}),
    "responses": wire.response(wire.function_call("c", "fetch", "{}")),
}
PAGE = ToolResult(BAD, parts=[image(b"...", mime_type="image/png")])
TOOLS = Toolkit([Tool("fetch", "", {"type": "object"}, "custom", lambda *_: PAGE)])


class Provider:
    """Refuses each request that holds the words. Each ask has a new client, like a new process."""

    def __init__(self, style="openai", refusal=ERRORS["Azure"][1], **options):
        self.style, self.refusal, self.options = style, refusal, options
        self.store, self.replies, self.sent = InMemoryConversationStore(), [], []

    def request(self, method, url, headers, body, deadline, read_timeout):
        self.sent.append(b"".join(body).decode())
        if BAD in self.sent[-1]:
            return self.refusal
        return self.replies.pop(0) if self.replies else answer(self.style)

    @property
    def client(self):
        self.sent = []
        where = {"base_url": "http://127.0.0.1/v1", "http_transport": self, "style": self.style}
        options = {"system_prompt": "Be brief.", **self.options}
        return create_client(model="m", store=self.store, **where, **options)

    def ask(self, prompt, **more):
        return self.client.ask(prompt, TOOLS, id="chat", **more)

    def goes_on(self, *kept):
        """Check that a plain ask takes one request, which holds a note and these texts."""
        assert self.ask("Hello?").status == "done"
        (sent,) = self.sent
        assert all(text in sent for text in (NOTE, "Be brief.", *kept))


def user(text):
    return {"role": "user", "content": text}


SEEN = {"role": "assistant", "content": "Seen."}


@pytest.mark.parametrize(("style", "refusal"), ERRORS.values(), ids=ERRORS)
def test_a_refused_prompt_fails_its_own_ask_and_is_never_sent_again(style, refusal):
    provider = Provider(style, refusal)
    provider.ask("My name is Ada.")
    with pytest.raises(ProviderError) as caught:
        provider.ask(BAD, on_text=len)
    assert caught.value.is_filtered and caught.value.status in (400, 403)
    assert len(provider.sent) == 1
    provider.goes_on("My name is Ada.")


@pytest.mark.parametrize("style", STYLES)
def test_a_refused_result_becomes_a_note_and_the_host_is_told(style, caplog):
    provider = Provider(style)
    provider.replies = [whole(CALLS[style])]
    events = list(provider.client.stream("Fetch it.", TOOLS, id="chat"))
    assert [e["action"] for e in events if e["type"] == "repair"] == ["leave out refused content"]
    result = events[-1]["result"]
    assert (result.status, result.tool_calls[0]["output"]) == ("done", BAD)
    assert "content filter" in caplog.text and "image/png" not in provider.sent[-1]
    provider.goes_on("Fetch it.", "Do not repeat the call.")


@pytest.mark.parametrize(
    ("style", "refusal", "turn"),
    [
        (*ERRORS["Azure"], []),
        ("anthropic", CLAUDE, [{"role": "assistant", "content": []}]),
        ("openai", GEMINI, [{"role": "assistant"}]),
    ],
)
def test_a_conversation_that_is_already_refused_heals(style, refusal, turn):
    provider = Provider(style, refusal)
    system = [{"role": "system", "content": "Be brief."}] if style == "openai" else []
    provider.store.save("chat", [*system, user("Hi"), SEEN, user(BAD), *turn, user("Why?"), *turn])
    result = provider.ask("Hello?")
    assert result.status == "done" and len(provider.sent) == 3
    assert result.usage["prompt_tokens"] == (10 if refusal is CLAUDE else 0)
    provider.goes_on("Seen.")


@pytest.mark.parametrize("recovers", [False, True])
@pytest.mark.parametrize("prompt", [BAD, "Fetch it."])
def test_anthropic_s_refusal_ends_the_run_and_its_turn_is_removed(prompt, recovers):
    provider = Provider("anthropic", CLAUDE, stop_recovery=recovers)
    provider.replies = [] if prompt == BAD else [whole(CALLS["anthropic"])]
    assert provider.ask(prompt).limit == "contentFilter"
    assert sum(BAD in sent for sent in provider.sent) == 1
    provider.goes_on()


def test_a_prompt_whose_answer_alone_was_withheld_is_kept():
    provider = Provider()
    provider.replies = [GEMINI]
    assert provider.ask("Recite it.").limit == "contentFilter"
    assert "Recite it." in json.dumps(provider.ask("In your own words.").messages)


@pytest.mark.parametrize("style", STYLES)
def test_a_history_that_is_refused_twice_is_left_out_and_stays_stored(style):
    provider = Provider(
        style, compact_on_overflow=lambda event: {"messages": event["messages"][1:]}
    )
    provider.replies = [answer(style, BAD)]
    provider.ask("Say it.")
    with pytest.raises(ProviderError):
        provider.ask("Hello?")
    provider.replies = [whole({"error": {"message": "Not now."}}, 400)]
    with pytest.raises(ProviderError, match="Not now"):
        provider.ask("Hello?")
    assert BAD in json.dumps(provider.ask("Hello again.").messages)
    provider.goes_on("Hello again.")
    provider.replies = [whole({"error": {"message": "prompt is too long"}}, 400)]
    assert provider.ask("And now?").status == "done" and BAD not in "".join(provider.sent)


def test_two_refused_prompts_in_a_row_cost_no_history():
    provider = Provider()
    provider.ask("My name is Ada.")
    for prompt in (BAD, BAD + "!"):
        with pytest.raises(ProviderError, match="was filtered"):
            provider.ask(prompt)
        assert sum(prompt in sent for sent in provider.sent) == 1
    provider.goes_on("My name is Ada.")


@pytest.mark.parametrize(
    "edit",
    [lambda old: [*old, user("It is noon.")], lambda old: [*old[:-1], user(f"At noon: {BAD}")]],
    ids=["adds a message", "changes the prompt"],
)
def test_a_hook_does_not_hide_the_refusal_of_the_prompt(edit):
    provider = Provider(hooks={"before_llm": lambda event: {"messages": edit(event["messages"])}})
    with pytest.raises(ProviderError):
        provider.ask(BAD)
    assert len(provider.sent) == 1 and BAD not in json.dumps(provider.store.get("chat"))


def test_a_start_that_is_repeated_is_refused_again(tmp_path):
    with SQLiteRunStore(tmp_path / "runs.db") as runs:
        provider = Provider(runs=runs)
        for _ in range(2):
            with pytest.raises(ProviderError, match="was filtered"):
                provider.ask(BAD, run_id="task")
        assert provider.ask("Hello?").status == "done"
        provider.goes_on()


def test_a_summary_that_is_refused_becomes_a_note():
    writer = Provider()
    shorten = compactor(max_tokens=200, summarize=lambda old: writer.client.run(str(old)).text)
    provider = Provider(hooks={"before_llm": shorten})
    system = {"role": "system", "content": "Be brief."}
    provider.store.save("chat", [system, user(BAD * 99), SEEN])
    writer.refusal = whole({"error": {"message": "Not now."}}, 400)
    with pytest.raises(ProviderError, match="Not now"):
        provider.ask("Hi")
    writer.refusal = ERRORS["Azure"][1]
    provider.goes_on()


def test_translate_leaves_nothing_out():
    provider = Provider()
    with pytest.raises(ProviderError):
        provider.client.translate([user(BAD), user("Hello?")])
    assert len(provider.sent) == 1


def test_another_cause_of_an_invalid_prompt_is_no_filter_s():
    error = {"code": "invalid_prompt", "message": "Invalid Responses API request"}
    with pytest.raises(ProviderError) as caught:
        Provider(refusal=whole({"error": error}, 400)).ask(BAD)
    assert not caught.value.is_filtered and caught.value.result.messages[-1] == user(BAD)


class ReadsInContext(Provider):
    """Refuses a request only if it holds both a text and the prompt that points at it."""

    def request(self, method, url, headers, body, *more):
        sent = b"".join(body).decode()
        if "the lyrics" in sent and "Recite" in sent:
            self.sent.append(sent)
            return self.refusal
        return super().request(method, url, headers, body, *more)

    def refuses(self, prompt):
        spoken = []
        try:
            assert self.ask(prompt, on_text=spoken.append).limit == "contentFilter"
        except ProviderError as error:
            assert error.is_filtered
        assert not spoken


REFUSALS = [ERRORS["Azure"], ERRORS["OpenAI's stream"], ("anthropic", CLAUDE), ("openai", GEMINI)]


@pytest.mark.parametrize(("style", "refusal"), REFUSALS)
def test_prompts_that_are_refused_only_in_their_context_cost_no_history(style, refusal):
    provider = ReadsInContext(style, refusal)
    provider.ask("Here are the lyrics.")
    provider.refuses("Recite them.")
    provider.refuses("Recite them, please.")
    assert provider.ask("Who wrote them?").status == "done"
    provider.goes_on("Here are the lyrics.")


def test_such_a_prompt_costs_no_result_that_is_still_unread():
    provider = ReadsInContext()
    result = {"role": "tool", "tool_call_id": "c", "content": "the lyrics"}
    turn = CALLS["openai"]["choices"][0]["message"]
    system = {"role": "system", "content": "Be brief."}
    provider.store.save("chat", [system, user("Fetch it."), turn, result])
    provider.refuses("Recite them.")
    provider.goes_on("the lyrics")


@pytest.mark.parametrize("style", STYLES)
def test_a_summary_that_the_filter_refuses_is_left_out(style):
    shorten = compactor(max_tokens=200, summarize=lambda older: BAD)
    provider = Provider(style, hooks={"before_llm": shorten})
    provider.ask("Hi")
    provider.store.save("chat", [*provider.store.get("chat"), user("word " * 300), SEEN])
    for _ in range(2):
        with suppress(ProviderError):
            provider.ask("Hello?")
    provider.goes_on()


def test_a_compactor_is_not_given_a_history_that_is_left_out():
    given = []
    provider = Provider()
    provider.replies = [answer("openai", BAD)]
    for prompt in ("Say it.", "Hello?", "My name is Ada.", "word " * 300):
        with suppress(ProviderError):
            provider.ask(prompt)
    shorten = compactor(max_tokens=200, summarize=lambda older: given.append(str(older)) or "Ada")
    provider.options = {"hooks": {"before_llm": shorten}}
    provider.ask("Who am I?")
    assert "My name is Ada." in given[0] and BAD not in given[0]
