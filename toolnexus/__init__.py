"""A blocking LLM tool-calling loop in which a tool can pause for a login or an approval."""

from importlib import import_module

from .base.version import VERSION as __version__  # noqa: F401

# Each name loads on first use, so a program pays only for the parts that it touches,
# and the core works with the optional folders deleted. __init__.pyi tells type checkers.
_EXPORTS = {
    "base.adapters": "to_anthropic to_openai",
    "base.gemini": "to_gemini",
    "client.client": "Client create_client",
    "client.browser": "event_json",
    "client.conversation": "Conversation",
    "client.in_process": "create_in_process_client",
    "base.events": "AfterLLM AfterRound AfterRoundOverride AfterTool BeforeLLM BeforeLLMOverride "
    "BeforeTool BeforeToolOverride HistoryEntry Hooks MetricEvent ResultOverride StreamEvent "
    "ToolError",
    "base.spans": "Observer Span",
    "base.clock": "Clock",
    "base.content": "audio file image part text",
    "base.errors": "AlreadyAnswered ContentPartError LimitExceeded MissingExtra NetworkError "
    "ProviderError ResumeError RunBusy RunCancelled RunTimeout StoreError ToolnexusError "
    "ContextOverflowError ConversationPending UnknownRequest UsageError",
    "client.translate": "TranslateResult TranslatedToolCall",
    "tools.relay": "RelayResult is_relay_request relay_answer relay_calls_of relay_tool",
    "sources.builtins.define": "create_builtin_tools",
    "sources.http": "http_tool",
    "sources.mcp": "McpInventory McpSource forget_mcp_login list_mcp_tools load_mcp "
    "parse_mcp_config",
    "sources.native": "define_tool tool",
    "sources.skills.discovery": "SkillDef SkillInventory list_skills",
    "sources.skills.loading": "SkillSource load_skills",
    "stores.conversations": "ConversationStore InMemoryConversationStore",
    "stores.files": "FileConversationStore",
    "stores.memory": "MemoryRunStore",
    "stores.postgres": "PostgresRunStore",
    "stores.runs": "RunStore RunSummary",
    "stores.sqlite": "SQLiteRunStore",
    "stores.tokens": "FileTokenStore MemoryTokenStore",
    "base.tokens": "TokenStore",
    "base.answering": "answer_declined answer_output",
    "base.pausing": "auth_required pending pending_of",
    "tools.tiers": "ToolTierOptions ToolTierPlan",
    "tools.toolkit": "Toolkit",
    "dialects.caching": "PromptCacheOptions",
    "models.listing": "ModelInfo list_models",
    "models.repairs.repairer": "is_context_overflow",
    "base.checks": "sanitize",
    "sources.gather": "create_toolkit",
    "transport.contract": "HttpTransport",
    "transport.requests": "RequestsTransport",
    "transport.stdlib": "StdlibTransport",
    "base.types": "Answer ContentPart JSONSchema Request RunResult Tool ToolContext ToolResult "
    "ToolHints WaitFor token_totals",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES.keys() - {"RequestsTransport"})  # which needs an extra even to load


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module("." + _HOMES[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return sorted(_HOMES)
