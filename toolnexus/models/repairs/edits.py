"""The repairs themselves. Each changes a request in place, and may find nothing to change.

They work on the request as it is sent, in any style, and never see the transcript.
"""

from __future__ import annotations

import re
from typing import Any, Callable, NamedTuple

from ...base.adapters import SYSTEM_ROLES, dicts, split_results
from ...base.shortening import objects_in, texts_in
from ...base.types import JSONObject, Message
from ...dialects import formats, schemas
from ...dialects.anthropic import EMPTY_TEXT, THINKING, is_blank
from ...dialects.dialect import WireDialect


class Draft(NamedTuple):
    """A request that is being repaired, and why."""

    body: JSONObject
    dialect: WireDialect
    fixed: JSONObject  # The keys that the host has set, which no repair may change.
    refusal: str  # What the provider said, in lower case.
    repeats: int  # How often this repair has been made already.

    @property
    def messages(self) -> list[Message]:
        """The body's own list of messages."""
        messages: list[Message] = self.body[self.dialect.messages_key]
        return messages

    def number_after(self, pattern: str) -> int | None:
        """The number that the refusal gives straight after a pattern, if it does."""
        found = re.search(rf"(?:{pattern})(\d{{1,9}})", self.refusal)
        return int(found[1]) if found else None


IMAGES = ("image", "image_url", "input_image")
_MEDIA = (*IMAGES, "document", "file", "input_file", "input_audio")
_OUR_PARAMETERS = {
    "include": "['\"`]include|: include|encrypted.content",
    "stream_options": "stream_options|include_usage",
    "tool_choice": "tool_choice",
}
_NEEDED_FIELDS = (
    "role content type text id name input arguments function tool_calls call_id summary "
    "thinking signature data encrypted_content"
)


# Parameters.


def drop_our_parameter(draft: Draft) -> None:
    """Drop a key that we add unasked. `store: false` stays, or the provider would keep the data."""
    for key, mention in _OUR_PARAMETERS.items():
        is_ours = key not in draft.fixed and (key != "tool_choice" or draft.body.get(key) == "auto")
        if is_ours and re.search(mention, draft.refusal):
            draft.body.pop(key, None)


def drop_schema_mode(draft: Draft) -> None:
    """The prompt has the schema too, and the answer is checked either way (OUTPUT-5)."""
    key = formats.KEYS[draft.dialect.name]
    if key not in draft.fixed:
        draft.body.pop(key, None)
    elif "format" not in (draft.fixed[key] or ()) and isinstance(draft.body.get(key), dict):
        draft.body[key].pop("format", None)


def rename_max_tokens(draft: Draft) -> None:
    """OpenAI's reasoning models take the limit only under its newer name."""
    if "max_tokens" in draft.body and "max_tokens" not in draft.fixed:
        draft.body["max_completion_tokens"] = draft.body.pop("max_tokens")


def raise_max_tokens(draft: Draft) -> None:
    """Make room for thinking, which counts towards the limit that Anthropic's API demands."""
    if draft.dialect.name == "anthropic" and "max_tokens" not in draft.fixed and draft.repeats < 2:
        draft.body["max_tokens"] = (16_384, 64_000)[draft.repeats]


def lower_max_tokens(draft: Draft) -> None:
    """Use the model's own limit, which the refusal gives."""
    most = draft.number_after(r"max_tokens: \d+ > ")
    if most and "max_tokens" in draft.body and "max_tokens" not in draft.fixed:
        draft.body["max_tokens"] = min(most, draft.body["max_tokens"])


# The model's earlier turns.


def drop_reasoning(draft: Draft) -> None:
    """Drop all of it: a block that is no longer valid makes each later one invalid too."""
    _drop_blocks(draft, lambda block: block.get("type") in THINKING or is_blank(block))
    draft.messages[:] = [item for item in draft.messages if item.get("type") != "reasoning"]
    for message in filter(draft.dialect.from_model, draft.messages):
        # In the Responses style, an item with its id is refused without its reasoning item.
        for key in ("reasoning_details", "thinking_blocks", "id"):
            message.pop(key, None)
        for holder in (message, *dicts(message.get("tool_calls"))):
            holder.pop("extra_content", None)  # Gemini's signature.


