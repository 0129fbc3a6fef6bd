"""Branches made from the transcripts of agents that have already run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from arbiterd._canonical import call_key, canonical, digest
from arbiterd._errors import UsageError
from arbiterd._responses import (
    ToolCall,
    answer_of,
    content_of,
    field,
    is_response,
    tool_calls,
    transcript_id,
    whole_content,
)
from arbiterd._values import listed, result_digest

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "developer": "system"}


@dataclass(frozen=True)
class Branch:
    """One attempt with its evidence, for `Arbiter.vote`."""

    value: Any
    sample_ids: tuple[str, ...]
    parent_state_hash: str
    observations: tuple[tuple[str, str], ...]
    """Pairs of key and digest, in the order asked."""
    private: bool
    """Whether it is known to have touched no shared state."""


def from_messages(
    messages: Sequence[Any],
    *,
    start: int | None = None,
    sample_ids: Collection[str] | None = None,
    read_only: Collection[str] = (),
    mask: Collection[str] = (),
) -> Branch:
    """Makes a branch from an OpenAI-style or LangChain transcript.

    The branch's own messages begin at `start`, by default after the last user message. Those before are
    the state that it was forked from. Its value is its last assistant message. OpenAI-style messages hold
    no response ids, so give them as `sample_ids`. If it ran a tool that `read_only` does not name, its
    ledger is unknown. `mask` names volatile fields of tool results.
    """
    read_only, mask = listed("read_only", read_only), listed("mask", mask)
    roles = [_role(message, index) for index, message in enumerate(messages)]
    if start is None:
        start = max((index + 1 for index, role in enumerate(roles) if role == "user"), default=0)
    own = list(zip(roles, messages, strict=True))[start:]
    replies = [message for role, message in own if role == "assistant"]
    if not replies:
        raise UsageError(f"messages[{start}:] has no assistant message, so there is no answer to vote on")
    answered = _answered_calls(own)
    if sample_ids is None:
        sample_ids = [transcript_id(reply) for reply in replies]
    parent = [_fingerprint(role, message) for role, message in zip(roles[:start], messages, strict=False)]
    return Branch(
        value=answer_of(replies[-1]),
        sample_ids=listed("sample_ids", sample_ids),
        parent_state_hash=digest(canonical(parent)),
        observations=tuple(
            (call_key(call.name, call.arguments), result_digest(result, mask)) for call, result in answered
        ),
        private=all(call.name in read_only for call, _ in answered),
    )


def _role(message: Any, index: int) -> str:
    role: Any = field(message, "role") or field(message, "type") or (is_response(message) and "assistant")
    role = _ROLES.get(role, role)
    if role not in ("system", "user", "assistant", "tool"):
        raise UsageError(f"messages[{index}] is not a system, user, assistant or tool message")
    return str(role)


def _answered_calls(own: Sequence[tuple[str, Any]]) -> list[tuple[ToolCall, Any]]:
    asked: list[ToolCall] = []
    results: dict[int, Any] = {}
    for role, message in own:
        if role == "assistant":
            asked += tool_calls(message)
        elif role == "tool":
            # Some models use one call id again in a later turn.
            call_id = field(message, "tool_call_id")
            open_calls = [i for i, call in enumerate(asked) if call.id == call_id and i not in results]
            if not open_calls:
                raise UsageError(f"the tool message with tool_call_id {call_id!r} answers no call")
            results[open_calls[0]] = whole_content(message)
    return [(asked[index], results[index]) for index in sorted(results)]


def _fingerprint(role: str, message: Any) -> object:
    if role != "assistant":
        return [role, whole_content(message)]
    return [role, content_of(message), [[call.name, call.arguments] for call in tool_calls(message)]]
