"""What the branches of an escalated step proposed, for a person to choose from."""

from collections.abc import Callable
from typing import Any

from arbiterd._canonical import private_copy
from arbiterd._errors import Overturned, UsageError
from arbiterd._host import Host
from arbiterd._steps.attempt import Attempt
from arbiterd._steps.effects import run_effects
from arbiterd._steps.given import GivenNode
from arbiterd._steps.graph import Graph
from arbiterd._steps.node import Node
from arbiterd._steps.sampled import SampledNode


class Proposal:
    """One thing that a step's branches voted for. Pass it to `Run.approve` to have it carried out."""

    def __init__(self, attempt: Attempt, support: int, approve: Callable[[Attempt, Host], Node]) -> None:
        self.value: Any = private_copy(attempt.result)
        self.effects = [effect.shown for effect in attempt.trace.effects]
        """Its calls, with their arguments."""
        self.support = support
        """How many branches proposed it."""
        self._attempt, self._approve = attempt, approve

    def __repr__(self) -> str:
        return f"<Proposal {self.value!r} effects={self.effects} support={self.support}>"


def proposals_of(graph: Graph, name: str, node: SampledNode) -> list[Proposal]:
    """The commonest comes first. Only one of them can be approved, and only once."""
    alike: dict[str, list[Attempt]] = {}
    for branch_id, ballot in node.branches.ballots().items():
        alike.setdefault(ballot, []).append(node.branches.all[branch_id])
    approved: list[Attempt] = []

    def approve(attempt: Attempt, host: Host) -> Node:
        with graph.lock:
            graph.check_open()
            if approved:
                raise UsageError(f"a proposal of {node.id!r} has been approved already")
            if attempt.inputs != node.inputs() or any(each.overturned for each in node.dependencies):
                raise Overturned(f"this proposal of {node.id!r} rests on a value that has been overturned")
            approved.append(attempt)
        given = GivenNode(graph, name, lambda: attempt.result, ())
        graph.store.apply(attempt.trace.writes)
        given.effect_results += run_effects(node.id, attempt.trace.effects, host)
        return given

    groups = sorted(alike.values(), key=len, reverse=True)
    return [Proposal(group[0], len(group), approve) for group in groups]
