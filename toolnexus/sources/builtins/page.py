"""The readable text of a fetched page."""

from __future__ import annotations

import re
from contextlib import suppress
from email.message import Message
from html.parser import HTMLParser

_HIDDEN = ("script", "style")
_BLOCKS = re.compile(
    "article|aside|blockquote|br|d[dlt]|div|figcaption|footer|h[1-6r]|header|li|main|nav|[ou]l"
    "|option|p|pre|section|table|title|tr"
)


class _Enough(Exception):
    """The rest of the page would be cut off anyway."""


class _Text(HTMLParser):
    def __init__(self, most_chars: int) -> None:
        super().__init__()
        self._room = most_chars
        self.pieces: list[str] = []
        self._hidden = False
        self._gap = ""  # owed before the next word, so that "<td>1</td><td>2</td>" is not "12"

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in _HIDDEN

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if _BLOCKS.fullmatch(tag):
            self._gap = "\n"
        elif tag in ("td", "th"):
            self._gap = self._gap or "\t"

    def handle_data(self, data: str) -> None:
        if data and not self._hidden:
            if self.pieces and not (self.pieces[-1][-1].isspace() or data[0].isspace()):
                data = self._gap + data
            self.pieces.append(data)
            self._gap = ""
            self._room -= sum(map(len, data.split()))  # spaces may yet be dropped
            if self._room < 0:
                raise _Enough


def readable(body: bytes, content_type: str, keep_tags: bool, most_chars: int) -> str:
    """The page's text, which may stop anywhere past `most_chars`."""
    head = Message()
    head["Content-Type"] = content_type or "text/html"
    try:
        text = body.decode(head.get_content_charset("utf-8-sig"), "replace")
    except LookupError as error:
        raise ValueError(str(error)) from None
    if "\0" in text:
        raise ValueError(f"the reply is not text ({content_type or 'no Content-Type'})")
    if keep_tags or "html" not in head.get_content_subtype():
        return text
    return _text_of(text, most_chars)


def _text_of(html: str, most_chars: int) -> str:
    parser = _Text(most_chars)
    # A last tag flushes the text. close() would too, but takes quadratic time on broken markup.
    with suppress(_Enough):
        parser.feed(html.replace("<![", "<!") + "<p>")  # the parser raises on an unknown "<!["
    lines = (line.rstrip() for line in "".join(parser.pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
