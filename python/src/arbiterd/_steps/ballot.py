"""From what a branch returned to what it votes for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from arbiterd._canonical import canonical, digest, private_copy
from arbiterd._errors import Ungateable
from arbiterd._replies.reply import answer_of
from arbiterd._replies.shapes import is_response
from arbiterd._replies.values import Match, ballot, spelled
from arbiterd._steps.options import StepOptions
from arbiterd._steps.trace import Trace


class Choice(NamedTuple):
    result: Any
    """What the step gives if this branch wins."""
    voted: Any
    """The part of it that is compared."""
    actions: Sequence[str] = ()
    """The keys of the calls that would follow from it. They are compared exactly, whatever the match."""
    final_answer: str = ""
    """Text that leads to no call. Like a voted text, it may be equal in fresh samples."""


Reader = Callable[[Any, Trace], Choice]


def read_step(options: StepOptions, result: Any, trace: Trace) -> Choice:
    """The `Reader` of a plain step."""
    voted = (options.key or answer_of)(result)
    if not trace.live:
        for effect in trace.effects:
            effect.check_unchanged()
    # A mapping that is empty by itself is an answer. One that the key has emptied is not.
    emptied = options.key is not None and isinstance(voted, Mapping) and not voted and bool(result)
    if (voted is None or emptied) and not trace.effects:
        source = "its key" if options.key else "it"
        raise Ungateable(
            f"the step has nothing to vote on: {source} returned {voted!r}, and it proposed no effect. "
            "Return what the branch decided, such as False for doing nothing."
        )
    return Choice(private_copy(result), voted, [effect.key for effect in trace.effects])


def spell(choice: Choice, match: Match | None) -> str:
    """The ballot, as the daemon gets it."""
    value = ballot(choice.voted, match)
    if not choice.actions:
        return value
    return f'[{value or "null"},"{digest(canonical(choice.actions))}"]'


def voted_text(choice: Choice) -> str:
    """All that is voted on, spelled out. What else a reply says may give away a replay."""
    return " ".join(filter(None, [spelled(choice.voted), spelled(choice.final_answer), *choice.actions]))


def sample_result(result: Any, trace: Trace) -> None:
    """A step may return its model's response, and not note it."""
    if is_response(result) and not trace.replies:
        trace.sample(result)
