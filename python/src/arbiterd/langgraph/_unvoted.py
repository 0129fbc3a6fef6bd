"""Keeping what a vote left out from later voters.

The state holds one value, so all of them would read the same sample, and one fault would sway them all.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from langgraph.types import Command

from arbiterd._canonical import fields_of
from arbiterd._errors import Ungateable
from arbiterd.langgraph._branch import Branch
from arbiterd.langgraph._context import put
from arbiterd.langgraph._updates import spelled

ONE_NODE = (
    "LangGraph's state has no lanes, so all branches would rest on that one sample. Write the text and "
    "decide in one voted node, so that each branch reads its own."
)
_USES = (
    "getattribute repr format bool len iter getitem contains eq hash lt gt add radd mul rmul int float index"
)


class Unvoted(NamedTuple):
    """A part of the state that may rest on what only the winner of a vote wrote."""

    key: str | None
    """The state's key. It is None for any part, and "" for what has no key, as a Command's `goto`."""
    node: str
    by_agent: bool
    """That node votes on tool calls. Its words are trusted in its own later turns, and outside its graph."""

    def anywhere(self) -> "Unvoted":
        return self._replace(key=None)

    def complaint(self) -> str:
        part = f"state[{self.key!r}], which" if self.key else "a state that"
        return (
            f"a voted node uses {part} may hold what the vote of {self.node!r} left out. {ONE_NODE} Or let "
            f"{self.node!r} return only what is voted on."
        )


def writes_in(update: Any) -> dict[str, Any]:
    """An update's values, by the state's keys."""
    if isinstance(update, Command):
        written = update.update
        if isinstance(written, list | tuple) and all(type(each) is tuple for each in written):
            written = dict(written)
        return writes_in(written) | {"": update.goto}
    if isinstance(update, list | tuple) and any(isinstance(each, Command) for each in update):
        return {key: value for each in update for key, value in writes_in(each).items()}
    return update if isinstance(update, dict) else fields_of(update) or {"": update}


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
