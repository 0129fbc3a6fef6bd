"""A gated step: it follows the daemon's remedies until COMMIT."""

import contextlib
import dataclasses
from collections.abc import Sequence

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import Verdict, committed, describe, elected, findings_with, refusal, verdict_of
from arbiterd._errors import ArbiterError, BudgetExhausted, NotCommitted, Overturned, Ungateable, UsageError
from arbiterd._host import Host, spawn
from arbiterd._replies.values import cannot_agree, folded
from arbiterd._steps.attempt import Attempt
from arbiterd._steps.effects import run_effects
from arbiterd._steps.sampled import SampledNode

_PROSE = (
    "Every branch wrote other prose, and more would not agree either. Vote on what was decided: give a key "
    "that returns it (key=tool_calls for an agent), or name the fields that hold prose in unvoted."
)


class VotedNode(SampledNode):
    _winner: Attempt | None = None
    _overturned = False

    @property
    def overturned(self) -> bool:
        return self._overturned

    def hear(self, decision: pb.Decision) -> bool:
        if self._winner is None or self._checks:
            self.decision = decision
            return False
        if _only_waits_for_ledgers(decision):
            return False
        stood, self.decision = not self._overturned, decision
        self._overturned = not (committed(decision) and self._upheld(decision))
        return stood and self._overturned

    def settle(self, host: Host) -> None:
        with self._at_work(host):
            try:
                winner = self._elect(host)
            except NotCommitted as error:
                error.__cause__ = error.__cause__ or next(reversed(self.branches.failures()), None)
                raise
            host.abandoned.check()
            self._accept(winner, host)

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
            self._set_budget(self._budget())
            decision = self._graph.ask(self)
            if not committed(decision):
                self._follow(decision, asked_at, host)
                continue
            if not self._options.keep_stragglers:
                self.branches.cancel()
            # The verdict must hold with the stragglers' ledgers in.
            if self.changed_at < asked_at:
                return self.branches.all[elected(decision, self.branches.ballots().items())]

    def _follow(self, decision: pb.Decision, asked_at: int, host: Host) -> None:
        """Carries out the first remedy."""
        if verdict_of(decision) is Verdict.ESCALATE or not decision.remedies:
            raise refusal(decision, _PROSE if self._split_by_prose() else "")
        remedy = decision.remedies[0]
        if remedy.node_id != self.id:
            self._repair_upstream(decision, asked_at, host)
        elif remedy.action == pb.ACTION_AWAIT:
            self._graph.wait(asked_at)
        elif remedy.action in (pb.ACTION_ADD_REPLICAS, pb.ACTION_RERUN) and (
            remedy.branches or remedy.discard
        ):
            # If the budget has changed since the daemon heard of it, the remedy may no longer fit.
            if not self._set_budget(self._budget()):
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
            function, node_id = self._options.cross_check, f"{self.id}#check"
            self._checker = VotedNode(
                self._graph, node_id, function, self.dependencies, options, self._common, checks=self
            )
        calls = self._checker.calls
        self._checker.settle(host)
        return self._checker.calls > calls

    def _replace(self, discard: Sequence[str], count: int, host: Host) -> None:
        self._launch(count, host)
        self._graph.session.discard(discard)

    def _launch(self, count: int, host: Host) -> None:
        self.repair_dependencies(host)
        with self._graph.lock:
            left = self._calls_left()
            if count <= left:
                self._spend(count)
        if count > left:
            raise self._over_budget(count, int(left))
        self.branches.launch(count, host, self.arguments)

    def _over_budget(self, count: int, left: int) -> BudgetExhausted:
        """For branches that no remedy asked for, such as the first ones, or that another step has taken."""
        self._set_budget(self.calls + left)
        decision = self._graph.ask(self)
        message = f"{self.id!r} needs {count} more calls, and its budget has {left} left"
        return BudgetExhausted(f"{message}\n{describe(decision)}", decision)

    def _budget(self) -> int | None:
        return self.calls if self._split_by_prose() else super()._budget()

    def _split_by_prose(self) -> bool:
        with self._graph.lock:
            count = self.decision.count if self.decision else pb.Count()
            voters = [self.branches.all[id_] for each in count.tally for id_ in each.branch_ids]
            if count.pending or count.support != 1 or self.branches.pending():
                return False
        return cannot_agree([each.choice.voted for each in voters if each.choice])

    def _accept(self, winner: Attempt, host: Host) -> None:
        if self._checks:
            return
        earlier, ballot = self._winner, winner.ballot or ""
        if earlier and self.decision and self._upheld(self.decision):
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
        self.effect_results = run_effects(self.id, winner.trace.effects, host)

    def _hear_stragglers(self) -> None:
        # If this fails the evidence stays unsent, and goes with the next step.
        with contextlib.suppress(ArbiterError):
            self.branches.join(self._graph.flush)
            self._graph.flush()

    def _raise_fatal(self) -> None:
        mistakes = [error for error in self.branches.failures() if isinstance(error, UsageError)]
        for error in mistakes:
            # A few samples that stray are outvoted like any others.
            if not isinstance(error, Ungateable) or 2 * len(mistakes) > self.calls:
                raise error

    def _upheld(self, decision: pb.Decision) -> bool:
        """Whether a COMMIT is of the value that this node has already given out."""
        if self._winner and self._winner.id in decision.endorsers:
            return True
        return folded(decision.value, self._options.match) == folded(self.ballot, self._options.match)


def _only_waits_for_ledgers(decision: pb.Decision) -> bool:
    """A step that runs beside a settled one casts doubt on it until its own branches are in."""
    codes = {finding.code for finding in decision.findings if finding.effect != pb.EFFECT_NOTE}
    return codes == {pb.FINDING_CODE_LEDGER_UNKNOWN}
