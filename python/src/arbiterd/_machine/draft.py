"""Drafts: free text that is not voted on, and of which each lane gets a branch of its own.

Lanes are numbered for the whole run. A branch in lane k reads the branch in lane k of each draft above it, so
branches in different lanes never share one, and a remedy's `fresh_inputs` always hold.
"""

import dataclasses
import itertools
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import FailedSample, NotCommitted
from arbiterd._machine.branch import Attempt, Outcome, Task
from arbiterd._machine.branched import Branched
from arbiterd._machine.commands import Program
from arbiterd._machine.machine import Machine
from arbiterd._machine.node import Node, ancestry, why_one_lane
from arbiterd._replies.unvoted import with_call_ids
from arbiterd._replies.values import folded

_MOST_SKIPPED = 64
_MOST_RUNNING = 96


class Draft(Branched):
    is_draft = laned = True

    def __init__(self, machine: Machine, node_id: str, after: Sequence[Node], task: Task) -> None:
        super().__init__(machine, node_id, after, task)
        self.one_lane = why_one_lane(self.dependencies)
        self.unreadable = (
            f"{node_id!r} is a draft, which has a text for each lane and no value. Pass it in `after` to a "
            "step, or give it a check."
        )
        self._usual_lane = 0
        self._cut_off: list[Node] = []
        """Its dependencies, while they are left out of requests."""

    def lane_for(self, lane: int | None) -> int:
        return lane if self.laned and lane is not None else self._usual_lane

    def handed(self, lane: int | None) -> tuple[pb.Input, Any]:
        if attempt := self.lanes.get(self.lane_for(lane)):
            return pb.Input(node_id=self.id, branch_id=attempt.id), attempt.outcome.result
        return pb.Input(node_id=self.id), None

    def has(self, lane: int) -> bool:
        """Whether a lane has a branch that may be consumed."""
        lane = self.lane_for(lane)
        attempt = self.lanes.get(lane)
        if attempt is None or attempt.live:
            return attempt is not None
        return attempt.votes and (bool(self._cut_off) or list(attempt.evidence.inputs) == self.inputs(lane))

    def cut_off(self, apart: Collection[str], judged_at: int) -> None:
        """Leaves the nodes above it out of requests, if a COMMIT has found all its branches to be `apart`.

        A lane may run through every turn of a loop, and each turn would otherwise cost more than the last.
        """
        judged = all(each.changed_at < judged_at and not each.pending() for each in drafts_above([self]))
        seated = [each.id for each in self.attempts.values() if each.seated]
        if judged and self.laned and self.dependencies and all(each in apart for each in seated):
            self._cut_off, self.dependencies = self.dependencies, []

    def rejoin(self, lanes: Iterable[int]) -> None:
        """Takes the nodes above it back, if one of these lanes has to be written."""
        if self._cut_off and not all(map(self.has, lanes)):
            self._cut_off, self.dependencies = [], self._cut_off

    def describe(self, request: pb.ArbitrateRequest) -> None:
        earlier = len(request.branches)
        super().describe(request)
        for branch in request.branches[earlier:] if self._cut_off else ():
            branch.ClearField("inputs")

    def plan(self) -> Program[None]:
        yield from super().plan()
        on_trust = self.options.max_faults == 0 and self.fewest_seats == 1
        self.laned = not on_trust or any(each.laned for each in self.dependencies)

    def write(self, lane: int) -> Program[None]:
        """Starts a branch in a lane, unless one is running or the drafts above are not ready for it."""
        self.rejoin([lane])
        earlier = self.lanes.get(lane)
        if earlier and (not earlier.ended_at or self.has(lane)):
            return
        if earlier and not earlier.votes:
            self.raise_mistake()
            if self.machine.shadow:
                raise NotCommitted(f"{earlier.id!r} failed, and shadow mode repairs nothing")
            earlier.evidence.status = pb.BRANCH_STATUS_DISCARDED
        if all(each.has(lane) for each in drafts_among(self.dependencies)):
            yield from self.start([lane])

    def repair(self, remedy: pb.Remedy, decision: pb.Decision) -> Program[None]:
        self.obey(remedy, decision)
        if remedy.discard:
            self.machine.revised_at = self.changed_at
        lanes = self.free_lanes(remedy.branches) if self.laned else [self._usual_lane]
        yield from supply([self], lanes)

    def _index_for(self, lane: int) -> int:
        """Passes over the fault domains that other lanes hold, since a shared one would join two lanes."""
        held = {each.evidence.fault_domain for n, each in self.lanes.items() if n != lane} - {""}
        domain, indexes = self.options.domain_of, range(self.next_index, self.next_index + _MOST_SKIPPED)
        free = (index for index in indexes if domain(index) not in held)
        like_its_voter = (index for index in indexes if domain(index) == domain(lane))
        return next(itertools.chain(free, like_its_voter, indexes))


