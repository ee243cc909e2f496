from .base.adapters import to_anthropic as to_anthropic, to_openai as to_openai
from .base.answering import answer_declined as answer_declined, answer_output as answer_output
from .base.checks import sanitize as sanitize
from .base.clock import Clock as Clock
from .base.content import audio as audio, file as file, image as image, part as part, text as text
from .base.errors import (
    AlreadyAnswered as AlreadyAnswered,
    ContentPartError as ContentPartError,
    ContextOverflowError as ContextOverflowError,
    LimitExceeded as LimitExceeded,
    MissingExtra as MissingExtra,
    NetworkError as NetworkError,
    ProviderError as ProviderError,
    ResumeError as ResumeError,
    RunBusy as RunBusy,
    RunCancelled as RunCancelled,
    RunTimeout as RunTimeout,
    StoreError as StoreError,
    ToolnexusError as ToolnexusError,
    UnknownRequest as UnknownRequest,
    UsageError as UsageError,
)
from .base.events import (
    AfterLLM as AfterLLM,
    AfterRound as AfterRound,
    AfterRoundOverride as AfterRoundOverride,
    AfterTool as AfterTool,
    BeforeLLM as BeforeLLM,
    BeforeLLMOverride as BeforeLLMOverride,
    BeforeTool as BeforeTool,
    BeforeToolOverride as BeforeToolOverride,
    Hooks as Hooks,
    MetricEvent as MetricEvent,
    ResultOverride as ResultOverride,
    StreamEvent as StreamEvent,
)
from .base.gemini import to_gemini as to_gemini
from .base.pausing import (
    auth_required as auth_required,
    pending as pending,
    pending_of as pending_of,
)
from .base.spans import Observer as Observer, Span as Span
from .base.types import (
    Answer as Answer,
    ContentPart as ContentPart,
    JSONSchema as JSONSchema,
    Request as Request,
    RunResult as RunResult,
    Tool as Tool,
    ToolContext as ToolContext,
    ToolResult as ToolResult,
    WaitFor as WaitFor,
    token_totals as token_totals,
)
from .base.version import VERSION
from .client.browser import event_json as event_json
from .client.client import Client as Client, create_client as create_client
from .client.conversation import Conversation as Conversation
from .client.in_process import create_in_process_client as create_in_process_client
from .client.translate import (
    TranslatedToolCall as TranslatedToolCall,
    TranslateResult as TranslateResult,
)
from .dialects.caching import PromptCacheOptions as PromptCacheOptions
from .models.listing import ModelInfo as ModelInfo, list_models as list_models
from .models.repairs.repairer import is_context_overflow as is_context_overflow
from .sources.builtins.define import create_builtin_tools as create_builtin_tools
from .sources.gather import create_toolkit as create_toolkit
from .sources.http import http_tool as http_tool
from .sources.mcp import (
    McpInventory as McpInventory,
    McpSource as McpSource,
    forget_mcp_login as forget_mcp_login,
    list_mcp_tools as list_mcp_tools,
    load_mcp as load_mcp,
    parse_mcp_config as parse_mcp_config,
)
from .sources.native import define_tool as define_tool, tool as tool
from .sources.skills.discovery import (
    SkillDef as SkillDef,
    SkillInventory as SkillInventory,
    list_skills as list_skills,
)
from .sources.skills.loading import SkillSource as SkillSource, load_skills as load_skills
from .stores.conversations import (
    ConversationStore as ConversationStore,
    InMemoryConversationStore as InMemoryConversationStore,
)
from .stores.files import FileConversationStore as FileConversationStore
from .stores.memory import MemoryRunStore as MemoryRunStore
from .stores.postgres import PostgresRunStore as PostgresRunStore
from .stores.runs import RunStore as RunStore, RunSummary as RunSummary
from .stores.sqlite import SQLiteRunStore as SQLiteRunStore
from .tools.relay import (
    RelayResult as RelayResult,
    is_relay_request as is_relay_request,
    relay_answer as relay_answer,
    relay_calls_of as relay_calls_of,
    relay_tool as relay_tool,
)
from .tools.toolkit import Toolkit as Toolkit
from .transport.contract import HttpTransport as HttpTransport
from .transport.requests import RequestsTransport as RequestsTransport
from .transport.stdlib import StdlibTransport as StdlibTransport

__version__ = VERSION
from .base.errors import ConversationPending as ConversationPending
from .base.events import HistoryEntry as HistoryEntry, ToolError as ToolError
from .base.tokens import TokenStore as TokenStore
from .base.types import ToolHints as ToolHints
from .stores.tokens import FileTokenStore as FileTokenStore, MemoryTokenStore as MemoryTokenStore
from .tools.tiers import ToolTierOptions as ToolTierOptions, ToolTierPlan as ToolTierPlan
