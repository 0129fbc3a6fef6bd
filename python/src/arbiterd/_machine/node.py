"""A step of a run, as the daemon and later steps see it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import digest
from arbiterd._machine.account import Account
from arbiterd._machine.commands import Program, Wait
from arbiterd._machine.machine import Machine

_LONGEST_FOLDED = 256


class Node:
    is_draft = False
    laned = False
    """Each lane gets a value of its own from it."""

    def __init__(self, machine: Machine, node_id: str, after: Sequence["Node"]) -> None:
        machine.check_open()
        self.machine, self.id = machine, node_id
        self.sources = [each.rest or each for each in after]
        """The nodes whose values its function is given."""
        self.dependencies = list(dict.fromkeys([*after, *self.sources]))
        self.depth: int = 1 + max((each.depth for each in self.dependencies), default=0)
        self.rest: Node | None = None
        """The draft of what its key leaves out."""
        self.one_lane = ""
        """Why all the voters below it would be one lane, if they would."""
        self.unreadable = ""
        """Why its value may not leave the graph, if it may not."""
        self.result: Any = None
        self.ballot = ""
        self.decision: pb.Decision | None = None
        self.effect_results: list[Any] = []
        self.account = Account(machine, node_id)
        self.final: pb.Node | None = None
        """The message that stands for it once it is folded."""
        self.working = self.revoked = False
        self.changed_at = self.settled_at = self.value_changed_at = 0
        self._watchers: list[Callable[[], object]] = []

    def handed(self, lane: int | None) -> tuple[pb.Input, Any]:
        """What a consumer in a lane is given, and how it names that. A given step is in no lane."""
        return pb.Input(node_id=self.id, value=self.ballot), self.result

    def inputs(self, lane: int | None) -> list[pb.Input]:
        return [each.handed(lane)[0] for each in self.dependencies]

    def describe(self, request: pb.ArbitrateRequest) -> None:
        """Adds its own evidence to a request."""
        request.nodes.append(self.summary())

    def summary(self) -> pb.Node:
        return self.final or given_message(self.id, brief(self.ballot))

    def beside(self) -> Sequence["Node"]:
        """The nodes, other than its ancestors, that a decision about it must see."""
        return ()

    def settle(self) -> Program[None]:
        """Does what it takes to have a value that may be used, or raises."""
        yield from ()

    @property
    def overturned(self) -> bool:
        return self.revoked or self.upstream_changed(self.settled_at)

    @property
    def undecided(self) -> bool:
        """Whether it has evidence, or may get some, that the daemon has not judged."""
        return self.working

    def upstream_changed(self, since: int) -> bool:
        if not self.machine.revised_at:
            return False
        return any(each.revoked or each.value_changed_at > since for each in ancestry(self.dependencies))

    def repair_ancestors(self) -> Program[None]:
        for ancestor in ancestry(self.dependencies) if self.machine.revised_at else ():
            if not ancestor.is_draft and ancestor.overturned:
                yield from ancestor.settle()

    def fold(self) -> bool:
        """Replaces its evidence with a summary, unless that evidence may still be needed."""
        if self.overturned or any(each.undecided for each in ancestry([self])):
            return False
        self.final, self.dependencies, self.sources = self.summary(), [], []
        return True

    def wait(self) -> Program[None]:
        yield Wait(self._watchers)
        self.machine.check_open()

    def wake(self) -> None:
        watchers, self._watchers = self._watchers, []
        for watcher in watchers:
            watcher()


class Settled(Node):
    """A step that was settled elsewhere, and of which only the message is left."""

    def __init__(self, machine: Machine, message: pb.Node) -> None:
        super().__init__(machine, message.id, ())
        self.final, self.ballot = message, message.given.value or message.summary.value


def ancestry(nodes: Iterable[Node], through: Callable[[Node], bool] = lambda _: True) -> list[Node]:
    """These nodes and those above them, upstream first. It takes only the nodes that pass `through`."""
    found = [*dict.fromkeys(filter(through, nodes))]
    seen = set(found)
    for node in found:
        new = [each for each in node.dependencies if each not in seen and through(each)]
        seen.update(new)
        found += new
    return sorted(found, key=lambda node: node.depth)


def request_for(node: Node) -> pb.ArbitrateRequest:
    """All that the daemon needs in order to decide one node."""
    request = node.machine.request()
    request.merge_node = node.id
    nodes = ancestry([node, *node.beside()])
    nodes = ancestry([*nodes, *(other for each in nodes for other in each.beside())])
    for each in nodes:
        each.describe(request)
    folded = {each.id for each in nodes if each.final}
    for inputs in [*(each.inputs for each in request.branches), *(n.given.inputs for n in request.nodes)]:
        for consumed in inputs:
            if consumed.node_id in folded:
                consumed.value = brief(consumed.value)
    # Branches may name one checkpoint many times, and the daemon takes each hash once.
    checkpoints = {each.hash: each.parent_hash for each in request.checkpoints}
    request.ClearField("checkpoints")
    request.checkpoints.extend(pb.Checkpoint(hash=a, parent_hash=b) for a, b in checkpoints.items())
    return request


def why_one_lane(nodes: Iterable[Node]) -> str:
    return next(filter(None, (each.one_lane for each in nodes)), "")


def given_message(node_id: str, ballot: str) -> pb.Node:
    return pb.Node(id=node_id, given=pb.Given(value=ballot), value_match=pb.VALUE_MATCH_EXACT)


def brief(ballot: str) -> str:
    """A folded value is only compared with what was consumed of it, so a digest serves for a long one."""
    return ballot if len(ballot) <= _LONGEST_FOLDED else digest(ballot)
