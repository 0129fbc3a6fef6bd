"""A step that runs in several branches: what a gated one and one in shadow mode have in common."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import call_key
from arbiterd._checks import LARGEST_COUNT, quorum_with
from arbiterd._decision import committed
from arbiterd._host import Host
from arbiterd._replies.values import HISTORY_RULES, MATCHES
from arbiterd._steps.branches import Branches, Common
from arbiterd._steps.graph import Graph
from arbiterd._steps.node import Node
from arbiterd._steps.options import StepOptions


class SampledNode(Node):
    def __init__(
        self,
        graph: Graph,
        node_id: str,
        function: Callable[..., Any],
        dependencies: Sequence[Node],
        options: StepOptions,
        common: Common,
        checks: "SampledNode | None" = None,
    ) -> None:
        super().__init__(node_id, dependencies)
        self._graph, self._options, self._common, self._checks = graph, options, common, checks
        self.branches = Branches(graph, self, function, options, common)
        self.meter = common.meter
        self._turn = threading.Lock()
        self._checker: SampledNode | None = None
        self._working = True
        self._max_branches: int | None = None
        graph.add(self)

    @property
    def busy(self) -> bool:
        return self._working or bool(self.branches.pending())

    def message(self) -> pb.Node:
        options = self._options
        shares = options.shared and not self._graph.settings.shadow
        return self.final or self._ruled(
            depends_on=self.dependency_ids(),
            launched=self.calls,
            required_observations=[call_key(name, arguments) for name, arguments in options.require],
            isolation=pb.ISOLATION_UNSPECIFIED if shares else pb.ISOLATION_PRIVATE_STATE,
            first_sequence=self.started_at,
            cross_check_of=self._checks.id if self._checks else "",
            history_rule=HISTORY_RULES[options.history],
            max_branches=self._max_branches,
        )

    def foldable(self, horizon: int) -> bool:
        # A checker is folded by the node that it checks, which outlasts it.
        return not (self._checks or self.busy or self.overturned) and self.changed_at < horizon

    def fold(self) -> None:
        super().fold()
        self.branches.all.clear()
        if self._checker:
            self._checker.fold()

    def summary(self) -> pb.Node:
        # A count cannot stand for a cross-check, nor for a vote that only shadow mode let through.
        if self.decision is None or not committed(self.decision) or self._checker or not self.ballot:
            return super().summary()
        count = self.decision.count
        summary = pb.Summary(
            value=self.ballot,
            replicas=count.replicas,
            support=count.support,
            runner_up=max((each.support for each in count.tally[1:]), default=0),
            earlier_branches=max(self.calls - count.replicas, 0),
        )
        return self._ruled(summary=summary)

    def _ruled(self, **fields: Any) -> pb.Node:
        """A message with the rules that the node's votes and its summary are both judged by."""
        quorum = quorum_with(self._options.lead)
        return pb.Node(id=self.id, value_match=MATCHES[self._options.match], quorum=quorum, **fields)

    @contextlib.contextmanager
    def _at_work(self, host: Host) -> Iterator[None]:
        with self._turn:
            self._working = True
            host.abandoned.then(self._interrupt)
            try:
                yield
            except BaseException:
                self.branches.cancel()
                raise
            finally:
                self.branches.undo_shared_writes()
                self._working = False
                self._graph.touch(self)
                if not self._checks:
                    self._graph.settings.report(self.decision)

    def _interrupt(self) -> None:
        self.branches.cancel()
        self._graph.touch(self)

    def _calls_left(self) -> float:
        return max(min(self._options.budget - self._common.calls, self._graph.calls_left), 0)

    def _spend(self, count: int) -> None:
        with self._graph.lock:
            self._common.calls += count
            self._graph.calls_left -= count

    def _budget(self) -> int | None:
        """The branches that the node may have in all. None leaves it to the daemon's policy."""
        budget = min(self.calls + int(self._calls_left()), LARGEST_COUNT)
        if self._options.max_calls is not None:
            return budget
        # A node's budget overrides the operator's limit, which a mere default must not do.
        policy = self._graph.session.policy
        return None if policy is None else min(budget, policy.max_branches)

    def _set_budget(self, budget: int | None) -> bool:
        """Returns whether the daemon has yet to hear of it."""
        with self._graph.lock:
            changed, self._max_branches = budget != self._max_branches, budget
            if changed:
                self._graph.session.put_node(self.message())
            return changed