def drop_unfinished_server_calls(draft: Draft) -> None:
    """A turn that was paused, and never continued, ends with a search that has no result."""
    answered = {block.get("tool_use_id") for block in objects_in(draft.messages)}
    _drop_blocks(draft, lambda b: b.get("type") == "server_tool_use" and b["id"] not in answered)


def _drop_blocks(draft: Draft, is_unwanted: Callable[[JSONObject], bool]) -> None:
    for message in filter(draft.dialect.from_model, draft.messages):
        if any(map(is_unwanted, blocks := dicts(message.get("content")))):
            kept = [block for block in blocks if not is_unwanted(block)]
            message["content"] = kept or [draft.dialect.text_block(EMPTY_TEXT)]


def sign_calls(draft: Draft) -> None:
    """Give another model's calls the signature that Google documents for that case."""
    unchecked = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    for message in draft.messages:
        for call in dicts(message.get("tool_calls"))[:1]:
            call.setdefault("extra_content", unchecked)


def add_reasoning_content(draft: Draft) -> None:
    """DeepSeek and Kimi want the field on every turn, even one that another model wrote."""
    for message in filter(draft.dialect.from_model, draft.messages):
        message["reasoning_content"] = message.get("reasoning_content") or " "


def drop_named_fields(draft: Draft) -> None:
    """Some servers refuse fields of a reply when it is sent back, even their own."""
    named = set(re.findall(r"\w+", draft.refusal)) - set(_NEEDED_FIELDS.split())
    for message in filter(draft.dialect.from_model, draft.messages):
        for holder in (message, *dicts(message.get("content")), *dicts(message.get("tool_calls"))):
            for key in named & holder.keys():
                del holder[key]


def replace_call_ids(draft: Draft) -> None:
    """Number the calls whose ids are repeated, or are not of the form that the provider takes."""
    form = "[a-zA-Z0-9]{9}" if "length of 9" in draft.refusal else "[a-zA-Z0-9_-]{1,40}"
    dialect = draft.dialect
    seen: set[str] = set()
    for turn, after in dialect.rounds(draft.messages):
        renamed = {}
        for call in dialect.calls_of(turn):
            id = str(call.get(dialect.call_key))
            if id in seen or not re.fullmatch(form, id):
                renamed[id] = call[dialect.call_key] = f"r{len(seen):08}"
            seen.add(renamed.get(id, id))
        for result in dialect.split_all(after)[0]:
            if (id := str(result.get(dialect.result_key))) in renamed:
                result[dialect.result_key] = renamed[id]


# The order and shape of messages.


def join_system_messages(draft: Draft) -> None:
    """Join those at the start, and send any other as the user's. Anthropic's API takes none."""
    messages = draft.messages
    leading = 0 if draft.dialect.name == "anthropic" else 1
    while leading and [m.get("role") in SYSTEM_ROLES for m in messages[:2]] == [True, True]:
        messages[:2] = [_joined(draft, *messages[:2])]
    for message in messages[leading:]:
        if message.get("role") in SYSTEM_ROLES:
            message["role"] = "user"


def alternate_roles(draft: Draft) -> None:
    """Mistral, Gemma, Gemini and DeepSeek want the user and the assistant to take turns."""
    mended: list[Message] = []
    for message in draft.messages:
        roles = (mended[-1].get("role") if mended else None, message.get("role"))
        if roles == ("tool", "user"):
            mended.append({"role": "assistant", "content": "Noted."})
        elif roles[1] == "assistant" and roles[0] in (None, "system", "assistant"):
            mended += [{"role": "user", "content": "Go on."}] * (draft.dialect.name == "openai")
        mended.append(_joined(draft, mended.pop(), message) if roles == ("user",) * 2 else message)
    draft.messages[:] = mended


def _joined(draft: Draft, first: Message, second: Message) -> Message:
    contents: list[Any] = [first.get("content") or "", second.get("content") or ""]
    if all(isinstance(content, str) for content in contents):
        return {**first, "content": "\n\n".join(contents)}
    lists = [c if isinstance(c, list) else [draft.dialect.text_block(c)] for c in contents if c]
    return {**first, "content": [block for blocks in lists for block in blocks]}


