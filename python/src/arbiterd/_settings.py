"""What an Arbiter's votes and runs have in common."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from arbiterd import arbiter_pb2 as pb
from arbiterd._connection import Connection
from arbiterd._decision import committed, describe
from arbiterd._errors import Refused, Unreachable, UsageError

log = logging.getLogger("arbiterd")

LARGEST_COUNT = 4096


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


def check_count(option: str, count: int | None) -> None:
    if count is not None and (type(count) is not int or not 1 <= count <= LARGEST_COUNT):
        raise UsageError(f"{option} is {count!r}, and must be a whole number from 1 to {LARGEST_COUNT}")


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout < float("inf"):
        raise UsageError(f"timeout is {timeout!r}, and must be a number of seconds above 0, or None")


def quorum_with(lead: int | None) -> pb.Quorum | None:
    check_count("lead", lead)
    return None if lead is None else pb.Quorum(lead=lead)


def checked_run_id(run_id: str) -> str:
    if not isinstance(run_id, str) or not run_id.isprintable() or len(run_id.encode()) > 256:
        raise UsageError(f"run_id is {run_id!r}, and must be a string of at most 256 printable bytes")
    return run_id


def notify(callback: Callable[..., None], *arguments: object) -> None:
    """Calls an observer, whose faults must not change the outcome."""
    try:
        callback(*arguments)
    except Exception:
        log.exception("a callback raised")
