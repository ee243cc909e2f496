"""The rule that every provider enforces: each tool call has one result, right after its turn.

A history may break it, and its ids may be empty or repeated, as in another port's transcript.
"""

from __future__ import annotations

from binascii import crc32
from collections import deque
from collections.abc import Iterator

from ..base.adapters import dicts
from ..base.jsontext import copy_json, encode_bytes
from ..base.protocols import LastTurn
from ..base.types import ContentPart, JSONObject, Message, ToolResult
from .dialect import WireDialect
from .reading import text_of


def paired(dialect: WireDialect, messages: list[Message], filler: ToolResult) -> list[Message]:
    """The work of `Dialect.paired`."""
    mended: list[Message] = []
    changed = False
    for turn, after in dialect.rounds(messages):
        ids = _ids_of(dialect, turn)
        results, rest = dialect.split_all(after)
        if (ids or results) and not _is_sound(dialect, ids, results, after):
            changed = True
            turn, matches = _match(dialect, turn, results, mended)
            results = [found or dialect.result(id, filler) for id, found in matches.items()]
            after = dialect.gather(results) + rest
        mended += turn + after
    return mended if changed else messages


def _ids_of(dialect: WireDialect, turn: list[Message]) -> list[object]:
    """The id of each of a turn's calls, usable or not."""
    return [call.get(dialect.call_key) for call in dialect.calls_of(turn)]


def _is_sound(
    dialect: WireDialect, ids: list[object], results: list[JSONObject], after: list[Message]
) -> bool:
    """Whether the ids are usable, and each has one result, straight after the turn."""
    distinct = {id for id in ids if id and isinstance(id, str)}
    return (
        len(ids) == len(distinct) == len(results)
        and distinct == {str(result.get(dialect.result_key)) for result in results}
        and dialect.in_place(results, after)
    )


def _match(
    dialect: WireDialect, turn: list[Message], results: list[JSONObject], earlier: list[Message]
) -> tuple[list[Message], dict[str, JSONObject | None]]:
    """A copy of the turn with usable ids, and the result of each of its calls, if any.

    Where several calls have one id, the first of them gets the first result with that id, the
    second gets the second, and so on.
    """
    waiting: dict[str, deque[JSONObject]] = {}
    for result in results:
        waiting.setdefault(str(result.get(dialect.result_key)), deque()).append(result)
    turn = copy_json(turn)
    queues = [waiting.get(str(id)) for id in _ids_of(dialect, turn)]
    mend_ids(dialect, turn, earlier)
    return turn, {
        str(id): {**queue.popleft(), dialect.result_key: id} if queue else None
        for id, queue in zip(_ids_of(dialect, turn), queues)
    }


def last_turn(dialect: WireDialect, messages: list[Message]) -> LastTurn | None:
    """The work of `Dialect.last_turn`."""
    turn, after = [([], []), *dialect.rounds(messages)][-1]
    results, rest = dialect.split_all(after)
    if rest or not dialect.calls_of(turn):
        return None
    earlier = messages[: -len(turn) - len(after)]
    turn, matches = _match(dialect, turn, results, earlier)
    known = {id: _read_result(dialect, found) for id, found in matches.items() if found}
    return LastTurn(earlier + turn, dialect.model_calls(turn), known)


def _read_result(dialect: WireDialect, entry: JSONObject) -> ToolResult:
    names = ContentPart.__dataclass_fields__
    parts = [ContentPart(*map(part.get, names)) for part in dicts(entry.get("parts"))]  # type: ignore[arg-type]
    output = text_of(entry.get(dialect.output_key))
    return ToolResult(output, bool(entry.get("is_error")), None, parts or None)


def mend_ids(dialect: WireDialect, turn: list[Message], earlier: list[Message]) -> None:
    """Replace, in place, each call id that is empty or repeated within the turn."""
    seen, spare = set(), _spare_ids(earlier, set(map(str, _ids_of(dialect, turn))))
    for call in dialect.calls_of(turn):
        id = call.get(dialect.call_key)
        if not isinstance(id, str) or not id.strip() or id in seen:
            id = call[dialect.call_key] = next(spare)
        seen.add(id)


def _spare_ids(earlier: list[Message], taken: set[str]) -> Iterator[str]:
    """New call ids of nine letters and digits, the only form that Mistral takes.

    They are derived from the transcript, so that they differ from turn to turn and yet are the same
    in every process.
    """
    number = crc32(encode_bytes([len(earlier), earlier[-1:]]))
    while True:
        number = (number + 1) % 2**32
        if (id := f"t{number:08x}") not in taken:
            yield id
