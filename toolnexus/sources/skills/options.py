"""The options of `create_toolkit` that concern skills."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from ...base.checks import check_blocking, listed, refuse_awaitable
from ...base.errors import UsageError, is_interruption
from ...base.logs import logger
from .discovery import Folders, SkillDef
from .loading import SkillSource, load_skills


def gather_skills(
    folders: Folders,
    skills: Iterable[SkillDef] | None,
    provider: Callable[[], Iterable[SkillDef]] | None,
    filter: Mapping[str, bool] | None,
    disabled: list[str],
    sample_limit: int,
) -> SkillSource:
    """Load the skills of all three sources. `create_toolkit` describes the arguments."""
    if not isinstance(filter or {}, Mapping):
        raise UsageError("skills_filter maps names to True or False, as in {'pdf': True}")
    return load_skills(
        folders,
        skills=[*listed(skills, "skills"), *_provided(provider)],
        filter={**dict.fromkeys(disabled, False), **(filter or {})},
        sample_limit=sample_limit,
    )


def _provided(provider: Callable[[], Iterable[SkillDef]] | None) -> list[SkillDef]:
    if provider is None:
        return []
    check_blocking(provider, "skill_provider")
    try:
        skills = provider()
        refuse_awaitable(skills, "skill_provider")
        return listed(skills, "what skill_provider returns")
    except UsageError:
        raise
    except Exception as error:  # The other skills still load, as other MCP servers would.
        if is_interruption(error):
            raise
        logger().warning("skill_provider failed, so its skills are missing: %r", error)
        return []
