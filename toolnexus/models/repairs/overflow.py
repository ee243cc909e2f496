"""The repair of a request that is too long. It takes out only as much as it has to (REPAIR-4)."""

from __future__ import annotations

import re
from collections import deque
from itertools import accumulate

from ...base.adapters import SYSTEM_ROLES
from ...base.jsontext import encode
from ...base.shortening import SHORTEST_CUT, cut, texts_in
from ...base.types import JSONObject, Message
from .edits import IMAGES, Draft, is_prompt, media_in, newest_prompt, replace_block

_LEFT_OUT = "[Earlier messages were left out here, because they did not fit the model's window.]"
_LIMIT = r"(?:> |(?:length|size|allowed|limit|window)(?: is| of|:)? \(?)(\d{3,9})\b"
_HEADROOM = 0.1  # Of the window, for the reply. Without it the next turn would be refused too.
_GUESSES = (0.2, 0.4, 0.7)  # Most requests outgrow the window by only one turn.
_USEFUL_LENGTH = 4 * SHORTEST_CUT


def shorten(draft: Draft) -> None:
    """Cut the longest texts and files. If none stands out, leave out the oldest rounds.

    The system prompt and the last prompt stay whole, since they say what the model is to do.
    """
    messages = draft.messages
    prompts = deque(filter(is_prompt, messages), maxlen=1)
    kept = [m for m in messages if m.get("role") in SYSTEM_ROLES] + list(prompts)
    others = [message for message in messages if not any(message is k for k in kept)]
    # A text is measured as it is sent, like the whole. Its quotes and line breaks count twice.
    texts = [(holder, key, len(encode(holder[key]))) for holder, key in texts_in(others)]
    files = [(block, size) for block in media_in(others) if (size := _size(draft, [block]))]
    sizes = [size for _, _, size in texts] + [size for _, size in files]
    settings = {**draft.body, draft.dialect.messages_key: None}
    excess = (len(encode(settings)) + _size(draft, messages)) * _share_to_remove(draft)
    limit = _length_that_saves(excess, sizes)
    is_useful = limit >= _USEFUL_LENGTH
    stands_out = is_useful and sum(size > limit for size in sizes) <= max(len(sizes) // 4, 1)
    if not stands_out and _leave_out_rounds(draft, excess, even_if_too_few=not is_useful):
        return
    for holder, key, size in texts:
        holder[key] = cut(holder[key], max(limit * len(holder[key]) // size, SHORTEST_CUT))
    for block, size in files:
        if size > limit:
            replace_block(draft, block, "it did not fit the model's window")


def _share_to_remove(draft: Draft) -> float:
    """From the two numbers that most refusals give, and else a guess that grows each time."""
    words = re.sub(r"(?<=\d),(?=\d{3}\b)", "", draft.refusal.partition(" ")[2][:400])
    size = max(map(int, re.findall(r"(?<![\w.-])\d{3,9}(?![\w-])", words)), default=0)
    most = int(found[1]) if (found := re.search(_LIMIT, words)) else size
    # Characters are only roughly tokens, so the numbers are trusted for only a few attempts.
    if most < size and draft.repeats < 4:
        return 1 - (1 - _HEADROOM) * most / size
    return _GUESSES[min(draft.repeats, len(_GUESSES) - 1)]


def _size(draft: Draft, items: list[JSONObject]) -> int:
    """An image costs few tokens however large it is, so it counts only against a limit on bytes."""
    in_bytes = "token" not in draft.refusal and re.search("too.large|payload|^413 ", draft.refusal)
    free = [] if in_bytes else [block for block in media_in(items) if block["type"] in IMAGES]
    return sum(len(encode(item)) for item in items) - sum(len(encode(block)) for block in free)


def _length_that_saves(excess: float, sizes: list[int]) -> int:
    """The greatest length to which texts can be cut so as to save `excess` characters."""
    totals = accumulate(sorted(sizes, reverse=True))
    lengths = (int(total - excess) // count for count, total in enumerate(totals, 1))
    return max(SHORTEST_CUT, *lengths, 0)


def _leave_out_rounds(draft: Draft, excess: float, even_if_too_few: bool) -> bool:
    """Leave out whole rounds, so that no call is parted from its result. Say if any went."""
    rounds = [turn + after for turn, after in draft.dialect.rounds(draft.messages)]
    if newest_prompt(draft.messages) == len(draft.messages):
        del rounds[-1:]  # It holds results, which the model has not read yet.
    older: list[Message] = []
    system: list[Message] = []
    prompt: list[Message] = []  # The one that the next round answers.
    size = saved = 0
    for round in rounds:
        older += round
        system += [message for message in round if message.get("role") in SYSTEM_ROLES]
        prompt = list(filter(is_prompt, round))[-1:] or prompt
        size += _size(draft, round)
        saved = size - _size(draft, system + prompt)
        if saved >= max(excess, SHORTEST_CUT):
            break
    if saved < SHORTEST_CUT or (saved < excess and not even_if_too_few):
        return False
    draft.messages[: len(older)] = [*system, {"role": "user", "content": _LEFT_OUT}, *prompt]
    return True
