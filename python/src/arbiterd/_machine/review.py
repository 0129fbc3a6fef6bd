"""What the branches of an escalated step proposed, for a person to choose from."""

from dataclasses import dataclass, field
from typing import Any

from arbiterd._canonical import digest, private_copy
from arbiterd._errors import Overturned, UsageError
from arbiterd._machine.branch import Attempt
from arbiterd._machine.commands import Computed, Program
from arbiterd._machine.given import Given
from arbiterd._machine.node import Node
from arbiterd._machine.voted import Voted


@dataclass(frozen=True)
class Proposal:
    """One thing that a step's branches voted for. Pass it to `Run.approve` to have it carried out."""

    value: Any = field(hash=False)
    effects: list[str] = field(hash=False)
    """Its calls, with all their arguments, the unvoted ones too."""
    support: int
    """How many branches proposed it."""
    step: str
    branch: str
    fingerprint: str = field(repr=False)


class Reviews:
    """The escalated steps of one run. One proposal of each can be approved, and only once."""

    def __init__(self) -> None:
        self._open: dict[str, Voted] = {}
        self._approved: set[str] = set()

    def open(self, node: Voted) -> list[Proposal]:
        """The commonest proposal comes first."""
        alike: dict[str, list[Attempt]] = {}
        for attempt in node.voters():
            alike.setdefault(attempt.ballot, []).append(attempt)
        self._open[node.id] = node
        return [
            Proposal(
                value=private_copy(first.outcome.result),
                effects=[effect.shown for effect in first.outcome.effects],
                support=1 + len(others),
                step=node.id,
                branch=first.id,
                fingerprint=_fingerprint(first),
            )
            for first, *others in sorted(alike.values(), key=len, reverse=True)
        ]

    def approve(self, proposal: Proposal) -> Program[Node]:
        """Carries a proposal out. Its value becomes a given one, since it rests on a person's word."""
        if not isinstance(proposal, Proposal):
            raise UsageError(f"approve takes one of an Escalated error's proposals, not {proposal!r}")
        if proposal.step in self._approved:
            raise UsageError(f"a proposal of {proposal.step!r} has been approved already")
        node = self._open.get(proposal.step)
        attempt = node.attempts.get(proposal.branch) if node else None
        if node is None or attempt is None or _fingerprint(attempt) != proposal.fingerprint:
            raise UsageError(f"this proposal of {proposal.step!r} was not made in this run")
        if node.upstream_changed(since=attempt.started_at):
            raise Overturned(f"this proposal of {node.id!r} rests on a value that has been overturned")
        approved = Given(node.machine, f"{node.id}#approved", (), None)
        approved.hold(Computed(attempt.outcome.result, proposal.fingerprint))
        self._approved.add(self._open.pop(node.id).id)
        yield from node.carry_out(attempt, approved.effect_results)
        return approved


def _fingerprint(attempt: Attempt) -> str:
    """With the sample's id, it tells a branch from that of another run which has the same name."""
    return digest(f"{attempt.evidence.sample_id}/{attempt.ballot}")
