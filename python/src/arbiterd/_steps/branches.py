"""The branches of one voted node: launching, stopping and reporting them."""

import contextvars
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from arbiterd._cost import Meter
from arbiterd._errors import Cancelled
from arbiterd._host import Host, spawn
from arbiterd._replies.reply import check_replies
from arbiterd._replies.samples import Samples
from arbiterd._steps.attempt import Attempt
from arbiterd._steps.ballot import Reader, sample_result, spell, voted_text
from arbiterd._steps.graph import Graph
from arbiterd._steps.memo import Memo
from arbiterd._steps.node import Node
from arbiterd._steps.options import StepOptions
from arbiterd._steps.recorder import LiveRecorder, Recorder
from arbiterd._steps.store import BranchStore, LiveStore, Snapshot
from arbiterd._steps.trace import Trace


@dataclass
class Common:
    """What a step shares with its cross-check."""

    read: Reader
    calls: int = 0
    samples: Samples = field(default_factory=Samples)
    meter: Meter = field(default_factory=Meter)
    effects_seen: dict[Any, int] = field(default_factory=dict)


class Branches:
    def __init__(
        self, graph: Graph, node: Node, function: Callable[..., Any], options: StepOptions, common: Common
    ) -> None:
        self.all: dict[str, Attempt] = {}
        self.one_at_a_time = False
        self.timeout = options.timeout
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

    def launch(self, count: int, host: Host, arguments: Callable[[], list[Any]]) -> None:
        if not self.one_at_a_time:
            self._start(count, host, arguments)
            return
        for _ in range(count):
            self.join()
            self.undo_shared_writes()
            self._start(1, host, arguments)

    def run_live(self, host: Host, arguments: list[Any]) -> tuple[Attempt, Any, list[Any]]:
        """Runs the step as the program itself. Returns the branch, its result and those of its effects."""
        trace = Trace(self._memo, self._common.meter, live=True)
        with self._graph.lock:
            attempt = self._enrol(trace, timeout=None)
            self._graph.update(self._node)
        store = LiveStore(self._graph.store, self._snapshot, trace)
        recorder = LiveRecorder(trace, store, self._options, self._common.effects_seen, host=host)

        def run() -> Any:
            try:
                return host.resolve(self._function(recorder, *arguments), host.abandoned)
            finally:
                recorder.finish_effects()

        try:
            result = contextvars.copy_context().run(run)
        except BaseException as error:
            self._graph.end(attempt, error)
            raise
        self._conclude(attempt, lambda: result)
        return attempt, result, recorder.effect_results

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

    def _start(self, count: int, host: Host, arguments: Callable[[], list[Any]]) -> None:
        with self._graph.lock:
            self._graph.check_open()
            host.abandoned.check()
            for _ in range(count):
                own = arguments()
                attempt = self._enrol(Trace(self._memo, self._common.meter), self.timeout)
                spawn(functools.partial(self._run, attempt, own, host))
            self._graph.update(self._node)

    def _enrol(self, trace: Trace, timeout: float | None) -> Attempt:
        node = self._node
        node.calls += 1
        attempt = Attempt(f"{node.id}/{node.calls}", node.inputs(), trace, timeout, self._report)
        self.all[attempt.id] = attempt
        self._graph.in_flight.add(attempt)
        return attempt

    def _run(self, attempt: Attempt, arguments: list[Any], host: Host) -> None:
        trace = attempt.trace
        # In shadow mode only the live branch may write.
        shared = () if self._graph.settings.shadow else tuple(self._options.shared)
        store = BranchStore(self._graph.store, self._snapshot, shared, trace)
        recorder = Recorder(trace, store, self._options, self._common.effects_seen)

        def run() -> Any:
            trace.stop.check()
            return host.resolve(self._function(recorder, *arguments), trace.stop)

        self._conclude(attempt, run)

    def _conclude(self, attempt: Attempt, run: Callable[[], Any]) -> None:
        trace = attempt.trace
        try:
            result = run()
            sample_result(result, trace)
            # From here on, work that the branch left running cannot add an effect to its vote.
            trace.seal()
            if trace.failure:
                raise trace.failure
            check_replies(trace.replies)
            choice = self._common.read(result, trace)
            attempt.voted_text = voted_text(choice)
            self._graph.end(attempt, vote=(choice, spell(choice, self._options.match)))
        except BaseException as error:
            self._graph.end(attempt, trace.failure or error)

    def _report(self, attempt: Attempt) -> None:
        branch = attempt.seal(self._node.id)
        self._common.samples.identify(branch, attempt.trace.replies, attempt.voted_text)
        self._graph.session.add_branch(branch)
        self._graph.touch(self._node)
