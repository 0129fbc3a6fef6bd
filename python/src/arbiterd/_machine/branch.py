"""A branch as plain data: the job that starts it, and the outcome that it reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from arbiterd import arbiter_pb2 as pb
from arbiterd._errors import Cancelled
from arbiterd._machine.options import StepOptions
from arbiterd._replies.copies import Sample


@dataclass(frozen=True)
class Task:
    """What all the branches of a node run."""

    function: Any
    options: StepOptions
    kind: Literal["step", "draft", "check"] = "step"
    scope: Any = None
    """Whatever the driver lets the branches of one step share. The machine only hands it on."""


@dataclass(frozen=True, kw_only=True)
class Job:
    branch_id: str
    node_id: str
    index: int
    task: Task
    arguments: Sequence[Any]
    """The function must be given copies of these."""
    from_state: Any = None
    key_prefix: str = ""
    """With an effect's place it makes that effect's idempotency key. It is empty if the run has no id."""
    replay: Mapping[str, Any] = field(default_factory=dict)
    """The `answers` of an earlier branch, to be given in place of calling the tools again."""


class Effect(NamedTuple):
    """A call that a branch proposes."""

    name: str
    shown: str
    """The whole call, for a reviewer."""
    tool: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


@dataclass(kw_only=True)
class Outcome:
    evidence: pb.Branch = field(default_factory=pb.Branch)
    """Its ballot, history, ledger, targets and cost. The machine adds the rest."""
    error: BaseException | None = None
    """Why it has no vote."""
    result: Any = None
    samples: Sequence[Sample] = ()
    effects: Sequence[Effect] = ()
    writes: Mapping[str, Any] = field(default_factory=dict)
    whole: str = ""
    """A digest of the whole result, if a key picked the ballot out of it."""
    prose: str = ""
    """A digest of the prose in its ballot, if there is any."""
    forks: Sequence[tuple[Any, Any]] = ()
    """Each state that it named, with that state's parent or None. It was forked from the last."""
    fields: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each observation's key, a digest of each field of the result."""
    answers: Mapping[str, Any] = field(default_factory=dict)
    """What its tools returned, if it has a key."""


@dataclass
class Attempt:
    """The machine's record of a branch."""

    evidence: pb.Branch
    lane: int
    started_at: int
    ended_at: int = 0
    """Zero while it is pending."""
    outcome: Outcome = field(default_factory=Outcome)
    live: bool = False
    """It ran as the program itself, in shadow mode, so its result is used even if it has no vote."""

    @property
    def id(self) -> str:
        return self.evidence.id

    @property
    def ballot(self) -> str:
        return self.evidence.value

    @property
    def seated(self) -> bool:
        return self.evidence.status != pb.BRANCH_STATUS_DISCARDED

    @property
    def votes(self) -> bool:
        return self.evidence.status == pb.BRANCH_STATUS_VOTED and bool(self.ballot)

    @property
    def failure(self) -> BaseException | None:
        """What went wrong, unless it was only cancelled."""
        return None if isinstance(self.outcome.error, Cancelled) else self.outcome.error
