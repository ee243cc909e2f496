"""An HTML page as plain text or as Markdown.

A page is mostly tags that change nothing, and `html.parser` spends microseconds on each. Here one
pattern passes over whole runs of them, and reading stops as soon as the output is long enough.
"""

from __future__ import annotations

import re
from functools import lru_cache
from html import unescape
from urllib.parse import quote, urljoin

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
_BLOCK = re.compile(
    r"(?i)</?(?:article|aside|blockquote|br|d[dlt]|div|figcaption|footer|h[1-6r]|header|li|main"
    r"|nav|[ou]l|option|p|pre|section|table|title|tr)[\s/>]"
)
_CELL = re.compile(r"(?i)</?t[dh][\s/>]")
_LINE_MARKS = {tag for tag in _MARKS if _BLOCK.match(f"<{tag}>")}

# Whatever is left open runs to the end of the page, as in a browser. So no pattern ever fails after
# a long scan, which would take quadratic time on broken markup.
_REST_OF_TAG = r"""[^>=]*(?:=\s*(?:"[^"]*"|'[^']*')?[^>=]*){0,999}[^>]*(?:>|\Z)"""
_HIDDEN = (  # After its "<".
    r"!--.*?(?:-->|\Z)|[!?][^>]*>?"
    rf"|(?P<raw>script|style)(?=[\s/>]){_REST_OF_TAG}(?:(?<=/>)|.*?(?:</(?P=raw)[^>]*>?|\Z))"
)
_TAG = re.compile(rf"</?[a-zA-Z]{_REST_OF_TAG}")
_ATTRIBUTE = re.compile(r"""([^\s=/]+)\s*(?:=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""")


def _markup(marked: str) -> re.Pattern[str]:
    """A pattern for a run of plain tags, for what is hidden, or for one tag that is `marked`."""
    plain = rf"(?!(?:/?(?:{marked})|script|style)[\s/>])/?[a-z]{_REST_OF_TAG}"
    return re.compile(
        rf"<(?=[a-z/!?])(?:(?P<plain>{plain}(?:\s{{0,99}}<{plain}){{0,99}})|{_HIDDEN}"
        rf"|(?P<end>/?)(?P<tag>{marked})(?=[\s/>]){_REST_OF_TAG})",
        re.IGNORECASE | re.DOTALL | re.ASCII,
    )


@lru_cache(maxsize=256)  # A page repeats the same few runs.
def _effect_of(tags: str) -> tuple[str, str]:
    """The gap that a run of plain tags calls for, and the white space among them."""
    return "\n" if _BLOCK.search(tags) else "\t" if _CELL.search(tags) else "", _TAG.sub("", tags)


def as_text(html: str, most_chars: int) -> str:
    """A page without its tags. It may stop anywhere past `most_chars`."""
    return _Text(most_chars).read(html)


def as_markdown(html: str, url: str, most_chars: int) -> str:
    """As `as_text`, but with headings, lists, code, images and links, which are made absolute."""
    return _Markdown(most_chars, url).read(html)


