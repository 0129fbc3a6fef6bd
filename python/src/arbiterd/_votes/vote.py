"""One vote on answers that are already in."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from arbiterd import arbiter_pb2 as pb
from arbiterd._checks import checked_run_id, listed, one_of, quorum_with
from arbiterd._errors import UsageError
from arbiterd._replies.reply import Reply, read_replies
from arbiterd._replies.samples import reply_with_id
from arbiterd._replies.shapes import is_response
from arbiterd._replies.transcript import Branch, observed
from arbiterd._replies.values import HISTORY_RULES, MATCHES, HistoryRule, Match, is_data
from arbiterd._target import Target
from arbiterd._transport.settings import Settings
from arbiterd._votes.poll import Poll, TargetsOf, Vote, answer_from

_NODE = "vote"


class _Given(NamedTuple):
    said: Any
    replies: Sequence[Reply]
    model_calls: int
    past: pb.Branch
    """What it shows of its parent, history and ledger."""


def vote(
    settings: Settings,
    answers: Iterable[Any],
    sample_ids: Sequence[str] | None,
    extract: Callable[[Any], Any] | None,
    match: Match | None,
    history: HistoryRule | None,
    lead: int | None,
    targets: TargetsOf | Sequence[Iterable[Target]] | None,
    run_id: str,
) -> Vote:
    one_of("match", match, MATCHES)
    one_of("history", history, HISTORY_RULES)
    samples = _samples(answers)
    given = _identified([_read(sample) for sample in samples], sample_ids)
    read = [answer_from(each.said, each.replies, each.model_calls, extract) for each in given]
    if match is None and all(is_data(answer.value) for answer in read):
        match = "exact"
    poll = Poll(_NODE, match)
    for each, answer, targets_of in zip(given, read, _targets_of_each(targets, len(given)), strict=True):
        poll.add(answer, targets_of).MergeFrom(each.past)

    node = pb.Node(
        id=_NODE, value_match=MATCHES[match], history_rule=HISTORY_RULES[history], quorum=quorum_with(lead)
    )
    if not any(isinstance(sample, Branch) for sample in samples):
        node.isolation = pb.ISOLATION_SEALED
    request = pb.ArbitrateRequest(
        merge_node=_NODE,
        nodes=[node],
        branches=poll.branches,
        policy=settings.policy,
        workflow=settings.workflow,
        run_id=checked_run_id(run_id),
    )
    decision = settings.consult(lambda: settings.connection.arbitrate(request))
    settings.report(decision)
    return poll.outcome(decision, settings.shadow)


def _samples(answers: Iterable[Any]) -> list[Any]:
    """The answers, with a `Reply` in place of each response or of each of its choices."""
    if is_response(answers) or read_replies(answers):
        answers = [answers]
    if isinstance(answers, str | bytes | Mapping) or not isinstance(answers, Iterable):
        raise UsageError(f"answers must be a list of answers, not one {type(answers).__name__}")
    samples = [sample for answer in answers for sample in read_replies(answer) or [answer]]
    if not samples:
        raise UsageError("answers is empty")
    # Choices have no id. Those of one response are separate samples, which their places show.
    places = {each.choice if isinstance(each, Reply) and not each.id else None for each in samples}
    if None not in places and len(places) == len(samples):
        return [dataclasses.replace(each, id=f"choice/{each.choice}") for each in samples]
    return samples


def _read(sample: Any) -> _Given:
    past = pb.Branch()
    if isinstance(sample, Branch):
        past.parent_state_hash = sample.parent_state_hash
        past.history.CopyFrom(_history(sample.observations))
        if sample.private:
            past.ledger.SetInParent()
        return _Given(sample.value, sample.samples(), len(sample.replies), past)
    if not isinstance(sample, Reply):
        return _Given(sample, [Reply(text=sample if isinstance(sample, str) else "")], 0, past)
    if sample.remote_calls:
        past.history.CopyFrom(_history(observed(call, result) for call, result in sample.remote_calls))
    return _Given(sample.answer, [sample], 0 if sample.choice else 1, past)


def _history(observations: Iterable[tuple[str, str]]) -> pb.History:
    return pb.History(observations=[pb.Observation(key=key, digest=digest) for key, digest in observations])


def _identified(given: list[_Given], sample_ids: Sequence[str] | None) -> list[_Given]:
    """Adds the caller's ids to those that the answers brought."""
    if sample_ids is None:
        return given
    _check_one_each("sample_ids", "ids", listed("sample_ids", sample_ids), len(given))
    identified = []
    for each, sample_id in zip(given, sample_ids, strict=True):
        named = reply_with_id(str(sample_id or ""))
        replies = [reply if reply.id else dataclasses.replace(reply, id=named.id) for reply in each.replies]
        identified.append(each._replace(replies=[named, *replies]))
    return identified


def _targets_of_each(
    targets: TargetsOf | Sequence[Iterable[Target]] | None, answers: int
) -> Sequence[TargetsOf | None]:
    if targets is None or callable(targets):
        return [targets] * answers
    if not isinstance(targets, Sequence) or not all(isinstance(each, Iterable) for each in targets):
        raise UsageError("targets must be a function of the value, or have a list of targets for each answer")
    _check_one_each("targets", "lists", targets, answers)
    return [_always(each) for each in targets]


def _always(targets: Iterable[Target]) -> TargetsOf:
    return lambda _: targets


def _check_one_each(option: str, kind: str, items: Sequence[object], answers: int) -> None:
    if len(items) != answers:
        raise UsageError(f"{option} has {len(items)} {kind} for {answers} answers")
