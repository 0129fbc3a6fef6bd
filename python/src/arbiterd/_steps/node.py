"""A step of a run, as the daemon and later steps see it."""

from collections.abc import Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import private_copy
from arbiterd._cost import Meter
from arbiterd._host import Host


def given_message(node_id: str, ballot: str) -> pb.Node:
    return pb.Node(id=node_id, given=pb.Given(value=ballot), value_match=pb.VALUE_MATCH_EXACT)


class Node:
    """By itself, a node whose value is final: a summary, or a given value."""

    def __init__(self, node_id: str, dependencies: Sequence["Node"]) -> None:
        self.id = node_id
        self.dependencies = dependencies
        self.result: Any = None
        self.ballot = ""
        self.decision: pb.Decision | None = None
        self.effect_results: list[Any] = []
        self.calls = 0
        self.meter = Meter()
        self.started_at = self.changed_at = 0
        self.final: pb.Node | None = None

    @property
    def busy(self) -> bool:
        return False

    @property
    def overturned(self) -> bool:
        return False

    def value(self) -> Any:
        """The result, in a form through which it cannot be changed."""
        return private_copy(self.result)

    def message(self) -> pb.Node:
        assert self.final is not None
        return self.final

    def settle(self, host: Host) -> None:
        """Does what it takes to have a value that may be used, or raises."""

    def hear(self, decision: pb.Decision) -> bool:
        """Takes note of a decision, and says whether it overturns this node."""
        return False

    def foldable(self, horizon: int) -> bool:
        return not self.overturned

    def fold(self) -> None:
        self.final = self.summary()
        self.dependencies = ()

    def summary(self) -> pb.Node:
        return given_message(self.id, self.ballot)

    def inputs(self) -> list[pb.Input]:
        return [pb.Input(node_id=each.id, value=each.ballot) for each in self._distinct_dependencies()]

    def dependency_ids(self) -> list[str]:
        return [each.id for each in self._distinct_dependencies()]

    def arguments(self) -> list[Any]:
        return [private_copy(each.result) for each in self.dependencies]

    def repair_dependencies(self, host: Host) -> None:
        for dependency in self.dependencies:
            if dependency.overturned:
                dependency.settle(host)

    def _distinct_dependencies(self) -> list["Node"]:
        return list(dict.fromkeys(self.dependencies))
