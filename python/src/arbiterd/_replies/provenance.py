"""What a response says of where it came from: its id, its tokens, and whether a cache gave it."""

import re
from typing import Any

from arbiterd._replies.fields import field

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SHORT_ID = re.compile(r"(chat)?cmpl-\d{1,4}")
_RANDOM_CALL_ID = re.compile(r"(call|toolu)_[A-Za-z0-9]{24,}")
_HIT = re.compile(r"(semantic )?hit\b", re.IGNORECASE)
_TOTAL_TOKENS = ("total_tokens", "totalTokens", "total_token_count", "totalTokenCount")
_PART_TOKENS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "prompt_tokens",
    "completion_tokens",
    "prompt_eval_count",
    "eval_count",
)


def own_id(report: Any) -> str:
    from_bedrock = field(field(report, "ResponseMetadata"), "RequestId")
    found = field(report, "id", "response_id", "responseId") or from_bedrock
    # The OpenAI Agents SDK gives this id to everything that came through Chat Completions.
    return "" if found in (None, "__fake_id__") else str(found)


def langchain_id(message: Any, through_graph: bool) -> str:
    """The provider's id, which shows any replay, or else LangChain's, which shows those of its own cache."""
    metadata = field(message, "response_metadata") or {}
    provided, local = own_id(metadata), own_id(message)
    # LangChain, after "lc_", and LangGraph give a random UUID to any message that has no id, replayed or not.
    random = (through_graph or local.startswith("lc_")) and _UUID.fullmatch(local.removeprefix("lc_"))
    if random and local not in metadata.values():
        local = ""
    if provided:
        return local if is_short_id(provided) and local else provided
    # LangChain drops the provider's id from a stream, but a replay repeats the ids of its tool calls too.
    call_ids = (str(field(call, "id")) for call in field(message, "tool_calls") or ())
    if local.startswith("lc_") and (call_id := next(filter(_RANDOM_CALL_ID.fullmatch, call_ids), "")):
        return call_id
    # With several choices, LangChain keeps the response's id out of each. A replay would pass for fresh.
    one_of_several = "logprobs" in metadata and not {"model_provider", "model_name"} & metadata.keys()
    return "" if one_of_several and local.startswith("lc_") else local


def is_short_id(reply_id: str) -> bool:
    """Whether fresh samples may share this id by chance, as Ollama's do."""
    return bool(_SHORT_ID.fullmatch(reply_id))


def tokens_in(report: Any) -> int | None:
    usage = field(report, "usage", "token_usage", "usage_metadata", "usageMetadata") or report
    counts = [field(usage, *_TOTAL_TOKENS), *(field(usage, name) for name in _PART_TOKENS)]
    total, *parts = (count if isinstance(count, int) and count >= 0 else None for count in counts)
    known = [count for count in parts if count is not None]
    return total or (sum(known) if known else total)


def marks_a_hit(report: Any) -> bool:
    headers = field(report, "headers") or {}
    return (
        own_id(report).startswith("chatcmpl-cache-")
        or field(field(report, "usage"), "total_cost") == 0  # LangChain's own cache
        or field(field(report, "_hidden_params"), "cache_hit") is True  # LiteLLM's
        or any("cache" in name.lower() and _HIT.match(str(value)) for name, value in headers.items())
    )
