"""Leaving out what a provider's content filter has refused (FILTER-1 to FILTER-4).

A filter does not say which message it objects to, and refuses every later request that holds it.
So the messages are suspected in this order:

1. Prompts and results that the model has never answered, but for the prompt that is new.
2. All that came before the new prompt, but only if the ask before it was refused too.
3. The new prompt. Its sender gets the refusal.

A filter reads a prompt in its context, so "recite that" would pass once the history is gone. Hence
nothing earlier is left out unless it is refused without the new prompt too.

Nothing is ever reworded, split or sent elsewhere: a suspect is only replaced by a note. Unlike a
repair, the note goes into the transcript. Otherwise each new process, and each compactor, would
send the refused content again.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable

from ..base.adapters import REFUSED_HISTORY, dicts, split_results
from ..base.errors import ProviderError
from ..base.logs import logger
from ..base.protocols import Compact
from ..base.shortening import sendable, texts_in
from ..base.types import JSONObject, Message, Reply, add_usage
from ..run import transcript
from ..run.record import Run
from .scope import Scope, Steps, drain

_PROMPT_NOTE = "[This message is left out: the provider's content filter refused it.]"
_RESULT_NOTE = (
    "[This result is left out: the provider's content filter refused it. Do not repeat the call.]"
)
_NOTES = (_PROMPT_NOTE, _RESULT_NOTE)


Ask = Callable[..., Steps[Reply]]  # `Exchange.ask`, with its model already given.


def without_refused_history(ask: Ask) -> Ask:
    """The same function, for a transcript that may hold the mark of a refused history."""

    def asking(
        system: str,
        messages: list[Message],
        tools: list[JSONObject],
        edited: bool,
        compact: Compact | None,
    ) -> Steps[Reply]:
        shorter = (lambda: sendable(compact() or []) or None) if compact else None
        return ask(system, sendable(messages), tools, edited, shorter)

    return asking


def after_refusal(
    refusal: Reply | ProviderError, run: Run, scope: Scope, prompt: list[Message], ask: Ask
) -> Steps[Reply]:
    """Ask again without each suspect in turn, and return the first reply that is not refused.

    Args:
        refusal: The filter's error, or a reply whose finish reason is "content_filter".
        run: Its transcript gains the notes.
        scope: The run's surroundings.
        prompt: The transcript's last message, if any, as it was before any hook.
        ask: Makes the model call.

    Raises:
        ProviderError: The last refusal, if it is an error and no suspect is left.
    """
    messages, tools, dialect = run["messages"], run["tools"], scope.model.dialect
    new = _start_of_prompt(messages, prompt) if run["turns"] == 1 else len(messages)
    earlier, latest = messages[:new], messages[new:]

    def send(some: list[Message]) -> Steps[Reply | ProviderError]:
        try:
            return (yield from ask(run["system"], sendable(some), tools, True, None))
        except ProviderError as error:
            if not error.is_filtered:
                raise
            return error

    # The caller of `translate` keeps the transcript, and so must decide what to leave out.
    for fewer in () if scope.verbatim else _without_suspects(earlier, bool(latest)):
        # A reply ends the run as it is, unless it is blank and an earlier ask may be its cause.
        if isinstance(refusal, Reply) and not (latest and _is_withheld(refusal)):
            break
        if latest:
            trial = drain(send(earlier + _left_out_from(0, latest)))
            _discard(trial, run, scope)
            if not _is_withheld(trial):
                break
        reason = "content_filter" if isinstance(refusal, Reply) else str(refusal)
        logger().warning("leaving out what a content filter may have refused: %s", reason)
        if scope.streaming:
            yield {"type": "repair", "action": "leave out refused content", "reason": reason}
        _discard(refusal, run, scope)
        earlier, refusal = fewer, (yield from send(fewer + latest))
        if isinstance(refusal, Reply) and refusal.finish_reason != "content_filter":
            transcript.rewrite(run, fewer + latest, tools, dialect)
            return refusal
    if isinstance(refusal, ProviderError):
        transcript.rewrite(run, _left_out_from(new, messages), tools, dialect)
        raise refusal
    # From most providers, such a reply means that only the answer was withheld.
    if dialect.keeps_refusing:
        start = new if latest else _start_of_unanswered(messages)
        messages = _left_out_from(start, messages)
    transcript.rewrite(run, messages, tools, dialect)  # Or a next turn would extend an attempt.
    return refusal


def _is_withheld(outcome: Reply | ProviderError) -> bool:
    if isinstance(outcome, ProviderError):
        return True
    return outcome.finish_reason == "content_filter" and not outcome.text


def _discard(outcome: Reply | ProviderError, run: Run, scope: Scope) -> None:
    """Count the tokens of a reply that is not used, since they were paid for."""
    if isinstance(outcome, Reply):
        add_usage(run["usage"], outcome.usage)
        scope.supervisor.charge(outcome)


def _without_suspects(history: list[Message], has_prompt: bool) -> Iterator[list[Message]]:
    """What may stand in for all that comes before the new prompt, from the most to the least."""
    answered = _left_out_from(_start_of_unanswered(history), history)
    if answered != history:
        yield answered
    last_input = list(filter(_is_input, answered))[-1:]
    if has_prompt and any(holder[key] in _NOTES for holder, key in texts_in(last_input)):
        yield [*history, REFUSED_HISTORY]


def _start_of_prompt(messages: list[Message], prompt: list[Message]) -> int:
    """Where the new prompt is. A hook may have put messages after it, or changed it."""
    unanswered = range(_start_of_unanswered(messages), len(messages))
    # A run that another port began has no new prompt, and ends with results.
    prompts = [at for at in unanswered if not split_results(messages[at])[0]]
    unchanged = [at for at in prompts if messages[at] in prompt]
    return max(unchanged or prompts, default=len(messages))


def _start_of_unanswered(messages: list[Message]) -> int:
    return next((at + 1 for at in reversed(range(len(messages))) if _is_answer(messages[at])), 0)


def _is_input(message: Message) -> bool:
    return message.get("role") == "user" or bool(split_results(message)[0])


def _is_answer(message: Message) -> bool:
    """Whether a message is the model's, and holds a call or some text."""
    kinds = {block.get("type") for block in [message, *dicts(message.get("content"))]}
    if message.get("tool_calls") or kinds & {"tool_use", "function_call"}:
        return True
    texts = texts_in([message]) if message.get("role") == "assistant" else []
    return any(holder[key].strip() for holder, key in texts)


def _left_out_from(start: int, messages: list[Message]) -> list[Message]:
    return messages[:start] + list(map(_left_out, messages[start:]))


def _left_out(message: Message) -> Message:
    """A prompt or results with a note for their content. Any other message is left as it is."""
    results = split_results(message)[0]
    if not _is_input(message) or message == REFUSED_HISTORY:
        return message
    if not results:
        return {**message, "content": _PROMPT_NOTE}
    if results == [message]:
        return _without_output(message)
    return {**message, "content": list(map(_without_output, results))}


def _without_output(result: JSONObject) -> JSONObject:
    kept = {key: value for key, value in result.items() if key != "parts"}
    return {**kept, "output" if "output" in result else "content": _RESULT_NOTE}
