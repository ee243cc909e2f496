"""Tools and their results, in the shapes that the providers' APIs give them."""

from __future__ import annotations

from collections.abc import Iterable

from .types import JSONObject, Message, Tool

SYSTEM_ROLES = ("system", "developer")
# No request holds what comes before this message, but for the system's messages (FILTER-3).
REFUSED_HISTORY: Message = {
    "role": "user",
    "content": "[Earlier messages are left out: the provider's content filter refused them.]",
}


def to_openai(tools: Iterable[Tool]) -> list[JSONObject]:
    """Declare tools for OpenAI's Chat Completions.

    Args:
        tools: The tools, such as `toolkit.tools()`.

    Returns:
        The value of a request's `tools`. It shares each schema with its tool.
    """
    return [{"type": "function", "function": declare(tool, "parameters")} for tool in tools]


def to_anthropic(tools: Iterable[Tool]) -> list[JSONObject]:
    """Declare tools for Anthropic's Messages API.

    Args:
        tools: The tools, such as `toolkit.tools()`.

    Returns:
        The value of a request's `tools`. It shares each schema with its tool.
    """
    return [declare(tool, "input_schema") for tool in tools]


def declare(tool: Tool, schema_key: str) -> JSONObject:
    """A tool's name and description, with its schema under the provider's key."""
    return {"name": tool.name, "description": tool.description, schema_key: tool.input_schema}


def split_results(message: Message) -> tuple[list[JSONObject], list[Message]]:
    """The tool results in a message of any style, and what is left of it without them.

    For OpenAI's two APIs a result is a whole message. For Anthropic's it is a block of a user
    message, which may hold other blocks too.
    """
    if message.get("role") == "tool" or message.get("type") == "function_call_output":
        return [message], []
    blocks = dicts(message.get("content"))
    results = blocks and [block for block in blocks if block.get("type") == "tool_result"]
    if not results:
        return [], [message]
    others = [block for block in blocks if block.get("type") != "tool_result"]
    return results, [{**message, "content": others}] if others else []


def dicts(value: object) -> list[JSONObject]:
    """The objects in what should be a list of them. A host's own history may hold anything."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
