"""Walking a tree by glob, and searching its files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import translate
from functools import lru_cache
from itertools import islice
from typing import Callable

from ...base.errors import is_interruption

_SKIPPED_FOLDERS = (".git", "node_modules")
_MAX_ALTERNATIVES = 64
_BLOCK_CHARS = 1 << 18
_MAX_LINE_CHARS = 1 << 24  # a longer line is searched in pieces
_SHOWN_CHARS = 2000  # of one matching line


def _expand_braces(glob: str) -> list[str]:
    done, todo = [], [glob]
    while todo:
        one = todo.pop()
        group = re.search(r"\{([^{},]*,[^{}]*)\}", one)
        if group:
            todo += [
                one[: group.start()] + part + one[group.end() :] for part in group[1].split(",")
            ]
        else:
            done.append(one)
        if len(done) + len(todo) > _MAX_ALTERNATIVES:
            raise ValueError(f"the glob has more than {_MAX_ALTERNATIVES} alternatives")
    return done


class Glob:
    """A glob that is matched one name at a time, as the tree is walked.

    So a folder in which nothing can match is never read, and "**" never backtracks. The glob is
    kept as a list of steps, one for each name between its slashes. A state is the set of indexes
    of the steps that the next name may match.
    """

    def __init__(self, glob: str) -> None:
        self._steps: list[re.Pattern[str] | str] = []  # a name, "**", or "" after the last
        self.folder_names: set[str] = set()  # as they are written
        firsts = []
        for one in _expand_braces(glob):
            if one.startswith("/") or ".." in one.split("/"):
                raise ValueError("a glob is relative to `path`; put the folder there")
            if one.startswith("!"):
                raise ValueError("a glob cannot exclude with '!'; name the files to include")
            firsts.append(len(self._steps))
            self.folder_names.update(one.split("/")[:-1])
            one = re.sub(r"(^|/)\*\*(?=[^/*]|$)", r"\1**/*", one if "/" in one else "**/" + one)
            for name in one.split("/"):
                if name == "**":
                    self._steps.append(name)
                elif name not in ("", "."):
                    # Brackets are a set of characters, or just a name, as in "[id].tsx".
                    literal = translate(name.replace("[", "[[]"))
                    either = f"{literal}|{translate(name)}" if "[" in name else literal
                    self._steps.append(re.compile(either))
            self._steps.append("")
        self._close = lru_cache(None)(self._with_empty_matches)
        self.start = self._close(tuple(firsts))

    def _with_empty_matches(self, steps: tuple[int, ...]) -> frozenset[int]:
        """The state of these steps. "**" may match no folder, so the step after it is in too."""
        state = set(steps)
        for step in steps:
            while self._steps[step] == "**" and step + 1 not in state:
                step += 1
                state.add(step)
        return frozenset(state)

    def enter(self, state: frozenset[int], folder: str) -> frozenset[int]:
        """The state inside a folder. It is empty if nothing there can match."""
        following = []
        for index in state:
            step = self._steps[index]
            if step == "**":
                following.append(index)
            elif not isinstance(step, str) and self._steps[index + 1] and step.match(folder):
                following.append(index + 1)
        return self._close(tuple(following))

    def files(self, state: frozenset[int], names: list[str]) -> set[str]:
        """Those of a folder's files that match."""
        last = [self._steps[i] for i in state if self._steps[i] and not self._steps[i + 1]]
        return {
            name for step in last if not isinstance(step, str) for name in filter(step.match, names)
        }


