"""A gated step: its vote, what follows from the COMMIT, and what follows if that is taken back."""

import contextlib
from collections.abc import Sequence

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import committed
from arbiterd._errors import ArbiterError, EffectFailed, Escalated, NotCommitted, Overturned
from arbiterd._machine.branch import Attempt, Task
from arbiterd._machine.commands import Detach, Perform, Program, Tell, Write
from arbiterd._machine.draft import Rest, drafts_among
from arbiterd._machine.machine import Machine
from arbiterd._machine.node import Node, brief
from arbiterd._machine.voting import Voting
from arbiterd._replies.unvoted import texts_in, wording
from arbiterd._replies.values import folded


class Voted(Voting):
    def __init__(self, machine: Machine, node_id: str, after: Sequence[Node], task: Task) -> None:
        super().__init__(machine, node_id, after, task)
        self.winner: Attempt | None = None

    @property
    def undecided(self) -> bool:
        return self.working or self.changed_at > self.settled_at or bool(self.pending())

    def settle(self) -> Program[None]:
        yield from self.at_work(self._commit())

    def at_work(self, work: Program[object]) -> Program[None]:
        """Runs `work` once no other program is at this step. However it ends, the step is reported."""
        while self.working:
            yield from self.wait()
        first, failure = not self.settled_at, None
        self._begin()
        try:
            yield from work
        except GeneratorExit:
            raise
        except BaseException as error:
            failure = error
        for node in filter(None, (self, self.checker)):
            if failure:
                yield from self.machine.cancel(node.pending())
            yield from node.undo_shared_writes()
            node.working = False
        self._end(failure)
        if first and not failure:
            self.machine.retire(self.fold)
        if self.decision:
            yield Tell(self.decision)
        if isinstance(failure, NotCommitted) and not failure.__cause__:
            failure.__cause__ = next(reversed(self.failures()), None)
        if failure:
            raise failure

    def carry_out(self, attempt: Attempt, results: list[object]) -> Program[None]:
        """Applies a branch's writes, and runs its effects in order."""
        effects, prefix = attempt.outcome.effects, self.key_prefix()
        if writes := attempt.outcome.writes:
            ours, *others = map(self._beside_vote, [attempt, *self._witnesses(attempt)])
            unvoted = [k for k in ours for w in others if k not in w or wording(w[k]) != wording(ours[k])]
            yield Write(self.id, writes, {key: all(key in each for each in others) for key in unvoted})
        yield from self.undo_shared_writes()
        for place, effect in enumerate(effects):
            try:
                results.append((yield Perform(effect, prefix and f"{prefix}{place}")))
            except Exception as error:
                done = f"{place} of {len(effects)} effects had finished"
                raise EffectFailed(
                    f"{self.id!r} committed, but {effect.name} failed, and may have acted ({done}): {error}"
                ) from error

    def judge(self) -> Program[pb.Decision]:
        try:
            decision = yield from super().judge()
        except Escalated:
            yield from self._revoke()
            raise
        if not (committed(decision) and self._upholds(decision)):
            yield from self._revoke()
        return decision

    def summary(self) -> pb.Node:
        # A count cannot stand for a cross-check, nor for a vote that only shadow mode let through.
        if self.final or self.checker or not (self.ballot and self.decision and committed(self.decision)):
            return super().summary()
        count, message = self.decision.count, self.options.rules(self.id)
        message.value_match = pb.VALUE_MATCH_EXACT
        message.summary.CopyFrom(
            pb.Summary(
                value=brief(self.ballot),
                replicas=count.replicas,
                support=count.support,
                runner_up=max((each.support for each in count.tally[1:]), default=0),
                earlier_branches=max(len(self.attempts) - count.replicas, 0),
            )
        )
        return message

    def fold(self) -> bool:
        # Its writes matter for as long as a step that ran beside it is undecided.
        needed = self.options.shared and any(self in each.neighbours for each in self.machine.active.values())
        drafts = drafts_among(self.dependencies)
        if needed or not super().fold():
            return False
        seated = [each.evidence for each in self.attempts.values() if each.seated]
        if self.decision and committed(self.decision) and self.decision.count.replicas == len(seated):
            consumed = {each.branch_id for branch in seated for each in branch.inputs}
            for draft in drafts:
                draft.cut_off(consumed, self.asked_at)
        self.attempts, self.lanes, self._pristine, self.checker, self.winner = {}, {}, {}, None, None
        return True

    def give(self, winner: Attempt) -> None:
        """Makes a branch's result the step's. What its key leaves out becomes a draft."""
        self.winner, self.result, self.ballot = winner, winner.outcome.result, winner.ballot
        if self._leaves_text_out(winner):
            self.rest = Rest(self, winner, self.endorsers(winner))
        if texts := self._texts_of(winner):
            for each in self._witnesses(winner):
                self.machine.unvoted.add(texts - self._texts_of(each))

    def endorsers(self, winner: Attempt) -> list[Attempt]:
        """The voters that hold the winner's value, those that came after the COMMIT too."""
        named = self.decision.endorsers if self.decision and winner.id in self.decision.endorsers else ()
        return [each for each in self.voters() if each.id in named or each.ballot == winner.ballot]

    def _witnesses(self, winner: Attempt) -> list[Attempt]:
        """The endorsers that must bear out what a winner says beside its vote. One seat needs none."""
        return [each for each in self.endorsers(winner) if each is not winner and self.fewest_seats > 1]

    def _texts_of(self, attempt: Attempt) -> set[str]:
        """Those that may differ between endorsers."""
        return texts_in([attempt.outcome.result if self.rest else None, self._beside_vote(attempt)])

    def _beside_vote(self, attempt: Attempt) -> dict[str, object]:
        """Its writes, with `...` for the text that it voted for, which endorsers may spell in other ways."""
        voted, writes = None if self.options.key else attempt.outcome.result, attempt.outcome.writes
        return {key: ... if isinstance(each, str) and each == voted else each for key, each in writes.items()}

    def _begin(self) -> None:
        self.working = True
        if not self.attempts:
            self.account.open()
        # Only the branches of a step with shared keys write where others can read.
        others = self.machine.active.values()
        self.neighbours = [each for each in others if each.options.shared]
        for each in others if self.options.shared else ():
            each.neighbours.append(self)
        self.machine.active[self.id] = self

    def _end(self, failure: BaseException | None) -> None:
        del self.machine.active[self.id]
        self.neighbours = []
        last = self.decision.verdict if self.decision else pb.VERDICT_UNSPECIFIED
        self.account.close(pb.VERDICT_ESCALATE if isinstance(failure, Escalated) else last)
        self.wake()

    def _commit(self) -> Program[None]:
        if self.final:
            return
        if self.winner:
            yield from self.repair_ancestors()
        winner = yield from self.elect()
        earlier = self.winner
        if earlier and self.decision and not self._upholds(self.decision):
            self._replace(earlier, winner)
        self.revoked, self.settled_at = False, self.machine.tick()
        if self.pending():
            yield Detach(self._hear_stragglers())
        if not earlier:
            self.give(winner)
            yield from self.carry_out(winner, self.effect_results)

    def _replace(self, earlier: Attempt, winner: Attempt) -> None:
        acts = any(each.outcome.effects or each.outcome.writes for each in (earlier, winner))
        if acts or self.rest or self._leaves_text_out(winner):
            why = "its writes and effects are applied only once" if acts else "its texts have been handed on"
            raise Overturned(f"{self.id!r} now commits another value, but {why}", self.decision)
        self.give(winner)
        self.value_changed_at = self.machine.revised_at = self.machine.tick()

    def _leaves_text_out(self, winner: Attempt) -> bool:
        """If all the endorsers gave one whole result, the vote covers all of it."""
        return len({each.outcome.whole for each in self.endorsers(winner)}) > 1

    def _hear_stragglers(self) -> Program[None]:
        with contextlib.suppress(ArbiterError):  # No caller is waiting, and a later step asks again.
            while not self.revoked and self.undecided:
                if self.working or self.changed_at < self.settled_at:
                    yield from self.wait()
                    continue
                self.working = True
                try:
                    yield from self.judge()
                finally:
                    self.working = False
                    self.wake()
                self.settled_at = self.asked_at

    def _revoke(self) -> Program[None]:
        if self.winner and self.decision and not self.revoked:
            self.revoked, self.machine.revised_at = True, self.machine.tick()
            yield Tell(self.decision, overturns=True)

    def _upholds(self, decision: pb.Decision) -> bool:
        """Whether a COMMIT is of the value that this step has already given out."""
        if self.winner and self.winner.id in decision.endorsers:
            return True
        return folded(decision.value, self.options.match) == folded(self.ballot, self.options.match)
