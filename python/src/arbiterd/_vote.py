"""One vote on answers that are already in."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import Verdict, committed, elected, refusal, verdict_of
from arbiterd._errors import NotCommitted, UsageError
from arbiterd._responses import SampleIds, answer_of, is_response, response_id, split_choices
from arbiterd._settings import Settings
from arbiterd._transcript import Branch
from arbiterd._values import (
    HISTORY_RULES,
    MATCHES,
    HistoryRule,
    Match,
    ballot,
    listed,
    one_of,
    plain_majority,
)

_NODE = "vote"


@dataclass(frozen=True)
class Vote:
    """The outcome of `Arbiter.vote`."""

    verdict: Verdict | None
    """None only in shadow mode, when the daemon gave no answer."""
    tally: list[tuple[Any, int]]
    """Each value with the seats behind it, greatest first. Empty if the vote is void."""
    decision: pb.Decision | None = field(repr=False)
    _winner: tuple[Any] | None = field(repr=False)
    _failure: BaseException | None = field(repr=False)

    @property
    def value(self) -> Any:
        """The committed value, or in shadow mode the plain majority. Otherwise raises `NotCommitted`."""
        if self._winner is None:
            error = refusal(self.decision) if self.decision else NotCommitted("no answer has a value")
            raise error from self._failure
        return self._winner[0]


def vote(
    settings: Settings,
    answers: Iterable[Any],
    sample_ids: Sequence[str] | None,
    extract: Callable[[Any], Any] | None,
    match: Match,
    history: HistoryRule | None,
) -> Vote:
    one_of("match", match, MATCHES)
    one_of("history", history, HISTORY_RULES)
    samples = _samples(answers)
    if sample_ids is not None and len(listed("sample_ids", sample_ids)) != len(samples):
        raise UsageError(f"sample_ids has {len(sample_ids)} ids for {len(samples)} answers")
    request = pb.ArbitrateRequest(merge_node=_NODE, policy=settings.policy, workflow=settings.workflow)
    node = request.nodes.add(id=_NODE, value_match=MATCHES[match], history_rule=HISTORY_RULES[history])
    if not any(isinstance(sample, Branch) for sample in samples):
        node.isolation = pb.ISOLATION_SEALED

    identities = SampleIds()
    values: dict[str, Any] = {}
    failure: BaseException | None = None
    for index, sample in enumerate(samples):
        branch = request.branches.add(id=str(index), node_id=_NODE)
        own_ids = _add_evidence(branch, sample)
        ids = own_ids if sample_ids is None else [*filter(None, own_ids), str(sample_ids[index] or "")]
        branch.sample_id = identities.identify(ids)
        value = _value(sample, extract)
        if isinstance(value, BaseException):
            branch.status, failure = pb.BRANCH_STATUS_FAILED, value
        else:
            values[branch.id] = value
            branch.value = "" if value is None else ballot(value, match)

    decision = settings.consult(lambda: settings.connection.arbitrate(request))
    settings.report(decision)
    ballots = {branch.id: branch.value for branch in request.branches}
    winner = plain_majority(ballots, match) if settings.shadow else None
    if decision is not None and committed(decision) and not settings.shadow:
        winner = elected(decision, ballots.items())
    return Vote(
        verdict_of(decision) if decision else None,
        [(values[entry.branch_ids[0]], entry.support) for entry in decision.count.tally] if decision else [],
        decision,
        None if winner is None else (values[winner],),
        failure,
    )


def _samples(answers: Iterable[Any]) -> list[Any]:
    if is_response(answers):
        answers = [answers]
    if isinstance(answers, str | bytes | Mapping):
        raise UsageError(f"answers must be a list of answers, not one {type(answers).__name__}")
    samples = [sample for answer in answers for sample in split_choices(answer)]
    if not samples:
        raise UsageError("answers is empty")
    return samples


def _add_evidence(branch: pb.Branch, sample: Any) -> Sequence[str]:
    """Fills in what the sample shows of its past, and returns its response ids."""
    if not isinstance(sample, Branch):
        return [response_id(sample)]
    branch.parent_state_hash = sample.parent_state_hash
    branch.history.SetInParent()
    for key, digest in sample.observations:
        branch.history.observations.add(key=key, digest=digest)
    if sample.private:
        branch.ledger.SetInParent()
    return sample.sample_ids


def _value(sample: Any, extract: Callable[[Any], Any] | None) -> Any:
    """The sample's value, or the exception that took its place."""
    value = sample.value if isinstance(sample, Branch) else answer_of(sample)
    if extract is None or isinstance(value, BaseException):
        return value
    try:
        return extract(value)
    except Exception as error:
        return error
