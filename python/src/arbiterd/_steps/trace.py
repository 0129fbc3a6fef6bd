"""What one branch did, as evidence."""

import contextlib
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import canonical, digest, parsed, parts_in
from arbiterd._errors import UsageError
from arbiterd._host import Signal
from arbiterd._machine.branch import Effect
from arbiterd._replies.fields import unreadable
from arbiterd._replies.reply import Reply, message_view, read_replies
from arbiterd._replies.samples import reply_with_id
from arbiterd._steps.memo import Answer, Memo
from arbiterd._target import Target

_MOST_FIELDS = 64


class Action(NamedTuple):
    """An effect as it is voted on."""

    key: str
    """The call when it was proposed, without its unvoted arguments."""
    tool: str
    """It tells apart two functions of one name, such as one method of two accounts."""
    arguments: object


class Trace:
    """Once sealed it takes nothing more, and stops the branch instead. So a partial ledger is whole.

    The `live` branch of shadow mode is the program itself. Its trace only watches, and never stops it.
    """

    def __init__(self, memo: Memo, *, live: bool = False) -> None:
        self.model_calls = self.tokens = 0
        self.memo = memo
        self.live = live
        self.stop = Signal()
        self.replies: list[Reply] = []
        self.effects: list[Effect] = []
        self.actions: list[Action] = []
        """One for each effect."""
        self.forks: list[tuple[Any, Any]] = []
        self.fields: dict[str, Mapping[str, str]] = {}
        self.answers: dict[str, Answer] = {}
        self.targets: list[Target] = []
        self.writes: dict[str, Any] = {}
        self.ledger = pb.Ledger()
        self.failure: Exception | None = None
        """Why the branch has no vote, whatever it goes on to return."""
        self.kept_alive: list[object] = []
        """An object that is spelled by its address must keep that address."""
        self._lock = threading.RLock()
        self._observations: list[pb.Observation] = []
        self._times_asked: Counter[str] = Counter()

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        """Guards a change to the trace."""
        with self._lock:
            if not self.live:
                self.stop.check()
            yield

    @contextlib.contextmanager
    def unobtrusive(self) -> Iterator[None]:
        """Guards the gathering of evidence. An error in it costs the live branch only its vote."""
        try:
            yield
        except Exception as error:
            if not self.live:
                raise
            self.fail(error)

    def fail(self, error: Exception) -> None:
        """Takes the branch's vote away. A mistake in the program outranks a failed sample."""
        if not isinstance(self.failure, UsageError):
            self.failure = error

    def refuse(self, error: UsageError) -> NoReturn:
        self.fail(error)  # The branch's own code may catch what is raised.
        raise error

    def seal(self) -> pb.History:
        with self._lock:
            self.stop.fire()
            return pb.History(observations=[each for each in self._observations if each.digest])

    def charge(self, model_calls: int, tokens: int) -> None:
        with self._lock:
            self.model_calls += model_calls
            self.tokens += tokens

    def sample(self, response: object, *, counted: bool = False) -> list[Reply]:
        """Notes a response or its id. `counted` says that the call was charged when it began."""
        replies: list[Reply] = []
        try:
            replies = [reply_with_id(response)] if isinstance(response, str) else read_replies(response)
            if not replies:
                raise unreadable(f"a sample ({type(response).__name__}) is in a format that is not read")
        except Exception as error:
            self.fail(error)
        # A branch that has been cancelled has paid for its call all the same.
        self.charge(0 if counted else 1, sum(reply.tokens for reply in replies))
        self.add_replies(replies or [Reply()])
        return replies

    def add_replies(self, replies: list[Reply]) -> None:
        with self.open():
            self.replies += replies

    def note(self, key: str, result_digest: str, fields: Mapping[str, str] | None = None) -> None:
        """Records something that the branch saw by other means than the recorder's `call`."""
        with self.open():
            self._observations.append(pb.Observation(key=key, digest=result_digest))
            self.fields.setdefault(key, fields or {})

    def begin_call(self, key: str) -> tuple[pb.Observation, str]:
        """An observation that awaits its digest, and a name for it. A call that is repeated gets another."""
        with self.open():
            self._observations.append(observation := pb.Observation(key=key))
            self._times_asked[key] += 1
            return observation, f"{self._times_asked[key]}:{key}"


def field_digests(result: object, mask: Collection[str]) -> dict[str, str]:
    """A digest of what each field of a result holds, at any depth. They show which fields are volatile."""
    held: dict[str, list[str]] = {}
    for part in parts_in(parsed(result), message_view, mask):
        for name, item in part.items() if isinstance(part, Mapping) else ():
            if isinstance(name, str) and name not in mask and len(held) < _MOST_FIELDS:
                spelling = canonical(item, view=message_view, mask=mask, by_identity=True, by_state=True)
                if isinstance(item, str) or "{" not in spelling:
                    held.setdefault(name, []).append(spelling)
    return {name: digest(repr(sorted(spellings)))[:8] for name, spellings in held.items()}
