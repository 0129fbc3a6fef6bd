"""What an Arbiter's votes and runs have in common."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import committed, describe
from arbiterd._transport.connection import Connection, log


@dataclass(frozen=True)
class Settings:
    connection: Connection
    policy: pb.Policy
    workflow: str
    shadow: bool
    on_decision: Callable[[pb.Decision], None] | None
    stragglers: set[Future[None]] = field(default_factory=set)
    """The branches that were stopped and have not ended yet."""

    def report(self, decision: pb.Decision) -> None:
        """Hands the last decision of a vote or step to the user."""
        if self.shadow and not committed(decision):
            log.warning("shadow mode passes a vote that would be held: %s", describe(decision))
        if self.on_decision:
            notify(self.on_decision, decision)


def notify(callback: Callable[..., None], *arguments: object) -> None:
    """Calls an observer, whose faults must not change the outcome."""
    try:
        callback(*arguments)
    except Exception:
        log.exception("a callback raised")
