"""A gated step: it follows the daemon's remedies until COMMIT."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._attempt import Attempt
from arbiterd._branches import Branches, Common
from arbiterd._canonical import call_key
from arbiterd._decision import Verdict, committed, elected, findings_with, refusal, verdict_of
from arbiterd._errors import ArbiterError, NotCommitted, Overturned, UsageError
from arbiterd._graph import Graph
from arbiterd._host import Host, spawn
from arbiterd._node import Node
from arbiterd._options import StepOptions
from arbiterd._trace import run_effects
from arbiterd._values import HISTORY_RULES, MATCHES, folded, plain_majority


class VotedNode(Node):
    def __init__(
        self,
        graph: Graph,
        node_id: str,
        function: Callable[..., Any],
        dependencies: Sequence[Node],
        options: StepOptions,
        checks: "VotedNode | None" = None,
    ) -> None:
        super().__init__(node_id, dependencies)
        self._graph, self._options, self._checks = graph, options, checks
        self._common: Common = checks._common if checks else Common(options.budget)
        self.branches = Branches(graph, self, function, options, self._common)
        self._turn = threading.Lock()
        self._checker: VotedNode | None = None
        self._winner: Attempt | None = None
        self._overturned = False
        self._working = True
        graph.add(self)

    @property
    def busy(self) -> bool:
        return self._working or bool(self.branches.pending())

    @property
    def overturned(self) -> bool:
        return self._overturned

    def message(self) -> pb.Node:
        options = self._options
        return self.final or pb.Node(
            id=self.id,
            depends_on=self.dependency_ids(),
            launched=self.calls,
            required_observations=[call_key(name, arguments) for name, arguments in options.require],
            isolation=pb.ISOLATION_UNSPECIFIED if options.shared else pb.ISOLATION_PRIVATE_STATE,
            first_sequence=self.started_at,
            cross_check_of=self._checks.id if self._checks else "",
            history_rule=HISTORY_RULES[options.history],
            value_match=MATCHES[options.match],
        )

    def foldable(self, horizon: int) -> bool:
        # A checker is folded by the node that it checks, which outlasts it.
        return not (self._checks or self.busy or self._overturned) and self.changed_at < horizon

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
        summary = pb.Summary(value=self.ballot, replicas=count.replicas, support=count.support)
        return pb.Node(id=self.id, summary=summary, value_match=MATCHES[self._options.match])

    def hear(self, decision: pb.Decision) -> bool:
        if self._winner is None or self._checks:
            self.decision = decision
            return False
        if self._graph.settings.shadow or _only_waits_for_ledgers(decision):
            return False
        stood, self.decision = not self._overturned, decision
        self._overturned = not (committed(decision) and self._same(decision.value))
        return stood and self._overturned

    def settle(self, host: Host) -> None:
        with self._turn:
            self._working = True
            host.abandoned.then(self._interrupt)
            try:
                winner = self._plain_majority(host) if self._graph.settings.shadow else self._elect(host)
                host.abandoned.check()
                self._accept(winner, host)
            except BaseException as error:
                self.branches.cancel()
                if isinstance(error, NotCommitted) and error.__cause__ is None:
                    error.__cause__ = next(reversed(self.branches.failures()), None)
                raise
            finally:
                self.branches.undo_shared_writes()
                self._working = False
                self._graph.touch(self)
                if not self._checks:
                    self._graph.settings.report(self.decision)

    def _elect(self, host: Host) -> Attempt:
        if not self.calls:
            # No call is spent unless a daemon is there to judge it.
            self._graph.flush()
            self._launch(self._options.replicas, host)
        while True:
            host.abandoned.check()
            with self._graph.lock:
                asked_at = self._graph.tick()
                self._raise_fatal()
            decision = self._graph.ask(self)
            if not committed(decision):
                self._follow(decision, asked_at, host)
                continue
            if not self._options.keep_stragglers:
                self.branches.cancel()
            # The verdict must hold with the stragglers' ledgers in.
            if self.changed_at < asked_at:
                return self.branches.all[elected(decision, self.branches.ballots().items())]

    def _plain_majority(self, host: Host) -> Attempt:
        self._launch(self._options.replicas, host)
        self.branches.join(self._raise_fatal)
        self._raise_fatal()
        host.abandoned.check()
        decision = self._graph.settings.consult(lambda: self._graph.ask(self))
        winner = plain_majority(self.branches.ballots(), self._options.match)
        if winner is None:
            raise NotCommitted(f"no branch of {self.id!r} gave a value", decision)
        return self.branches.all[winner]

    def _follow(self, decision: pb.Decision, asked_at: int, host: Host) -> None:
        """Carries out the first remedy."""
        if verdict_of(decision) is Verdict.ESCALATE or not decision.remedies:
            raise refusal(decision)
        remedy = decision.remedies[0]
        if remedy.node_id != self.id:
            self._repair_upstream(decision, asked_at, host)
        elif remedy.action == pb.ACTION_AWAIT:
            self._graph.wait(asked_at)
        elif remedy.action in (pb.ACTION_ADD_REPLICAS, pb.ACTION_RERUN) and (
            remedy.branches or remedy.discard
        ):
            self._rerun(remedy, host)
        elif remedy.action in (pb.ACTION_SUPPLY_EVIDENCE, pb.ACTION_CROSS_CHECK):
            self._prove(decision, asked_at, host)
        else:
            raise refusal(decision)

    def _repair_upstream(self, decision: pb.Decision, asked_at: int, host: Host) -> None:
        ancestor = self._graph.nodes.get(decision.remedies[0].node_id)
        if ancestor is None:
            raise refusal(decision)
        ancestor.settle(host)
        if ancestor.changed_at < asked_at:
            raise refusal(decision)

    def _rerun(self, remedy: pb.Remedy, host: Host) -> None:
        if remedy.restore_keys:
            if self.branches.pending():
                # They could write again after the restore. The next remedy will count them in.
                self.branches.cancel()
                return
            self._graph.store.restore(remedy.restore_keys)
            self.branches.forget_reads()
            # Side by side they would only read each other's writes again.
            self.branches.one_at_a_time = bool(self._options.shared)
        self._replace(remedy.discard, remedy.branches, host)

    def _prove(self, decision: pb.Decision, asked_at: int, host: Host) -> None:
        """Finds what a PROVISIONAL vote lacks."""
        unknown = findings_with(decision, pb.FINDING_CODE_PROVENANCE_UNKNOWN)
        nameless = [branch_id for finding in unknown for branch_id in finding.branch_ids]
        with self._graph.lock:
            more_to_come = self.branches.pending() or self.changed_at > asked_at
            others_to_come = self._graph.in_flight or self._graph.changed_at > asked_at
        if more_to_come or (others_to_come and findings_with(decision, pb.FINDING_CODE_LEDGER_UNKNOWN)):
            self._graph.wait(asked_at)
        elif 0 < 2 * len(nameless) < decision.count.replicas:
            # A few branches that skipped the model must not hold up those that did not.
            self._replace(nameless, len(nameless), host)
        elif not self._cross_check(host):
            raise refusal(decision)

    def _cross_check(self, host: Host) -> bool:
        """Runs or repairs the cross-check. False if there is none, or it has nothing to add."""
        if self._options.cross_check is None:
            return False
        if self._checker is None:
            options = dataclasses.replace(self._options, cross_check=None, require=(), keep_stragglers=False)
            self._checker = VotedNode(
                self._graph, f"{self.id}#check", self._options.cross_check, self.dependencies, options, self
            )
        calls = self._checker.calls
        self._checker.settle(host)
        return self._checker.calls > calls

    def _replace(self, discard: Sequence[str], count: int, host: Host) -> None:
        self._launch(count, host)
        self._graph.session.discard(discard)

    def _launch(self, count: int, host: Host) -> None:
        self.repair_dependencies(host)
        self.branches.launch(count, host)

    def _accept(self, winner: Attempt, host: Host) -> None:
        if self._checks:
            return
        earlier, ballot = self._winner, winner.ballot or ""
        if earlier and self._same(ballot):
            self._overturned = False
            return
        if earlier and any(each.trace.effects or each.trace.writes for each in (earlier, winner)):
            raise Overturned(
                f"{self.id!r} now commits another value, but its writes and effects are applied only once",
                self.decision,
            )
        with self._graph.lock:
            self._winner, self.result, self.ballot, self._overturned = winner, winner.result, ballot, False
        if earlier:
            return
        if self.branches.pending():
            spawn(self._hear_stragglers)
        self._graph.store.apply(winner.trace.writes)
        self.branches.undo_shared_writes()
        self.effect_results = run_effects(
            self.id, winner.trace.effects, lambda each: host.resolve(each.run())
        )

    def _hear_stragglers(self) -> None:
        # If this fails the evidence stays unsent, and goes with the next step.
        with contextlib.suppress(ArbiterError):
            self.branches.join(self._graph.flush)
            self._graph.flush()

    def _interrupt(self) -> None:
        self.branches.cancel()
        self._graph.touch(self)

    def _raise_fatal(self) -> None:
        for error in self.branches.failures():
            if isinstance(error, UsageError):
                raise error

    def _same(self, ballot: str) -> bool:
        return folded(ballot, self._options.match) == folded(self.ballot, self._options.match)


def _only_waits_for_ledgers(decision: pb.Decision) -> bool:
    """A step that runs beside a settled one casts doubt on it until its own branches are in."""
    codes = {finding.code for finding in decision.findings if finding.effect != pb.EFFECT_NOTE}
    return codes == {pb.FINDING_CODE_LEDGER_UNKNOWN}
