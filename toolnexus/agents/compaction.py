"""A `before_llm` hook that swaps the older part of a long transcript for a summary."""

from __future__ import annotations

from itertools import accumulate
from typing import TYPE_CHECKING, Callable, TypedDict

from ..base.adapters import dicts, split_results
from ..base.checks import check_blocking, check_kind, check_number, refuse_awaitable
from ..base.content import describe, estimate_part_tokens
from ..base.errors import ProviderError
from ..base.jsontext import copy_json, encode
from ..base.logs import logger
from ..base.shortening import SHORTEST_CUT, SUMMARY_HEADING, cut, objects_in, sendable, texts_in
from ..base.types import JSONObject, Message

if TYPE_CHECKING:
    from ..base.events import BeforeLLM, BeforeLLMOverride

_REMINDER = "Older messages are being summarized. Save what must last with the memory tool now."
_KEPT_SKILL = "[A skill that was loaded earlier]\n"
_NO_SUMMARY = "[Some messages are left out: the provider's content filter refused them.]"
_LEAST_TO_SUMMARIZE = 4000  # Tokens that any model can take, however small `max_tokens` is.


class CompactionReport(TypedDict):
    """What `on_compact` is told. Tokens are as `count_tokens` counts them."""

    tokens_before: int
    tokens_after: int
    messages_before: int
    messages_after: int
    summarized: int  # How many messages the summary replaces.
    summary: str
    folded: list[Message]  # Those messages, as they were.


def estimate_tokens(messages: list[Message]) -> int:
    """Guess what a transcript costs, without a tokenizer.

    Args:
        messages: A transcript in any style.

    Returns:
        A token for every four characters of JSON, and for every 750 bytes of media.
    """
    return sum(map(_estimate, messages))


