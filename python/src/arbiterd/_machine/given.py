"""A step that is not voted on, because no model wrote its value."""

import inspect
from collections.abc import Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Overturned, UsageError
from arbiterd._machine.commands import Compute, Computed, Program
from arbiterd._machine.draft import drafts_among, supply, supply_live
from arbiterd._machine.machine import Machine
from arbiterd._machine.node import Node, why_one_lane


class Given(Node):
    """If a model turns out to have run in it, the daemon is told of a draft with one branch."""

    def __init__(self, machine: Machine, node_id: str, after: Sequence[Node], source: Any) -> None:
        if inspect.iscoroutinefunction(source):
            raise UsageError(f"the given step {node_id!r} is async: await it, and give its result")
        super().__init__(machine, node_id, after)
        # LangChain's `message.text` is a string that can be called.
        self._source = str(source) if isinstance(source, str) and callable(source) else source
        self._consumed: list[pb.Input] = []

    def settle(self) -> Program[None]:
        while self.working:
            yield from self.wait()
        self.working = True
        try:
            yield from self.repair_ancestors()
            yield from self._write_drafts()
            if not self.settled_at or self._consumed != self.inputs(None):
                yield from self._compute()
            self.settled_at = self.machine.tick()
        finally:
            self.working = False
            self.wake()

    def hold(self, computed: Computed) -> None:
        self.result, self.ballot, self.is_draft = computed
        self._consumed = self.inputs(None)
        self.changed_at = self.settled_at = self.machine.tick()
        self.one_lane = self._why_one_lane()
        unchecked = any(each.unreadable and (each.laned or each.one_lane) for each in self.dependencies)
        if unchecked and not self.machine.shadow:
            self.unreadable = f"{self.id!r} was made from one unchecked text: make it a draft with a check"

    def handed(self, lane: int | None) -> tuple[pb.Input, Any]:
        if self.is_draft:
            return pb.Input(node_id=self.id, value=self.ballot, branch_id=f"{self.id}/1"), self.result
        return super().handed(lane)

    def describe(self, request: pb.ArbitrateRequest) -> None:
        if self.final:
            return super().describe(request)
        node = request.nodes.add(id=self.id, depends_on=[each.id for each in self.dependencies])
        inputs = self._consumed
        if self.is_draft:
            node.draft, node.launched, node.isolation = True, 1, pb.ISOLATION_SEALED
            only = f"{self.id}/1"
            request.branches.add(id=only, node_id=self.id, value=self.ballot, sample_id=only, inputs=inputs)
        else:
            node.value_match = pb.VALUE_MATCH_EXACT
            node.given.CopyFrom(
                pb.Given(value=self.ballot, inputs=inputs, replaced=bool(self.value_changed_at))
            )
        return None

    def _write_drafts(self) -> Program[None]:
        if self.machine.shadow:
            yield from supply_live(self.dependencies)
            return
        for draft in drafts_among(self.dependencies):
            yield from supply([draft], [draft.lane_for(None)])

    def _compute(self) -> Program[None]:
        again, consumed = bool(self.settled_at), self.inputs(None)
        if again and not callable(self._source):
            raise Overturned(f"{self.id!r} was made from a value that has been overturned")
        arguments = [each.handed(None)[1] for each in self.sources]
        result, ballot, by_model = yield Compute(self._source, arguments)
        self.hold(Computed(result, ballot, by_model or self.machine.unvoted.found_in(result)))
        self._consumed = consumed
        if again:
            self.value_changed_at = self.machine.revised_at = self.machine.tick()
        elif self.dependencies and not self.one_lane:
            self.machine.retire(self.fold)

    def _why_one_lane(self) -> str:
        if self.is_draft:
            return (
                f"A model wrote the given step {self.id!r}, so every voter would rest on that one sample. "
                "Make it a draft, with run.draft, and each voter gets a text of its own."
            )
        if draft := next((each for each in self.dependencies if each.laned), None):
            return (
                f"The given step {self.id!r} runs once, on one text of {draft.id!r}, so every voter would "
                "rest on that one sample. Make that code a draft, with run.draft: it then runs in each lane."
            )
        return why_one_lane(self.dependencies)
