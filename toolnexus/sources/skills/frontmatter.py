"""The name, description and body in the text of a SKILL.md."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

from ...base.errors import MissingExtra

MAX_HEADER_CHARS = 65_536
USER_ONLY = "disable-model-invocation"
_KEYS = ("name", "description", USER_ONLY)
# Whoever writes the key in snake_case or camelCase means the same.
_OTHER_SPELLING = re.compile(r"^disable[-_]?model[-_]?invocation", re.IGNORECASE | re.MULTILINE)
_FENCED = re.compile(r"\s*---+[ \t]*\n(.*?)^---+[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(rf"^({'|'.join(_KEYS)})[ \t]*:(.*(?:\n+[ \t].*)*)", re.MULTILINE)


class Document(NamedTuple):
    """A SKILL.md, split into the keys that we read and the instructions below them."""

    fields: dict[str, str]
    body: str
    fault: str = ""  # why YAML refused the header

    def is_user_only(self) -> bool:
        """Authors set this on skills with side effects, so any value but a clear "no" counts."""
        return not re.match(r"(false|no|off|0)\b|$", self.fields.get(USER_ONLY, ""), re.IGNORECASE)


def parse(text: str) -> Document | None:
    """Split a text whose line ends are LF. Returns None if it has no front matter."""
    fenced = _FENCED.match(text)
    if not fenced:
        return None
    header, body = _OTHER_SPELLING.sub(USER_ONLY, fenced[1]), text[fenced.end() :]
    if len(header) > MAX_HEADER_CHARS:
        return Document({}, body, f"the front matter is over {MAX_HEADER_CHARS} characters")
    try:
        return Document(_read_yaml(header), body)
    except ValueError as error:
        return Document(_rescue(header), body, " ".join(str(error).split()))


def _read_yaml(header: str) -> dict[str, str]:
    try:
        import yaml
    except ImportError:
        raise MissingExtra.named("skills", "PyYAML") from None

    # The C loader is far faster, but nesting deep enough would overflow the C stack.
    shallow = sum(map(header.count, "[{-:?")) < 500
    loader = yaml.CSafeLoader if shallow and yaml.__with_libyaml__ else yaml.SafeLoader
    try:
        # Composing gives nodes, which keep a scalar as written (`no` stays "no") and expand no
        # alias. The newline stands in for the opening "---", so that errors name the right line.
        root = yaml.compose("\n" + header, loader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(error) from None
    if not isinstance(root, yaml.MappingNode):
        return _rescue(header)
    fields: dict[str, str] = {}
    for key, node in root.value:
        if key.value in _KEYS and isinstance(node, yaml.ScalarNode) and node.tag[-5:] != ":null":
            fields.setdefault(key.value, node.value.strip())
    return fields


def _rescue(header: str) -> dict[str, str]:
    """Read our keys as plain text, for a header such as `description: Use when: asked`."""
    fields: dict[str, str] = {}
    for key, lines in _ENTRY.findall(header):
        parts = filter(None, map(str.strip, lines.split("\n")))
        value = " ".join(part for part in parts if part[0] != "#")
        if value.startswith(("|", ">", '"', "'")):
            with suppress(ValueError):  # the fault may be in another key's line
                fields = {**_read_yaml(f"{key}: {lines}\n"), **fields}
        if value and value[0] not in "|>&*[{!":  # these open YAML that plain text would garble
            quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
            fields.setdefault(key, value[1:-1] if quoted else value)
    return fields
