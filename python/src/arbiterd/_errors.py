"""What the client raises."""

from collections.abc import Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb


class ArbiterError(RuntimeError):
    """The base of every error of this package."""


class UsageError(ArbiterError):
    """The calling code has a mistake that running again cannot mend."""


class FailedSample(ArbiterError):
    """A reply or value is no answer, so its branch has no vote. It may be the cause of `NotCommitted`."""


class Ungateable(UsageError):
    """What the step does cannot be put to a vote, or cannot wait for one. No effect has run."""


class Unreachable(ArbiterError, ConnectionError):
    """No daemon answered in time."""


class Refused(ArbiterError):
    """The daemon refused the caller or the evidence."""


class NotCommitted(ArbiterError):
    """There is no value to act on. `decision` is the daemon's last word, if it had one."""

    def __init__(self, message: str, decision: pb.Decision | None = None) -> None:
        super().__init__(message)
        self.decision = decision


class Unprovable(Ungateable, NotCommitted):
    """No number of branches would prove the vote, because of how the calling code is written."""


class Escalated(NotCommitted):
    """Running again cannot help, so a person must look."""

    proposals: Sequence[Any] = ()
    """From `Run.step`, what its branches voted for. `Run.approve` carries one out."""


class BudgetExhausted(Escalated):
    """The repair would take more calls than are left."""


class Overturned(NotCommitted):
    """Late evidence took back an earlier COMMIT."""


class EffectFailed(ArbiterError):
    """An effect raised after COMMIT. It may have acted, and those after it did not run."""


class Cancelled(BaseException):
    """Stops a branch whose result is no longer wanted. `except Exception` does not catch it."""
