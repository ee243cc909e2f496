"""Each cause of a refusal, and its repair.

A transcript is sent again on every ask, so one thing in it that a provider refuses would end the
conversation for good. The first row whose cause the refusal names, and whose edit changes the
request, is applied. So the rows go from the most particular cause to the vaguest.

A quirk of one provider is a row here. It is found from the refusal, never from a model's name.
"""

from __future__ import annotations

from typing import Callable, Literal, NamedTuple

from . import edits
from .overflow import shorten


class Repair(NamedTuple):
    """One row of the table."""

    name: str  # Shown in events and logs.
    pattern: str  # Searched for in the refusal, in lower case.
    edit: Callable[[edits.Draft], None]
    # Which later requests need it too: all for this model, those with the same tools and
    # output schema, or those whose transcript starts in the same way.
    scope: Literal["model", "tools", "transcript"]
    # A local server reports its chat template's complaint as a 500. Only a pattern that cannot
    # match a passing fault may be believed under such a status.
    any_status: bool = False


# The first six are the ones that every port knows. The others are the further wordings of
# llama.cpp, Gemini, vLLM, Groq, Bedrock, xAI, OpenAI, LM Studio, Ollama, Kimi, Qwen and TGI.
OVERFLOW = (
    "context_length_exceeded|maximum context length|prompt is too long|prompt_too_long"
    "|request_too_large|context window|exceeds? (the )?(available )?context (size|limit|length)"
    "|exceeds the maximum number of tokens|payload size exceeds"
    "|longer than the (model's context|maximum model) length|reduce the length of the messages"
    "|input (is )?too long|too many (input )?tokens|maximum (prompt|input) length"
    "|input tokens exceed|greater than the context length|prompt too long"
    "|exceeded model token limit|range of input length|max_new_tokens. must be"
)
# A content filter's refusal has no row: `loop/filters.py` deals with it. These are the wordings of
# Azure, OpenAI, OpenRouter, DeepSeek, Kimi and Qwen. The code "invalid_prompt" has other causes.
FILTERED = (
    "responsibleaipolicyviolation|content management policy|(^| )content_filter( |$)"
    "|violating our usage policy|content_policy_violation|(cyber|bio)_policy|our safety system"
    "|input was flagged|content exists risk|considered high risk|data_inspection_failed"
)
THINKING_USED_THE_LIMIT = "thinking used all of max_tokens"

_UNKNOWN = "unsupported|not (supported|permitted|allowed)|unknown|unrecognized|extra|unexpected"
_SCHEMA = "schema|function_declarations|function.parameters|property keys|regex"
_SCHEMA_MODE = (
    r"response.?format|output_config|output.format|text\.format|json_schema|structured output"
    "|response.mime.type|json mode|grammar|schema is too complex|schemas contains? too many"
)
# A complaint about one image or one format must not hide the images of every later request.
_NO_VISION = (
    r"(not|n't) support (images?(?!s|/| (format|type|size|of|larger|with))|vision|multimodal)"
    "|image(s| inputs?) (is|are) (not|only) supported"
    "|image_url is only supported|unknown variant .image_url|not a multimodal|support image input"
    "|output of tool call should be .input text|required for image input|at most 0 image"
)
_BAD_REASONING = (
    "thinking.*(signature|be modified|must contain)|signature.*thinking|redacted_thinking"
    "|invalid_encrypted_content|encrypted content.*(verified|decrypted)"
    "|without its required|item with id 'rs_"
    "|(corrupted|invalid) thought.signature|thought.signature is not valid"
)
_MEDIA = (
    r"image|mime|pdf|audio|base64|download|\bmedia|\bdocuments?\b"
    r"|file.?(data|url|type)|(variant|type|value)\W+(input_)?file\b"
)
_TOO_LONG = OVERFLOW + r"|(content|output|text)\W+string too long|^413 "

# fmt: off
TABLE = (
    Repair("raise max_tokens", THINKING_USED_THE_LIMIT + "|greater than .thinking.budget_tokens",
           edits.raise_max_tokens, "model"),
    Repair("lower max_tokens", r"max_tokens: \d+ > \d", edits.lower_max_tokens, "model"),
    Repair("rename max_tokens", "use .max_completion_tokens|max_tokens. is not supported",
           edits.rename_max_tokens, "model"),
    Repair("sign calls", "missing a .?thought.signature", edits.sign_calls, "model"),
    Repair("drop reasoning", _BAD_REASONING, edits.drop_reasoning, "transcript", any_status=True),
    Repair("add reasoning_content", "reasoning_content.*(passed back|missing)"
           "|missing .?reasoning_content", edits.add_reasoning_content, "model"),
    Repair("drop unfinished server calls", "without a corresponding .\\w+_tool_result",
           edits.drop_unfinished_server_calls, "transcript"),
    Repair("cut descriptions", "description.*(too long|at most)", edits.cut_descriptions, "model"),
    Repair("drop surplus tools", "tools.{0,20}(array too long|maximum number)|too many tools"
           "|maximum (number of )?tools|at most \\d+ (tools|function)",
           edits.drop_surplus_tools, "model"),
    Repair("shorten", _TOO_LONG, shorten, "transcript"),
    # One request is over the account's limit for a whole minute, so waiting cannot help.
    Repair("shorten", "request too large for", shorten, "transcript", any_status=True),
    Repair("replace call ids", r"tool.?(call|use).{0,12}\bids?\b|call_id",
           edits.replace_call_ids, "model"),
    Repair("join system messages", r"system (message|role)|role .{0,2}system",
           edits.join_system_messages, "model", any_status=True),
    Repair("alternate roles", "role .user. after role .tool|roles must alternate|successive user"
           "|function call turn comes immediately after",
           edits.alternate_roles, "model", any_status=True),
    Repair("replace images", _NO_VISION, edits.replace_images, "model", any_status=True),
    Repair("drop the schema mode", _SCHEMA_MODE, edits.drop_schema_mode, "tools"),
    Repair("make schemas valid", _SCHEMA, edits.make_schemas_valid, "tools"),
    Repair("simplify schemas", _SCHEMA, edits.simplify_schemas, "tools"),
    Repair("drop a parameter", _UNKNOWN + "|invalid", edits.drop_our_parameter, "model"),
    Repair("drop fields", _UNKNOWN, edits.drop_named_fields, "model"),
    Repair("replace media", _MEDIA, edits.replace_media, "transcript"),
    Repair("replace media", "failed to load image", edits.replace_media, "transcript", True),
    Repair("fill blank texts", "empty|blank|must have (either )?(content|a text)",
           edits.fill_blank_texts, "model"),
)
# fmt: on