def _estimate(message: Message) -> int:
    text = encode(message)
    media = _media_in([message]) if '"mimeType"' in text else []
    length = len(text) - sum(len(encode(part)) for part in media)
    return -(-length // 4) + sum(map(estimate_part_tokens, media))


def _media_in(messages: list[Message]) -> list[JSONObject]:
    return [part for part in objects_in(messages) if "mimeType" in part]


def compactor(
    *,
    max_tokens: int,
    summarize: Callable[[list[Message]], str],
    keep_tail: int | None = None,
    count_tokens: Callable[[list[Message]], int] | None = None,
    flush_to_memory: bool = False,
    on_compact: Callable[[CompactionReport], object] | None = None,
) -> Callable[[BeforeLLM], BeforeLLMOverride | None]:
    """Make a hook that swaps the older part of a long transcript for a summary.

    The system prompt, the last prompt and the text of each loaded skill are always kept. An earlier
    summary is kept too, and added to, until it passes a quarter of `max_tokens`.

    Args:
        max_tokens: Up to this size, the hook does nothing.
        summarize: Is given the older messages, and returns their summary. If they are far larger
            than `max_tokens`, it gets them with their longest texts cut and without media's bytes.
        keep_tail: About how many tokens of recent messages to keep. By default, half.
        count_tokens: Counts a list of messages. By default, `estimate_tokens`.
        flush_to_memory: Whether to remind the model to save what must last.
        on_compact: Is given a `CompactionReport` after each compaction.

    Returns:
        A function for the hook `before_llm`, or for the option `compact_on_overflow`.

    Raises:
        UsageError: An argument is wrong.
    """
    count = count_tokens or estimate_tokens
    check_number(max_tokens, "max_tokens", 1)
    tail_budget = max_tokens // 2 if keep_tail is None else keep_tail
    check_number(tail_budget, "keep_tail")
    check_blocking(summarize, "summarize")
    check_blocking(count, "count_tokens")
    if on_compact is not None:
        check_blocking(on_compact, "on_compact")

    def before_llm(event: BeforeLLM) -> BeforeLLMOverride | None:
        messages = sendable(event["messages"])  # Or a summary would bring back what was refused.
        tokens = count(messages)
        if tokens <= max_tokens:
            return None
        has_system = messages[0].get("role") == "system" and not _is_ours(messages[0])
        system, rest = messages[:has_system], messages[has_system:]
        sizes = list(accumulate(count([message]) for message in reversed(rest)))[::-1]
        older, kept = _split(rest, sizes, tail_budget, max_tokens - count(system))
        # The last prompt stays even when it is among the older messages.
        if all(_is_ours(message) or message is kept[0] for message in older):
            return None
        # A summary of a summary loses more each time, so an earlier one stays as it is until it
        # has outgrown its share.
        earlier = [m for m in older if _is_ours(m) and m["content"].startswith(SUMMARY_HEADING)]
        if count(earlier) > max_tokens // 4:
            earlier = []
        folded = [m for m in older if not _is_ours(m)] if earlier else older
        try:
            summary = summarize(_within(folded, max(max_tokens, _LEAST_TO_SUMMARIZE)))
        except ProviderError as error:
            if not error.is_filtered:
                raise
            # The same messages would be there to summarize, and be refused, on every later ask.
            logger().warning("a compaction has no summary: %s", error)
            summary = _NO_SUMMARY
        refuse_awaitable(summary, "summarize")
        check_kind(summary, str, "summarize must return a str")
        # Anthropic takes no system message in the list, and a transcript of its has none.
        role = "system" if has_system else "user"
        summaries = [m["content"].removeprefix(SUMMARY_HEADING) for m in earlier] + [summary]
        notes = [
            SUMMARY_HEADING + "\n\n".join(summaries),
            *([_REMINDER] if flush_to_memory else []),
        ]
        compacted = [*system, *({"role": role, "content": note} for note in notes)]
        compacted += [*_skills_loaded_in(older), *kept]
        if on_compact:
            report = CompactionReport(
                tokens_before=tokens,
                tokens_after=count(compacted),
                messages_before=len(messages),
                messages_after=len(compacted),
                summarized=len(folded),
                summary=summary,
                folded=folded,
            )
            refuse_awaitable(on_compact(report), "on_compact")
        return {"messages": compacted}

    return before_llm


def _within(messages: list[Message], max_tokens: int) -> list[Message]:
    """The messages, or a copy that is cut to about the budget even when written out as JSON.

    `summarize` mostly asks the same model. If that refused, the same messages would be there to
    summarize on every later ask.
    """
    limit = 4 * max_tokens
    if len(encode(messages)) <= limit:
        return messages
    messages = copy_json(messages)
    for part in _media_in(messages):
        note = f"[{describe(part)}]"
        part.clear()
        part.update(type="text", text=note)
    texts = [(holder, key, holder[key]) for holder, key in texts_in(messages)]
    longest = limit
    while len(encode(messages)) > limit and longest > SHORTEST_CUT:
        longest //= 2
        for holder, key, text in texts:
            holder[key] = cut(text, longest)
    return messages


def _skills_loaded_in(messages: list[Message]) -> list[Message]:
    """A message for each skill that these loaded: a summary of instructions cannot be followed."""
    calls, texts = set(), []
    for message in messages:
        for call in (message, *dicts(message.get("content")), *dicts(message.get("tool_calls"))):
            if (call.get("function") or call).get("name") == "skill":
                calls.add(call.get("call_id") or call.get("id"))
        if _is_ours(message) and message["content"].startswith(_KEPT_SKILL):
            texts.append(message["content"].removeprefix(_KEPT_SKILL))
        for result in split_results(message)[0]:
            id = result.get("tool_call_id") or result.get("tool_use_id") or result.get("call_id")
            if id in calls:  # Any other tool's text, such as a web page's, could imitate a skill.
                calls.remove(id)
                texts.append(str(result.get("content") or result.get("output")))
    newest = {text.partition("\n")[0]: text for text in texts if text.startswith("<skill_content")}
    return [{"role": "user", "content": _KEPT_SKILL + text} for text in newest.values()]


def _split(
    messages: list[Message], sizes: list[int], tail_budget: int, ceiling: int
) -> tuple[list[Message], list[Message]]:
    """What to summarize and what to keep. `sizes[i]` counts the messages from `i` on."""
    prompts = [i for i, message in enumerate(messages) if _is_prompt(message)]
    if not prompts:
        return [], messages
    last = prompts[-1]
    at = next((i for i in prompts if sizes[i] <= tail_budget), last)
    # When one prompt's own rounds are too many, keep the prompt and cut between two rounds.
    rounds = [
        i
        for i in range(last + 1, len(messages))
        if _is_result(messages[i - 1]) and not _is_result(messages[i])
    ]
    if sizes[at] <= ceiling or not rounds:
        return messages[:at], messages[at:]
    at = next((i for i in rounds if sizes[i] <= tail_budget), rounds[-1])
    return messages[:at], [messages[last], *messages[at:]]


def _is_result(message: Message) -> bool:
    return bool(split_results(message)[0])


def _is_prompt(message: Message) -> bool:
    return message.get("role") == "user" and not _is_result(message) and not _is_ours(message)


def _is_ours(message: Message) -> bool:
    content = message.get("content")
    return isinstance(content, str) and content.startswith(
        (SUMMARY_HEADING, _REMINDER, _KEPT_SKILL)
    )
