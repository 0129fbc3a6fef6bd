"""What one branch did, as evidence."""

import contextlib
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator
from typing import Any, NoReturn, TypeVar

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import digest, private_copy
from arbiterd._cost import Meter
from arbiterd._errors import UsageError
from arbiterd._host import Signal
from arbiterd._replies.reply import Reply, read_replies
from arbiterd._replies.samples import reply_with_id
from arbiterd._steps.effects import Effect
from arbiterd._steps.memo import Answer, Memo, Question
from arbiterd._target import Target

T = TypeVar("T")


class Trace:
    """Once sealed it takes nothing more, and stops the branch instead. So a partial ledger is whole.

    The `live` branch of shadow mode is the program itself. Its trace only watches, and never stops it.
    """

    def __init__(self, memo: Memo, total: Meter, *, live: bool = False) -> None:
        self.meter = Meter(total)
        self.memo = memo
        self.live = live
        self.stop = Signal()
        self.replies: list[Reply] = []
        self.effects: list[Effect] = []
        self.targets: list[Target] = []
        self.writes: dict[str, Any] = {}
        self.ledger = pb.Ledger()
        self.failure: Exception | None = None
        """Why the branch has no vote, whatever it goes on to return."""
        self._lock = threading.RLock()
        self._batches: dict[Hashable, list[pb.Observation]] = {}
        self._times_asked: Counter[Hashable] = Counter()
        # An object that is spelled by its address must keep that address.
        self._kept_alive: list[object] = []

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
            batches = (sorted(batch, key=lambda each: each.key) for batch in self._batches.values())
            return pb.History(observations=[each for batch in batches for each in batch if each.digest])

    def keep_alive(self, *objects: object) -> None:
        self._kept_alive.append(objects)

    def sample(self, response: object, *, counted: bool = False) -> list[Reply]:
        """Notes a response or its id. `counted` says that the meter heard of the call when it began."""
        replies: list[Reply] = []
        try:
            replies = [reply_with_id(response)] if isinstance(response, str) else read_replies(response)
        except Exception as error:
            self.fail(error)
        # A branch that has been cancelled has paid for its call all the same.
        self.meter.add(0 if counted else 1, sum(reply.tokens for reply in replies))
        self.add_replies(replies or [Reply()])
        return replies

    def add_replies(self, replies: list[Reply]) -> None:
        with self.open():
            self.replies += replies

    def note(self, key: str, result_digest: str) -> None:
        """Records something that the branch saw by other means than a tool."""
        with self.open():
            self._batches[object()] = [pb.Observation(key=key, digest=result_digest)]

    def observe(self, question: Question, ask: Callable[[], Answer]) -> Any:
        """Records a tool call."""
        with self._observation(question) as (shared, record):
            return record(ask() if shared is None else self.memo.get(shared, ask))

    async def aobserve(self, question: Question, ask: Callable[[], Awaitable[Answer]]) -> Any:
        with self._observation(question) as (shared, record):
            return record(await (ask() if shared is None else self.memo.aget(shared, ask)))

    @contextlib.contextmanager
    def witness(
        self, question: Callable[[], Question], answer: Callable[[Any], Answer]
    ) -> Iterator[Callable[[T], T]]:
        """Records a call that the live branch makes itself. Pass its result through what this yields."""
        asked: Question | None = None
        with self.unobtrusive():
            asked = question()

        def keep(made: Callable[[], Answer]) -> None:
            if asked:
                with self.unobtrusive():
                    self.observe(asked, made)

        def seen(result: T) -> T:
            keep(lambda: answer(result)._replace(value=private_copy(result)))
            return result

        try:
            yield seen
        except Exception as error:
            failed = Answer(None, _error_digest(error), shareable=False)
            keep(lambda: failed)
            raise

    @contextlib.contextmanager
    def _observation(self, question: Question) -> Iterator[tuple[Hashable | None, Callable[[Answer], Any]]]:
        key, source, batch = question
        observation = pb.Observation(key=key)
        with self.open():
            self._batches.setdefault(object() if batch is None else batch, []).append(observation)
            # A branch that asks again, as in polling, gets a new answer.
            self._times_asked[source, key] += 1
            shared = None if source is None else (source, key, self._times_asked[source, key])

        def record(answer: Answer) -> Any:
            with self.open():
                observation.digest = answer.digest
                self.keep_alive(answer.value)
            return answer.value if shared is None else private_copy(answer.value)

        try:
            yield shared, record
        except Exception as error:
            with self._lock:
                observation.digest = _error_digest(error)
            raise


def _error_digest(error: Exception) -> str:
    return digest(f"raised {type(error).__qualname__}: {error}")