def fill_blank_texts(draft: Draft) -> None:
    """OpenAI takes an empty message, but Gemini, Mistral and others do not."""
    for holder, key in texts_in(draft.messages):
        if not holder[key].strip() and not holder.get("tool_calls"):
            holder[key] = EMPTY_TEXT
    for message in draft.messages:
        if message.get("content") == [] and "role" in message:
            message["content"] = EMPTY_TEXT


# Tools.


def make_schemas_valid(draft: Draft) -> None:
    """Mend every tool at once, since a refusal names only the first that is wrong."""
    _rewrite_schemas(draft, schemas.valid, None)


def simplify_schemas(draft: Draft) -> None:
    """Simplify the tool that the refusal names. If there are many such tools, simplify all."""
    _rewrite_schemas(draft, schemas.simplest, _named_tool(draft) if draft.repeats < 2 else None)


def _rewrite_schemas(draft: Draft, rewrite: Callable[[Any], JSONObject], only: int | None) -> None:
    tools = draft.body.get("tools", [])
    for index, tool in enumerate(tools):
        if only in (None, index):
            tools[index] = schemas.rewritten(tool, draft.dialect.schema_key, rewrite)


def _named_tool(draft: Draft) -> int | None:
    return draft.number_after(r"function_declarations\[|tools[.\[](?!\d+\]\.function_decl)")


def cut_descriptions(draft: Draft) -> None:
    """Cut each tool's description to the length that the refusal gives."""
    most = draft.number_after("maximum length |at most ") or 1024
    for tool in draft.body.get("tools", ()):
        function = tool.get("function", tool)
        if len(function.get("description") or "") > most:
            function["description"] = function["description"][: most - 1] + "…"


def drop_surplus_tools(draft: Draft) -> None:
    """Keep as many of the first tools as the refusal allows."""
    most = draft.number_after(r"maximum length |at most |maximum (?:number of \w+ )?is |limit of ")
    del draft.body.get("tools", [])[most or 128 :]


# Media.


def replace_media(draft: Draft) -> None:
    """Replace the media that the refusal points at, or else the likeliest, more each time."""
    messages = draft.messages
    at = draft.number_after(r"messages[.\[]|input\[")
    if re.search("too m(any|uch)|many.image|at most|up to|number of|maximum of", draft.refusal):
        blocks = media_in(messages[: newest_prompt(messages)])
        blocks = blocks[: (len(blocks) + 1) // 2]  # The oldest matter least.
    elif at is not None and media_in(messages[at : at + 1]) and draft.repeats < 3:
        within = draft.number_after(r"(?:messages|input)\W\d+\W+content\W")
        named = dicts(messages[at].get("content"))[within:][:1] if within is not None else []
        blocks = media_in(named) or media_in(messages[at : at + 1])
        blocks = [] if at == newest_prompt(messages) else blocks
    else:  # What was sent before has been taken before, so the newest is the likeliest.
        blocks = media_in(messages[: newest_prompt(messages)])[-(2**draft.repeats) :]
    for block in blocks:
        replace_block(draft, block, "the provider refused it")


def replace_images(draft: Draft) -> None:
    """Replace every image, for a model that reads only text."""
    for block in media_in(draft.messages[: newest_prompt(draft.messages)]):
        if block["type"] in IMAGES:
            replace_block(draft, block, "this model cannot see images")


def media_in(messages: list[Message]) -> list[JSONObject]:
    """Each image, file and piece of audio in the messages, not copied."""
    return [block for block in objects_in(messages) if block.get("type") in _MEDIA]


def replace_block(draft: Draft, block: JSONObject, reason: str) -> None:
    """Turn a block of media into a note that gives the reason."""
    kind = block["type"].removeprefix("input_").removesuffix("_url")
    block.clear()
    block.update(draft.dialect.text_block(f"[{kind} left out: {reason}]"))


def is_prompt(message: Message) -> bool:
    """False for a message of tools' results, and for one that only carries their media."""
    if message.get("role") != "user" or split_results(message)[0]:
        return False
    first = next(iter(dicts(message.get("content"))), {})
    return not str(first.get("text")).startswith("Output of tool ")


def newest_prompt(messages: list[Message]) -> int:
    """Where the prompt that has just been given is, or else the end.

    Its media is never replaced: its sender is there to see the error, and asked about that media.
    """
    return len(messages) - bool(messages and is_prompt(messages[-1]))
