"""One vote on answers that are already in."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from arbiterd import arbiter_pb2 as pb
from arbiterd._checks import check_function, listed
from arbiterd._errors import UsageError
from arbiterd._host import Host
from arbiterd._machine.branch import Task
from arbiterd._machine.commands import Program
from arbiterd._machine.options import StepOptions
from arbiterd._replies.reply import Reply, read_replies
from arbiterd._replies.samples import reply_with_id
from arbiterd._replies.shapes import is_response
from arbiterd._replies.transcript import Branch, observed
from arbiterd._replies.values import HistoryRule, Match
from arbiterd._steps.driver import Driver
from arbiterd._steps.recorder import Recorder
from arbiterd._steps.work import Scope, Work
from arbiterd._target import Target
from arbiterd._transport.settings import Settings
from arbiterd._votes.poll import Answer, Poll, PollKeywords, TargetsOf, Vote, answer, read_answer


class VoteKeywords(PollKeywords, total=False):
    sample_ids: Sequence[str] | None
    history: HistoryRule | None
    targets: TargetsOf | Sequence[Iterable[Target]] | None


class _Given(NamedTuple):
    said: Any
    replies: Sequence[Reply]
    model_calls: int
    past: pb.Branch
    """What it shows of its parent, history and ledger."""


def vote(
    settings: Settings,
    answers: Iterable[Any],
    *,
    sample_ids: Sequence[str] | None = None,
    extract: Callable[[Any], Any] | None = None,
    match: Match | None = None,
    history: HistoryRule | None = None,
    lead: int | None = None,
    targets: TargetsOf | Sequence[Iterable[Target]] | None = None,
    run_id: str = "",
) -> Vote:
    check_function("extract", extract)
    options = StepOptions(match=match, history=history, lead=lead)
    samples = _samples(answers)
    given = _identified([_read(sample) for sample in samples], sample_ids)
    finders = _targets_of_each(targets, len(given))

    def branch(recorder: Recorder) -> Answer:
        each = given[recorder.index]
        recorder._trace.charge(each.model_calls, 0)
        return answer(recorder._trace, each.said, each.replies, extract, finders[recorder.index])

    driver = Driver(settings, run_id)
    poll = _Count(driver.machine, "vote", (), Task(branch, options, scope=Scope(read=read_answer)))
    poll.sealed = not any(isinstance(sample, Branch) for sample in samples)
    return driver.drive(poll.take(poll.count([each.past for each in given])), Host())


class _Count(Poll):
    """Its branches ran elsewhere, so it knows only what each shows of its own past."""

    sealed = True

    def count(self, pasts: Sequence[pb.Branch]) -> Program[None]:
        for lane, past in enumerate(pasts):
            job = self._enrol(lane)
            outcome = Work(job).run(Host())
            if isinstance(outcome.error, KeyboardInterrupt | SystemExit):
                raise outcome.error
            self.machine.finish(job.branch_id, outcome)
            evidence = self.attempts[job.branch_id].evidence
            for unknown in ("parent_state_hash", "history", "ledger", "latency"):
                evidence.ClearField(unknown)
            evidence.MergeFrom(past)
        self.raise_mistake()
        yield from self.judge()

    def _message(self) -> pb.Node:
        message = super()._message()
        message.isolation = pb.ISOLATION_SEALED if self.sealed else pb.ISOLATION_UNSPECIFIED
        return message


def _samples(answers: Iterable[Any]) -> list[Any]:
    """The answers, with a `Reply` in place of each response or of each of its choices."""
    if is_response(answers) or read_replies(answers):
        answers = [answers]
    if isinstance(answers, str | bytes | Mapping) or not isinstance(answers, Iterable):
        raise UsageError(f"answers must be a list of answers, not one {type(answers).__name__}")
    samples = [sample for each in answers for sample in read_replies(each) or [each]]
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
    return [functools.partial(lambda own, _: own, each) for each in targets]


def _check_one_each(option: str, kind: str, items: Sequence[object], answers: int) -> None:
    if len(items) != answers:
        raise UsageError(f"{option} has {len(items)} {kind} for {answers} answers")
