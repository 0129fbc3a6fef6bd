"""The answers of `vote` and `ask`, as branches for the daemon and as values for the caller."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import private_copy
from arbiterd._decision import Verdict, committed, elected, refusal, verdict_of
from arbiterd._errors import FailedSample, NotCommitted, UsageError
from arbiterd._replies.reply import Reply, check_replies
from arbiterd._replies.samples import Samples
from arbiterd._replies.values import Match, ballot, cannot_agree, plain_majority, spelled
from arbiterd._target import Target

TargetsOf = Callable[[Any], Iterable[Target]]

_PROSE = (
    "Every answer is other prose, and more would not agree either. Ask the model to end with a short answer, "
    "and pick that out with extract."
)


@dataclass(frozen=True)
class Vote:
    """The outcome of `Arbiter.vote` or `Arbiter.ask`."""

    verdict: Verdict | None
    """None only in shadow mode, when the daemon gave no answer."""
    tally: list[tuple[Any, int]]
    """Each value with the seats behind it, greatest first. Empty if the vote is void."""
    decision: pb.Decision | None = field(repr=False)
    _winner: tuple[Any] | None = field(repr=False)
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
        if self._winner is not None:
            return private_copy(self._winner[0])
        error = (
            refusal(self.decision, self._advice) if self.decision else NotCommitted("no answer has a value")
        )
        raise error from self._failure


@dataclass(frozen=True)
class Answer:
    value: Any
    """None if there is none. A failed answer may have one, which only shadow mode looks at."""
    replies: Sequence[Reply]
    """The samples behind it."""
    model_calls: int
    failure: BaseException | None = None


def answer_from(
    said: Any, replies: Sequence[Reply], model_calls: int, extract: Callable[[Any], Any] | None
) -> Answer:
    """Picks the value out of what was said, which may be an exception."""
    value, failure = (None, said) if isinstance(said, BaseException) else (said, None)
    try:
        value = private_copy(extract(value) if extract and failure is None else value)
    except Exception as error:
        value, failure = None, error
    try:
        check_replies(replies)
    except FailedSample as error:
        failure = error
    return Answer(value, replies, model_calls, failure)


class Poll:
    def __init__(self, node_id: str, match: Match | None) -> None:
        self.branches: list[pb.Branch] = []
        self._node_id, self._match = node_id, match
        self._samples = Samples()
        self._values: dict[str, Any] = {}
        self._ballots: dict[str, str] = {}
        self._failure: BaseException | None = None

    def add(self, answer: Answer, targets_of: TargetsOf | None) -> pb.Branch:
        branch = pb.Branch(id=str(len(self.branches)), node_id=self._node_id, model_calls=answer.model_calls)
        branch.tokens = sum(reply.tokens for reply in answer.replies)
        self.branches.append(branch)
        failure, voted = answer.failure, ""
        try:
            if answer.value is not None:
                voted = spelled(answer.value)
                self._values[branch.id] = answer.value
                self._ballots[branch.id] = ballot(answer.value, self._match)
            if voted and targets_of and failure is None:
                branch.targets.extend(_targets(targets_of, answer.value))
        except FailedSample as error:
            failure = failure or error
        if failure is None:
            branch.value = self._ballots.get(branch.id, "")
        else:
            branch.status, self._failure = pb.BRANCH_STATUS_FAILED, failure
        self._samples.identify(branch, answer.replies, voted)
        return branch

    def split_by_prose(self, decision: pb.Decision) -> bool:
        voters = [self._values[id_] for entry in decision.count.tally for id_ in entry.branch_ids]
        return decision.count.support == 1 and cannot_agree(voters)

    def outcome(self, decision: pb.Decision | None, shadow: bool) -> Vote:
        tally = decision.count.tally if decision else ()
        winner = None
        if shadow:
            winner = self._commonest(tally)
        elif decision and committed(decision):
            winner = elected(decision, ((branch.id, branch.value) for branch in self.branches))
        return Vote(
            verdict_of(decision) if decision else None,
            [(private_copy(self._values[entry.branch_ids[0]]), entry.support) for entry in tally],
            decision,
            None if winner is None else (self._values[winner],),
            self._failure,
            samples=len(self.branches),
            model_calls=sum(branch.model_calls for branch in self.branches),
            tokens=sum(branch.tokens for branch in self.branches),
            _advice=_PROSE if decision and self.split_by_prose(decision) else "",
        )

    def _commonest(self, tally: Iterable[pb.Tally]) -> str | None:
        """Counts every answer, replays too. The daemon's tally says which spellings are one value."""
        ballots = self._ballots
        first = {ballots[id_]: ballots[entry.branch_ids[0]] for entry in tally for id_ in entry.branch_ids}
        return plain_majority({id_: first.get(each, each) for id_, each in ballots.items()}, self._match)


def _targets(targets_of: TargetsOf, value: Any) -> list[pb.Target]:
    try:
        targets = list(targets_of(private_copy(value)))
    except UsageError:
        raise
    except Exception as error:
        raise FailedSample(f"the value's targets are unknown, because targets raised {error!r}") from error
    if strays := [type(target).__name__ for target in targets if not isinstance(target, Target)]:
        raise UsageError(f"targets gave a {strays[0]}, and must give a list of arbiterd.Target")
    return [target.message() for target in targets]
