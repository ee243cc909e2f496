"""An HTML page as plain text or as Markdown."""

from __future__ import annotations

import re
from contextlib import suppress
from html.parser import HTMLParser
from urllib.parse import quote, urljoin

_Attributes = list[tuple[str, "str | None"]]
_HIDDEN = ("script", "style")
_BLOCKS = re.compile(
    "article|aside|blockquote|br|d[dlt]|div|figcaption|footer|h[1-6r]|header|li|main|nav|[ou]l"
    "|option|p|pre|section|table|title|tr"
)
# What goes before and after an element's text. Without the last three, a price that is struck
# out would read as the price, and ten squared as 102.
_MARKS = {
    **{f"h{level}": ("#" * level + " ", "") for level in range(1, 7)},
    "li": ("- ", ""),
    "pre": ("```\n", "\n```"),
    "del": ("~~", "~~"),
    "s": ("~~", "~~"),
    "sup": ("^", ""),
}


def as_text(html: str, most_chars: int) -> str:
    """A page without its tags. It may stop anywhere past `most_chars`."""
    return _Text(most_chars).read(html)


def as_markdown(html: str, url: str, most_chars: int) -> str:
    """As `as_text`, but with headings, lists, code, images and links, which are made absolute."""
    return _Markdown(most_chars, url).read(html)


class _Enough(Exception):
    """The rest of the page would be cut off anyway."""


class _Text(HTMLParser):
    def __init__(self, most_chars: int) -> None:
        super().__init__()
        self._room = most_chars
        self._pieces: list[str] = []
        self._hidden = False
        self._gap = ""  # owed before the next word, so that "<td>1</td><td>2</td>" is not "12"

    def read(self, html: str) -> str:
        html = html.replace("<![", "<!")  # The parser raises on an unknown "<![".
        html = re.sub(r"&(?=\w+=)", "&amp;", html)  # In a link, it would decode "?a&copy=1".
        # A last tag flushes the text. close() would too, but takes quadratic time on broken markup.
        with suppress(_Enough):
            self.feed(html + "<p>")
        lines = (line.rstrip() for line in "".join(self._pieces).split("\n"))
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

    def handle_starttag(self, tag: str, attrs: _Attributes) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in _HIDDEN

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if _BLOCKS.fullmatch(tag):
            self._gap = "\n"
        elif tag in ("td", "th"):
            self._gap = self._gap or "\t"

    def handle_data(self, data: str) -> None:
        blanks = " \t" if self._gap == "\n" else ""  # They do not make a line break.
        if data.strip(blanks) and not self._hidden:
            around = self._last().rstrip(blanks)[-1:] + data.lstrip(blanks)[0]
            self._add(data if any(map(str.isspace, around)) else self._gap + data)
            self._gap = ""

    def _last(self) -> str:
        return self._pieces[-1] if self._pieces else "\n"

    def _add(self, text: str) -> None:
        self._pieces.append(text)
        self._room -= sum(map(len, text.split()))  # Spaces may yet be dropped.
        if self._room < 0:
            raise _Enough


class _Markdown(_Text):
    """An element's opening mark waits for its first word, so an empty element leaves no mark."""

    def __init__(self, most_chars: int, url: str) -> None:
        super().__init__(most_chars)
        self._base = url
        self._waiting: dict[str, tuple[str, str]] = {}  # each element's two marks, by its tag
        self._open: dict[str, str] = {}  # each element's closing mark

    def handle_starttag(self, tag: str, attrs: _Attributes) -> None:
        super().handle_starttag(tag, attrs)
        if self._in_code():
            return  # Code is shown as it is written.
        if tag in _MARKS:
            self._waiting[tag] = _MARKS[tag]
        elif tag == "a" and (target := self._link(attrs, "href")):
            self._waiting[tag] = ("[", f"]({target})")
        elif tag == "img" and (label := (dict(attrs).get("alt") or "").strip()):
            self.handle_data(f"![{label}]({self._link(attrs, 'src')})")
        elif tag == "base":
            self._base = self._link(attrs, "href") or self._base

    def handle_endtag(self, tag: str) -> None:
        super().handle_endtag(tag)
        self._waiting.pop(tag, None)
        if closing := self._open.pop(tag, ""):
            spaces = ""  # They go after the mark, as in "[a link](url) ".
            while not self._pieces[-1].strip():
                spaces = self._pieces.pop()[:1]
            last = self._pieces.pop()
            self._pieces.append(last.rstrip())
            self._add(closing + (last[len(last.rstrip()) :] or spaces))

    def handle_data(self, data: str) -> None:
        if not self._in_code():  # Markdown would take the source's indentation for code.
            data = re.sub(r"\n[ \t]+", "\n", data)
        if self._hidden or not self._waiting:
            return super().handle_data(data)
        words = data.lstrip("\r\n") if self._in_code() else data.lstrip()
        if not words:
            return super().handle_data(data)
        # In "<a><h2>", the heading's mark must still start the line.
        tags = sorted(self._waiting, key=lambda tag: not _BLOCKS.fullmatch(tag))
        if not _BLOCKS.fullmatch(tags[0]):
            super().handle_data(data[: -len(words)])
        elif not self._last().rstrip(" \t").endswith("\n"):
            self._add("\n")
        marks = {tag: self._waiting.pop(tag) for tag in tags}
        self._open.update({tag: closing for tag, (_, closing) in marks.items()})
        return super().handle_data("".join(opening for opening, _ in marks.values()) + words)

    def _in_code(self) -> bool:
        return "pre" in self._open or "pre" in self._waiting

    def _link(self, attrs: _Attributes, name: str) -> str:
        """An attribute's URL, or "" if following it would lead nowhere new."""
        given = (dict(attrs).get(name) or "").strip()
        if not given or given.lower().startswith(("#", "javascript:", "data:")):
            return ""
        try:
            # Spaces and round brackets would end a Markdown link early.
            return quote(urljoin(self._base, given), safe="%/?#:@!$&'*+,;=[]", errors="replace")
        except ValueError:
            return ""
