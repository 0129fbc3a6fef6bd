"""Telling a model's response by its shape, and finding its parts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from arbiterd._replies.content import blocks_of
from arbiterd._replies.fields import field, kind_of, unreadable
from arbiterd._replies.provenance import tokens_in
from arbiterd._replies.stop_reasons import STOP_REASONS

# Other frameworks keep a message's text or calls under these names.
_UNREAD_MEMBERS = (
    "blocks",
    "items",
    "contents",
    "outputs",
    "images",
    "toolCalls",
    "toolInvocations",
    "functionCall",
)


class Parts(NamedTuple):
    """Where a response keeps what. `reports` are the places that may hold an id, a stop reason or a usage."""

    message: Any
    blocks: Sequence[Any]
    reports: Sequence[Any]


def is_response(value: object) -> bool:
    """Whether a model gave this, in a format that is read here or not."""
    if isinstance(value, str | int | float | list | None):
        return False
    if is_langchain_message(value):
        return kind_of(value) in ("ai", "AIMessageChunk") or _is_assistant(value)
    if _is_assistant(value):  # A person's job may be "assistant" too.
        return field(value, "content", "parts", "text", "tool_calls", *_UNREAD_MEMBERS) is not None
    return is_structured(value) or is_unread_response(value) or bool(parts_of(value))


def is_unread_response(value: object) -> bool:
    """Whether this looks like a model's response, or an agent's run, in a format that is not read."""
    choices = field(value, "choices")
    is_chunk = isinstance(choices, list) and any(field(choice, "delta") is not None for choice in choices)
    ended = field(value, *STOP_REASONS) is not None or tokens_in(value) is not None
    named = (
        field(value, "model", "model_name", "response_id", "generation_id", "parts", "outputs") is not None
    )
    is_run = field(value, "raw_responses", "all_messages") is not None and not isinstance(value, Mapping)
    return ((ended and named) or is_chunk or is_run) and parts_of(value) is None


def is_langchain_message(value: object) -> bool:
    return all(hasattr(value, name) for name in ("content", "additional_kwargs", "response_metadata"))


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
        return Parts(message, [*blocks_of(message), *(field(message, "images") or ())], [response, choice])
    if field(response, "object") == "response":
        return _parts_of_items(field(response, "output") or (), response)
    if _is_interaction(response):
        steps = field(response, "steps", "outputs") or []
        # An interaction that is fetched again begins with what it was sent.
        sent = (n + 1 for n, step in enumerate(steps) if kind_of(step) in ("user_input", "function_result"))
        status = field(response, "status")
        ending = {"finish_reason": "tool_calls" if status == "requires_action" else status}
        return _parts_of_items(steps[max(sent, default=0) :], response, ending)
    if is_gemini(response):
        candidate = next(iter(field(response, "candidates") or ()), None)
        return Parts(None, blocks_of(field(candidate, "content")), [response, candidate])
    # Anthropic's response is the message.
    if (message := response if _is_assistant(response) else _held_message(response)) is None:
        return None
    for name in _UNREAD_MEMBERS:
        if isinstance(held := field(message, name), list | dict) and held:
            raise unreadable(f"an assistant's message has {name!r} in a format that is not read")
    if not holds_a_reply(message):
        raise unreadable("an assistant's message has its content in a format that is not read")
    return Parts(message, blocks_of(message), [response])


def holds_a_reply(message: Any) -> bool:
    """Whether a message has one of the members that are read, or says that it is empty."""
    if field(message, "content", "parts", "tool_calls", "function_call", "refusal", "audio") is not None:
        return True
    is_empty = "content" in message if isinstance(message, Mapping) else hasattr(message, "content")
    return is_empty and not field(message, "text")


def _parts_of_items(items: Sequence[Any], *reports: Any) -> Parts:
    blocks, flaws = [], []
    for item in items:
        is_message = field(item, "role") or kind_of(item) in ("message", "model_output")
        blocks += blocks_of(item) if is_message else [item]
        if field(item, "status") == "incomplete" or (is_message and field(item, "error")):
            flaws.append({"status": field(item, "status"), "error": field(item, "error")})
    return Parts(None, blocks, [*reports, *flaws])


def _is_interaction(response: Any) -> bool:
    """Whether this is Gemini's Interaction. A caller's own plan may have steps and a status too."""
    steps = field(response, "steps", "outputs")
    kinds = set(map(kind_of, steps)) if isinstance(steps, list) else set()
    is_named = field(response, "object") == "interaction" or field(response, "role") == "model"
    is_from_sdk = type(response).__module__.startswith("google.genai.")
    return field(response, "status") is not None and (
        is_named or is_from_sdk or not kinds.isdisjoint(("model_output", "function_call", "thought"))
    )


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
        role == "assistant" or (role == "model" and bool(field(message, "parts", "content")))
    )
