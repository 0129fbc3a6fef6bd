"""One reading of a model's response, whichever provider or framework it came from."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from arbiterd._content import blocks_of, reasoning_in, said, text_in
from arbiterd._errors import FailedSample
from arbiterd._fields import field, kind_of
from arbiterd._stop_reasons import paused, unfinished
from arbiterd._tool_calls import ToolCall, remote_calls, requested_calls

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SHORT_ID = re.compile(r"(chat)?cmpl-\d{1,4}")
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reply:
    id: str = ""
    """The id that came with it, or "" if none did."""
    failure: str = ""
    """Why it is no answer, or "" if it is one."""
    paused: bool = False
    """It is no answer only because a later reply goes on with it."""
    choice: int | None = None
    """Its place among the choices of one response, if it is one of several."""
    answer: Any = ""
    """Its tool calls without their ids, or else its text."""
    calls: Sequence[ToolCall] = ()
    remote_calls: Sequence[tuple[ToolCall, Any]] = ()
    text: str = ""
    reasoning: str = ""
    cached: bool = False
    tokens: int = 0
    """Zero if they are unknown."""
    source: Any = dataclasses.field(default=None, repr=False, compare=False)

    def check(self) -> None:
        if self.failure:
            raise FailedSample(f"the model's reply is no answer, because {self.failure}")


def check_replies(replies: Sequence[Reply]) -> None:
    """Raises `FailedSample` if one of a branch's replies costs it its vote."""
    for reply in replies:
        if not reply.paused or reply is replies[-1]:
            reply.check()


class _Parts(NamedTuple):
    """Where a response keeps what. `reports` are the places that may hold an id, a stop reason or a usage."""

    message: Any
    blocks: Sequence[Any]
    reports: Sequence[Any]


def read_reply(response: Any, *, through_graph: bool = False) -> Reply | None:
    """Reads a response, a choice or a message. Anything else gives None.

    `through_graph` says that LangGraph may have made up the message's id.
    """
    if _is_structured(response):
        return _read_structured(response)
    if (parts := _parts_of(response)) is None:
        return None
    message, blocks, reports = parts
    extra = field(message, "additional_kwargs")
    calls = requested_calls(message, blocks)
    reply_id = _langchain_id(message, through_graph) if extra is not None else _first(reports, _own_id)
    tokens = next((count for count in map(_tokens, reports) if count is not None), None)
    reasoning = field(extra or message, "reasoning_content", "reasoning", "thinking")
    return Reply(
        id=reply_id,
        failure=_first(reports, unfinished) or _flaw(message, blocks, calls),
        paused=any(map(paused, reports)),
        choice=field(response, "index") if _is_choice(response) else None,
        answer=[{"name": call.name, "args": call.arguments} for call in calls] or said(blocks),
        calls=calls,
        remote_calls=remote_calls(blocks),
        text=text_in(blocks),
        reasoning=reasoning_in(blocks) or (reasoning if isinstance(reasoning, str) else ""),
        cached=tokens == 0 or any(map(_marks_a_hit, reports)),
        tokens=tokens or 0,
        source=response,
    )


def read_replies(response: Any) -> list[Reply]:
    """A reply for each choice of a completion or of LangChain's LLMResult. They are separate samples."""
    if (generations := _generations(response)) is not None:
        choices = [field(each, "message") or _as_message(each) for each in generations]
        shared = _own_id(field(response, "llm_output"))
    elif _is_completion(response) and len(field(response, "choices")) > 1:
        envelope = {name: field(response, name) for name in ("object", "usage", "_hidden_params")}
        choices = [{**envelope, "choices": [choice]} for choice in field(response, "choices")]
        shared = _own_id(response)
    elif _is_gemini(response) and len(field(response, "candidates") or ()) > 1:
        usage = field(response, "usage_metadata", "usageMetadata") or {}
        choices = [{"usage_metadata": usage, "candidates": [each]} for each in field(response, "candidates")]
        shared = _own_id(response)
    else:
        choices, shared = [response], ""
    replies = [reply for reply in map(read_reply, choices) if reply]
    if len(replies) < 2:
        return replies
    return [
        dataclasses.replace(
            reply,
            id=(shared if is_short_id(shared) else f"{shared}/{index}") if shared else reply.id,
            choice=index,
            cached=reply.cached or _marks_a_hit({"id": shared}),
            tokens=0 if index else reply.tokens,  # The usage covers all the choices.
        )
        for index, reply in enumerate(replies)
    ]


def is_response(value: object) -> bool:
    return _is_structured(value) or _parts_of(value) is not None


def is_langchain_message(value: object) -> bool:
    return hasattr(value, "additional_kwargs") and hasattr(value, "content")


def is_short_id(reply_id: str) -> bool:
    """Whether fresh samples may share this id by chance, as Ollama's do."""
    return bool(_SHORT_ID.fullmatch(reply_id))


def _parts_of(response: Any) -> _Parts | None:
    if is_langchain_message(response) or (
        kind_of(response) == "ai" and field(response, "content") is not None
    ):
        outputs = field(field(response, "additional_kwargs"), "tool_outputs") or ()
        reports = [{"usage": field(response, "usage_metadata")}, field(response, "response_metadata")]
        return _Parts(response, [*blocks_of(response), *outputs], reports)
    if _is_completion(response):
        choice = next(iter(field(response, "choices")), None)
        message = field(choice, "message") or {"content": field(choice, "text")}
        return _Parts(message, blocks_of(message), [response, choice])
    if field(response, "object") == "response":
        items = field(response, "output") or ()
        blocks = [b for item in items for b in (blocks_of(item) if field(item, "role") else [item])]
        unfinished_items = [{"status": "incomplete"} for i in items if field(i, "status") == "incomplete"]
        return _Parts(None, blocks, [response, *unfinished_items])
    if _is_gemini(response):
        candidate = next(iter(field(response, "candidates") or ()), None)
        return _Parts(None, blocks_of(field(candidate, "content")), [response, candidate])
    if _is_assistant(response):  # Anthropic's response is the message.
        return _Parts(response, blocks_of(response), [response])
    if (message := _held_message(response)) is not None:
        return _Parts(message, blocks_of(message), [response])
    return None


