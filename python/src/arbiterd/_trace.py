"""What one branch did, as evidence."""

import contextlib
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from typing import Any

from arbiterd import arbiter_pb2 as pb
from arbiterd._canonical import digest, private_copy
from arbiterd._errors import EffectFailed, UsageError
from arbiterd._host import Signal
from arbiterd._memo import Answer, Memo


class Effect:
    """It holds its arguments themselves, as one may be the very thing that it is to change."""

    def __init__(self, name: str, spell: Callable[[], str], run: Callable[..., Any]) -> None:
        self.name, self.key, self.run, self._spell = name, spell(), run, spell

    def voted_key(self) -> str:
        if self._spell() != self.key:
            raise UsageError(f"an argument of {self.name} changed after the call was proposed: pass a copy")
        return self.key


def run_effects(node_id: str, effects: Sequence[Effect], run: Callable[[Effect], Any]) -> list[Any]:
    results: list[Any] = []
    for effect in effects:
        try:
            results.append(run(effect))
        except Exception as error:
            done = f"{len(results)} of {len(effects)} effects had finished"
            raise EffectFailed(f"{node_id!r} committed, but {effect.name} raised; {done}") from error
    return results


class Trace:
    """Once sealed it takes nothing more, and stops the branch instead. So a partial ledger is whole."""

    def __init__(self, memo: Memo) -> None:
        self.memo = memo
        self.stop = Signal()
        self.response_ids: list[str] = []
        self.effects: list[Effect] = []
        self.writes: dict[str, Any] = {}
        self.ledger = pb.Ledger()
        self._lock = threading.RLock()
        self._batches: dict[Hashable, list[pb.Observation]] = {}
        self._times_asked: Counter[Hashable] = Counter()
        # An object that is spelled by its address must keep that address.
        self._kept_alive: list[object] = []

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        """Guards a change to the trace."""
        with self._lock:
            self.stop.check()
            yield

    def seal(self) -> pb.History:
        with self._lock:
            self.stop.fire()
            batches = (sorted(batch, key=lambda each: each.key) for batch in self._batches.values())
            return pb.History(observations=[each for batch in batches for each in batch if each.digest])

    def keep_alive(self, *objects: object) -> None:
        self._kept_alive.append(objects)

    def observe(
        self, key: str, source: Hashable | None, ask: Callable[[], Answer], batch: Hashable = None
    ) -> Any:
        """Records a tool call. Branches that make it of one `source` share the answer.

        Calls of one `batch` were asked for together, so the order in which they start means nothing.
        """
        with self._observation(key, source, batch) as (question, record):
            return record(ask() if question is None else self.memo.get(question, ask))

    async def aobserve(
        self, key: str, source: Hashable | None, ask: Callable[[], Awaitable[Answer]], batch: Hashable = None
    ) -> Any:
        with self._observation(key, source, batch) as (question, record):
            return record(await (ask() if question is None else self.memo.aget(question, ask)))

    @contextlib.contextmanager
    def _observation(
        self, key: str, source: Hashable | None, batch: Hashable
    ) -> Iterator[tuple[Hashable | None, Callable[[Answer], Any]]]:
        observation = pb.Observation(key=key)
        with self.open():
            self._batches.setdefault(object() if batch is None else batch, []).append(observation)
            # A branch that asks again, as in polling, gets a new answer.
            self._times_asked[source, key] += 1
            question = None if source is None else (source, key, self._times_asked[source, key])

        def record(answer: Answer) -> Any:
            with self.open():
                observation.digest = answer.digest
                self.keep_alive(answer.value)
            return answer.value if question is None else private_copy(answer.value)

        try:
            yield question, record
        except Exception as error:
            with self._lock:
                observation.digest = digest(f"raised {type(error).__qualname__}")
            raise