class _Text:
    _marked = "(?!)"  # The names of the tags that `_take_tag` is given: none.

    def __init__(self, most_chars: int) -> None:
        self._room = most_chars
        self._pieces: list[str] = []
        self._spaces: list[str] = []  # The white space since the last word.
        self._gap = ""  # Owed before the next word, so that "<td>1</td><td>2</td>" is not "12".

    def read(self, html: str) -> str:
        at = 0
        for markup in _markup(self._marked).finditer(html):
            start, end = markup.span()
            if start > at:
                self._take_text(unescape(html[at:start]))
            at, kind = end, markup.lastgroup
            if kind == "plain":
                self._take_plain(markup[0])
            elif kind == "tag":
                self._take_tag(markup["tag"].lower(), bool(markup["end"]), markup[0])
            if self._room < 0:  # The rest of the page would be cut off anyway.
                break
        else:
            self._take_text(unescape(html[at:]))
        lines = (line.rstrip() for line in "".join(self._pieces).split("\n"))
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()

    def _take_plain(self, tags: str) -> None:
        gap, spaces = _effect_of(tags) if len(tags) < 1000 else _effect_of.__wrapped__(tags)
        self._gap = max(self._gap, gap)  # A line break outranks a tab.
        self._spaces.append(spaces)

    def _take_tag(self, tag: str, is_end: bool, source: str) -> None:
        raise NotImplementedError

    def _take_text(self, text: str) -> None:
        words = text.strip()
        before, _, after = text.partition(words) if words else (text, "", "")
        self._spaces.append(before)
        if words:
            spaces = "".join(self._spaces)
            if self._gap == "\n" and "\n" not in spaces:
                spaces = "\n" + spaces
            self._write(spaces or self._gap, words)
            self._spaces, self._gap = [after], ""

    def _write(self, spaces: str, words: str) -> None:
        self._pieces += spaces, words
        # Spaces at the end of a line, and blank lines, are dropped in the end.
        self._room -= len(" ".join(words.split()) if "\n" in words else words) + bool(spaces)


class _Markdown(_Text):
    """An element's opening mark waits for its first word, so an empty element leaves no mark."""

    _marked = "|".join([*_MARKS, "a", "img", "base"])

    def __init__(self, most_chars: int, url: str) -> None:
        super().__init__(most_chars)
        self._base, self._has_base = url, False
        self._waiting: dict[str, str] = {}  # Each element's start tag, by its name.
        self._open: dict[str, str] = {}  # Each element's closing mark.

    def _take_tag(self, tag: str, is_end: bool, source: str) -> None:
        if tag in _LINE_MARKS:
            self._gap = "\n"
        self._waiting.pop(tag, None)
        if closing := self._open.pop(tag, ""):
            super()._write("", closing)
        if is_end or self._in_code():  # Code is shown as it is written.
            return
        if tag == "img":
            if label := _attribute(source, "alt"):
                self._take_text(f"![{label}]({self._link(source, 'src')})")
        elif tag != "base":
            self._waiting[tag] = source
        elif not self._has_base and (base := self._link(source, "href")):
            self._base, self._has_base = base, True

    def _write(self, spaces: str, words: str) -> None:
        indent = spaces.rpartition("\n")[2] if "pre" in self._waiting else ""
        if "pre" not in self._open and "\n" in spaces:  # Markdown takes indented lines for code.
            spaces = "\n" * (1 if "pre" in self._waiting else spaces.count("\n"))
        if "\n" in words and not self._in_code():
            words = re.sub(r"\n[ \t]+", "\n", words)
        # In "<a><h2>", the heading's mark must still start the line.
        for tag in sorted(self._waiting, key=lambda tag: tag not in _LINE_MARKS):
            source = self._waiting.pop(tag)
            target = self._link(source, "href") if tag == "a" else ""
            opening, self._open[tag] = (
                ("[", f"]({target})") if target else _MARKS.get(tag, ("", ""))
            )
            spaces += opening
            self._room -= len(opening)
        super()._write(spaces + indent, words)

    def _in_code(self) -> bool:
        return "pre" in self._open or "pre" in self._waiting

    def _link(self, source: str, name: str) -> str:
        """An attribute's URL, or "" if following it would lead nowhere new."""
        given = _attribute(source, name)
        if not given or given.lower().startswith(("#", "javascript:", "data:")):
            return ""
        try:
            # Spaces and round brackets would end a Markdown link early.
            return quote(urljoin(self._base, given), safe="%/?#:@!$&'*+,;=[]", errors="replace")
        except ValueError:
            return ""


def _attribute(tag: str, name: str) -> str:
    """An attribute's value. A reference needs its ";" here, or "?a&copy=1" would break."""
    for found in _ATTRIBUTE.findall(tag) if name in tag.lower() else ():
        if found[0].lower() == name:
            return re.sub(r"&#?\w+;", lambda known: unescape(known[0]), "".join(found[1:])).strip()
    return ""
