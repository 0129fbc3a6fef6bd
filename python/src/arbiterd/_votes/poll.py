"""The step behind `vote` and `ask`, whose branches are single answers, and its result."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import private_copy
from arbiterd._decision import Verdict, committed, refusal, verdict_of
from arbiterd._errors import FailedSample, NotCommitted, Refused, Unreachable, UsageError
from arbiterd._machine.branch import Attempt
from arbiterd._machine.commands import Program
from arbiterd._machine.options import StepOptions
from arbiterd._machine.voted import Voted
from arbiterd._replies.reply import Reply, check_replies
from arbiterd._replies.values import Match, ballot, folded, spelled
from arbiterd._steps.ballot import Choice
from arbiterd._steps.trace import Trace
from arbiterd._target import Target
from arbiterd._transport.connection import log

TargetsOf = Callable[[Any], Iterable[Target]]


class PollKeywords(TypedDict, total=False):
    """What both `vote` and `ask` take. docs/python.md describes each."""

    extract: Callable[[Any], Any] | None
    lead: int | None
    match: Match | None
    run_id: str


class Answer(NamedTuple):
    reply: Any
    """What the model said."""
    value: Any
    """What was picked out of that."""


@dataclass(frozen=True)
class Vote:
    """The outcome of `Arbiter.vote` or `Arbiter.ask`."""

    verdict: Verdict | None
    """None only in shadow mode, when the daemon gave no answer."""
    tally: list[tuple[Any, int]]
    """Each value with the seats behind it, greatest first. Empty if the vote is void."""
    decision: pb.Decision | None = field(repr=False)
    _winner: Answer | None = field(repr=False)
    _failure: BaseException | None = field(repr=False)
    samples: int = 0
    """The answers that were given or drawn, failed ones included."""
    model_calls: int = 0
    """The calls behind those answers, as far as they show."""
    tokens: int = 0
    """The tokens that those calls say they used."""
    _advice: str = field(default="", repr=False)

    @property
    def value(self) -> Any:
        """A copy of the committed value, or in shadow mode of the commonest. Else raises `NotCommitted`."""
        return private_copy(self._won().value)

    @property
    def reply(self) -> Any:
        """What `extract` was given for that value: the whole text of one winning reply, or its tool calls."""
        return private_copy(self._won().reply)

    def _won(self) -> Answer:
        if self._winner is not None:
            return self._winner
        error = (
            refusal(self.decision, self._advice) if self.decision else NotCommitted("no answer has a value")
        )
        raise error from self._failure


def answer(
    trace: Trace,
    said: Any,
    replies: Sequence[Reply],
    extract: Callable[[Any], Any] | None,
    targets_of: TargetsOf | None,
) -> Answer:
    """The body of a branch. What was said may be an exception."""
    trace.charge(0, sum(reply.tokens for reply in replies))
    trace.add_replies(list(replies))
    try:
        if isinstance(said, BaseException):
            raise said
        found = Answer(private_copy(said), private_copy(extract(said) if extract else said))
    except Exception:
        check_replies(replies)  # A reply that was cut off is the better explanation.
        raise
    if targets_of and found.value is not None and spelled(found.value):
        with trace.open():
            trace.targets += _targets(targets_of, found.value)
    return found


def read_answer(options: StepOptions, found: Answer, trace: Trace) -> Choice:
    return Choice(found, "" if found.value is None else found.value)


class Poll(Voted):
    prose_advice = (
        "Every answer is other prose, and more would not agree either. Ask the model to end with a short "
        "answer, and pick that out with extract."
    )

    def take(self, work: Program[object]) -> Program[Vote]:
        """A vote that is not committed is a result too, so that its tally can be read."""
        try:
            yield from self.at_work(work)
        except NotCommitted:
            pass
        except (Unreachable, Refused) as error:
            if not self.machine.shadow:
                raise
            log.warning("shadow mode goes on without a decision: %s", error)
        decision, attempts = self.decision, self.attempts
        tally = decision.count.tally if decision else ()
        winner = self._commonest(tally) if self.machine.shadow else None
        if decision and committed(decision) and not self.machine.shadow:
            winner = self.elected(decision).id
        return Vote(
            verdict_of(decision) if decision else None,
            [(private_copy(attempts[e.branch_ids[0]].outcome.result.value), e.support) for e in tally],
            decision,
            None if winner is None else attempts[winner].outcome.result,
            next(reversed(self.failures()), None),
            samples=len(attempts),
            model_calls=self.account.model_calls,
            tokens=self.account.tokens,
            _advice=self.explain(decision) if decision else "",
        )

    def _branch_id(self, number: int) -> str:
        return str(number)

    def _worth_asking(self) -> bool:
        """Every sample is paid for already, and belongs in the tally."""
        return not self.pending()

    def _commonest(self, tally: Iterable[pb.Tally]) -> str | None:
        """Counts every answer, even replays and failed ones. The tally says which spellings are one value."""
        ballots = {id_: self._ballot_of(each) for id_, each in self.attempts.items()}
        first = {ballots[id_]: ballots[entry.branch_ids[0]] for entry in tally for id_ in entry.branch_ids}
        values = {id_: first.get(each, each) for id_, each in ballots.items() if each}
        counts = Counter(values.values())
        return max(values, key=lambda id_: counts[values[id_]], default=None)

    def _ballot_of(self, attempt: Attempt) -> str:
        found: Answer | None = attempt.outcome.result
        with contextlib.suppress(FailedSample):
            if found is not None and found.value is not None:
                return folded(ballot(found.value, self.options.match), self.options.match)
        return ""


def _targets(targets_of: TargetsOf, value: Any) -> list[Target]:
    try:
        targets = list(targets_of(private_copy(value)))
    except UsageError:
        raise
    except Exception as error:
        raise FailedSample(f"the value's targets are unknown, because targets raised {error!r}") from error
    if strays := [type(target).__name__ for target in targets if not isinstance(target, Target)]:
        raise UsageError(f"targets gave a {strays[0]}, and must give a list of arbiterd.Target")
    return targets
