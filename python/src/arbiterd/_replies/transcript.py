"""Branches made from the transcripts of agents that have already run."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from arbiterd._canonical import call_key, canonical, digest
from arbiterd._checks import listed
from arbiterd._errors import UsageError
from arbiterd._replies.messages import Event, Prompt, Result, read_transcript
from arbiterd._replies.reply import Reply
from arbiterd._replies.samples import reply_with_id
from arbiterd._replies.tool_calls import ToolCall
from arbiterd._replies.values import result_digest


@dataclasses.dataclass(frozen=True)
class Branch:
    """One attempt with its evidence, for `Arbiter.vote`."""

    value: Any
    sample_ids: tuple[str, ...]
    parent_state_hash: str
    observations: tuple[tuple[str, str], ...]
    """Pairs of key and digest, in the order asked."""
    private: bool
    """Whether it is known to have touched no shared state."""
    replies: tuple[Reply, ...] = dataclasses.field(default=(), repr=False, compare=False)
    """What `from_messages` read of each reply, such as its stop reason and its tokens."""

    def samples(self) -> list[Reply]:
        """Its replies, and one for each id that the caller gave. Such an id stands in for a missing one."""
        own = {reply.id for reply in self.replies}
        named = [reply_with_id(sample_id) for sample_id in self.sample_ids if sample_id not in own]
        stand_in = named[0].id if named else ""
        return [*named, *(dataclasses.replace(reply, id=reply.id or stand_in) for reply in self.replies)]


def from_messages(
    messages: Sequence[Any],
    *,
    start: int | None = None,
    sample_ids: Collection[str] | None = None,
    read_only: Collection[str] = (),
    mask: Collection[str] = (),
) -> Branch:
    """Makes a branch from a transcript in LangChain's, OpenTelemetry's or a provider's format.

    The branch's own messages begin at `start`, by default after the user last spoke. Those before are the
    state that it was forked from. Its value is its last assistant message. If the messages hold no response
    ids, give those as `sample_ids`. If it ran a tool that `read_only` does not name, its ledger is unknown.
    `mask` names volatile fields of tool results.
    """
    read_only, mask = listed("read_only", read_only), listed("mask", mask)
    events = list(read_transcript(messages))
    if start is None:
        start = max((index + 1 for index, event in events if _begins_a_turn(event)), default=0)
    own_indexes = range(len(messages))[start:]
    own = [event for index, event in events if index in own_indexes]
    replies = [event for event in own if isinstance(event, Reply)]
    if not replies:
        raise UsageError(f"messages[{start}:] has no assistant message, so there is no answer to vote on")
    seen = _seen(own)
    # A call with no result may have run all the same, unless it is in the reply that is voted on.
    ran = [call for reply in replies[:-1] for call in reply.calls] + [call for call, _ in seen if call]
    parent = [_fingerprint(event, mask) for index, event in events if index not in own_indexes]
    return Branch(
        value=replies[-1].answer,
        sample_ids=listed(
            "sample_ids", [reply.id for reply in replies] if sample_ids is None else sample_ids
        ),
        parent_state_hash=digest(canonical(parent)),
        observations=tuple(observed(call, result, mask) for call, result in seen),
        private=all(call.name in read_only for call in ran),
        replies=tuple(replies),
    )


def observed(call: ToolCall | None, result: Any, mask: Collection[str] = ()) -> tuple[str, str]:
    """The key and digest of a tool's result or, with no call, of a message that the branch was sent."""
    return call_key(call.name, call.arguments) if call else "message", result_digest(result, mask)


def _begins_a_turn(event: Event) -> bool:
    return isinstance(event, Prompt) and event.role == "user" and not event.beside_results


def _seen(own: Iterable[Event]) -> list[tuple[ToolCall | None, Any]]:
    """What reached the branch, in the order in which it asked."""
    seen: list[tuple[ToolCall | None, Any]] = []
    waiting: dict[int, ToolCall] = {}
    for event in own:
        if isinstance(event, Prompt):
            seen.append((None, [event.role, event.content]))
        elif isinstance(event, Result):
            place = _answered(event, waiting)
            seen[place] = (waiting.pop(place), event.content)
        else:
            seen += event.remote_calls
            waiting.update(enumerate(event.calls, len(seen)))
            seen += [(call, None) for call in event.calls]
    return [pair for place, pair in enumerate(seen) if place not in waiting]


def _answered(result: Result, waiting: dict[int, ToolCall]) -> int:
    # Some models use one call id again in a later turn, and some formats have none.
    for place, call in waiting.items():
        if call.id == result.call_id and (call.id or result.name in ("", call.name)):
            return place
    raise UsageError(f"the tool message with tool_call_id {result.call_id!r} answers no call")


def _fingerprint(event: Event, mask: Collection[str]) -> object:
    if isinstance(event, Prompt):
        return [event.role, event.content]
    if isinstance(event, Result):
        return ["tool", result_digest(event.content, mask)]
    return ["assistant", event.text, event.answer, [observed(*each, mask) for each in event.remote_calls]]
