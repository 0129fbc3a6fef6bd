"""Following the daemon's remedies until a step's vote is committed."""

import dataclasses
from collections.abc import Sequence

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import Verdict, committed, describe, findings_with, refusal, verdict_of
from arbiterd._errors import Escalated, NotCommitted, Unprovable
from arbiterd._machine import advice
from arbiterd._machine.branch import Attempt, Task
from arbiterd._machine.branched import Branched
from arbiterd._machine.commands import Program, Restore
from arbiterd._machine.draft import Draft, supply
from arbiterd._machine.machine import Machine
from arbiterd._machine.node import Node, ancestry, why_one_lane
from arbiterd._replies.values import MATCHES

_USUAL_REPLICAS = 3
_LAUNCHING = (pb.ACTION_ADD_REPLICAS, pb.ACTION_RERUN)


class Voting(Branched):
    """By itself it is a cross-check, whose value goes nowhere."""

    prose_advice = advice.PROSE

    def __init__(self, machine: Machine, node_id: str, after: Sequence[Node], task: Task) -> None:
        super().__init__(machine, node_id, after, task)
        self.neighbours: list[Node] = []
        """The steps with shared keys that ran beside it, whose writes its branches may have read."""
        self.checker: Voting | None = None
        self._checked = ""
        self._one_at_a_time = self._withheld = False

    def voters(self) -> list[Attempt]:
        return [each for each in self.attempts.values() if each.votes]

    def beside(self) -> Sequence[Node]:
        return [*filter(None, [self.checker]), *(self.neighbours if self.working else ())]

    def first_round(self) -> int:
        return max(min(self.options.replicas or _USUAL_REPLICAS, self.budget.limit), self.fewest_seats)

    def launch(self, count: int) -> Program[None]:
        """Starts branches in lanes of their own, once the drafts above are written for those lanes."""
        yield from self.afford(count)
        yield from self.repair_ancestors()
        lanes = self.free_lanes(count)
        for batch in [[lane] for lane in lanes] if self._one_at_a_time else [lanes]:
            if self._one_at_a_time:
                yield from self.join()
                yield from self.undo_shared_writes()
            yield from supply(self.dependencies, batch, self.budget.limit)
            yield from self.start(batch)

    def undo_shared_writes(self) -> Program[None]:
        if keys := [write.key for each in self.attempts.values() for write in each.evidence.ledger.writes]:
            yield Restore(keys)

    def elect(self) -> Program[Attempt]:
        """Returns the winner on COMMIT, and otherwise raises."""
        if not self.attempts:
            yield from self.plan()
            yield from self.launch(self.first_round())
        while True:
            self.raise_mistake()
            if not self._worth_asking():
                yield from self.wait()
                continue
            decision = yield from self.judge()
            if not committed(decision):
                yield from self._follow(decision)
                continue
            stragglers = [] if self.options.keep_stragglers else self.pending()
            winner = self.elected(decision)
            yield from self.machine.cancel(stragglers, hear=bool(winner.evidence.history.observations))
            if self.calls_left() and any(_saw_otherwise(self.attempts[each], winner) for each in stragglers):
                # The fast branches may have read too early. Only a voter can show the daemon that.
                yield from self.launch(1)
                yield from self.join()
            elif self._stands(winner):
                return winner

    def elected(self, decision: pb.Decision) -> Attempt:
        """An endorser that holds the committed spelling."""
        for each in self.voters():
            if each.ballot == decision.value and each.id in decision.endorsers:
                return each
        raise Escalated(f"{self.id!r}: the daemon committed a value that no endorser gave", decision)

    def judge(self) -> Program[pb.Decision]:
        decision = yield from self.ask()
        # A tally that is still waiting for branches shows no contender.
        if committed(decision) or not decision.count.pending:
            doubted = self.copies.withholds(decision.count.tally)
            if doubted and committed(decision):
                self.decision = advice.withheld(decision)
                self._withheld = True
                raise refusal(self.decision, advice.EQUAL_TEXT)
        self.decision = decision
        return decision

    def explain(self, decision: pb.Decision) -> str:
        if self._withheld:
            return advice.EQUAL_TEXT
        return self.prose_advice if self._split_by_prose(decision) else advice.on_divergence(self, decision)

    def _message(self) -> pb.Node:
        message = super()._message()
        message.value_match, message.cross_check_of = MATCHES[self.options.match], self._checked
        return message

    def _worth_asking(self) -> bool:
        """Whether the votes that are in could win, whatever the pending branches say."""
        pending = len(self.pending())
        # The fast branches may be stale or cached, which only the others' fork points or samples can show.
        if pending and (self.is_plain_code() or any(each.outcome.forks for each in self.attempts.values())):
            return False
        return not pending or len(self.voters()) >= pending + (self.options.lead or 1)

    def _stands(self, winner: Attempt) -> bool:
        """Whether a COMMIT holds with what has happened since it was asked for."""
        late = [each for each in self.attempts.values() if each.ended_at > self.asked_at]
        if self.machine.revised_at > self.asked_at:
            return False
        if late and (self.options.shared or self.options.fault_domain or self.neighbours):
            return False
        return all(self._only_confirms(each, winner) for each in late if each.votes)

    def _only_confirms(self, late: Attempt, winner: Attempt) -> bool:
        ours, theirs = late.evidence, winner.evidence
        compared = ("value", "history", "parent_state_hash", "targets")
        others = (each.evidence for each in self.voters() if each is not late)
        known = {sample for each in others for sample in (each.sample_id, *each.sample_ids)}
        fresh = bool(ours.sample_id) and known.isdisjoint((ours.sample_id, *ours.sample_ids))
        return fresh and all(getattr(ours, name) == getattr(theirs, name) for name in compared)

    def _follow(self, decision: pb.Decision) -> Program[None]:
        """Carries out the first remedy."""
        self._raise_if_one_lane(decision)
        if verdict_of(decision) is Verdict.ESCALATE or not decision.remedies:
            raise refusal(decision, self.explain(decision))
        remedy = decision.remedies[0]
        node = next((each for each in ancestry([self]) if each.id == remedy.node_id), None)
        if node is None or node.final:
            raise refusal(decision)
        if node.changed_at > self.asked_at:
            return  # The remedy is out of date.
        if isinstance(node, Branched) and remedy.action == pb.ACTION_AWAIT and node.pending():
            yield from node.wait()
        elif isinstance(node, Branched) and not node.hopeless and advice.is_volatile(node, decision):
            node.hopeless = True
        elif node is not self:
            yield from self._repair_upstream(node, decision)
        elif self._split_by_prose(decision) and not self.hopeless:
            self.hopeless = True
        elif remedy.action in _LAUNCHING and (remedy.branches or remedy.discard):
            yield from self._rerun(remedy, decision)
        elif remedy.action in (pb.ACTION_SUPPLY_EVIDENCE, pb.ACTION_CROSS_CHECK):
            yield from self._prove(decision)
        else:
            raise refusal(decision)

    def _raise_if_one_lane(self, decision: pb.Decision) -> None:
        why = why_one_lane(self.dependencies)
        codes = (pb.FINDING_CODE_SHARED_DRAFT, pb.FINDING_CODE_UNDER_REPLICATED)
        if why and any(findings_with(decision, code) for code in codes):
            raise Unprovable(f"{why}\n{describe(decision)}", decision)

    def _repair_upstream(self, ancestor: Node, decision: pb.Decision) -> Program[None]:
        remedy = decision.remedies[0]
        if not isinstance(ancestor, Draft):
            yield from ancestor.settle()
        elif remedy.action in _LAUNCHING:
            yield from ancestor.repair(remedy, decision)
        if ancestor.changed_at < self.asked_at:
            raise _dead_end(decision)

    def _rerun(self, remedy: pb.Remedy, decision: pb.Decision) -> Program[None]:
        if self.pending() and (remedy.restore_keys or not decision.HasField("count")):
            # They started in the world that voided the vote. The next remedy will count them in.
            yield from self.machine.cancel(self.pending())
            return
        if remedy.restore_keys:
            yield Restore(list(remedy.restore_keys), self.task.scope)
            # Side by side they would only read each other's writes again.
            self._one_at_a_time = bool(self.options.shared)
        yield from self.afford(remedy.branches)
        self.obey(remedy, decision)
        yield from self.launch(remedy.branches)

    def _prove(self, decision: pb.Decision) -> Program[None]:
        """Finds what a PROVISIONAL vote lacks."""
        in_doubt = findings_with(decision, pb.FINDING_CODE_LEDGER_UNKNOWN)
        others = self.neighbours if in_doubt else []
        if any(each.changed_at > self.asked_at for each in others):
            return
        if busy := next((n for n in [self, *others] if isinstance(n, Branched) and n.pending()), None):
            yield from busy.wait()
        elif not (yield from self._cross_check()):
            raise _dead_end(decision)

    def _cross_check(self) -> Program[bool]:
        """Runs or repairs the cross-check. False if there is none, or it has nothing to add."""
        if self.options.cross_check is None:
            return False
        checker = self.checker = self.checker or self._new_checker()
        spent = self.budget.spent
        checker.working = True
        yield from checker.elect()
        checker.working = False
        yield from checker.undo_shared_writes()
        return self.budget.spent > spent

    def _new_checker(self) -> "Voting":
        options = dataclasses.replace(self.options, cross_check=None, require=(), keep_stragglers=False)
        task = dataclasses.replace(self.task, function=self.options.cross_check, options=options)
        checker = Voting(self.machine, f"{self.id}#check", (), task)
        checker.sources, checker.dependencies, checker.depth = self.sources, self.dependencies, self.depth
        checker.budget, checker.account.whole, checker._checked = self.budget, self.account, self.id
        checker.neighbours = [self, *self.neighbours]
        return checker

    def _split_by_prose(self, decision: pb.Decision) -> bool:
        count = decision.count
        voters = (self.attempts[each] for entry in count.tally for each in entry.branch_ids)
        return count.support == 1 and not count.pending and advice.split_by_prose(voters)


def _saw_otherwise(straggler: Attempt, winner: Attempt) -> bool:
    """Whether a call that both made gave the straggler another result."""
    seen = {(each.key, each.digest) for each in winner.evidence.history.observations}
    calls, own = dict(seen), straggler.evidence.history.observations
    return any(each.key in calls and (each.key, each.digest) not in seen for each in own)


def _dead_end(decision: pb.Decision) -> NotCommitted:
    if findings_with(decision, pb.FINDING_CODE_PROVENANCE_UNKNOWN):
        return Unprovable(f"{advice.NO_SAMPLE}\n{describe(decision)}", decision)
    return refusal(decision)
