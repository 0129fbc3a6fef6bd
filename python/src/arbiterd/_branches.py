"""The branches of one voted node: launching, stopping and reporting them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from arbiterd._attempt import Attempt
from arbiterd._canonical import canonical, digest
from arbiterd._decision import describe
from arbiterd._errors import BudgetExhausted, Cancelled
from arbiterd._graph import Graph
from arbiterd._host import Host, spawn
from arbiterd._memo import Memo
from arbiterd._node import Node
from arbiterd._options import StepOptions
from arbiterd._recorder import Recorder
from arbiterd._responses import SampleIds, answer_of, is_response
from arbiterd._store import BranchStore, Snapshot
from arbiterd._trace import Trace
from arbiterd._values import ballot


@dataclass
class Common:
    """What a step shares with its cross-check."""

    calls_left: int
    samples: SampleIds = field(default_factory=SampleIds)
    effects_seen: dict[Any, int] = field(default_factory=dict)


class Branches:
    def __init__(
        self, graph: Graph, node: Node, function: Callable[..., Any], options: StepOptions, common: Common
    ) -> None:
        self.all: dict[str, Attempt] = {}
        self.one_at_a_time = False
        self._graph, self._node, self._function = graph, node, function
        self._options, self._common = options, common
        self._memo = Memo(patience=options.timeout / 4 if options.timeout else None)
        self._snapshot: Snapshot = {}

    def pending(self) -> list[Attempt]:
        with self._graph.lock:
            return [attempt for attempt in self.all.values() if attempt in self._graph.in_flight]

    def ballots(self) -> dict[str, str]:
        return {id_: attempt.ballot for id_, attempt in self.all.items() if attempt.ballot is not None}

    def failures(self) -> list[BaseException]:
        return [attempt.failure for attempt in self.all.values() if attempt.failure is not None]

    def launch(self, count: int, host: Host) -> None:
        self._spend(count)
        if not self.one_at_a_time:
            self._start(count, host)
            return
        for _ in range(count):
            self.join()
            self.undo_shared_writes()
            self._start(1, host)

    def join(self, after_each: Callable[[], object] = lambda: None) -> None:
        """Waits until none is pending."""
        while True:
            with self._graph.lock:
                now = self._graph.tick()
                if not self.pending():
                    return
            self._graph.wait(now)
            after_each()

    def cancel(self) -> None:
        with self._graph.lock:
            for attempt in self.pending():
                self._graph.end(attempt, Cancelled())

    def undo_shared_writes(self) -> None:
        self._graph.store.restore(
            write.key for each in self.all.values() for write in each.trace.ledger.writes
        )

    def forget_reads(self) -> None:
        self._snapshot = {}

    def _spend(self, count: int) -> None:
        with self._graph.lock:
            left = min(self._common.calls_left, self._graph.calls_left)
            if count > left:
                decision = self._node.decision
                message = f"{self._node.id!r} needs {count} more calls, and its budget has {left} left"
                raise BudgetExhausted(f"{message}\n{describe(decision)}" if decision else message, decision)
            self._common.calls_left -= count
            self._graph.calls_left -= count

    def _start(self, count: int, host: Host) -> None:
        graph, node = self._graph, self._node
        with graph.lock:
            graph.check_open()
            host.abandoned.check()
            for _ in range(count):
                node.calls += 1
                trace = Trace(self._memo)
                attempt = Attempt(
                    f"{node.id}/{node.calls}", node.inputs(), trace, self._options.timeout, self._report
                )
                self.all[attempt.id] = attempt
                graph.in_flight.add(attempt)
                spawn(functools.partial(self._run, attempt, node.arguments(), host))
            graph.update(node)

    def _run(self, attempt: Attempt, arguments: list[Any], host: Host) -> None:
        trace = attempt.trace
        store = BranchStore(self._graph.store, self._snapshot, tuple(self._options.shared), trace)
        recorder = Recorder(trace, store, self._options, self._common.effects_seen)
        try:
            trace.stop.check()
            result = host.resolve(self._function(recorder, *arguments), trace.stop)
            if is_response(result) and not trace.response_ids:
                recorder.sample(result)
            # From here on, work that the branch left running cannot add an effect to its vote.
            trace.seal()
            self._graph.end(attempt, vote=(result, self._ballot(result, trace)))
        except BaseException as error:
            self._graph.end(attempt, error)

    def _ballot(self, result: Any, trace: Trace) -> str:
        key = self._options.key or answer_of
        value = ballot(key(result), self._options.match)
        if not trace.effects:
            return value
        # Effects are compared exactly whatever the match, and this form is valid under all three.
        effects = digest(canonical([effect.voted_key() for effect in trace.effects]))
        return f'[{value or "null"},"{effects}"]'

    def _report(self, attempt: Attempt) -> None:
        branch = attempt.seal(self._node.id)
        branch.sample_id = self._common.samples.identify(attempt.trace.response_ids)
        self._graph.session.add_branch(branch)
        self._graph.touch(self._node)
