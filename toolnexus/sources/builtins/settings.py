"""The `builtins` config, checked once, and the bounds on a call: its paths and its time."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...base.checks import check_kind, check_names, check_number
from ...base.clock import Deadline
from ...base.errors import UsageError
from ...base.types import ToolContext
from ..limits import MAX_OUTPUT_CHARS

_LISTS = {"shell": ["bash", "-c"], "read_dirs": ["docs"], "inherit_env": ["JAVA_HOME"]}
_ENV_FILE = re.compile(
    r"(?is)(?!(.*[._-])?(example|sample|template|dist)(\.env)?$)"
    r"(\.(flask)?env(rc)?([._~-].*)?|.+\.env(~|\.(bak|old|orig|local))?)"
)


@dataclass(repr=False)  # `env` may hold a token, which a repr would show.
class Settings:
    """The options that `create_builtin_tools` describes."""

    enabled: bool = True
    disabled: bool = False
    tools: Mapping[str, bool] | Sequence[str] = field(default_factory=dict)
    needs_approval: bool = False
    base_dir: str = ""
    confine_to_base_dir: bool = True
    read_dirs: Sequence[str] = ()
    allow_env_files: bool = False
    shell: Sequence[str] = ()
    env: Mapping[str, str | None] = field(default_factory=dict)
    inherit_env: Sequence[str] = ()
    kill_grace_ms: int = 2000
    allow_private_addresses: bool = False
    max_output_chars: int = MAX_OUTPUT_CHARS

    @classmethod
    def parse(cls, cfg: Any) -> Settings:
        """Read the `builtins` option. Raises `UsageError` for anything unknown or wrong."""
        if cfg is None or isinstance(cfg, bool):
            return cls(enabled=bool(cfg))
        check_kind(cfg, Mapping, "builtins must be True, False or a dict")
        # A config file that other ports read too spells the keys in camelCase.
        given = {_snake_case(key): value for key, value in cfg.items() if value is not None}
        check_names(given, cls.__dataclass_fields__, "builtins option")
        return cls(**given)

    def __post_init__(self) -> None:
        for name, declared in self.__dataclass_fields__.items():
            if isinstance(declared.default, bool) and not isinstance(getattr(self, name), bool):
                raise UsageError(f"builtins option {name} must be true or false")
        check_number(self.kill_grace_ms, "kill_grace_ms")
        check_number(self.max_output_chars, "max_output_chars", 1)
        for name, example in _LISTS.items():
            if not isinstance(getattr(self, name), (list, tuple)):
                raise UsageError(f"builtins option {name} must be a list, such as {example}")
        if not isinstance(self.env, Mapping):
            raise UsageError("builtins option env must be a dict of names and values")
        if not isinstance(self.base_dir, (str, os.PathLike)) or os.path.isfile(self.base_dir):
            raise UsageError(f"base_dir must be a folder, not {self.base_dir!r}")
        is_chosen = bool(self.base_dir)
        if is_chosen or self.confine_to_base_dir:
            self.base_dir = os.path.realpath(os.path.expanduser(self.base_dir))
        # Containers and services start in "/", and confining to that would hide nothing.
        at_root = not is_chosen and self.base_dir == os.path.dirname(self.base_dir)
        self._writable = [] if at_root else [self.base_dir]
        self._readable = list(self._writable)
        self.allow_reading(self.read_dirs)

    def allow_reading(self, folders: Iterable[str]) -> None:
        """Let the tools that change nothing reach these folders too."""
        self._readable += [os.path.realpath(os.path.expanduser(folder)) for folder in folders]

    def select(self, names: Sequence[str]) -> list[str]:
        """The names that `tools` leaves on. A misspelt one is refused, or bash could stay on."""
        chosen = self.tools
        if isinstance(chosen, Mapping):
            if not all(isinstance(on, bool) for on in chosen.values()):
                raise UsageError("builtins option tools must map each name to true or false")
            check_names(chosen, names, "built-in tool")
            if not chosen or not all(chosen.values()):
                return [name for name in names if chosen.get(name, True)]
        elif not isinstance(chosen, (list, tuple)):
            raise UsageError("builtins option tools must be a list of names, or a dict")
        check_names(chosen, names, "built-in tool")
        return [name for name in names if name in chosen]

    def hides(self, path: str) -> bool:
        """Whether a file holds, by its name, the variables that `bash` is kept from."""
        is_guarded = self.confine_to_base_dir and not self.allow_env_files
        return is_guarded and bool(_ENV_FILE.fullmatch(os.path.basename(path)))

    def resolve(self, path: str, *, reading: bool = False, follow: bool = True) -> str:
        """The real path that the model's path stands for. Raises `ValueError` if it is off limits.

        Args:
            path: A path, or a file URL, which is how a skill names its folder.
            reading: Whether nothing will be changed there.
            follow: Whether a last part that is a link stands for its target, or else for itself.
        """
        full = os.path.join(self.base_dir, os.path.expanduser(_from_url(path)))
        if not follow and os.path.islink(full):
            folder, name = os.path.split(full)
            real = os.path.join(_real_path(folder), name)
        else:
            real = _real_path(full)
        if (self.hides(full) or self.hides(real)) and os.path.isfile(real):
            raise ValueError(f"{path} may hold secrets, and allow_env_files is off")
        allowed = self._readable if reading else self._writable
        if not self.confine_to_base_dir or any(_is_within(real, one) for one in allowed):
            return real
        if not self._writable:
            raise ValueError(
                f"the working folder is {self.base_dir}, so the host must set base_dir"
            )
        raise ValueError(f"{path} resolves outside baseDir {self.base_dir}")


def deadline_for(timeout_ms: float, ctx: ToolContext) -> Deadline:
    """A tool's own time limit, cut short by the run's."""
    check_number(timeout_ms, "timeout", whole=False)
    left_ms = timeout_ms if ctx.timeout is None else ctx.timeout * 1000
    return Deadline(round(min(timeout_ms, left_ms)), ctx.signal)


def _from_url(path: str) -> str:
    if not path.startswith("file:///"):
        return path
    from urllib.request import url2pathname

    # The model appends a file's plain name, which newer Pythons would cut at "#" or "?".
    return url2pathname(path.removeprefix("file://").replace("#", "%23").replace("?", "%3F"))


def _is_within(real: str, folder: str) -> bool:
    return os.path.normcase(real + os.sep).startswith(os.path.normcase(os.path.join(folder, "")))


def _real_path(path: str) -> str:
    real = os.path.realpath(path)
    # At a loop of links, realpath stops resolving, and what follows could lead anywhere.
    if os.path.realpath(real) != real:
        raise ValueError(f"{path} passes through a loop of symbolic links")
    return real


def _snake_case(key: object) -> str:
    return re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), str(key))
