"""One vote on answers that are already in."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._checks import check_function, listed
from arbiterd._errors import UsageError
from arbiterd._host import Host
from arbiterd._machine.branch import Task
from arbiterd._machine.commands import Program
from arbiterd._machine.options import StepOptions
from arbiterd._replies.reply import Reply, read_replies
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
    branches = [sample if isinstance(sample, Branch) else _as_branch(sample) for sample in samples]
    if sample_ids is not None:
        _check_one_each("sample_ids", "ids", listed("sample_ids", sample_ids), len(branches))
        branches = [
            dataclasses.replace(each, sample_ids=(*each.sample_ids, str(sample_id or "")))
            for each, sample_id in zip(branches, sample_ids, strict=True)
        ]
    finders = _targets_of_each(targets, len(branches))

    def branch(recorder: Recorder) -> Answer:
        each = branches[recorder.index]
        # The choices of one response are one call, and a plain value shows none.
        recorder._trace.charge(sum(r.source is not None and not r.choice for r in each.replies), 0)
        return answer(recorder._trace, each.value, each.samples(), extract, finders[recorder.index])

    driver = Driver(settings, run_id)
    poll = _Count(driver.machine, "vote", (), Task(branch, options, scope=Scope(read=read_answer)))
    poll.sealed = not any(isinstance(sample, Branch) for sample in samples)
    return driver.drive(poll.take(poll.count(branches)), Host())


class _Count(Poll):
    """Its branches ran elsewhere, so it knows only what each shows of its own past."""

    sealed = True

    def count(self, branches: Sequence[Branch]) -> Program[None]:
        for lane, branch in enumerate(branches):
            job = self._enrol(lane)
            outcome = Work(job).run(Host())
            if isinstance(outcome.error, KeyboardInterrupt | SystemExit):
                raise outcome.error
            self.machine.finish(job.branch_id, outcome)
            evidence = self.attempts[job.branch_id].evidence
            evidence.parent_state_hash = branch.parent_state_hash
            for key, digest in branch.observations:
                evidence.history.observations.add(key=key, digest=digest)
            evidence.ClearField("latency")
            if not (branch.parent_state_hash or branch.observations):
                evidence.ClearField("history")
            if not branch.private:
                evidence.ClearField("ledger")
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


def _as_branch(sample: Any) -> Branch:
    if not isinstance(sample, Reply):
        sample = Reply(answer=sample, text=sample if isinstance(sample, str) else "")
    seen = tuple(observed(call, result) for call, result in sample.remote_calls)
    return Branch(sample.answer, (), "", seen, private=False, replies=(sample,))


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