def _held_message(response: Any) -> Any:
    """The message of a choice, of Gemini's candidate, or of Ollama's, Cohere's or Bedrock's response."""
    # A caller's own data may hold a message too, and its other fields are then part of the value.
    if field(response, "finish_reason", "finishReason", "stopReason", "done") is None:
        return None
    held = (
        field(response, "message"),
        field(field(response, "output"), "message"),
        field(response, "content"),
    )
    return next(filter(_is_assistant, held), None)


def _is_choice(value: object) -> bool:
    return isinstance(field(value, "index"), int) and _held_message(value) is not None


def _is_assistant(message: Any) -> bool:
    role = field(message, "role")
    return isinstance(role, str) and (
        role == "assistant" or (role == "model" and bool(field(message, "parts")))
    )


def _is_completion(response: Any) -> bool:
    choices = field(response, "choices")
    if not isinstance(choices, list):
        return False
    named = field(response, "object") in ("chat.completion", "text_completion")
    return named or (bool(choices) and all(map(_is_choice, choices)))


def _is_gemini(response: Any) -> bool:
    reported = field(response, "model_version", "modelVersion", "usage_metadata", "usageMetadata")
    candidates = field(response, "candidates")
    if not isinstance(candidates, list) or not candidates:
        return field(response, "prompt_feedback", "promptFeedback") is not None
    return reported is not None or field(candidates[0], "finish_reason", "finishReason") is not None


def _is_structured(value: object) -> bool:
    """Whether this is what LangChain's with_structured_output(include_raw=True) returns."""
    return isinstance(value, Mapping) and "parsed" in value and is_langchain_message(value.get("raw"))


def _read_structured(response: Mapping[str, Any]) -> Reply:
    raw = read_reply(response["raw"]) or Reply()
    unparsed = "it does not fit the schema" if response["parsed"] is None else ""
    return dataclasses.replace(raw, answer=response["parsed"], failure=raw.failure or unparsed)


def _generations(result: Any) -> list[Any] | None:
    if not (hasattr(result, "generations") and hasattr(result, "llm_output")):
        return None
    return [each for prompt in result.generations for each in prompt]


def _as_message(generation: Any) -> dict[str, Any]:
    return {**(generation.generation_info or {}), "role": "assistant", "content": generation.text}


def _first(reports: Sequence[Any], read: Any) -> str:
    return next(filter(None, map(read, reports)), "")


def _own_id(report: Any) -> str:
    from_bedrock = field(field(report, "ResponseMetadata"), "RequestId")
    found = field(report, "id", "response_id", "responseId") or from_bedrock
    # The OpenAI Agents SDK gives this id to everything that came through Chat Completions.
    return "" if found in (None, "__fake_id__") else str(found)


def _langchain_id(message: Any, through_graph: bool) -> str:
    """The provider's id, which shows any replay, or else LangChain's, which shows those of its own cache."""
    metadata = field(message, "response_metadata") or {}
    provided, local = _own_id(metadata), _own_id(message)
    # LangChain, after "lc_", and LangGraph give a random UUID to any message that has no id, replayed or not.
    random = (through_graph or local.startswith("lc_")) and _UUID.fullmatch(local.removeprefix("lc_"))
    if random and local not in metadata.values():
        local = ""
    if provided:
        return local if is_short_id(provided) and local else provided
    # With several choices, LangChain keeps the response's id out of each. A replay would pass for fresh.
    one_of_several = "logprobs" in metadata and not {"model_provider", "model_name"} & metadata.keys()
    return "" if one_of_several and local.startswith("lc_") else local


def _flaw(message: Any, blocks: Sequence[Any], calls: Sequence[ToolCall]) -> str:
    refusal = field(message, "refusal") or field(field(message, "additional_kwargs"), "refusal")
    if refusal or any(kind_of(field(block, "value") or block) == "refusal" for block in blocks):
        return "the model refused"
    malformed = [call.name for call in calls if call.malformed]
    return f"the arguments of its call to {malformed[0]!r} are not valid JSON" if malformed else ""


def _tokens(report: Any) -> int | None:
    usage = field(report, "usage", "token_usage", "usage_metadata", "usageMetadata") or report
    counts = [field(usage, *_TOTAL_TOKENS), *(field(usage, name) for name in _PART_TOKENS)]
    total, *parts = (count if isinstance(count, int) and count >= 0 else None for count in counts)
    known = [count for count in parts if count is not None]
    return total or (sum(known) if known else total)


def _marks_a_hit(report: Any) -> bool:
    headers = field(report, "headers") or {}
    return (
        _own_id(report).startswith("chatcmpl-cache-")
        or field(field(report, "usage"), "total_cost") == 0  # LangChain's own cache
        or field(field(report, "_hidden_params"), "cache_hit") is True  # LiteLLM's
        or any("cache" in name.lower() and _HIT.match(str(value)) for name, value in headers.items())
    )