class Search:
    """One walk of a tree, or one look at a single file.

    Attributes:
        skipped: What was passed over though it was asked for, each with the reason. Untold, the
            model would take "no match" to mean that the text is not there.
    """

    def __init__(self, root: str, glob: str) -> None:
        self._root, self._glob = root, Glob(glob)
        # A search of every file is expected to pass over links and binary files. Where the model
        # has picked the files, it means each of them.
        self._is_picked = glob != "*" or os.path.isfile(root)
        self.skipped: list[str] = []

    def paths(self) -> Iterator[str]:
        """Matching files, relative to the root, in code point order. Links are not followed.

        After each folder it also yields "", so the caller can check its deadline if none match.
        """
        todo = [("", self._glob.start)]
        while todo:
            path, state = todo.pop()
            if not state:
                yield path
                continue
            folders, files, links = self._entries(path)
            if self._is_picked:
                named = sorted(self._glob.files(state, links))
                self.skipped += [f"{path}{name} (a link)" for name in named]
                for name in sorted(self._glob.folder_names.intersection([*links, *folders])):
                    is_skipped = name in links or name in _SKIPPED_FOLDERS
                    if is_skipped and self._glob.enter(state, name):
                        self.skipped.append(f"{path}{name}/ (give it as path to search it)")
            folders = [name for name in folders if name not in _SKIPPED_FOLDERS]
            # Sorting a folder as "name/" gives the order of whole paths, one level at a time.
            inner = [(f"{path}{name}/", self._glob.enter(state, name)) for name in folders]
            found = [(path + name, frozenset[int]()) for name in self._glob.files(state, files)]
            todo += sorted(found + [folder for folder in inner if folder[1]], reverse=True)
            yield ""

    def lines(self, pattern: str, is_secret: Callable[[str], bool]) -> Iterator[str]:
        """Matching lines as "file:number:text", and "" now and then, as `paths` does."""
        regex = re.compile(pattern)
        needle = "" if re.search(r"[][\\.^$*+?{|()]", pattern) else pattern
        if os.path.isfile(self._root):
            yield from self._lines_of(self._root, os.path.basename(self._root), regex, needle)
            return
        for path in self.paths():
            if is_secret(path):
                self.skipped.append(f"{path} (it may hold secrets)")
                continue
            real = os.path.join(self._root, path)
            yield from self._lines_of(real, path, regex, needle) if path else [""]

    def _entries(self, path: str) -> tuple[list[str], list[str], list[str]]:
        folders, files, links = [], [], []
        try:
            with os.scandir(os.path.join(self._root, path)) as entries:
                for entry in entries:
                    if entry.is_file(follow_symlinks=False):
                        files.append(entry.name)
                    elif entry.is_symlink():
                        links.append(entry.name)
                    elif entry.is_dir():
                        folders.append(entry.name)
        except OSError as error:
            self._unreadable(path or "./", error)
        return folders, files, links

    def _lines_of(
        self, real: str, shown: str, regex: re.Pattern[str], needle: str
    ) -> Iterator[str]:
        first_line, is_utf8 = 1, True
        try:
            with open(real, encoding="utf-8-sig", errors="replace") as file:
                while block := file.read(_BLOCK_CHARS) + file.readline(_MAX_LINE_CHARS):
                    if first_line == 1 and "\0" in block[:8000]:  # git's test for a binary file
                        if self._is_picked:
                            self.skipped.append(f"{shown} (binary, or not UTF-8)")
                        return
                    is_utf8 = is_utf8 and "\ufffd" not in block
                    if needle in block:
                        lines = block.removesuffix("\n").split("\n")
                        for number, line in enumerate(lines, first_line):
                            if found := regex.search(line):
                                yield f"{shown}:{number}:{_around(line, found.start())}"
                    first_line += block.count("\n")
                    yield ""
        except OSError as error:
            self._unreadable(shown, error)
        if self._is_picked and not is_utf8:
            self.skipped.append(f"{shown} (the characters that are not UTF-8)")

    def _unreadable(self, shown: str, error: OSError) -> None:
        if is_interruption(error):
            raise error
        self.skipped.append(f"{shown} ({error.strerror})")


def _around(line: str, at: int) -> str:
    if len(line) <= _SHOWN_CHARS:
        return line
    start = max(0, at - _SHOWN_CHARS // 2)
    end = start + _SHOWN_CHARS
    return "..." * (start > 0) + line[start:end] + "..." * (end < len(line))


def take(lines: Iterable[str], most_lines: float, most_chars: int) -> list[str]:
    """The first lines. Only the last of them may pass `most_chars`."""
    taken = []
    for line in islice(filter(None, lines), int(min(most_lines, 1 << 30))):
        taken.append(line)
        most_chars -= len(line) + 1
        if most_chars < -1:
            break
    return taken
