"""What an Arbiter's votes and runs have in common."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from arbiterd import arbiter_pb2 as pb
from arbiterd._decision import committed, describe
from arbiterd._errors import Refused, Unreachable
from arbiterd._transport.connection import Connection

log = logging.getLogger("arbiterd")


@dataclass(frozen=True)
class Settings:
    connection: Connection
    policy: pb.Policy
    workflow: str
    shadow: bool
    on_decision: Callable[[pb.Decision], None] | None

    def consult(self, ask: Callable[[], pb.Decision]) -> pb.Decision | None:
        """Asks the daemon. Only in shadow mode may it go unheard."""
        try:
            return ask()
        except (Unreachable, Refused) as error:
            if not self.shadow:
                raise
            log.warning("shadow mode goes on without a decision: %s", error)
            return None

    def report(self, decision: pb.Decision | None) -> None:
        """Hands the last decision of a vote or step to the user."""
        if decision is None:
            return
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
