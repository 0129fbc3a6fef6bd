"""Telling a model's response by its shape, and finding its parts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from arbiterd._replies.content import blocks_of
from arbiterd._replies.fields import field, kind_of


class Parts(NamedTuple):
    """Where a response keeps what. `reports` are the places that may hold an id, a stop reason or a usage."""

    message: Any
    blocks: Sequence[Any]
    reports: Sequence[Any]


def is_response(value: object) -> bool:
    return is_structured(value) or parts_of(value) is not None


def is_langchain_message(value: object) -> bool:
    return hasattr(value, "additional_kwargs") and hasattr(value, "content")


def is_structured(value: object) -> bool:
    """Whether this is what LangChain's with_structured_output(include_raw=True) returns."""
    return isinstance(value, Mapping) and "parsed" in value and is_langchain_message(value.get("raw"))


def is_completion(response: Any) -> bool:
    choices = field(response, "choices")
    if not isinstance(choices, list):
        return False
    named = field(response, "object") in ("chat.completion", "text_completion")
    return named or (bool(choices) and all(map(is_choice, choices)))


def is_gemini(response: Any) -> bool:
    reported = field(response, "model_version", "modelVersion", "usage_metadata", "usageMetadata")
    candidates = field(response, "candidates")
    if not isinstance(candidates, list) or not candidates:
        return field(response, "prompt_feedback", "promptFeedback") is not None
    return reported is not None or field(candidates[0], "finish_reason", "finishReason") is not None


def is_choice(value: object) -> bool:
    return isinstance(field(value, "index"), int) and _held_message(value) is not None


def parts_of(response: Any) -> Parts | None:
    if is_langchain_message(response) or (
        kind_of(response) == "ai" and field(response, "content") is not None
    ):
        outputs = field(field(response, "additional_kwargs"), "tool_outputs") or ()
        reports = [{"usage": field(response, "usage_metadata")}, field(response, "response_metadata")]
        return Parts(response, [*blocks_of(response), *outputs], reports)
    if is_completion(response):
        choice = next(iter(field(response, "choices")), None)
        message = field(choice, "message") or {"content": field(choice, "text")}
        return Parts(message, blocks_of(message), [response, choice])
    if field(response, "object") == "response":
        items = field(response, "output") or ()
        blocks = [b for item in items for b in (blocks_of(item) if field(item, "role") else [item])]
        unfinished_items = [{"status": "incomplete"} for i in items if field(i, "status") == "incomplete"]
        return Parts(None, blocks, [response, *unfinished_items])
    if is_gemini(response):
        candidate = next(iter(field(response, "candidates") or ()), None)
        return Parts(None, blocks_of(field(candidate, "content")), [response, candidate])
    if _is_assistant(response):  # Anthropic's response is the message.
        return Parts(response, blocks_of(response), [response])
    if (message := _held_message(response)) is not None:
        return Parts(message, blocks_of(message), [response])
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


def _is_assistant(message: Any) -> bool:
    role = field(message, "role")
    return isinstance(role, str) and (
        role == "assistant" or (role == "model" and bool(field(message, "parts")))
    )
