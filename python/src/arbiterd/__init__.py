"""The Python client of arbiterd. It gathers the evidence for a vote and carries out the remedies."""

from arbiterd import arbiter_pb2 as pb
from arbiterd._arbiter import Arbiter
from arbiterd._channel import TLS
from arbiterd._cost import Cost
from arbiterd._decision import Verdict
from arbiterd._errors import (
    ArbiterError,
    BudgetExhausted,
    Cancelled,
    EffectFailed,
    Escalated,
    FailedSample,
    NotCommitted,
    Overturned,
    Refused,
    Ungateable,
    Unreachable,
    UsageError,
)
from arbiterd._poll import Vote
from arbiterd._recorder import Recorder
from arbiterd._review import Proposal
from arbiterd._run import Run, Step
from arbiterd._target import Target
from arbiterd._transcript import Branch, from_messages

__all__ = [
    "TLS",
    "Arbiter",
    "ArbiterError",
    "Branch",
    "BudgetExhausted",
    "Cancelled",
    "Cost",
    "EffectFailed",
    "Escalated",
    "FailedSample",
    "NotCommitted",
    "Overturned",
    "Proposal",
    "Recorder",
    "Refused",
    "Run",
    "Step",
    "Target",
    "Ungateable",
    "Unreachable",
    "UsageError",
    "Verdict",
    "Vote",
    "from_messages",
    "pb",
]
