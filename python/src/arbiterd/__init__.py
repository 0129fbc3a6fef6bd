"""The Python client of arbiterd. It gathers the evidence for a vote and carries out the remedies."""

from arbiterd import arbiter_pb2 as pb
from arbiterd._arbiter import Arbiter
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
    Unprovable,
    Unreachable,
    UsageError,
)
from arbiterd._machine.account import Cost
from arbiterd._machine.review import Proposal
from arbiterd._replies.transcript import Branch, from_messages
from arbiterd._steps.api import Step
from arbiterd._steps.recorder import Recorder
from arbiterd._steps.run import Run
from arbiterd._target import Target
from arbiterd._transport.channel import TLS
from arbiterd._votes.poll import Vote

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
    "Unprovable",
    "Unreachable",
    "UsageError",
    "Verdict",
    "Vote",
    "from_messages",
    "pb",
]
