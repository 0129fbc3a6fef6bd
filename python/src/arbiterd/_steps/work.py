"""Running one job, and turning what it did into an outcome."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import private_copy
from arbiterd._host import Host, Signal
from arbiterd._machine.branch import Job, Outcome
from arbiterd._replies.reply import check_replies
from arbiterd._replies.samples import samples_of
from arbiterd._replies.shapes import is_response
from arbiterd._replies.values import prose_id
from arbiterd._steps.ballot import READERS, Reader, spell
from arbiterd._steps.effects import shown
from arbiterd._steps.given import overhearing
from arbiterd._steps.memo import Memo
from arbiterd._steps.recorder import LiveRecorder, Recorder
from arbiterd._steps.store import BranchStore, LiveStore, RunStore, Snapshot
from arbiterd._steps.trace import Trace


@dataclass
class Scope:
    """What the branches of one step share in one process."""

    store: RunStore | None = None
    read: Reader | None = None
    """It takes the place of the reader for the task's kind."""
    identify: Callable[[Any], str] | None = None
    """Names an effect's function alike in every branch. By default, equal functions get one name."""
    snapshot: Snapshot = field(default_factory=dict)
    memos: dict[int, Memo] = field(default_factory=dict)
    """One for each function, so that a check shares no result with what it checks."""
    _tools: dict[Any, str] = field(default_factory=dict)

    def name_of(self, tool: Any) -> str:
        return self.identify(tool) if self.identify else self._tools.setdefault(tool, str(id(tool)))


class Work:
    def __init__(self, job: Job, *, live: bool = False) -> None:
        self._job, self._options = job, job.task.options
        self._scope: Scope = job.task.scope or Scope()
        timeout = self._options.timeout
        patience = timeout / 4 if timeout else None
        memo = self._scope.memos.setdefault(id(job.task.function), Memo(patience))
        self._trace = Trace(memo, live=live)
        self._heard: list[Any] = []
        self._started = time.monotonic()

    def run(self, host: Host) -> Outcome:
        """Blocks until the branch ends, and raises nothing."""
        scope, trace, store = self._scope, self._trace, None
        if scope.store:
            store = BranchStore(scope.store, scope.snapshot, tuple(self._options.shared), trace)
        try:
            recorder = Recorder(self._job, trace, store, scope.name_of)
            result = self._call(recorder, [*map(private_copy, self._job.arguments)], host, trace.stop)
        except BaseException as error:
            return self.stop(trace.failure or error)
        return self._conclude(result)

    def run_live(self, host: Host) -> tuple[Outcome, list[Any], BaseException | None]:
        """Runs the branch as the program itself. Also returns its effects' results, and what it raised."""
        scope = self._scope
        store = LiveStore(scope.store, scope.snapshot, self._trace) if scope.store else None
        recorder = LiveRecorder(self._job, self._trace, store, scope.name_of, host=host)

        try:
            try:
                result = self._call(recorder, self._job.arguments, host, host.abandoned)
            finally:
                recorder.finish_effects()
        except BaseException as error:
            return self.stop(error), recorder.effect_results, error
        outcome = self._conclude(result)
        outcome.result = result
        return outcome, recorder.effect_results, None

    def stop(self, error: BaseException | None = None) -> Outcome:
        """Ends the branch's evidence, and returns it. Any thread may call it."""
        trace = self._trace
        evidence = pb.Branch(history=trace.seal(), ledger=trace.ledger)
        evidence.model_calls, evidence.tokens = trace.model_calls, trace.tokens
        evidence.latency.FromNanoseconds(int((time.monotonic() - self._started) * 1e9))
        return Outcome(evidence=evidence, error=error, fields=trace.fields)

    def _call(self, recorder: Recorder, arguments: Sequence[Any], host: Host, stop: Signal) -> Any:
        function = self._job.task.function
        return overhearing(self._heard, lambda: host.resolve(function(recorder, *arguments), stop))

    def _conclude(self, result: Any) -> Outcome:
        trace = self._trace
        try:
            # A model's call that the function did not note must not pass for plain code.
            for response in () if trace.replies else self._heard or filter(is_response, [result]):
                trace.sample(response)
            # From here on, work that the branch left running cannot add an effect to its vote.
            outcome = self.stop()
            self._cast_vote(result, outcome)
        except BaseException as error:
            outcome = self.stop(trace.failure or error)
            outcome.result = result
        return outcome

    def _cast_vote(self, result: Any, outcome: Outcome) -> None:
        trace = self._trace
        if trace.failure:
            raise trace.failure
        check_replies(trace.replies)
        choice = (self._scope.read or READERS[self._job.task.kind])(self._options, result, trace)
        outcome.evidence.value = spell(choice, self._options.match)
        outcome.evidence.targets.extend(target.message() for target in trace.targets)
        outcome.result, outcome.whole, outcome.prose = choice.result, choice.whole, prose_id(choice.voted)
        answers = [choice.voted, *(action.arguments for action in trace.actions)]
        outcome.samples = samples_of(trace.replies, answers)
        outcome.effects = [
            effect._replace(shown=shown(effect.name, action.arguments))
            for effect, action in zip(trace.effects, trace.actions, strict=True)
        ]
        outcome.writes, outcome.forks = trace.writes, trace.forks
        outcome.answers = trace.answers if choice.whole else {}