class Rest(Draft):
    """What a step's key leaves out. Its first branches are the whole results of those that won the vote."""

    def __init__(self, step: Branched, winner: Attempt, endorsers: Collection[Attempt]) -> None:
        options = dataclasses.replace(step.options, shared=(), quorum=None, lead=None)
        super().__init__(step.machine, f"{step.id}#rest", (), dataclasses.replace(step.task, options=options))
        self.sources, self.dependencies, self.depth = step.sources, step.dependencies, step.depth
        self.one_lane, self.unreadable = why_one_lane(self.dependencies), ""
        self.next_index, self.account.whole = step.next_index, step.account
        self.from_state, self._usual_lane = step.from_state, winner.lane
        # The world may have changed since the vote, so further branches get the tool results that it saw.
        self._replay = {
            call: answer
            for call, answer in winner.outcome.answers.items()
            if winner.outcome.effects or all(call in each.outcome.answers for each in endorsers)
        }
        self._step_id, self._won = step.id, winner.outcome.result
        self._keys = {folded(each.ballot, options.match) for each in endorsers}
        for endorser in endorsers:
            self._adopt(endorser)

    def _adopt(self, endorser: Attempt) -> None:
        attempt = self._seat(endorser.lane, endorser.evidence.inputs, endorser.evidence.fault_domain)
        attempt.live = endorser.live
        evidence = pb.Branch(value=endorser.ballot, history=endorser.evidence.history)
        self._record(attempt, dataclasses.replace(endorser.outcome, evidence=evidence))

    def _record(self, attempt: Attempt, outcome: Outcome) -> None:
        if outcome.error is None and folded(outcome.evidence.value, self.options.match) not in self._keys:
            outcome.error = FailedSample(
                f"{self._step_id!r} was run again for a later voter, and did not give the committed answer. "
                "Its function must get its inputs from `after`, and not from variables that change."
            )
        outcome.evidence.value = outcome.whole or outcome.evidence.value
        if not attempt.live:
            outcome.result = with_call_ids(outcome.result, self._won)
        outcome.evidence.ClearField("targets")
        super()._record(attempt, outcome)


def drafts_among(nodes: Iterable[Node]) -> list[Draft]:
    return [each for each in nodes if isinstance(each, Draft)]


def drafts_above(nodes: Iterable[Node], lanes: Sequence[int] = ()) -> list[Draft]:
    """The drafts among these nodes and above them, upstream first, with all in which `lanes` are missing."""

    def through(node: Node) -> bool:
        if isinstance(node, Draft):
            node.rejoin(lanes)
        return isinstance(node, Draft)

    return drafts_among(ancestry(nodes, through))


def supply(nodes: Sequence[Node], lanes: Sequence[int], budget: int = 0) -> Program[None]:
    """Writes whatever these lanes lack of the drafts among `nodes`, and of the drafts above those.

    A draft with no budget of the caller's may have as many branches as the consumer's `budget`.
    """
    drafts = drafts_above(nodes, lanes)
    for draft in drafts:
        yield from draft.plan()
        draft.budget.limit = draft.options.max_calls or max(draft.budget.limit, budget)
    levels = [list(level) for _, level in itertools.groupby(drafts, key=lambda draft: draft.depth)]
    while not all(draft.has(lane) for draft in drafts for lane in lanes):
        for level in levels:
            yield from _write_level(level, lanes)


def supply_live(nodes: Sequence[Node]) -> Program[None]:
    """In shadow mode, lane 0 of each draft is the program itself."""
    for draft in drafts_above(nodes):
        while 0 in draft.lanes and not draft.lanes[0].ended_at:
            yield from draft.wait()
        if 0 not in draft.lanes or not draft.lanes[0].live:
            yield from draft.run_live()


def _write_level(level: Sequence[Draft], lanes: Sequence[int]) -> Program[None]:
    """Gives each lane one more try at the drafts of one depth, side by side."""
    running: deque[tuple[Draft, Attempt]] = deque()

    def wait_until_at_most(count: int) -> Program[None]:
        while len(running) > count:
            draft, attempt = running.popleft()
            while not attempt.ended_at:
                yield from draft.wait()
            draft.raise_mistake()

    for draft in level:
        for lane in dict.fromkeys(map(draft.lane_for, lanes)):
            yield from draft.write(lane)
            if attempt := draft.lanes.get(lane):
                running.append((draft, attempt))
            yield from wait_until_at_most(_MOST_RUNNING - 1)
    yield from wait_until_at_most(0)
