"""What the machine tells its driver to do."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from arbiterd import arbiter_pb2 as pb
from arbiterd._machine.branch import Effect, Job

T = TypeVar("T")


class Launch(NamedTuple):
    """Start a branch, and do not wait for it. Give its outcome to `Machine.finish`, even after a timeout."""

    job: Job


class Cancel(NamedTuple):
    """Stop branches. Reply with a mapping from their ids to their outcomes so far, where those are known."""

    branch_ids: Sequence[str]
    hear: bool = False
    """What they have read matters, so it is worth waiting for."""


class Ask(NamedTuple):
    """Make one `Arbitrate` call, and reply with its response."""

    request: pb.ArbitrateRequest


class Wait(NamedTuple):
    """Append a function to `watchers`, and reply once the machine has called it."""

    watchers: list[Callable[[], object]]


class Perform(NamedTuple):
    """Carry an effect out, and reply with its result. `key` is empty if the run has no id."""

    effect: Effect
    key: str


class Compute(NamedTuple):
    """Work out the value of a given step, and reply with a `Computed`."""

    source: Any
    arguments: Sequence[Any]


class Computed(NamedTuple):
    result: Any
    ballot: str
    by_model: bool = False


class Tell(NamedTuple):
    """Hand the caller a step's last decision, or one that takes its COMMIT back."""

    decision: pb.Decision
    overturns: bool = False


class Detach(NamedTuple):
    """Drive another program, and do not wait for it."""

    program: "Program[None]"


class Write(NamedTuple):
    """Apply a winner's writes to the store."""

    step: str
    writes: Mapping[str, Any]
    unvoted: Mapping[str, bool]
    """The keys to which its endorsers wrote something else, each with whether they all wrote that key."""


class Restore(NamedTuple):
    """Undo the unsettled writes to these keys. If a scope is named, its branches read the store anew."""

    keys: Sequence[str]
    scope: Any = None


class RunLive(NamedTuple):
    """Run a branch as the program itself, in shadow mode.

    Reply with its `Outcome`, the results of its effects, and the error that it raised or None.
    """

    job: Job


Command = Launch | Cancel | Ask | Wait | Perform | Compute | Tell | Detach | Write | Restore | RunLive
Program = Generator[Command, Any, T]


class Course(Generic[T]):
    """A program under way. A driver iterates over its commands, and sets `reply` or `error` after each."""

    result: T

    def __init__(self, program: Program[T]) -> None:
        self.reply: Any = None
        self.error: BaseException | None = None
        self.acting = False
        """Its effects have begun."""
        self._program = program

    def __iter__(self) -> Iterator[Command]:
        while True:
            reply, error, self.reply, self.error = self.reply, self.error, None, None
            try:
                command = self._program.send(reply) if error is None else self._program.throw(error)
            except StopIteration as end:
                self.result = end.value
                return
            self.acting |= isinstance(command, Perform)
            yield command
