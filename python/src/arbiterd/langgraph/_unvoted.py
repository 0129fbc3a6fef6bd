"""Keeping what only one sample wrote from later voters.

The state holds one value, so all of them would read the same sample, and one fault would sway them all.
"""

import enum
from collections import deque
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from arbiterd._errors import Ungateable
from arbiterd.langgraph._branch import Branch
from arbiterd.langgraph._context import put
from arbiterd.langgraph._updates import items_of, spelled, writes_in

ONE_NODE = (
    "LangGraph's state has no lanes, so all branches would rest on that one sample. Write the text and "
    "decide in one voted node, so that each branch reads its own."
)
_USES = (
    "getattribute repr format bool len iter getitem contains eq hash lt gt add radd mul rmul int float index"
)


class Cause(enum.Enum):
    LEFT_OUT = enum.auto()
    """The node's `key` or `unvoted` left it out of the vote."""
    AGENT = enum.auto()
    """The node votes on tool calls. Its words are trusted in its own later turns, and outside its graph."""
    SAMPLED = enum.auto()
    """A model ran in the node with no vote."""
    DRAFT = enum.auto()
    """A model ran in a given node. That node is on the path of every later vote, so the daemon judges it."""


class Unvoted(NamedTuple):
    """A part of the state that may rest on one sample."""

    key: str | None
    """The state's key. It is None for any part, and "" for what has no key, as a Send."""
    node: str
    cause: Cause

    def anywhere(self) -> "Unvoted":
        return self._replace(key=None)

    def complaint(self) -> str:
        part = f"state[{self.key!r}], which" if self.key else "a state that"
        if self.cause == Cause.SAMPLED:
            return (
                f"a voted node uses {part} may hold what a model wrote in {self.node!r}, with no vote. "
                f"{ONE_NODE} Or vote on that model's call too: with max_faults=0 and replicas=1, that takes "
                "its one sample on trust."
            )
        return (
            f"a voted node uses {part} may hold what the vote of {self.node!r} left out. {ONE_NODE} Or let "
            f"{self.node!r} return only what is voted on."
        )


_summaries: deque[tuple[BaseMessage, Unvoted]] = deque(maxlen=1000)


def remember_summaries(update: Any, part: Unvoted) -> None:
    """A summary takes the place of a thread's history, so a new request must not take it on trust."""
    _summaries.extend((each, part) for value in writes_in(update).values() for each in _summaries_in(value))


def unvoted_summaries(value: Any) -> set[Unvoted]:
    ids = {each.id for each in _summaries_in(value) if each.id}
    return {part for message, part in _summaries.copy() if message.id in ids}


def _summaries_in(value: Any) -> list[BaseMessage]:
    """LangChain's SummarizationMiddleware marks what it writes."""
    messages = (each for each in items_of(value) if isinstance(each, BaseMessage))
    return [each for each in messages if each.additional_kwargs.get("lc_source") == "summarization"]


def disputed_keys(endorsers: Collection[Branch], voted_part: Callable[[Any], object] | None) -> set[str]:
    """The keys under which the updates differ. A reply that asks for tool calls is passed over."""

    def spellings(branch: Branch) -> dict[str, str]:
        calls = branch.observed | {call.id for call in branch.pending}
        # The daemon has compared the voted part, and may have allowed for its spelling.
        voted = voted_part(branch.outcome.update) if voted_part else branch
        writes = [
            (key, value) for key, value in writes_in(branch.outcome.update).items() if value is not voted
        ]
        return {key: spelled([value], (), calls, by_identity=True).casefold() for key, value in writes}

    first, *others = map(spellings, endorsers)
    return {key for other in others for key, _ in first.items() ^ other.items()}


class Withholding:
    """Gives a branch, in place of each unvoted value, an object that stops it when it is used in any way."""

    def __init__(self, parts: Collection[Unvoted], branch: Branch) -> None:
        def trap(part: Unvoted) -> Any:
            def stop(*_: object) -> None:
                branch.trace.refuse(Ungateable(part.complaint()))

            if not part.key:
                stop()
            return type("UnvotedValue", (), {f"__{use}__": stop for use in _USES.split()})()

        self._traps = {part.key or "": trap(part) for part in parts}

    def hide(self, state: Any) -> Any:
        for key, trap in self._traps.items():
            put(state, key, trap)
        return state

    def restore(self, update: Any, state: Any) -> Any:
        """A node may hand a value on under its own key, as in `{**state, "amount": 42}`."""
        if not (self._traps and isinstance(update, dict)):
            return update
        kept = [key for key, trap in self._traps.items() if update.get(key) is trap]
        return update | {key: writes_in(state)[key] for key in kept}
