"""From what a branch returned to what it votes for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from arbiterd._canonical import call_key, canonical, digest, private_copy
from arbiterd._errors import Ungateable, UsageError
from arbiterd._machine.options import StepOptions
from arbiterd._replies.reply import answer_of
from arbiterd._replies.unvoted import wording
from arbiterd._replies.values import Match, ballot
from arbiterd._steps.trace import Trace


class Choice(NamedTuple):
    result: Any
    """What the step gives if this branch wins."""
    voted: Any
    """The part of it that is compared."""
    actions: Sequence[str] = ()
    """The keys of the calls that would follow from it. They are compared exactly, whatever the match."""
    whole: str = ""
    """A digest of the result, if a later step must not take it on this vote's word alone."""


Reader = Callable[[StepOptions, Any, Trace], Choice]


def read_step(options: StepOptions, result: Any, trace: Trace) -> Choice:
    voted = (options.key or answer_of)(result)
    for effect, action in () if trace.live else zip(trace.effects, trace.actions, strict=True):
        if call_key(effect.name, action.arguments, options.unvoted) != action.key:
            raise UsageError(f"an argument of {effect.name} changed after the call was proposed: pass a copy")
    # A mapping that is empty by itself is an answer. One that the key has emptied is not.
    emptied = options.key is not None and isinstance(voted, Mapping) and not voted and bool(result)
    if (voted is None or emptied) and not trace.effects:
        source = "its key" if options.key else "it"
        raise Ungateable(
            f"the step has nothing to vote on: {source} returned {voted!r}, and it proposed no effect. "
            "Return what the branch decided, such as False for doing nothing."
        )
    actions = [f"{action.tool}:{action.key}" for action in trace.actions]
    return Choice(private_copy(result), voted, actions, wording(result) if options.key else "")


def read_draft(options: StepOptions, result: Any, trace: Trace) -> Choice:
    _refuse_to_act("a draft", trace)
    written = answer_of(result)
    blank = written is None or (isinstance(written, str) and not written.strip())
    return Choice(private_copy(result), "" if blank else wording(written))


def read_check(options: StepOptions, result: Any, trace: Trace) -> Choice:
    _refuse_to_act("a check", trace)
    if not isinstance(result, bool):
        raise Ungateable(f"a check must return True or False, and returned a {type(result).__name__}")
    return Choice(result, result)


READERS: dict[str, Reader] = {"step": read_step, "draft": read_draft, "check": read_check}


def spell(choice: Choice, match: Match | None) -> str:
    """The ballot, as the daemon gets it."""
    value = ballot(choice.voted, match)
    if not choice.actions:
        return value
    return f'[{value or "null"},"{digest(canonical(choice.actions))}"]'


def _refuse_to_act(what: str, trace: Trace) -> None:
    if trace.effects or trace.writes or trace.targets:
        raise UsageError(
            f"{what} may not propose an effect, write to the store or report a target. Do that in a step."
        )
